"""The ePadLink ePad: six-byte HID reports with no report id and no clock."""

import struct

from firmware_bridge.driver import Driver, Emulator, PenState
from firmware_bridge.events import Loss, PadEvent, PenSample
from firmware_bridge.spec import PadOptions

_REPORT = struct.Struct("<BHHB")  # flags, x, y, pressure
_TIP_FLAG = 0x20
_MAX_PRESSURE = 0x7F
# The scale that the pad declares. The pen reaches only a part of this range.
_MAX_X_COUNTS = 2896
_MAX_Y_COUNTS = 1370
_DECLARED_SIZE_MM = (227.584, 130.048)


class EpadDecoder:
    def __init__(self, descriptor: bytes, options: PadOptions) -> None:
        self._width_mm, self._height_mm = options.size_mm or _DECLARED_SIZE_MM

    def feed(self, data: bytes) -> list[PadEvent]:
        if len(data) != _REPORT.size:
            return [Loss()]
        flags, x, y, pressure = _REPORT.unpack(data)
        x_mm = x / _MAX_X_COUNTS * self._width_mm
        y_mm = y / _MAX_Y_COUNTS * self._height_mm
        return [PenSample(x_mm, y_mm, bool(flags & _TIP_FLAG), pressure & _MAX_PRESSURE)]


class EpadEmulator(Emulator):
    area_mm = (86.0, 54.0)
    max_pressure = _MAX_PRESSURE

    def encode(self, pen: PenState) -> list[bytes]:
        flags = _TIP_FLAG if pen.down else 0
        x = round(pen.x_mm / _DECLARED_SIZE_MM[0] * _MAX_X_COUNTS)
        y = round(pen.y_mm / _DECLARED_SIZE_MM[1] * _MAX_Y_COUNTS)
        return [_REPORT.pack(flags, x, y, pen.pressure or 0)]


EPAD = Driver(
    name="epad",
    model="ePadLink ePad",
    decoder_factory=EpadDecoder,
    emulator_factory=EpadEmulator,
    option_names=("size",),
    declares_pressure=lambda descriptor, options: True,
)
