"""STU serial framing, with frames from a real pad."""

from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.ports.framed import Deframer, compute_crc16, encode_frame
from tests.helpers.pads import decode_chunks, split_bytes


def test_crc_matches_check_value():
    assert compute_crc16(b"123456789") == 0xBB3D


def test_encoded_frame_matches_real_pad():
    assert encode_frame(b"\x80\x08") == bytes.fromhex("c0 05 40 02 0c 00 30")


def test_frame_without_crc_is_decoded():
    assert Deframer().feed(bytes.fromhex("80 03 40 40 00")) == [b"\x81\x00"]


def test_frame_with_wrong_crc_gives_empty_report():
    assert Deframer().feed(bytes.fromhex("c0 05 40 02 0c 01 30")) == [b""]


@given(
    reports=st.lists(st.binary(min_size=1, max_size=300), max_size=5),
    noise=st.binary(max_size=50),
    offsets=st.lists(st.integers(0, 900), max_size=30),
)
def test_frames_after_noise_decode_for_any_chunking(reports, noise, offsets):
    data = noise + b"".join(map(encode_frame, reports))

    decoded_reports = decode_chunks(Deframer(), split_bytes(data, offsets))

    assert decoded_reports == Deframer().feed(data)
    assert decoded_reports[len(decoded_reports) - len(reports) :] == reports
