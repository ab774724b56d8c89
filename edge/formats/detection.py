"""Format detection by content. Suffixes such as `.sig`, `.xml` and `.txt` are ambiguous."""

import base64
import re

import numpy as np

from edge.errors import FormatError
from edge.formats import corpus_text, iso, signature_pad, topaz
from edge.formats.errors import (
    CORRUPT_FILE_REMEDY,
    FormatLimitError,
    MissingHeaderError,
    UnsupportedFormatError,
)
from edge.formats.limits import MAX_FILE_BYTES
from edge.formats.result import ParseResult, validate_parse_result
from edge.formats.tabular.reader import parse_csv
from edge.formats.text import decode_text

_XML_START = re.compile(r"\s*<(?:[?!]|[\w:]+[\s/>])")
_SVG_ROOT = re.compile(r"<(?:!DOCTYPE\s+|\w+:)?svg[\s>]", re.IGNORECASE)
_HEX_OR_BASE64 = re.compile(
    r"""\s*+["']?((?:[0-9A-Za-z+/=]++[ \t]*+(?:[\r\n]\s*+|(?=["']|$)))++)["']?\s*+"""
)
_HEX_DIGITS = re.compile(r"[0-9A-Fa-f]{4,}")
_TITLE_LINES = re.compile(r"\A(?:\s*+[^\s<\[{][^\r\n]*+){1,20}+")  # above JSON or XML
_IMAGE_DATA_URL = re.compile(r"""\s*["']?data:image/""", re.IGNORECASE)

_IMAGE_REMEDY = (
    "an image does not contain the pen's movement, so export the pen data from the program "
    "that captured the signature"
)
_CANVAS_IMAGE_REMEDY = (
    "an image does not contain the pen's movement; from signature_pad, save toData(), "
    "not toDataURL() or toSVG()"
)
_FULL_ISO_REMEDY = "export ISO/IEC 19794-7 in its full binary format"
_WACOM_INK_REMEDY = "export it as CSV with Wacom's ink library"
# A short magic number could also start a text file, so a control character must follow it.
_BINARY_LOOKAHEAD = rb"(?=.{0,62}[\x00-\x08\x0e-\x1f])"

# (pattern of the magic number, description, remedy)
_UNSUPPORTED_FORMATS = (
    (rb"\x89PNG", "a PNG image", _IMAGE_REMEDY),
    (rb"\xff\xd8\xff", "a JPEG image", _IMAGE_REMEDY),
    (rb"GIF8[79]a", "a GIF image", _IMAGE_REMEDY),
    (rb"BM" + _BINARY_LOOKAHEAD, "a BMP image", _IMAGE_REMEDY),
    (rb"II\*\0|MM\0\*", "a TIFF image", _IMAGE_REMEDY),
    (rb"RIFF....WEBP", "a WebP image", _IMAGE_REMEDY),
    (rb"\0...ftyp(?:hei|mif|avi)", "a HEIF image", _IMAGE_REMEDY),
    (rb"%PDF-", "a PDF", "export any pen data in it with the program that signed it"),
    (rb"RIFF....UINK", "a Wacom UIM file, which padsign does not read", _WACOM_INK_REMEDY),
    (rb"RIFF....WILL", "a Wacom WILL file, which padsign does not read", _WACOM_INK_REMEDY),
    (
        rb"FS" + _BINARY_LOOKAHEAD,
        "Wacom FSS, a proprietary format",
        f"with Wacom's SDK, {_FULL_ISO_REMEDY}",
    ),
    (rb"SCD\0", "the compression format of ISO/IEC 19794-7", _FULL_ISO_REMEDY),
    (
        rb"[\x5f\x7f]\x2e(?:[\x80-\x82]|" + _BINARY_LOOKAHEAD + rb")",
        "the compact format of ISO/IEC 19794-7, which cannot be read without its card",
        _FULL_ISO_REMEDY,
    ),
    (
        rb"PK\x03\x04",
        "a ZIP archive, such as a spreadsheet's workbook or Wacom WILL",
        "save it as CSV, or unpack it",
    ),
    (rb"\xd0\xcf\x11\xe0", "an Excel or other Office document", "save it as CSV"),
    (rb"\x1f\x8b\x08", "a gzip archive", "unpack it"),
)
_UNSUPPORTED_MAGIC = re.compile(
    b"|".join(b"(%s)" % pattern for pattern, _, _ in _UNSUPPORTED_FORMATS), re.DOTALL
)


