"""Parses a HID report descriptor (HID 1.11) into the fields of its input reports."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from firmware_bridge.errors import InvalidDescriptorError


class _ItemTag(IntEnum):
    """An item's prefix byte without its two size bits."""

    # Main items
    INPUT = 0x80
    OUTPUT = 0x90
    COLLECTION = 0xA0
    FEATURE = 0xB0
    END_COLLECTION = 0xC0
    # Global items
    USAGE_PAGE = 0x04
    LOGICAL_MIN = 0x14
    LOGICAL_MAX = 0x24
    PHYSICAL_MIN = 0x34
    PHYSICAL_MAX = 0x44
    UNIT_EXPONENT = 0x54
    UNIT = 0x64
    REPORT_SIZE = 0x74
    REPORT_ID = 0x84
    REPORT_COUNT = 0x94
    PUSH = 0xA4
    POP = 0xB4
    # Local items
    USAGE = 0x08
    USAGE_MIN = 0x18
    USAGE_MAX = 0x28


_MAIN_TAGS = (
    _ItemTag.INPUT,
    _ItemTag.OUTPUT,
    _ItemTag.FEATURE,
    _ItemTag.COLLECTION,
    _ItemTag.END_COLLECTION,
)
_USAGE_TAGS = (_ItemTag.USAGE, _ItemTag.USAGE_MIN, _ItemTag.USAGE_MAX)
_LONG_ITEM_PREFIX = 0xFE
_ITEM_TYPE_MASK = 0x0C
_GLOBAL_ITEM_TYPE = 0x04
_CONSTANT_FLAG = 1
_VARIABLE_FLAG = 2
_RELATIVE_FLAG = 4
_APPLICATION_COLLECTION = b"\x01"
_MM_PER_UNIT_BY_SYSTEM = {1: 10.0, 3: 25.4}  # centimetre, inch
_SECONDS_UNIT = 0x1001

_MAX_DESCRIPTOR_BYTES = 8192  # twice the limit of Linux
_MAX_FIELDS_PER_ITEM = 64
_MAX_FIELD_BITS = 32
_MAX_EXPONENT = 8

_GlobalState = defaultdict[int, bytes]  # the data of the latest global item with each tag


@dataclass(frozen=True, slots=True)
class HidField:
    """One value in an input report. `application` and `usage` are `page << 16 | id`."""

    application: int
    usage: int
    report_id: int  # 0 if the device uses no report ids
    first_bit: int  # the report id, if there is one, is bits 0-7
    bit_count: int
    logical_min: int
    logical_max: int
    is_relative: bool
    length_mm: float | None  # from logical_min to logical_max, if the unit is a length
    tick_ms: float | None  # the duration of one count, if the unit is a time

    def is_within_report(self, report: bytes) -> bool:
        return self.first_bit + self.bit_count <= 8 * len(report)

    def read_value(self, report: bytes) -> int:
        byte_offset, bit_offset = divmod(self.first_bit, 8)
        modulus = 1 << self.bit_count
        value = (_decode_unsigned(report[byte_offset : byte_offset + 5]) >> bit_offset) % modulus
        is_negative = self.logical_min < 0 and value >= modulus // 2
        return value - modulus if is_negative else value


def parse_descriptor(descriptor: bytes) -> list[HidField]:
    """Return the variable fields of all input reports, in declaration order."""
    if len(descriptor) > _MAX_DESCRIPTOR_BYTES:
        raise InvalidDescriptorError(f"it is longer than {_MAX_DESCRIPTOR_BYTES} bytes")
    fields: list[HidField] = []
    state: _GlobalState = defaultdict(bytes)
    state_stack: list[_GlobalState] = []
    application_stack = [0]  # the enclosing application of each open collection
    local_usages = _LocalUsages()
    bit_counts_by_report_id: defaultdict[int, int] = defaultdict(int)
    for tag, data in _iterate_items(descriptor):
        page = _decode_unsigned(state[_ItemTag.USAGE_PAGE]) & 0xFFFF
        if tag == _ItemTag.PUSH:
            state_stack.append(state.copy())
        elif tag == _ItemTag.POP:
            state = state_stack.pop() if state_stack else state
        elif tag & _ITEM_TYPE_MASK == _GLOBAL_ITEM_TYPE:
            state[tag] = data
        elif tag in _USAGE_TAGS:
            local_usages.add_item(tag, data, page)
        elif tag in _MAIN_TAGS:
            usages = local_usages.resolve_usages(page)
            local_usages = _LocalUsages()
            application = application_stack[-1]
            if tag == _ItemTag.COLLECTION:
                is_application = data[:1] == _APPLICATION_COLLECTION
                application_stack.append(next(usages, 0) if is_application else application)
            elif tag == _ItemTag.END_COLLECTION and len(application_stack) > 1:
                application_stack.pop()
            elif tag == _ItemTag.INPUT:
                report_id = _decode_unsigned(state[_ItemTag.REPORT_ID])
                first_bit = bit_counts_by_report_id[report_id] + (8 if report_id else 0)
                flags = _decode_unsigned(data)
                fields += _generate_fields(state, flags, usages, application, first_bit)
                field_bits = _decode_unsigned(state[_ItemTag.REPORT_SIZE])
                field_count = _decode_unsigned(state[_ItemTag.REPORT_COUNT])
                bit_counts_by_report_id[report_id] += field_bits * field_count
    return fields


