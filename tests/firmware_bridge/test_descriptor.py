"""The HID report descriptor parser."""

import pytest

from firmware_bridge.descriptor import parse_descriptor
from firmware_bridge.errors import InvalidDescriptorError

X_FIELD = "0501 0930 7510 9501 8102"


def parse_hex(descriptor_hex):
    return parse_descriptor(bytes.fromhex(descriptor_hex))


@pytest.mark.parametrize(
    ("unit_and_exponent", "length_mm"),
    [("6511 550e", 100), ("6513 550d", 25.4), ("6513 55fd", 25.4), ("6533 550d", 25.4), ("", None)],
)
def test_length_follows_unit_and_nibble_or_byte_exponent(unit_and_exponent, length_mm):
    (field,) = parse_hex(f"26ff7f 46e803 {unit_and_exponent} {X_FIELD}")

    assert field.length_mm == pytest.approx(length_mm)


def test_pop_restores_all_global_items():
    _, field = parse_hex(f"2564 a4 26ff7f 46e803 6511 {X_FIELD} b4 {X_FIELD}")

    assert field.logical_max == 100
    assert field.length_mm is None


def test_value_is_signed_only_if_minimum_is_negative():
    unsigned_field, signed_field = parse_hex(f"1500 26ffff {X_FIELD} 160080 26ff7f {X_FIELD}")

    assert unsigned_field.logical_max == 65535
    assert unsigned_field.read_value(b"\xff" * 4) == 65535
    assert signed_field.read_value(b"\xff" * 4) == -1


def test_bit_offsets_count_only_input_items_of_same_report():
    fields = parse_hex(f"8501 7503 9501 8103 b102 8502 {X_FIELD} 8501 {X_FIELD}")

    assert [(field.report_id, field.first_bit) for field in fields] == [(2, 8), (1, 11)]


def test_extended_usage_after_long_item_keeps_its_page():
    (field,) = parse_hex("050d fe02 01 8102 0b30000100 7510 9501 8102")

    assert field.usage == 0x01_0030


def test_huge_report_count_is_capped():
    assert len(parse_hex("0509 1900 2affff 7501 97ffffffff 8102")) <= 64


@pytest.mark.parametrize("descriptor_hex", ["0501 26ff", "00" * 9000], ids=["truncated", "long"])
def test_invalid_descriptor_raises(descriptor_hex):
    with pytest.raises(InvalidDescriptorError):
        parse_hex(descriptor_hex)
