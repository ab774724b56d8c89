"""The decoder of the line protocol."""

from firmware_bridge.events import Key, Loss, PenSample
from firmware_bridge.pads.line import encode_line
from tests.helpers.pads import create_decoder, decode_chunks, filter_samples


def test_example_from_manual_is_decoded():
    data = b"# booted\r\n$P,7,1200,31250,18400,1,412*6A\r\n$P,8,1205,31300,18380,0*71\n$OK*04\n"

    assert create_decoder("line").feed(data) == [
        PenSample(31.25, 18.4, True, 412),
        PenSample(31.3, 18.38, False, step_ms=5),
        Key.OK,
    ]


def test_line_with_missing_digit_counts_as_one_loss():
    lines = [encode_line(f"P,{index},{5 * index},31250,18400,1") for index in range(3)]
    lines[1] = lines[1].replace(b"312", b"32")

    events = decode_chunks(create_decoder("line"), lines)

    assert len(filter_samples(events)) == 2
    assert sum(event.report_count for event in events if isinstance(event, Loss)) == 1
