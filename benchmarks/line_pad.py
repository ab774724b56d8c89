"""An emulated pad that a benchmark can disconnect, and whose OK key it presses itself."""

from pathlib import Path
from typing import Self

from edge.signature import Signature
from firmware_bridge.catalogue import find_driver
from firmware_bridge.emulation import playback
from firmware_bridge.emulation.hosts import PtyEmulatorHost
from firmware_bridge.pads.line import encode_line


class ReconnectablePad:
    """A line-protocol pad whose device path, a symbolic link in `directory`, stays the same."""

    def __init__(self, directory: Path) -> None:
        self._device_path = directory / "pad"
        self.spec = f"line:{self._device_path},pause=30"

    def __enter__(self) -> Self:
        self.connect_device()
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect_device()

    def connect_device(self) -> None:
        self._host = PtyEmulatorHost(
            find_driver("line"), paced=False, rate_hz=playback.DEFAULT_RATE_HZ
        )
        self._device_path.symlink_to(self._host.spec.device)

    def disconnect_device(self) -> None:
        self._device_path.unlink(missing_ok=True)
        self._host.close()

    def write_signature(self, signature: Signature) -> None:
        pen_states = playback.generate_signature_poses(
            signature, self._host.emulator, playback.DEFAULT_RATE_HZ
        )
        self._host.move_pen(pen_states)

    def send_ok_key(self) -> None:
        self._host.write(encode_line("OK"))

    def play(self, signature: Signature) -> None:
        self.write_signature(signature)
        self.send_ok_key()
