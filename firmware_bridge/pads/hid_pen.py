"""Any pen that declares its reports in a HID report descriptor."""

import struct
from collections import defaultdict
from dataclasses import dataclass

from firmware_bridge.descriptor import HidField, parse_descriptor
from firmware_bridge.driver import Driver, Emulator, PenState
from firmware_bridge.errors import UnsupportedDeviceError
from firmware_bridge.events import Fault, Loss, PadEvent, PenSample
from firmware_bridge.packets import WrappingCounter
from firmware_bridge.spec import PadOptions

# A finger also has a tip, X and Y; only the application collection distinguishes it from a pen.
PEN_APPLICATIONS = (0x0D_0001, 0x0D_0002, 0xFF0D_0001, 0xFF0D_0002)
_MOUSE_APPLICATIONS = (0x01_0001, 0x01_0002)
USAGE_X = 0x01_0030
USAGE_Y = 0x01_0031
USAGE_BUTTON_1 = 0x09_0001
USAGE_PRESSURE = 0x0D_0030
USAGE_IN_RANGE = 0x0D_0032
USAGE_INVERT = 0x0D_003C
USAGE_TIP = 0x0D_0042
USAGE_ERASER = 0x0D_0045
USAGE_SCAN_TIME = 0x0D_0056
_USAGE_WACOM_SEQUENCE = 0xFF0D_0220
_WACOM_AXIS_USAGES = {0xFF0D_0130: USAGE_X, 0xFF0D_0131: USAGE_Y}
_SAMPLE_USAGES = (USAGE_X, USAGE_Y, USAGE_TIP, USAGE_PRESSURE)
_DEFAULT_TICK_MS = 0.1
_MIN_STEP_MS = 1
_MAX_STEP_MS = 40

_RELATIVE_MOUSE_FAULT = Fault(
    "the tablet is in mouse mode and sends relative motion, which is not ink",
    "switch it to pen mode, or plug it in again",
)
_ABSOLUTE_MOUSE_FAULT = Fault(
    "the device reports as an absolute mouse, not as a pen",
    "to read it as a pen, add the options mouse=on,size=WIDTHxHEIGHT (in millimetres)",
)

ReportLayout = dict[int, HidField]  # the fields of one report, by usage


@dataclass(frozen=True, slots=True)
class PointerLayouts:
    """The layouts of a device's reports that have a position, by report id."""

    pens: dict[int, ReportLayout]
    mice: dict[int, ReportLayout]  # includes pens with relative axes


def find_pointer_layouts(descriptor: bytes) -> PointerLayouts:
    pen_layouts: defaultdict[int, ReportLayout] = defaultdict(dict)
    mouse_layouts: defaultdict[int, ReportLayout] = defaultdict(dict)
    for field in parse_descriptor(descriptor):
        usage = _standardise_usage(field.usage)
        if field.application in PEN_APPLICATIONS:
            pen_layouts[field.report_id].setdefault(usage, field)
        elif field.application in _MOUSE_APPLICATIONS:
            usage = USAGE_TIP if usage == USAGE_BUTTON_1 else usage
            mouse_layouts[field.report_id].setdefault(usage, field)

    layouts = PointerLayouts(pens={}, mice={})
    for report_id, layout in (mouse_layouts | pen_layouts).items():
        if not {USAGE_X, USAGE_Y, USAGE_TIP} <= layout.keys():
            continue
        is_relative = layout[USAGE_X].is_relative or layout[USAGE_Y].is_relative
        if report_id in pen_layouts and not is_relative:
            layouts.pens[report_id] = layout
        else:
            layouts.mice[report_id] = layout
    return layouts


def is_pressure_declared(descriptor: bytes, options: PadOptions) -> bool:
    """Return whether every pen report has a pressure field with more than two levels."""
    pen_layouts = find_pointer_layouts(descriptor).pens.values()
    fields = [layout.get(USAGE_PRESSURE) for layout in pen_layouts]
    return not options.mouse and all(
        field and field.logical_max - field.logical_min > 1 for field in fields
    )


def _standardise_usage(usage: int) -> int:
    """Map a usage on Wacom's vendor page, which mirrors the digitizer page, to the standard one."""
    if usage >> 8 == 0xFF0D_00:
        return 0x0D_0000 | usage & 0xFF
    return _WACOM_AXIS_USAGES.get(usage, usage)


