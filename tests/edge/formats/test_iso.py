import base64
import struct

import numpy as np
import pytest

from edge.errors import FormatError
from edge.formats import parse_signature
from edge.formats.iso import decode_scale, render_iso_record
from edge.signature import Signature
from tests.helpers.formats import parse_content

# Channel inclusion bits.
X = 0x8000
Y = 0x4000
Z = 0x2000
T = 0x100
DT = 0x80
F = 0x40
S = 0x20
TX = 0x10
# Channel descriptions in hex: the flags, then the scale code.
PER_MM_100 = "80B480"
PER_M_10000 = "80E9C4"
PER_S_1000 = "80CFA0"
HZ_200 = "84BC80"
# (x, y, time, tip switch)
SAMPLES = [(0, 0, 0, 0), (0, 0, 0, 1), (100, 50, 10, 1), (150, 50, 20, 0), (200, -50, 30, 1)]


def encode_body(channels, descriptions, row_format, rows, reserved=b"\0\0"):
    samples = b"".join(
        struct.pack(f">HH{row_format}", x + 32768, y + 32768, *values) for x, y, *values in rows
    )
    header = channels.to_bytes(2) + bytes.fromhex(descriptions) + reserved
    return header + len(rows).to_bytes(3) + samples


def create_2007_record(channels=X | Y | T | S, descriptions=None, row_format="HB", rows=SAMPLES):
    descriptions = descriptions or PER_M_10000 * 2 + PER_S_1000 + "00"
    return b"SDI\0 10\0" + encode_body(channels, descriptions, row_format, rows)


def create_2014_record(representation_count=1):
    body = encode_body(X | Y | T | S, "80A200" * 2 + PER_S_1000 + "00", "HB", SAMPLES, b"")
    content = bytes(14) + b"\2" + bytes(10) + body + bytes(2)
    representations = ((len(content) + 4).to_bytes(4) + content) * representation_count
    header = struct.pack(">IHB", 15 + len(representations), representation_count, 0)
    return b"SDI\x00020\0" + header + representations


def wrap_in_bir(data):
    encoded_data = base64.encodebytes(data)
    return b"<b:BIR xmlns:b='x'><b:BIR><b:BDB>\n%s</b:BDB></b:BIR></b:BIR>" % encoded_data


def test_decode_scale_gives_known_values():
    scale_codes = (0x8000, 0xB480, 0xCFA0, 0xEB89, 0xFFFF)
    assert list(map(decode_scale, scale_codes)) == [1, 100, 1000, 11812, 65520]


@pytest.mark.parametrize(
    "data",
    [
        create_2007_record(),
        bytes(range(65)) + create_2007_record() + b"\7",
        base64.b64encode(create_2007_record()),
        base64.encodebytes(create_2007_record() + bytes(80))
        .replace(b"\n", b"\r\n")
        .rstrip(b"=\r\n"),
        create_2007_record().hex().encode(),
        wrap_in_bir(create_2007_record()),
        create_2007_record(descriptions="809A00" * 2 + PER_S_1000 + "00"),  # 10 per millimetre
        create_2007_record(
            descriptions="F8E9C4" + "8000" * 4 + PER_M_10000 + PER_S_1000 + "6000000001"
        ),
        create_2007_record(row_format="HH"),  # a tip switch of two bytes
        create_2007_record(
            X | Y | Z | DT | S | TX,
            PER_M_10000 * 2 + "04" + PER_S_1000 + "0000",
            "HBH",
            [(x, y, 10 * (t > 0), s, 9) for x, y, t, s in SAMPLES],
        ),
    ],
    ids=range(10),
)
def test_wrapped_or_differently_described_record_gives_same_signature(data):
    signature = parse_content(data)

    assert signature.xy.tolist() == [[0, 0], [10, -5], [20, 5]]
    assert (signature.stroke.tolist(), signature.t_ms.tolist()) == ([0, 0, 1], [0, 10, 30])
    assert (signature.in_mm, signature.pressure) == (True, None)


def test_2014_record_uses_millimetres_and_notes_skipped_signatures():
    result = parse_signature(create_2014_record(representation_count=2), "a")

    assert result.format == "iso19794-7:2014"
    assert result.signature.xy.tolist() == [[0, 0], [5, -2.5], [10, 2.5]]
    assert "first of 2 signatures" in result.notes[0]


def test_record_without_switch_uses_force_and_constant_step():
    rows = [(5, 5, 0), (5, 5, 7), (6, 5, 9), (8, 8, 0), (8, 8, 3)]
    signature = parse_content(create_2007_record(X | Y | DT | F, "0000" + HZ_200 + "00", "H", rows))

    assert (signature.stroke.tolist(), signature.t_ms.tolist()) == ([0, 0, 1], [5, 10, 20])
    assert (signature.pressure.tolist(), signature.in_mm) == ([7, 9, 3], False)


def test_evenly_timed_300_dpi_record_has_y_downwards():
    signature = parse_content(
        create_2007_record(X | Y | DT, "80EB89" * 2 + HZ_200, "", [(0, 0), (0, 300)])
    )
    assert signature.xy[1, 1] == pytest.approx(25.4, abs=0.01)


def test_overflowing_time_is_unwrapped():
    rows = [(0, 0, 65530, 1), (1, 0, 4, 1)]
    assert parse_content(create_2007_record(rows=rows)).t_ms.tolist() == [65530, 65540]


def test_constant_step_without_scale_gives_no_timing():
    assert (
        parse_content(create_2007_record(X | Y | DT, "000004", "", [(0, 0), (1, 1)])).t_ms is None
    )


def test_record_truncated_at_any_offset_is_rejected():
    for data in (create_2007_record(), create_2014_record()[:-2]):
        for size in range(8, len(data)):
            with pytest.raises(FormatError, match="ends early"):
                parse_content(data[:size])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (create_2007_record().replace(b" 10\0", b"030\0"), "unknown version .30 33 30 00"),
        (create_2007_record(rows=[])[:-3] + b"\xff\xff\xff", "more than 50,000 points"),
        (create_2007_record(descriptions="04" + PER_MM_100 + "0000"), "no X or no Y"),
        (create_2007_record(rows=[(0, 0, 0, 1), (0, 0, 0, 2)]) + bytes(9), "tip switch"),
        (create_2014_record(representation_count=0), "no signature"),
        (wrap_in_bir(bytes(range(40))), "encrypted"),
        (wrap_in_bir(b"FS\xc2\x01\x02"), "Wacom FSS"),
    ],
    ids=range(7),
)
def test_invalid_record_is_rejected_with_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        parse_content(data)


def test_rendered_record_has_expected_bytes():
    signature = Signature(
        np.array([[0.0, 0], [1, 0.5]]), np.array([0, 0]), np.array([7.0, 17]), None, in_mm=True
    )
    assert render_iso_record(signature) == create_2007_record(
        descriptions="80FFFF" * 2 + PER_S_1000 + "00",
        rows=[(0, 0, 0, 0), (0, 0, 0, 1), (66, -33, 10, 1)],
    )
