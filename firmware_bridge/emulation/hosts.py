"""Runs a pad's emulator behind a pseudo-terminal, which any process can open as a pad."""

import os
import select
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress

from firmware_bridge.capture import CaptureLimits
from firmware_bridge.driver import Driver, PenState
from firmware_bridge.emulation import playback
from firmware_bridge.errors import EmulationError
from firmware_bridge.ports.framed import (
    GET_REPORT_ID,
    TUNNEL_DESCRIPTOR_ID,
    TUNNEL_INPUT_ID,
    TUNNEL_PREFIX,
    Deframer,
    encode_frame,
)
from firmware_bridge.signature import Signature
from firmware_bridge.spec import PadSpec

_POLL_INTERVAL_S = 0.025  # the longest time until a blocked thread notices `close`
_WRITE_TIMEOUT_S = 20.0
_PAUSE_MARGIN_MS = 200.0


class EmulatorHost(ABC):
    """An emulated device that is plugged in from its construction until `close`.

    A subclass opens its file descriptor and then calls `_start_command_thread`.
    """

    spec: PadSpec

    def __init__(self, driver: Driver, *, paced: bool, rate_hz: float) -> None:
        self.emulator = driver.emulator_factory()
        self._is_paced = paced
        self._rate_hz = rate_hz
        self._tick_count = 0
        self._closed = threading.Event()

    @abstractmethod
    def send_reports(self, reports: list[bytes]) -> None: ...

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._command_thread.join()
            self._close_descriptors()

    def play(self, signature: Signature) -> None:
        """Send `signature`, then tap OK if it is displayed, or else hover until the pause ends."""
        rate_hz = self._rate_hz
        if signature.point_count:
            self.move_pen(playback.generate_signature_poses(signature, self.emulator, rate_hz))
        if ok_button := self.emulator.get_ok_button():
            self.move_pen(playback.generate_tap_poses(ok_button, rate_hz))
        else:
            hover_ms = CaptureLimits().pause_ms + _PAUSE_MARGIN_MS
            self.move_pen(playback.generate_hover_poses(hover_ms, rate_hz))

    def move_pen(self, poses: Iterable[playback.PenPose]) -> None:
        """Send one pose per tick."""
        start_s = time.monotonic()
        for index, pose in enumerate(poses):
            if self._is_paced:
                self._closed.wait(start_s + index / self._rate_hz - time.monotonic())
            self._tick_count += 1
            t_ms = self._tick_count * 1000 / self._rate_hz
            self.send_reports(self.emulator.encode(PenState(t_ms, *pose)))

    @abstractmethod
    def _handle_input(self) -> None:
        """Read from the file descriptor, which is readable, and reply to the commands."""

    @abstractmethod
    def _close_descriptors(self) -> None: ...

    def _start_command_thread(self, fd: int) -> None:
        self._command_thread = threading.Thread(
            target=self._serve_commands, args=(fd,), name="emulated pad", daemon=True
        )
        self._command_thread.start()

    def _serve_commands(self, fd: int) -> None:
        while not self._closed.is_set():
            readable_fds, _, _ = select.select([fd], [], [], _POLL_INTERVAL_S)
            if readable_fds:
                self._handle_input()

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise EmulationError("the emulated pad is unplugged", "create a new one")


class PtyEmulatorHost(EmulatorHost):
    def __init__(self, driver: Driver, *, paced: bool, rate_hz: float) -> None:
        if sys.platform == "win32":
            raise EmulationError("emulated pads need a pseudo-terminal", "use Linux, macOS or WSL")
        import tty

        super().__init__(driver, paced=paced, rate_hz=rate_hz)
        self._is_tunnelled = not driver.serial_configs
        self._is_framed = driver.is_framed or self._is_tunnelled
        self._deframer = Deframer()
        self._write_lock = threading.Lock()
        # The reader's end is held open too, so that the pty does not hang up between two readers.
        self._pad_fd, self._reader_fd = os.openpty()
        tty.setraw(self._reader_fd)
        os.set_blocking(self._pad_fd, False)

        device_prefix = TUNNEL_PREFIX if self._is_tunnelled else ""
        needs_rate_option = not paced and not self.emulator.has_clock
        settings = (f"rate={rate_hz:g}",) if needs_rate_option else ()
        self.spec = PadSpec(driver.name, device_prefix + os.ttyname(self._reader_fd), settings)
        self._start_command_thread(self._pad_fd)

    def send_reports(self, reports: list[bytes]) -> None:
        if self._is_tunnelled:
            reports = [bytes([TUNNEL_INPUT_ID]) + report for report in reports]
        if self._is_framed:
            reports = [encode_frame(report) for report in reports]
        self.write(b"".join(reports))

    def write(self, data: bytes) -> None:
        with self._write_lock:
            deadline_s = time.monotonic() + _WRITE_TIMEOUT_S
            while data:
                self._check_open()
                try:
                    written_bytes = os.write(self._pad_fd, data)
                except BlockingIOError:
                    if time.monotonic() > deadline_s:
                        raise EmulationError(
                            "nothing reads the emulated pad", f"open it with --pad {self.spec}"
                        ) from None
                    select.select([], [self._pad_fd], [], _POLL_INTERVAL_S)
                else:
                    data = data[written_bytes:]

    def _handle_input(self) -> None:
        # The reader may have flushed its command, or may have stopped reading.
        with suppress(BlockingIOError, EmulationError):
            data = os.read(self._pad_fd, 4096)
            if not self._is_framed:
                self.write(self.emulator.handle_command(data))
                return
            for command in self._deframer.feed(data):
                if command == bytes([GET_REPORT_ID, TUNNEL_DESCRIPTOR_ID]):
                    self.write(encode_frame(command[1:] + self.emulator.descriptor))
                elif len(command) > 1:
                    self.write(encode_frame(self.emulator.handle_command(command)))

    def _close_descriptors(self) -> None:
        with self._write_lock:
            os.close(self._pad_fd)
            os.close(self._reader_fd)
