"""Wacom STU pads. They send the same reports over USB HID or, in frames, over a serial port."""

import struct
import time
import zlib
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

from firmware_bridge.driver import (
    Driver,
    Emulator,
    HandshakeResult,
    PenState,
    ReportPort,
    SerialConfig,
)
from firmware_bridge.errors import CommandRejectedError
from firmware_bridge.events import Button, Key, Loss, PadEvent, PenSample
from firmware_bridge.packets import WrappingCounter
from firmware_bridge.pads import screen
from firmware_bridge.ports.framed import (
    GET_REPORT_ID,
    RESULT_REPORT_ID,
    SUCCESS_REPLY,
    FramedPort,
)


class StuReportId(IntEnum):
    PEN = 0x01
    STATUS = 0x03
    INFORMATION = 0x08
    CAPABILITY = 0x09
    CLEAR = 0x20
    INKING = 0x21
    START_IMAGE = 0x25
    IMAGE_BLOCK = 0x26
    END_IMAGE = 0x27
    PEN_WITH_OPTION = 0x30
    OPTION_MODE = 0x32
    PEN_TIMED = 0x34
    SIZES = 0xFF


_PEN_REPORT_BYTES: dict[int, int] = {
    StuReportId.PEN: 7,
    StuReportId.PEN_WITH_OPTION: 9,
    StuReportId.PEN_TIMED: 11,
}
_IN_RANGE_FLAG = 0x8000
_TIP_FLAG = 0x1000
_PRESSURE_MASK = 0x0FFF
_MODE_DEFAULT = 0
_MODE_TIME_AND_SEQUENCE = 3
_STATE_READY = 0
_STATE_RECEIVING_IMAGE = 1
_ENCODING_ONE_BIT = 0
_ENCODING_ONE_BIT_ZLIB = 1
_END_IMAGE_COMMIT = 0
_END_IMAGE_ABORT = 1
# max x, max y, max pressure, width px, height px, report rate, counts per inch, encoding flags
_CAPABILITY = struct.Struct(">xHHHHHBHBxx")
_MIN_CAPABILITY_BYTES = 11
_BLOCK_HEADER = struct.Struct("<BH")  # report id, payload length
_DEFAULT_BLOCK_BYTES = 256
_DEFAULT_MM_PER_COUNT = 0.01
_VALID_SIDE_PX = range(64, 2049)
_STATE_TIMEOUT_S = 3.0
_STATE_POLL_INTERVAL_S = 0.02


@dataclass(frozen=True, slots=True)
class StuCapability:
    mm_per_count: float
    size_mm: tuple[float, float]
    size_px: tuple[int, int]
    supports_zlib: bool
    max_pressure: int


def decode_capability(report: bytes) -> StuCapability:
    """The report of an old model ends after the screen size; the missing fields are read as 0."""
    fields = _CAPABILITY.unpack_from(report.ljust(_CAPABILITY.size, b"\0"))
    max_x, max_y, max_pressure, width_px, height_px, _, counts_per_inch, encoding_flags = fields
    has_valid_screen = width_px in _VALID_SIDE_PX and height_px in _VALID_SIDE_PX
    if len(report) < _MIN_CAPABILITY_BYTES or not (max_x and max_y and has_valid_screen):
        raise CommandRejectedError("the pad's capability report is invalid", "plug it in again")
    mm_per_count = 25.4 / counts_per_inch if counts_per_inch else _DEFAULT_MM_PER_COUNT
    return StuCapability(
        mm_per_count=mm_per_count,
        size_mm=(max_x * mm_per_count, max_y * mm_per_count),
        size_px=(width_px, height_px),
        supports_zlib=bool(encoding_flags & 1),
        max_pressure=max_pressure,
    )


class StuDecoder:
    def __init__(self, mm_per_count: float = _DEFAULT_MM_PER_COUNT) -> None:
        self._mm_per_count = mm_per_count
        self._clock = WrappingCounter(16)
        self._sequence = WrappingCounter(16)
        self._has_sequence_numbers = False

    def feed(self, data: bytes) -> list[PadEvent]:
        if data and data[0] not in _PEN_REPORT_BYTES:
            return []
        if not data or len(data) < _PEN_REPORT_BYTES[data[0]]:
            # With sequence numbers, the next valid report gives the number of lost reports.
            return [Loss(0 if self._has_sequence_numbers else 1)]
        flags, x, y = struct.unpack_from(">HHH", data, 1)
        is_down = bool(flags & _IN_RANGE_FLAG and flags & _TIP_FLAG)
        pressure = flags & _PRESSURE_MASK
        sample = PenSample(x * self._mm_per_count, y * self._mm_per_count, is_down, pressure)
        self._has_sequence_numbers = data[0] == StuReportId.PEN_TIMED
        if not self._has_sequence_numbers:
            return [sample]
        t_ms, sequence_number = struct.unpack_from(">HH", data, 7)
        losses = self._sequence.detect_losses(sequence_number)
        return [*losses, replace(sample, step_ms=self._clock.measure_step(t_ms))]


