"""Readers for Topaz SigString and `.sig`: pen-down positions without time, pressure or units.

Both layouts may end in a timestamp and an annotation. The annotation can contain a name, and is
not read.
"""

import re
import struct

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY
from edge.formats.limits import check_point_count
from edge.formats.result import ParseResult
from edge.signature import Float64Array, Int64Array, Signature

_LINE_BREAK = r"[ \t]*+[\r\n]\s*+"
_COUNT_LINES = re.compile(rf"\s*+([0-9]{{1,9}}){_LINE_BREAK}([0-9]{{1,9}})(?:{_LINE_BREAK}|$)")
_POINT_LINE = rf"-?[0-9]{{1,9}}[ \t]+-?[0-9]{{1,9}}{_LINE_BREAK}"
_START_INDEX_LINE = rf"[0-9]{{1,9}}(?:{_LINE_BREAK}|$)"
_STROKE_HEADER = struct.Struct("<Hhh")  # point count, first x, first y
_MAX_TRAILER_BYTES = 2048


def is_plain_topaz(text: str) -> bool:
    counts = _COUNT_LINES.match(text)
    if not counts:
        return False
    is_empty = counts[1] == counts[2] == "0"
    return is_empty or bool(re.compile(_POINT_LINE).match(text, counts.end()))


def parse_sigstring(data: bytes) -> ParseResult:
    """Parse the bytes that the hex digits of a SigString encode, in either layout."""
    text = data.decode("latin-1")
    result = parse_plain_topaz(text) if _COUNT_LINES.match(text) else parse_compressed_topaz(data)
    if result is None:
        raise FormatError(
            "this looks like a Topaz SigString, but is possibly encrypted, or cut off",
            "export it unencrypted (EncryptionMode 0)",
        )
    return result


def parse_plain_topaz(text: str) -> ParseResult:
    """Parse these lines: point count, stroke count, each `x y`, and each stroke's start index."""
    counts = _COUNT_LINES.match(text)
    assert counts
    point_count = int(counts[1])
    stroke_count = int(counts[2])
    check_point_count(max(point_count, stroke_count))
    body_pattern = re.compile(
        f"((?:{_POINT_LINE}){{{point_count}}})((?:{_START_INDEX_LINE}){{{stroke_count}}})"
    )
    body = body_pattern.match(text, counts.end())
    if not body:
        raise FormatError(
            f"the Topaz data declares {point_count} points in {stroke_count} strokes, "
            "but its content does not match",
            CORRUPT_FILE_REMEDY,
        )
    stroke_bounds = np.array([*body[2].split(), point_count], dtype=np.int64)
    stroke_lengths = stroke_bounds[1:] - stroke_bounds[:-1]
    if stroke_lengths.sum() != point_count or np.any(stroke_lengths <= 0):
        raise FormatError(
            "the Topaz stroke indices do not start at 0 and increase", CORRUPT_FILE_REMEDY
        )
    xy = np.array(body[1].split(), dtype=np.float64).reshape(-1, 2)
    return _create_result(xy, stroke_lengths)


def parse_compressed_topaz(data: bytes) -> ParseResult | None:
    """Parse a stroke count, then a header and signed one-byte deltas for each stroke.

    Return None if `data` does not have this layout.
    """
    stroke_count = int.from_bytes(data[:2], "little")
    offset = 2
    headers = []
    for _ in range(stroke_count):
        deltas_offset = offset + _STROKE_HEADER.size
        if deltas_offset > len(data):
            return None
        point_count, x, y = _STROKE_HEADER.unpack_from(data, offset)
        if not point_count:
            return None
        headers.append((deltas_offset, point_count, (x, y)))
        offset = deltas_offset + 2 * (point_count - 1)
    if not 0 <= len(data) - offset <= _MAX_TRAILER_BYTES or (not stroke_count and any(data)):
        return None
    stroke_lengths = np.array([point_count for _, point_count, _ in headers], dtype=np.int64)
    check_point_count(int(stroke_lengths.sum()))
    strokes = [np.empty((0, 2))]
    for deltas_offset, point_count, first_point in headers:
        deltas = np.frombuffer(data, np.int8, 2 * (point_count - 1), deltas_offset).reshape(-1, 2)
        strokes.append(np.vstack([first_point, deltas]).cumsum(axis=0))
    return _create_result(np.concatenate(strokes), stroke_lengths)


def _create_result(xy: Float64Array, stroke_lengths: Int64Array) -> ParseResult:
    stroke = np.repeat(np.arange(len(stroke_lengths)), stroke_lengths)
    return ParseResult("topaz", Signature(xy, stroke, None, None))
