"""Wacom serial digitizers with the ISDv4 protocol: nine-byte packets with no clock."""

import time
from collections.abc import Iterator

from firmware_bridge.driver import Driver, Emulator, HandshakeResult, PenState, Port, SerialConfig
from firmware_bridge.errors import CommandRejectedError
from firmware_bridge.events import PadEvent, PenSample
from firmware_bridge.packets import SYNC_BIT, PacketDecoder, SyncFramer

_STOP_COMMAND = b"0"
_START_COMMAND = b"1"
_QUERY_COMMAND = b"*"
# Flags in a packet's first byte
_REPLY_FLAG = 0x40
_IN_RANGE_FLAG = 0x20
_TOUCH_FLAG = 0x10
_SECOND_BUTTON_FLAG = 0x04
_TIP_FLAG = 0x01

_PEN_PACKET_BYTES = 9
_REPLY_PACKET_BYTES = 11
_COUNTS_PER_MM = 100
_STOP_DELAY_S = 0.25
_REPLY_TIMEOUT_S = 1.0
_VALID_SIDE_COUNTS = range(30 * _COUNTS_PER_MM, 600 * _COUNTS_PER_MM)
_MODEL = "Wacom ISDv4"


def _get_packet_length(first_bytes: bytearray) -> int | None:
    if first_bytes[0] & _REPLY_FLAG:
        return _REPLY_PACKET_BYTES
    return None if first_bytes[0] & _TOUCH_FLAG else _PEN_PACKET_BYTES


def _unpack_values(packet: bytes) -> tuple[int, int, int]:
    """Return x, y and pressure. In a reply to _QUERY_COMMAND, these are the maximum values."""
    x = packet[1] << 9 | packet[2] << 2 | packet[6] >> 5 & 3
    y = packet[3] << 9 | packet[4] << 2 | packet[6] >> 3 & 3
    pressure = (packet[6] & 7) << 7 | packet[5]
    return x, y, pressure


def _encode_packet(status: int, x: int, y: int, pressure: int) -> bytes:
    extra_bits = (x & 3) << 5 | (y & 3) << 3 | pressure >> 7
    body = (x >> 9, x >> 2, y >> 9, y >> 2, pressure, extra_bits, 0, 0)
    return bytes([SYNC_BIT | status, *(value & 0x7F for value in body)])


class Isdv4Decoder(PacketDecoder):
    def __init__(self) -> None:
        super().__init__(SyncFramer("ISDv4", _get_packet_length))
        self._is_in_range = False
        self._is_erasing = False

    def _decode_packet(self, packet: bytes) -> list[PadEvent]:
        status = packet[0]
        if status & _REPLY_FLAG:
            return []
        # The flag means "eraser" if it is set when the pen enters the range, and "side button"
        # if it is set later.
        has_button_flag = bool(status & _SECOND_BUTTON_FLAG)
        self._is_erasing = has_button_flag and (self._is_erasing or not self._is_in_range)
        self._is_in_range = bool(status & _IN_RANGE_FLAG)
        x, y, pressure = _unpack_values(packet)
        is_down = bool(status & _TIP_FLAG) and self._is_in_range and not self._is_erasing
        return [PenSample(x / _COUNTS_PER_MM, y / _COUNTS_PER_MM, is_down, pressure)]


def perform_handshake(port: Port) -> HandshakeResult:
    port.write(_STOP_COMMAND)
    discarded_chunks = list(_read_chunks(port, _STOP_DELAY_S))
    has_received_data = any(discarded_chunks)
    port.write(_QUERY_COMMAND)
    framer = SyncFramer("ISDv4", _get_packet_length)
    for chunk in _read_chunks(port, _REPLY_TIMEOUT_S):
        has_received_data = True
        if any(isinstance(item, bytes) and _is_valid_reply(item) for item in framer.feed(chunk)):
            port.write(_START_COMMAND)
            return HandshakeResult(_MODEL, Isdv4Decoder(), declares_pressure=True)
    if has_received_data:
        cause = "data is arriving, but it is not the ISDv4 protocol"
    else:
        cause = "the device does not reply"
    raise CommandRejectedError(
        f"{port.name}: {cause}",
        "check the driver's name and the baud rate (baud=19200 or baud=38400)",
    )


def _read_chunks(port: Port, duration_s: float) -> Iterator[bytes]:
    deadline_s = time.monotonic() + duration_s
    while time.monotonic() < deadline_s:
        yield from port.read()


def _is_valid_reply(packet: bytes) -> bool:
    max_x, max_y, max_pressure = _unpack_values(packet)
    has_valid_size = max_x in _VALID_SIDE_COUNTS and max_y in _VALID_SIDE_COUNTS
    return len(packet) == _REPLY_PACKET_BYTES and has_valid_size and max_pressure > 0


class Isdv4Emulator(Emulator):
    area_mm = (160.0, 100.0)
    max_pressure = 1023

    def encode(self, pen: PenState) -> list[bytes]:
        status = _IN_RANGE_FLAG | (_TIP_FLAG if pen.down else 0)
        x = round(pen.x_mm * _COUNTS_PER_MM)
        y = round(pen.y_mm * _COUNTS_PER_MM)
        return [_encode_packet(status, x, y, pen.pressure or 0)]

    def handle_command(self, command: bytes) -> bytes:
        max_x, max_y = (round(side_mm * _COUNTS_PER_MM) for side_mm in self.area_mm)
        reply = _encode_packet(_REPLY_FLAG, max_x, max_y, self.max_pressure)
        return reply.ljust(_REPLY_PACKET_BYTES, b"\0") * command.count(_QUERY_COMMAND)


ISDV4 = Driver(
    name="isdv4",
    model=_MODEL,
    decoder_factory=lambda descriptor, options: Isdv4Decoder(),
    emulator_factory=Isdv4Emulator,
    serial_configs=(SerialConfig(19200), SerialConfig(38400)),
    serial_handshake=perform_handshake,
)
