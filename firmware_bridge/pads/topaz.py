"""Topaz pads: five-byte packets with no clock, on a serial port or inside HID reports."""

from firmware_bridge.driver import Driver, Emulator, PenState, SerialConfig
from firmware_bridge.events import Loss, PadEvent, PenSample
from firmware_bridge.packets import SYNC_BIT, PacketDecoder, SyncFramer
from firmware_bridge.spec import PadOptions

_PACKET_BYTES = 5
_REPORT_PAYLOAD_BYTES = 7
_IN_RANGE_FLAG = 0x40
_TIP_FLAG = 0x01
_POINT_PACKET_TYPES = (0, 1, 4)
_PRESSURE_PACKET_TYPE = 7
_NOISE_POSITION = (4095, 4095)
_DEFAULT_DPI = 410
_MM_PER_INCH = 25.4


class TopazDecoder(PacketDecoder):
    def __init__(self, descriptor: bytes, options: PadOptions) -> None:
        super().__init__(SyncFramer("Topaz", lambda _: _PACKET_BYTES))
        self._mm_per_count = _MM_PER_INCH / (options.dpi or _DEFAULT_DPI)
        self._pressure: int | None = None  # from separate packets, which some pads never send

    def _decode_packet(self, packet: bytes) -> list[PadEvent]:
        packet_type = packet[0] >> 2 & 7
        x = packet[1] | (packet[2] & 0x1F) << 7
        y = packet[3] | (packet[4] & 0x1F) << 7
        if packet_type == _PRESSURE_PACKET_TYPE:
            self._pressure = y & 0x3FF
        if packet_type not in _POINT_PACKET_TYPES or (x, y) == _NOISE_POSITION:
            return []
        is_down = bool(packet[0] & _TIP_FLAG)
        return [PenSample(x * self._mm_per_count, y * self._mm_per_count, is_down, self._pressure)]


class TopazHidDecoder(TopazDecoder):
    """Each report is a byte count, that many bytes of the serial stream, and arbitrary padding."""

    def feed(self, data: bytes) -> list[PadEvent]:
        if not data:
            return [Loss()]
        byte_count = data[0] & 0x0F
        if byte_count > min(_REPORT_PAYLOAD_BYTES, len(data) - 1):
            return [Loss()]
        return super().feed(data[1 : 1 + byte_count])


class TopazEmulator(Emulator):
    """A SignatureGem 4x5."""

    area_mm = (133.0, 86.0)
    max_pressure = 1023
    _ORIGIN_COUNTS = (500, 700)

    def encode(self, pen: PenState) -> list[bytes]:
        x = self._ORIGIN_COUNTS[0] + round(pen.x_mm * _DEFAULT_DPI / _MM_PER_INCH)
        y = self._ORIGIN_COUNTS[1] + round(pen.y_mm * _DEFAULT_DPI / _MM_PER_INCH)
        tip_flag = _TIP_FLAG if pen.down else 0
        point_packet = _encode_packet(_IN_RANGE_FLAG | tip_flag, x, y)
        if pen.pressure is None:
            return [point_packet]
        pressure_status = _IN_RANGE_FLAG | _PRESSURE_PACKET_TYPE << 2
        return [_encode_packet(pressure_status, 0, pen.pressure) + point_packet]


class TopazHidEmulator(TopazEmulator):
    def encode(self, pen: PenState) -> list[bytes]:
        stream = b"".join(super().encode(pen))
        reports = []
        for offset in range(0, len(stream), _REPORT_PAYLOAD_BYTES):
            payload = stream[offset : offset + _REPORT_PAYLOAD_BYTES]
            reports.append(bytes([len(payload)]) + payload.ljust(_REPORT_PAYLOAD_BYTES, b"\x4c"))
        return reports


def _encode_packet(status: int, x: int, y: int) -> bytes:
    return bytes([SYNC_BIT | status, x & 0x7F, x >> 7, y & 0x7F, y >> 7])


TOPAZ = Driver(
    name="topaz",
    model="Topaz",
    decoder_factory=TopazDecoder,
    emulator_factory=TopazEmulator,
    serial_configs=(SerialConfig(19200, "8O1"),),
    option_names=("dpi",),
)
TOPAZ_HID = Driver(
    name="topaz-hid",
    model="Topaz HID",
    decoder_factory=TopazHidDecoder,
    emulator_factory=TopazHidEmulator,
    option_names=("dpi",),
)