@dataclass(slots=True)
class _UsageRange:
    page: int
    usage_ids: range
    has_explicit_page: bool  # the item itself included the page


class _LocalUsages:
    """The usages that were declared since the last main item."""

    def __init__(self) -> None:
        self._ranges: list[_UsageRange] = []
        self._min_usage_id = 0

    def add_item(self, tag: int, data: bytes, current_page: int) -> None:
        explicit_page, usage_id = divmod(_decode_unsigned(data), 0x10000)
        if tag == _ItemTag.USAGE_MIN:
            self._min_usage_id = usage_id
            return
        first_usage_id = self._min_usage_id if tag == _ItemTag.USAGE_MAX else usage_id
        has_explicit_page = len(data) == 4
        page = explicit_page if has_explicit_page else current_page
        usage_ids = range(first_usage_id, usage_id + 1)
        self._ranges.append(_UsageRange(page, usage_ids, has_explicit_page))

    def resolve_usages(self, last_page: int) -> Iterator[int]:
        # A page that follows the usages applies to them too, back to a usage that already has it.
        for usage_range in reversed(self._ranges):
            if usage_range.has_explicit_page:
                continue
            if usage_range.page == last_page:
                break
            usage_range.page = last_page
        return (
            usage_range.page << 16 | usage_id
            for usage_range in self._ranges
            for usage_id in usage_range.usage_ids
        )


def _iterate_items(descriptor: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the tag and the data of each short item. Long items are skipped."""
    offset = 0
    while offset < len(descriptor):
        prefix = descriptor[offset]
        data_start = offset + 1
        if prefix == _LONG_ITEM_PREFIX:
            data_bytes = 2 + _decode_unsigned(descriptor[data_start : data_start + 1])
        else:
            data_bytes = (0, 1, 2, 4)[prefix & 3]
        data_end = data_start + data_bytes
        if data_end > len(descriptor):
            raise InvalidDescriptorError(f"the item at byte {offset} is truncated")
        if prefix != _LONG_ITEM_PREFIX:
            yield prefix & 0xFC, descriptor[data_start:data_end]
        offset = data_end


def _generate_fields(
    state: _GlobalState, flags: int, usages: Iterator[int], application: int, first_bit: int
) -> Iterator[HidField]:
    """Yield one field for each usage. Fields that only repeat the last usage are omitted."""
    bit_count = _decode_unsigned(state[_ItemTag.REPORT_SIZE])
    if flags & _CONSTANT_FLAG or not flags & _VARIABLE_FLAG or not 0 < bit_count <= _MAX_FIELD_BITS:
        return
    logical_min, logical_max = _decode_range(
        state[_ItemTag.LOGICAL_MIN], state[_ItemTag.LOGICAL_MAX]
    )
    physical_min, physical_max = _decode_range(
        state[_ItemTag.PHYSICAL_MIN], state[_ItemTag.PHYSICAL_MAX]
    )
    unit = _decode_unsigned(state[_ItemTag.UNIT])
    exponent = _decode_signed(state[_ItemTag.UNIT_EXPONENT])
    if 8 <= exponent <= 15:  # it is a signed nibble, although some devices write a signed byte
        exponent -= 16
    length_mm = tick_ms = None
    if abs(exponent) <= _MAX_EXPONENT:
        # Accept any power of length: "inch cubed" is a common mistake for "inch".
        mm_per_unit = _MM_PER_UNIT_BY_SYSTEM.get(unit & 0xF)
        has_ranges = physical_max > physical_min and logical_max > logical_min
        if mm_per_unit and unit & 0xF0 and has_ranges:
            length_mm = (physical_max - physical_min) * 10.0**exponent * mm_per_unit
        if unit == _SECONDS_UNIT:
            tick_ms = 1000 * 10.0**exponent
    field_count = min(_decode_unsigned(state[_ItemTag.REPORT_COUNT]), _MAX_FIELDS_PER_ITEM)
    for index, usage in enumerate(islice(usages, field_count)):
        yield HidField(
            application=application,
            usage=usage,
            report_id=_decode_unsigned(state[_ItemTag.REPORT_ID]),
            first_bit=first_bit + index * bit_count,
            bit_count=bit_count,
            logical_min=logical_min,
            logical_max=logical_max,
            is_relative=bool(flags & _RELATIVE_FLAG),
            length_mm=length_mm,
            tick_ms=tick_ms,
        )


def _decode_range(minimum_data: bytes, maximum_data: bytes) -> tuple[int, int]:
    """The maximum is signed only if the minimum is negative."""
    minimum = _decode_signed(minimum_data)
    maximum = _decode_signed(maximum_data) if minimum < 0 else _decode_unsigned(maximum_data)
    return minimum, maximum


def _decode_unsigned(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _decode_signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