class StuScreen:
    def __init__(self, port: ReportPort, capability: StuCapability, block_bytes: int) -> None:
        self._port = port
        self._capability = capability
        self._block_bytes = block_bytes

    def draw_prompt(self, prompt: str) -> tuple[Button, ...]:
        self.clear()
        image = screen.render_prompt(prompt, self._capability.size_px)
        is_displayed = False
        if self._capability.supports_zlib:
            is_displayed = self._send_image(_ENCODING_ONE_BIT_ZLIB, zlib.compress(image))
        if not is_displayed:
            is_displayed = self._send_image(_ENCODING_ONE_BIT, image)
        self._port.write(bytes([StuReportId.INKING, 1]))
        # A pad that rejects the image can still capture a signature, which then ends on a pause.
        return screen.create_buttons(self._capability.size_mm) if is_displayed else ()

    def clear(self) -> None:
        _wait_for_state(self._port, _STATE_READY)
        with suppress(CommandRejectedError):  # old models do not have this mode
            self._port.write(bytes([StuReportId.OPTION_MODE, _MODE_TIME_AND_SEQUENCE]))
        self._port.write(bytes([StuReportId.INKING, 0]))
        self._port.write(bytes([StuReportId.CLEAR, 0]))
        _wait_for_state(self._port, _STATE_READY)

    def restore_defaults(self) -> None:
        self._port.write(bytes([StuReportId.OPTION_MODE, _MODE_DEFAULT]))

    def _send_image(self, encoding: int, data: bytes) -> bool:
        """Return whether the pad accepted the image."""
        payload_bytes = self._block_bytes - _BLOCK_HEADER.size
        try:
            self._port.write(bytes([StuReportId.START_IMAGE, encoding]))
            _wait_for_state(self._port, _STATE_RECEIVING_IMAGE)
            for offset in range(0, len(data), payload_bytes):
                payload = data[offset : offset + payload_bytes]
                header = _BLOCK_HEADER.pack(StuReportId.IMAGE_BLOCK, len(payload))
                self._port.write(header + payload.ljust(payload_bytes, b"\0"))
            self._port.write(bytes([StuReportId.END_IMAGE, _END_IMAGE_COMMIT]))
            return _wait_for_state(self._port, _STATE_READY) == 0
        except CommandRejectedError:
            _cancel_image_upload(self._port)
            return False


def perform_handshake(port: ReportPort) -> HandshakeResult:
    information = port.get_feature_report(StuReportId.INFORMATION, 17)
    model_name = information[1:10].partition(b"\0")[0].decode("ascii", "replace").strip()
    capability_report = port.get_feature_report(StuReportId.CAPABILITY, _CAPABILITY.size)
    capability = decode_capability(capability_report)
    stu_screen = StuScreen(port, capability, _query_block_bytes(port))
    _cancel_image_upload(port)
    stu_screen.clear()  # a host that crashed may have left a signature on the screen
    return HandshakeResult(
        model=f"Wacom {model_name or 'STU'}",
        decoder=StuDecoder(capability.mm_per_count),
        screen=stu_screen,
        declares_pressure=capability.max_pressure > 1,
    )


def _query_block_bytes(port: ReportPort) -> int:
    """Return the size of an IMAGE_BLOCK report. An STU-540 needs a larger one in serial mode."""
    if not isinstance(port, FramedPort):
        return _DEFAULT_BLOCK_BYTES
    try:
        sizes = port.get_feature_report(StuReportId.SIZES, 512)
    except CommandRejectedError:
        return _DEFAULT_BLOCK_BYTES
    offset = 2 * StuReportId.IMAGE_BLOCK
    return max(_DEFAULT_BLOCK_BYTES, int.from_bytes(sizes[offset : offset + 2], "big"))


def _query_status(port: ReportPort) -> tuple[int, int]:
    """Return the pad's state and the result code of its last command."""
    report = port.get_feature_report(StuReportId.STATUS, 5).ljust(3, b"\xff")
    return report[1], report[2]


