"""A text protocol for custom pads, with one checksummed line per sample. See docs/pads.md."""

import operator
import re
from functools import reduce
from itertools import count

from firmware_bridge.driver import Driver, Emulator, PenState, SerialConfig
from firmware_bridge.events import Key, Loss, PadEvent, PenSample
from firmware_bridge.packets import FramingErrorCounter, WrappingCounter

_LINE_PATTERN = re.compile(rb"[^\n]{0,119}\n|[^\n]{120}")  # a longer line is split into chunks
_MESSAGE_PATTERN = re.compile(rb"\$([^$*]*)\*([0-9A-Fa-f]{2})\r?\Z")
_SAMPLE_PATTERN = re.compile(
    rb"P,(\d{1,10}),(\d{1,10}),(-?\d{1,7}),(-?\d{1,7}),([01])(?:,(\d{1,5}))?"
)
_KEYS_BY_NAME = {key.name.encode(): key for key in Key}
_COUNTER_BITS = 16


def _compute_checksum(body: bytes) -> int:
    return reduce(operator.xor, body, 0)


def encode_line(body: str) -> bytes:
    return f"${body}*{_compute_checksum(body.encode()):02X}\n".encode()


class LineDecoder:
    def __init__(self) -> None:
        self._partial_line = b""
        self._errors = FramingErrorCounter("line")
        self._sequence = WrappingCounter(_COUNTER_BITS)
        self._clock = WrappingCounter(_COUNTER_BITS)

    def feed(self, data: bytes) -> list[PadEvent]:
        events: list[PadEvent] = []
        buffer = self._partial_line + data
        offset = 0
        while line_match := _LINE_PATTERN.match(buffer, offset):
            events += self._decode_line(line_match[0].removesuffix(b"\n"))
            offset = line_match.end()
        self._partial_line = buffer[offset:]
        return events

    def _decode_line(self, line: bytes) -> list[PadEvent]:
        if not line.strip() or line.startswith(b"#"):
            return []
        body = b""
        message_match = _MESSAGE_PATTERN.search(line)
        if message_match and _compute_checksum(message_match[1]) == int(message_match[2], 16):
            body = message_match[1]
        if body in _KEYS_BY_NAME:
            return [_KEYS_BY_NAME[body]]
        sample_match = _SAMPLE_PATTERN.fullmatch(body)
        if not sample_match:
            # The next valid sequence number gives the number of lost samples.
            return self._errors.record_error(Loss(0))
        self._errors.reset_count()
        sequence_number, t_ms, x_um, y_um, down_flag = map(int, sample_match.groups()[:5])
        pressure = int(sample_match[6]) if sample_match[6] else None
        step_ms = self._clock.measure_step(t_ms)
        sample = PenSample(x_um / 1000, y_um / 1000, bool(down_flag), pressure, step_ms)
        return [*self._sequence.detect_losses(sequence_number), sample]


class LineEmulator(Emulator):
    area_mm = (120.0, 70.0)
    max_pressure = 1023
    has_clock = True

    def __init__(self) -> None:
        self._sequence = count()

    def encode(self, pen: PenState) -> list[bytes]:
        values = [next(self._sequence), pen.t_ms, pen.x_mm * 1000, pen.y_mm * 1000, pen.down]
        if pen.pressure is not None:
            values.append(pen.pressure)
        fields = [str(round(value)) for value in values]
        return [encode_line(",".join(["P", *fields]))]


LINE = Driver(
    name="line",
    model="line-protocol pad",
    decoder_factory=lambda descriptor, options: LineDecoder(),
    emulator_factory=LineEmulator,
    serial_configs=(SerialConfig(115200),),
)
