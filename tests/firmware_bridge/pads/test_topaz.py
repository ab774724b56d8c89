"""The Topaz decoders, with known bytes."""

from firmware_bridge.events import PenSample
from tests.helpers.pads import decode_hex


def test_point_packet_is_decoded_in_millimetres():
    assert decode_hex("topaz", "c1 1a 03 34 06") == [PenSample(25.4, 50.8, True)]


def test_hover_packet_is_pen_up():
    (sample,) = decode_hex("topaz", "e4 1a 03 34 06")

    assert not sample.down


def test_pressure_packet_applies_to_following_points():
    samples = decode_hex("topaz", "dc 00 00 05 02", "c1 1a 03 34 06", "c1 1b 03 34 06")

    assert [sample.pressure for sample in samples] == [261, 261]


def test_noise_identity_and_reply_packets_are_skipped():
    assert decode_hex("topaz", "c1 7f 1f 7f 1f", "c9 01 02 03 04", "cd 01 02 03 04") == []


def test_packet_split_across_hid_reports_is_joined_without_padding():
    events = decode_hex("topaz-hid", "02 c1 1a 7f 7f 7f 7f 7f", "03 03 34 06 c1 c1 c1 c1", dpi=205)

    assert events == [PenSample(50.8, 101.6, True)]