def parse_any_format(data: bytes, file_name: str) -> ParseResult:
    """Detect the format of `data` and parse it. Only SigComp is detected from `file_name`."""
    if len(data) > MAX_FILE_BYTES:
        raise FormatLimitError(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
    with np.errstate(all="ignore"):  # validation rejects a value that overflowed
        result = _parse_binary(data) or _parse_text(data, file_name)
        return validate_parse_result(result)


def reject_unsupported_format(data: bytes) -> None:
    """Raise UnsupportedFormatError if `data` starts with the magic number of such a format."""
    match = _UNSUPPORTED_MAGIC.match(data)
    if match and match.lastindex:
        _, description, remedy = _UNSUPPORTED_FORMATS[match.lastindex - 1]
        raise UnsupportedFormatError(f"this is {description}", remedy)


def _parse_binary(data: bytes) -> ParseResult | None:
    reject_unsupported_format(data)
    return iso.parse_iso_record(data) if iso.is_iso_record(data) else None


def _parse_text(data: bytes, file_name: str) -> ParseResult:
    text = decode_text(data)
    if result := _parse_xml_or_json(text):
        return result
    if _IMAGE_DATA_URL.match(text):
        raise UnsupportedFormatError("this is an image in a data URL", _CANVAS_IMAGE_REMEDY)
    if topaz.is_plain_topaz(text):
        return topaz.parse_plain_topaz(text)
    if result := _parse_hex_or_base64(text) or corpus_text.parse_corpus_text(text, file_name):
        return result
    try:
        return parse_csv(text)
    except MissingHeaderError:
        # The line breaks remain, so that messages give the original line numbers.
        untitled_text = _TITLE_LINES.sub(lambda match: "\n" * match[0].count("\n"), text)
    # Compressed Topaz has no magic number, so it is tried last.
    if result := _parse_xml_or_json(untitled_text) or topaz.parse_compressed_topaz(data):
        return result
    raise UnsupportedFormatError(
        "not a signature file that padsign can read",
        "use ISO/IEC 19794-7, InkML, Topaz SigString, signature_pad JSON, or CSV with a header "
        "that names the columns, as in x,y,t_ms,pressure. From a proprietary or encrypted format "
        "such as signotec SignData, export ISO",
    )


def _parse_xml_or_json(text: str) -> ParseResult | None:
    if _XML_START.match(text):
        return _parse_xml_document(text)
    if signature_pad.is_signature_pad_json(text):
        return signature_pad.parse_signature_pad_json(text)
    return None


def _parse_hex_or_base64(text: str) -> ParseResult | None:
    """Parse a file that consists of one hex or base64 string, with any line wrapping."""
    match = _HEX_OR_BASE64.fullmatch(text)
    if not match:
        return None
    digits = "".join(match[1].split())
    if not _HEX_DIGITS.fullmatch(digits):
        return _parse_binary(_decode_base64(digits))
    if len(digits) % 2:
        raise FormatError("a Topaz SigString with an odd number of digits", CORRUPT_FILE_REMEDY)
    data = bytes.fromhex(digits)
    return iso.parse_iso_record(data) if iso.is_iso_record(data) else topaz.parse_sigstring(data)


def _decode_base64(text: str) -> bytes:
    digits = re.sub(r"[^0-9A-Za-z+/]+", "", text)
    if len(digits) % 4 == 1:  # a single trailing digit encodes no byte
        digits = digits[:-1]
    return base64.b64decode(digits + "==")


def _parse_xml_document(text: str) -> ParseResult:
    # Imported here so that the other formats do not load the XML modules.
    from edge.formats.inkml.reader import parse_inkml
    from edge.formats.safe_xml import parse_xml

    if _SVG_ROOT.search(text[:1000]):
        raise UnsupportedFormatError("this is an SVG image", _CANVAS_IMAGE_REMEDY)
    root = parse_xml(text)
    if root.tag == "ink":
        return parse_inkml(root)
    if next(root.iter("signaturesigntimeseries"), None) is not None:
        raise UnsupportedFormatError(
            "this is the XML encoding of ISO/IEC 19794-7", _FULL_ISO_REMEDY
        )
    if root.tag != "bir":
        raise UnsupportedFormatError(
            f"the XML root is <{root.tag[:40]}>", "export InkML, whose root is <ink>"
        )
    return _parse_bir_blocks([_decode_base64(block.text or "") for block in root.iter("bdb")])


def _parse_bir_blocks(blocks: list[bytes]) -> ParseResult:
    """Parse the first signature among the data `blocks` of a biometric information record."""
    records = [block for block in blocks if iso.is_iso_record(block)] or blocks
    result = _parse_binary(records[0]) if records else None
    if result is None:
        raise UnsupportedFormatError(
            "this BIR wrapper contains no signature, or an encrypted one",
            f"{_FULL_ISO_REMEDY}, unencrypted",
        )
    return result._replace(notes=result.notes + iso.describe_skipped_signatures(len(records)))
