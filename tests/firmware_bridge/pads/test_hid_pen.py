"""The decoder of standard HID pens."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.driver import PenState
from firmware_bridge.errors import (
    CaptureFailure,
    InvalidCaptureError,
    PadError,
    ProtocolMismatchError,
    UnsupportedDeviceError,
)
from firmware_bridge.pads.hid_pen import HidPenDecoder, HidPenEmulator
from firmware_bridge.spec import PadOptions
from tests.helpers.pads import (
    RELATIVE_MOUSE_DESCRIPTOR,
    add_timestamps,
    capture_events,
    create_decoder,
    decode_chunks,
    decode_timed_chunks,
    encode_stroke,
    filter_samples,
    replay_file,
    write_recording,
)


def encode_pens(pens):
    return [HidPenEmulator().encode(pen)[0] for pen in pens]


def capture_switch_to_mouse_mode(point_count):
    decoder = HidPenDecoder(HidPenEmulator.descriptor + RELATIVE_MOUSE_DESCRIPTOR, PadOptions())
    reports = encode_stroke("hid", point_count) + [b"\x02\x01\x05\xfb"] * 50
    return capture_events(decode_timed_chunks(decoder, add_timestamps(5, reports)))


def test_scan_time_gives_steps_across_wraparound():
    reports = encode_pens(PenState(t_ms, 1, 1, True) for t_ms in (6545, 6552.5, 6560))

    samples = decode_chunks(create_decoder("hid"), reports)

    assert [sample.step_ms for sample in samples] == [None, 7.5, 7.5]


def test_maximum_coordinate_does_not_wrap():
    reports = encode_pens(PenState(0, 160, y_mm, True) for y_mm in range(20))

    samples = decode_chunks(create_decoder("hid"), reports)

    assert [sample.x for sample in samples] == pytest.approx([160] * 20)


@pytest.mark.parametrize(("options", "radius_mm"), [("", 15), (",size=80x50", 7.5)])
def test_circle_stays_round_with_equal_ranges_and_unequal_sides(tmp_path, options, radius_mm):
    reports = encode_pens(
        PenState(0, 50 + 15 * np.cos(angle), 50 + 15 * np.sin(angle), True)
        for angle in np.linspace(0, 2 * np.pi, 101)
    )
    path = write_recording(
        tmp_path / "a.hid", HidPenEmulator.descriptor, add_timestamps(5, reports)
    )

    xy = replay_file(path, options).xy

    centre = xy[:-1].mean(axis=0)
    assert np.hypot(*(xy - centre).T) == pytest.approx(radius_mm, abs=0.01)


def test_mouse_mode_before_signature_raises_mismatch():
    with pytest.raises(ProtocolMismatchError, match="mouse mode"):
        capture_switch_to_mouse_mode(0)


def test_mouse_mode_during_signature_fails_capture():
    with pytest.raises(InvalidCaptureError, match="mouse mode") as raised:
        capture_switch_to_mouse_mode(50)

    assert raised.value.code == CaptureFailure.INVALID_DATA


def test_descriptor_with_only_relative_mouse_raises_unsupported():
    with pytest.raises(UnsupportedDeviceError, match="mouse mode"):
        HidPenDecoder(RELATIVE_MOUSE_DESCRIPTOR, PadOptions(mouse=True, size_mm=(100, 60)))


@given(
    edits=st.lists(st.tuples(st.integers(0, 80), st.binary(max_size=5)), max_size=6),
    report=st.binary(max_size=20),
)
def test_corrupt_descriptor_raises_or_gives_finite_samples(edits, report):
    descriptor = bytearray(HidPenEmulator.descriptor)
    for offset, replacement in edits:
        descriptor[offset : offset + 2] = replacement

    with suppress(PadError):
        events = HidPenDecoder(bytes(descriptor), PadOptions()).feed(b"\x01" + report)
        assert np.isfinite([(sample.x, sample.y) for sample in filter_samples(events)]).all()
