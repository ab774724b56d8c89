"""The ePad decoder, with known bytes."""

from firmware_bridge.events import PenSample
from tests.helpers.pads import decode_hex


def test_axes_are_scaled_independently():
    events = decode_hex("epad", "20 a8 05 ad 02 cd", size_mm=(200, 100))

    assert events == [PenSample(100, 50, True, 77)]
