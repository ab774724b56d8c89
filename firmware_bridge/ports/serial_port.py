"""Accesses a serial port through pyserial."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from firmware_bridge.driver import READ_TIMEOUT_S, SerialConfig
from firmware_bridge.errors import (
    DeviceNodeMissingError,
    PadBusyError,
    PadDisconnectedError,
    PadError,
    PadPermissionError,
    PortOpenError,
)

_PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError)
if sys.platform != "win32":
    import termios

    _PORT_ERRORS += (termios.error,)  # pyserial does not wrap it, and it is not an OSError

_WRITE_TIMEOUT_S = 2.0


class SerialPort:
    def __init__(self, path: str, config: SerialConfig) -> None:
        self.name = f"{path} at {config}"
        self._port = serial.Serial(
            timeout=READ_TIMEOUT_S, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
        )
        self._port.port = path
        self._port.baudrate = config.baud
        self._port.stopbits = int(config.frame[2])
        try:
            self._port.open()
        except _PORT_ERRORS as error:
            raise _create_open_error(path, error) from error
        # A pseudo-terminal rejects the following settings, and works without them.
        with suppress(*_PORT_ERRORS):
            self._port.bytesize = int(config.frame[0])
        with suppress(*_PORT_ERRORS):
            self._port.parity = config.frame[1]
        if sys.platform == "linux":
            with suppress(*_PORT_ERRORS):
                self._port.set_low_latency_mode(True)
        if sys.platform != "win32":
            with suppress(*_PORT_ERRORS):
                # pyserial delivers bytes with parity errors. Drop them, to cause framing errors.
                attributes = termios.tcgetattr(self._port.fileno())
                attributes[0] |= termios.INPCK | termios.IGNPAR
                termios.tcsetattr(self._port.fileno(), termios.TCSANOW, attributes)

    def read(self) -> list[bytes]:
        with self._detect_disconnection():
            first_byte = self._port.read(1)  # blocks for up to READ_TIMEOUT_S
            if not first_byte:
                return []
            return [first_byte + self._port.read(self._port.in_waiting)]

    def write(self, data: bytes) -> None:
        with self._detect_disconnection():
            self._port.write(data)

    def clear_dtr(self) -> None:
        with suppress(*_PORT_ERRORS):
            self._port.dtr = False

    def close(self) -> None:
        with suppress(*_PORT_ERRORS):
            self._port.close()

    @contextmanager
    def _detect_disconnection(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            raise PadDisconnectedError(self.name) from error


def _create_open_error(path: str, error: Exception) -> PadError:
    match getattr(error, "errno", None):
        case errno.ENOENT | errno.ENODEV | errno.ENXIO:
            return DeviceNodeMissingError(path)
        case errno.EACCES | errno.EPERM:
            return create_permission_error(path)
        case errno.EBUSY | errno.EAGAIN:
            return PadBusyError(path)
    return PortOpenError(f"cannot use {path} as a serial port ({error})", "see `padsign-edge pads`")


def create_permission_error(path: str) -> PadPermissionError:
    return PadPermissionError(
        f"no permission to open {path}",
        "add this user to the group that owns it "
        "(`ls -lL` shows it; usually dialout) and log in again",
    )
