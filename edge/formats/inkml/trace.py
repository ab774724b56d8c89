"""The text of an InkML trace: comma-separated points, as explicit values or as differences."""

import math
import re
from collections.abc import Iterable

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY
from edge.formats.inkml.context import InkmlChannel
from edge.formats.limits import MAX_INKML_CHANNELS

TraceToken = tuple[str, str]  # (difference prefix, literal)
MISSING_TOKEN: TraceToken = ("", "")

_TOKEN = re.compile(
    r"""(?:([!'"])\s*+)?"""
    r"((?:[-+]\s*+)?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|#[0-9A-Fa-f]++)|\S)"
)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_MAX_POINT_CHARS = 8192
_BOOLEAN_LITERALS = {"T": 1.0, "t": 1.0, "F": 0.0, "f": 0.0}
_EXPLICIT = "!"
_FIRST_DIFFERENCE = "'"
_SECOND_DIFFERENCE = '"'


def normalise_decimal_commas(text: str, channels: tuple[InkmlChannel, ...]) -> str:
    """Convert a trace with decimal commas, such as "1,5 2, 3 4,5" or "1,5 2;3 4,5"."""
    if any(channel.is_intermittent for channel in channels):
        return text
    if ";" in text or (_DECIMAL_COMMA.search(text) and re.search(r",\s", text)):
        converted_text = _DECIMAL_COMMA.sub(".", text).replace(";", ",")
        # In a conforming trace the conversion merges points, which then have too many values.
        points = converted_text.rstrip(",").split(",")
        if all(len(point.split()) == len(channels) for point in points):
            return converted_text
    return text


def split_points(text: str) -> list[list[TraceToken]]:
    points = []
    for point_text in text.split(","):
        is_too_long = len(point_text) > _MAX_POINT_CHARS
        tokens = [] if is_too_long else _TOKEN.findall(point_text)
        if is_too_long or len(tokens) > MAX_INKML_CHANNELS:
            raise FormatError("a trace has no commas between its points", CORRUPT_FILE_REMEDY)
        if tokens:
            points.append(tokens)
    return points


def decode_channel(tokens: Iterable[TraceToken], default: float) -> list[float]:
    """Return the values of one channel of a trace, with NaN for an unknown value.

    A prefix applies until the next prefix: `!` an explicit value, `'` a first difference and
    `"` a second difference. For example, 100, '10, "1, 0, !7 gives 100, 110, 121, 132, 7.
    """
    values = []
    mode = _EXPLICIT
    value = default
    first_difference = 0.0
    second_difference = 0.0
    for prefix, literal in tokens:
        mode = prefix or mode
        if literal == "?":
            values.append(math.nan)
            continue
        if not literal:  # an intermittent channel keeps its previous value
            values.append(value)
            continue
        is_repeat = literal == "*"  # repeats the previous value or difference
        if mode == _EXPLICIT:
            if not is_repeat:
                value = _parse_literal(literal)
        elif mode == _FIRST_DIFFERENCE:
            if not is_repeat:
                first_difference = _parse_literal(literal)
            value += first_difference
        elif mode == _SECOND_DIFFERENCE:
            if not is_repeat:
                second_difference = _parse_literal(literal)
            first_difference += second_difference
            value += first_difference
        values.append(value)
    return values


def _parse_literal(literal: str) -> float:
    try:
        return float(literal)
    except ValueError:
        literal = "".join(literal.split())
    try:
        if "#" in literal:
            return float.fromhex(literal.replace("#", ""))
        return _BOOLEAN_LITERALS[literal] if literal in _BOOLEAN_LITERALS else float(literal)
    except ValueError, OverflowError:
        raise FormatError(
            f"a trace contains {literal[:40]!r}, which is not a number", CORRUPT_FILE_REMEDY
        ) from None
