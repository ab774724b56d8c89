"""The interfaces of a pad family: a decoder, an emulator, and an optional handshake and screen."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from firmware_bridge.events import Button, PadEvent
from firmware_bridge.spec import PadOptions

# It is short because another thread cannot interrupt a hidapi read to deliver a key press.
READ_TIMEOUT_S = 0.005


class Port(Protocol):
    """An open device. After a disconnection, every I/O call raises PadDisconnectedError."""

    name: str

    def read(self) -> list[bytes]:
        """Return the HID reports, or the chunks of a byte stream, that have arrived."""

    def write(self, data: bytes) -> None:
        """Write `data` to a serial port, or set it as a HID feature report."""

    def close(self) -> None: ...


class ReportPort(Port, Protocol):
    """A port that carries HID reports."""

    def read_descriptor(self) -> bytes: ...

    def get_feature_report(self, report_id: int, length: int) -> bytes:
        """`length` and the result include the report id."""


class Decoder(Protocol):
    def feed(self, data: bytes) -> list[PadEvent]:
        """Decode the next report, or chunk of a byte stream. It never raises, and does no I/O."""


class PadScreen(Protocol):
    def draw_prompt(self, prompt: str) -> tuple[Button, ...]:
        """Clear the screen, display `prompt`, and return the buttons that are displayed."""

    def clear(self) -> None: ...

    def restore_defaults(self) -> None:
        """Restore the report mode that other programs expect."""


@dataclass(frozen=True, slots=True)
class HandshakeResult:
    model: str
    decoder: Decoder
    screen: PadScreen | None = None
    declares_pressure: bool = False


@dataclass(frozen=True, slots=True)
class PenState:
    """The state of the pen on an emulated pad at one clock tick."""

    t_ms: float
    x_mm: float
    y_mm: float
    down: bool
    pressure: int | None = None


class Emulator(ABC):
    """The pad's side of the protocol, without I/O."""

    area_mm: tuple[float, float]  # the width and height of the signing area, from the top left
    max_pressure: int
    has_clock = False
    descriptor = b""

    @abstractmethod
    def encode(self, pen: PenState) -> list[bytes]:
        """Return the reports or packets that the pad sends for one tick."""

    def handle_command(self, command: bytes) -> bytes:
        """Return the reply to the host's `command`."""
        return b""

    def get_ok_button(self) -> Button | None:
        """Return None unless an OK button is currently displayed."""
        return None


@dataclass(frozen=True, slots=True)
class SerialConfig:
    baud: int
    frame: str = "8N1"  # data bits, parity and stop bits

    def __str__(self) -> str:
        return f"{self.baud} {self.frame}"


@dataclass(frozen=True, slots=True)
class Driver:
    name: str  # DRIVER in the spec DRIVER:DEVICE
    model: str  # the default, if neither the handshake nor MATCHES provides a model name
    # Takes the report descriptor, which is empty unless needs_descriptor is set.
    decoder_factory: Callable[[bytes, PadOptions], Decoder]
    emulator_factory: Callable[[], Emulator]
    serial_configs: tuple[SerialConfig, ...] = ()  # tried in order; empty for a HID pad
    is_framed: bool = False  # the serial port carries HID reports in frames
    needs_descriptor: bool = False
    option_names: tuple[str, ...] = ()  # in addition to the timing, pressure and serial options
    serial_handshake: Callable[[Port], HandshakeResult] | None = None
    hid_handshake: Callable[[ReportPort], HandshakeResult] | None = None
    # Used for a pad without a handshake. Takes the same arguments as decoder_factory.
    declares_pressure: Callable[[bytes, PadOptions], bool] = lambda descriptor, options: False
