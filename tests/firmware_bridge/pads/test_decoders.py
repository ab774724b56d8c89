"""Properties that all decoders share."""

from copy import replace
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.catalogue import DRIVERS
from firmware_bridge.driver import PenState
from firmware_bridge.errors import CaptureFailure, ProtocolMismatchError
from tests.helpers.pads import (
    add_timestamps,
    assert_capture_fails,
    capture_chunks,
    create_decoder,
    decode_chunks,
    encode_stroke,
    filter_samples,
    split_bytes,
)

STREAM_DRIVER_NAMES = ["topaz", "isdv4", "line"]


def encode_diagonal_stroke(driver_name):
    emulator = DRIVERS[driver_name].emulator_factory()
    emulator.handle_command(b"\x32\x03")  # makes an STU send its clock and sequence numbers
    pens = [PenState(10 * index, 5 + index, 20 - index, True, 3 * index) for index in range(12)]
    return [report for pen in pens for report in emulator.encode(pen)]


def decode_untimed_samples(driver_name, chunks):
    samples = filter_samples(decode_chunks(create_decoder(driver_name), chunks))
    return [replace(sample, step_ms=None) for sample in samples]


@pytest.mark.parametrize("driver_name", STREAM_DRIVER_NAMES)
@given(noise=st.binary(max_size=200), offsets=st.lists(st.integers(0, 400), max_size=30))
def test_stream_gives_same_events_for_any_chunking(driver_name, noise, offsets):
    packets = encode_diagonal_stroke(driver_name)
    data = b"".join([*packets[:6], noise, *packets[6:]])

    events = decode_chunks(create_decoder(driver_name), split_bytes(data, offsets))

    assert events == create_decoder(driver_name).feed(data)


@given(payload_lengths=st.lists(st.integers(0, 7), min_size=120, max_size=120))
def test_topaz_hid_gives_same_events_as_serial_for_any_payload_lengths(payload_lengths):
    data = b"".join(encode_diagonal_stroke("topaz"))
    payloads = split_bytes(data, accumulate(payload_lengths + [7] * 20))
    reports = [bytes([len(payload)]) + payload.ljust(7, b"\xc1") for payload in payloads]

    assert decode_chunks(create_decoder("topaz-hid"), reports) == create_decoder("topaz").feed(data)


@pytest.mark.parametrize("driver_name", DRIVERS)
@given(garbage=st.lists(st.binary(max_size=40), max_size=20))
def test_decoder_recovers_after_arbitrary_bytes(driver_name, garbage):
    reports = encode_diagonal_stroke(driver_name)
    expected_samples = decode_untimed_samples(driver_name, reports)

    samples = decode_untimed_samples(driver_name, garbage + reports)

    assert len(expected_samples) == 12
    assert samples[-11:] == expected_samples[-11:]


@pytest.mark.parametrize("driver_name", STREAM_DRIVER_NAMES)
@pytest.mark.parametrize("packet_hex", ["e0 33 39 00 17 1e 40", "e1 33 39 00 17 1e 40"])
def test_wrong_protocol_raises_mismatch(driver_name, packet_hex):
    with pytest.raises(ProtocolMismatchError):
        capture_chunks(driver_name, add_timestamps(5, [bytes.fromhex(packet_hex)] * 200))


@pytest.mark.parametrize("driver_name", STREAM_DRIVER_NAMES)
def test_bytes_consumed_by_another_process_fail_with_reports_lost(driver_name):
    rng = np.random.default_rng(0)
    packets = [
        bytes(byte for byte in packet if rng.random() > 0.02)
        for packet in encode_stroke(driver_name, 200)
    ]

    with assert_capture_fails(CaptureFailure.REPORTS_LOST):
        capture_chunks(driver_name, add_timestamps(5, packets))
