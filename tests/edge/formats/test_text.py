import pytest

from edge.errors import FormatError
from edge.formats.text import decode_text

LONG_TABLE = "".join(f"{n},{2 * n},{10 * n}\n" for n in range(1000))
WESTERN_TEXTS = [
    "x",
    "é",
    "€",
    "x,y",
    "x,y,presión\n1,2,3\n",
    "x;y;Time (µs)\r\n1;2;3",
    "user,file\nÑoño,a.csv\n",
    "user,file\nÉÈÀÇ,Šimek “1” €.csv\n",
    '<?xml version="1.0" encoding="windows-1252"?><ink model="é"/>',
    f"x,y,t,source\n{LONG_TABLE}1,2,3,Tablette é\n",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", WESTERN_TEXTS, ids=range(len(WESTERN_TEXTS)))
def test_western_text_is_decoded_from_each_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_mark_selects_encoding_and_is_removed(encoding):
    text = "李雷,Łukasz.csv\n"
    assert decode_text(f"\ufeff{text}".encode(encoding)) == text


def test_non_latin_utf_8_is_decoded_without_byte_order_mark():
    assert decode_text("李雷,Łukasz.csv".encode()) == "李雷,Łukasz.csv"


def test_binary_trailer_does_not_prevent_decoding():
    assert decode_text(b"6\r\n3\r\n" + bytes(range(256))).startswith("6\r\n3\r\n")


@pytest.mark.parametrize("data", [b"", b" \r\n", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_empty_text_is_rejected(data):
    with pytest.raises(FormatError, match="empty"):
        decode_text(data)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_unsupported_wide_encoding_is_named_in_error(encoding):
    with pytest.raises(FormatError, match="save it as UTF-8"):
        decode_text("x,y,t_ms\n1,2,0\n".encode(encoding))