def _wait_for_state(port: ReportPort, expected_state: int) -> int:
    """Return the result code of the pad's last command, which is 0 for success."""
    deadline_s = time.monotonic() + _STATE_TIMEOUT_S
    while True:
        state, result_code = _query_status(port)
        if state == expected_state:
            return result_code
        if time.monotonic() > deadline_s:
            raise CommandRejectedError(
                f"{port.name} stays busy (state {state:02x})", "plug it in again"
            )
        time.sleep(_STATE_POLL_INTERVAL_S)


def _cancel_image_upload(port: ReportPort) -> None:
    state, _ = _query_status(port)
    if state == _STATE_RECEIVING_IMAGE:
        port.write(bytes([StuReportId.END_IMAGE, _END_IMAGE_ABORT]))


class StuEmulator(Emulator):
    """An STU-430."""

    _SIZE_MM = (96.0, 60.0)
    _INVALID_REPORT_ID_REPLY = bytes([RESULT_REPORT_ID, 1])
    _INVALID_STATE_REPLY = bytes([RESULT_REPORT_ID, 2])
    area_mm = (_SIZE_MM[0], _SIZE_MM[1] * screen.BUTTON_TOP_FRACTION)
    max_pressure = 1023
    has_clock = True

    def __init__(self) -> None:
        self.image: bytes | None = None  # the displayed image, at 1 bit per pixel
        self.is_inking = False
        self._option_mode = _MODE_DEFAULT
        self._upload_buffer: bytearray | None = None
        self._upload_encoding = _ENCODING_ONE_BIT
        self._sequence = count()

    def encode(self, pen: PenState) -> list[bytes]:
        flags = _IN_RANGE_FLAG | (_TIP_FLAG if pen.down else 0) | (pen.pressure or 0)
        body = struct.pack(">HHH", flags, round(pen.x_mm * 100), round(pen.y_mm * 100))
        if self._option_mode != _MODE_TIME_AND_SEQUENCE:
            return [bytes([StuReportId.PEN]) + body]
        counters = struct.pack(">HH", round(pen.t_ms) & 0xFFFF, next(self._sequence) & 0xFFFF)
        return [bytes([StuReportId.PEN_TIMED]) + body + counters]

    def get_ok_button(self) -> Button | None:
        buttons = screen.create_buttons(self._SIZE_MM) if self.image else ()
        return next((button for button in buttons if button.key is Key.OK), None)

    def handle_command(self, command: bytes) -> bytes:
        match command[0], command[1]:
            case [command_id, report_id] if command_id == GET_REPORT_ID:
                return self._get_feature_report(report_id)
            case StuReportId.OPTION_MODE, mode:
                self._option_mode = mode
            case StuReportId.INKING, inking_flag:
                self.is_inking = bool(inking_flag)
            case StuReportId.CLEAR, _ if self._upload_buffer is None:
                self.image = None
            case StuReportId.START_IMAGE, encoding if self._upload_buffer is None:
                self._upload_buffer = bytearray()
                self._upload_encoding = encoding
            case StuReportId.IMAGE_BLOCK, _ if self._upload_buffer is not None:
                _, payload_length = _BLOCK_HEADER.unpack_from(command)
                self._upload_buffer += command[_BLOCK_HEADER.size :][:payload_length]
            case StuReportId.END_IMAGE, action if self._upload_buffer is not None:
                data = bytes(self._upload_buffer)
                self._upload_buffer = None
                if action == _END_IMAGE_COMMIT:
                    is_compressed = self._upload_encoding == _ENCODING_ONE_BIT_ZLIB
                    self.image = zlib.decompress(data) if is_compressed else data
            case _:
                return self._INVALID_STATE_REPLY
        return SUCCESS_REPLY

    def _get_feature_report(self, report_id: int) -> bytes:
        match report_id:
            case StuReportId.STATUS:
                state = _STATE_READY if self._upload_buffer is None else _STATE_RECEIVING_IMAGE
                body = bytes([state, 0, 0, 0])
            case StuReportId.INFORMATION:
                body = b"STU-430".ljust(16, b"\0")
            case StuReportId.CAPABILITY:
                body = _CAPABILITY.pack(9600, 6000, self.max_pressure, 320, 200, 200, 2540, 3)[1:]
            case _:
                return self._INVALID_REPORT_ID_REPLY
        return bytes([report_id]) + body


STU = Driver(
    name="stu",
    model="Wacom STU",
    decoder_factory=lambda descriptor, options: StuDecoder(),
    emulator_factory=StuEmulator,
    hid_handshake=perform_handshake,
)
STU_SERIAL = replace(
    STU,
    name="stu-serial",
    serial_configs=(SerialConfig(128000), SerialConfig(115200)),
    is_framed=True,
)
