import struct

import numpy as np
import pytest

from edge.errors import FormatError
from tests.helpers.formats import parse_content

STROKES = [[(10, 20), (14, 17), (19, 25)], [(40, 5), (38, 9)], [(70, 3)]]


def encode_plain(start_indices=(0, 3, 5)):
    lines = [6, 3, *(f"{x} {y}" for stroke in STROKES for x, y in stroke), *start_indices]
    return "".join(f"{line}\r\n" for line in lines).encode() + bytes(34)


def encode_compressed():
    strokes = (
        struct.pack("<Hhh", len(stroke), *stroke[0])
        + np.diff(stroke, axis=0).astype(np.int8).tobytes()
        for stroke in STROKES
    )
    return struct.pack("<H", len(STROKES)) + b"".join(strokes) + bytes(34)


@pytest.mark.parametrize(
    "data",
    [
        encode_plain(),
        encode_plain().replace(b"\r", b"").rstrip(b"\0\n"),
        encode_plain().hex().upper() + "\r\n",
        '"' + encode_plain().hex("\n", 16) + '"',
        encode_compressed(),
        encode_compressed().hex().upper(),
    ],
    ids=range(6),
)
def test_topaz_keeps_final_single_point_stroke_in_both_layouts(data):
    signature = parse_content(data)

    assert signature.xy.tolist() == [list(point) for stroke in STROKES for point in stroke]
    assert signature.stroke.tolist() == [0, 0, 0, 1, 1, 2]
    assert (signature.t_ms, signature.pressure, signature.in_mm) == (None, None, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (np.random.default_rng(0).bytes(96).hex(), "possibly encrypted.*export it unencrypted"),
        (encode_compressed()[:12].hex(), "possibly encrypted, or cut off"),
        (encode_plain()[:30].hex(), "declares 6 points"),
        (encode_plain().hex()[:-1], "odd number of digits"),
        (encode_plain((1, 3, 5)).hex(), "do not start at 0 and increase"),
        (encode_plain((0, 3, 6)).hex(), "do not start at 0 and increase"),
    ],
    ids=range(6),
)
def test_invalid_sigstring_is_rejected_with_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_content(text)