class HidPenDecoder:
    def __init__(self, descriptor: bytes, options: PadOptions) -> None:
        layouts = find_pointer_layouts(descriptor)
        absolute_mice = {
            report_id: layout
            for report_id, layout in layouts.mice.items()
            if not layout[USAGE_X].is_relative
        }
        self._pen_layouts = (layouts.pens | absolute_mice) if options.mouse else layouts.pens
        self._mouse_layouts = layouts.mice
        self._size_mm = options.size_mm
        self._counters: dict[HidField, WrappingCounter] = {}
        if self._pen_layouts:
            return
        if absolute_mice:
            raise UnsupportedDeviceError(
                f"no pen is declared: {_ABSOLUTE_MOUSE_FAULT.reason}", _ABSOLUTE_MOUSE_FAULT.remedy
            )
        device_state = "is in mouse mode" if layouts.mice else "senses only fingers"
        raise UnsupportedDeviceError(
            f"no pen is declared: the device {device_state} or uses a proprietary pen format",
            "use a standard HID pen or a supported signature pad",
        )

    def feed(self, data: bytes) -> list[PadEvent]:
        if not data:
            return [Loss()]
        # The layout of a device that uses no report ids has the key 0.
        if layout := self._pen_layouts.get(0) or self._pen_layouts.get(data[0]):
            return self._decode_pen_report(layout, data)
        if layout := self._mouse_layouts.get(0) or self._mouse_layouts.get(data[0]):
            return _decode_mouse_report(layout, data)
        return []

    def _decode_pen_report(self, layout: ReportLayout, report: bytes) -> list[PadEvent]:
        values = {
            usage: field.read_value(report)
            for usage, field in layout.items()
            if field.is_within_report(report)
        }
        is_truncated = any(usage in layout and usage not in values for usage in _SAMPLE_USAGES)
        if is_truncated:
            return [Loss()]
        # Some pens never set "in range", so the flag is used only to recognise the report at
        # (0, 0) that a pen sends when it leaves the range.
        has_left_range = values.get(USAGE_IN_RANGE) == 0 and values[USAGE_X] == values[USAGE_Y] == 0
        is_erasing = values.get(USAGE_ERASER) or values.get(USAGE_INVERT)
        is_down = bool(values[USAGE_TIP]) and not has_left_range and not is_erasing
        if not is_down:
            self._counters.clear()  # they may stop or restart while the pen is up

        losses: list[PadEvent] = []
        step_ms = None
        if is_down and _USAGE_WACOM_SEQUENCE in values:
            counter = self._get_counter(layout[_USAGE_WACOM_SEQUENCE])
            losses = counter.detect_losses(values[_USAGE_WACOM_SEQUENCE])
        if is_down and USAGE_SCAN_TIME in values:
            step_ms = self._measure_step_ms(layout[USAGE_SCAN_TIME], values[USAGE_SCAN_TIME])

        x_field = layout[USAGE_X]
        y_field = layout[USAGE_Y]
        x = float(values[USAGE_X] - x_field.logical_min)
        y = float(values[USAGE_Y] - y_field.logical_min)
        width_mm, height_mm = self._size_mm or (x_field.length_mm, y_field.length_mm)
        if width_mm and height_mm:
            x *= width_mm / max(1, x_field.logical_max - x_field.logical_min)
            y *= height_mm / max(1, y_field.logical_max - y_field.logical_min)
        in_mm = bool(width_mm and height_mm)
        return [*losses, PenSample(x, y, is_down, values.get(USAGE_PRESSURE), step_ms, in_mm)]

    def _measure_step_ms(self, field: HidField, scan_time: int) -> float | None:
        tick_count = self._get_counter(field).measure_step(scan_time) or 0
        step_ms = tick_count * (field.tick_ms or _DEFAULT_TICK_MS)
        return step_ms if _MIN_STEP_MS <= step_ms <= _MAX_STEP_MS else None

    def _get_counter(self, field: HidField) -> WrappingCounter:
        return self._counters.setdefault(field, WrappingCounter(field.bit_count))


def _decode_mouse_report(layout: ReportLayout, report: bytes) -> list[PadEvent]:
    """Return a Fault if the report shows that the device is being used as a mouse."""
    if not layout[USAGE_X].is_relative:
        is_pressed = layout[USAGE_TIP].read_value(report)
        return [Loss(), _ABSOLUTE_MOUSE_FAULT] if is_pressed else []
    has_moved = layout[USAGE_X].read_value(report) or layout[USAGE_Y].read_value(report)
    return [Loss(), _RELATIVE_MOUSE_FAULT] if has_moved else []


class HidPenEmulator(Emulator):
    area_mm = (160.0, 100.0)
    max_pressure = 2047
    descriptor = bytes.fromhex(
        "050d 0902 a101 8501"  # a pen, in report 1
        "0942 0932 1500 2501 7501 9502 8102 9506 8103"  # tip, in range, padding
        "0930 26ff07 7510 9501 8102"  # pressure
        "a4 0501 6511 550e 26ff7f"  # both axes count to 32767, with lengths in 0.1 mm:
        "0930 464006 8102 0931 46e803 8102 b4"  # X over 160 mm, Y over 100 mm
        "6601 10 550c 0956 27ffff0000 8102 c0"  # scan time, in 0.1 ms
    )
    _REPORT = struct.Struct("<BBHHHH")  # report id, flags, pressure, x, y, scan time
    _REPORT_ID = 1
    _TIP_FLAG = 1
    _IN_RANGE_FLAG = 2
    _MAX_AXIS_COUNTS = 32767

    def encode(self, pen: PenState) -> list[bytes]:
        flags = self._IN_RANGE_FLAG | (self._TIP_FLAG if pen.down else 0)
        x = round(pen.x_mm / self.area_mm[0] * self._MAX_AXIS_COUNTS)
        y = round(pen.y_mm / self.area_mm[1] * self._MAX_AXIS_COUNTS)
        scan_time = round(pen.t_ms * 10) & 0xFFFF
        return [self._REPORT.pack(self._REPORT_ID, flags, pen.pressure or 0, x, y, scan_time)]


HID_PEN = Driver(
    name="hid",
    model="HID pen",
    decoder_factory=HidPenDecoder,
    emulator_factory=HidPenEmulator,
    needs_descriptor=True,
    option_names=("size", "mouse"),
    declares_pressure=is_pressure_declared,
)
