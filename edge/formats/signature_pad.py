"""Reader for the JSON of `toData()` in the browser library signature_pad, versions 2 to 5."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import SINGLE_SIGNATURE_REMEDY, FormatLimitError, MultipleSignaturesError
from edge.formats.limits import (
    MAX_FILE_BYTES,
    MAX_TABLE_COLUMNS,
    check_nesting_depth,
    check_point_count,
)
from edge.formats.result import ParseResult
from edge.formats.tabular.column_names import is_signature_header
from edge.formats.tabular.numbers import detect_decimal_mark, parse_numbers
from edge.formats.tabular.reader import parse_signature_table
from edge.formats.tabular.table import TextTable
from edge.formats.timing import infer_time_unit
from edge.signature import Float64Array, Signature

_JsonPoint = dict[str, Any]

_JSON_START = re.compile(r"""\s*+(?:"\[[\[{\]\\]|\[\s*+(?:[\[{\]]|$)|\{\s*+["}])""")
_TIME_KEYS = ("time", "t", "timestamp", "t_ms")  # in order of preference
_PRESSURE_KEYS = ("pressure", "p", "force")
_MAX_ENCLOSING_FIELDS = 1000
_STRUCTURE_CAUSE = "the JSON is not a list of strokes, each with its points"
_STRUCTURE_REMEDY = "from signature_pad, save what toData() returns"


def is_signature_pad_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def parse_signature_pad_json(text: str) -> ParseResult:
    items = _find_signature(text)
    if items and _is_point_record(items[0]):
        return _parse_point_records(items)
    notes = []
    groups = [_lowercase_keys(group) for group in items]
    ink_groups = [group for group in groups if not _is_eraser(group)]
    if len(ink_groups) < len(groups):
        notes.append("left out: the eraser's strokes (the ink under them is kept)")
    strokes = list(filter(None, map(_get_group_points, ink_groups)))
    points = [point for stroke_points in strokes for point in stroke_points]
    check_point_count(len(points))
    stroke = np.repeat(np.arange(len(strokes)), list(map(len, strokes)))

    point_keys = set[str]().union(*points)
    time_key = next((key for key in _TIME_KEYS if key in point_keys), "time")
    pressure_key = next((key for key in _PRESSURE_KEYS if key in point_keys), "pressure")
    xy = np.column_stack([_parse_channel(points, "x"), _parse_channel(points, "y")])
    t_ms = _parse_optional_channel(points, time_key, notes)
    if t_ms is not None and infer_time_unit(t_ms, stroke) == "s":
        t_ms = t_ms * 1000
        notes.append("the time is taken to be in s")
    pressure = _parse_optional_channel(points, pressure_key, notes)
    if ignored_keys := point_keys - {"x", "y", "color", time_key, pressure_key}:
        notes.append(f"left out: {', '.join(map(json.dumps, sorted(ignored_keys)[:20]))}")
    return ParseResult("signature_pad", Signature(xy, stroke, t_ms, pressure), tuple(notes))


def _parse_channel(points: list[_JsonPoint], key: str) -> Float64Array:
    values = [point.get(key) for point in points]
    if set(map(type, values)) <= {float}:
        return parse_numbers(values, _describe_point, key)
    cells = [value if isinstance(value, str) else json.dumps(value) for value in values]
    decimal_mark = detect_decimal_mark([cells], "", _describe_point)
    return parse_numbers(cells, _describe_point, key, decimal_mark)


def _parse_optional_channel(
    points: list[_JsonPoint], key: str, notes: list[str]
) -> Float64Array | None:
    """Return None unless every point has a value for `key`."""
    missing_count = sum(point.get(key) in (None, "") for point in points)
    if 0 < missing_count < len(points):
        notes.append(f"left out: {key}, which {missing_count} of the {len(points)} points lack")
    return None if missing_count or not points else _parse_channel(points, key)


def _describe_point(index: int) -> str:
    return f"point {index + 1}"


def _find_signature(text: str) -> list[Any]:
    """Return the only list of strokes or points in `text`, which may be a form or database row."""
    document = _load_json(text)
    if isinstance(document, str):  # a form serialised it twice
        document = _load_json(document)
    signatures = []
    fields = [document]
    for field in fields:  # breadth-first search: the loop extends `fields`
        if isinstance(field, str) and field.startswith(("[{", "[[")):
            with suppress(FormatError):
                fields.append(_load_json(field))
        elif _is_signature(field):
            signatures.append(field)
        elif isinstance(field, dict | list):
            fields.extend(field.values() if isinstance(field, dict) else field)
        if len(fields) > _MAX_ENCLOSING_FIELDS:
            raise FormatError(_STRUCTURE_CAUSE, _STRUCTURE_REMEDY)
    if len(signatures) > 1:
        raise MultipleSignaturesError(
            f"it contains {len(signatures)} signatures", SINGLE_SIGNATURE_REMEDY
        )
    if signatures:
        check_point_count(len(signatures[0]))
        return signatures[0]
    lists = [field for field in fields if isinstance(field, list)]
    if not lists or any(map(any, lists)):
        raise FormatError(_STRUCTURE_CAUSE, _STRUCTURE_REMEDY)
    return []  # only empty lists: the pad was blank


def _is_signature(value: Any) -> bool:
    """Return whether `value` is a list of strokes or a list of points."""
    if not isinstance(value, list):
        return False
    first_item = _lowercase_keys(next(filter(None, value), None))
    points = first_item.get("points") if isinstance(first_item, dict) else first_item
    if isinstance(points, list):
        return not points or (isinstance(points[0], dict) and not _is_stroke(points[0]))
    return _is_point_record(first_item)


def _is_point_record(value: Any) -> bool:
    if not isinstance(value, dict) or len(value) > MAX_TABLE_COLUMNS:
        return False
    return is_signature_header(list(value)) and not _is_stroke(value)


def _is_stroke(value: dict[str, Any]) -> bool:
    return isinstance(_lowercase_keys(value).get("points"), list)


def _parse_point_records(records: list[Any]) -> ParseResult:
    """Parse a flat list of points as a table whose column names are their keys."""
    if not set(map(type, records)) <= {dict}:
        raise FormatError(_STRUCTURE_CAUSE, _STRUCTURE_REMEDY)
    keys = list(dict.fromkeys(key for record in records for key in record))[:MAX_TABLE_COLUMNS]
    if len(keys) * len(records) > MAX_FILE_BYTES:  # sparse records would expand to a huge table
        raise FormatError(_STRUCTURE_CAUSE, _STRUCTURE_REMEDY)
    rows = [
        ["" if value is None else str(value) for value in map(record.get, keys)]
        for record in records
    ]
    column_names = [key.strip() for key in keys]
    table = TextTable(",", column_names, list(range(1, len(rows) + 1)), rows, row_label="point")
    return parse_signature_table(table)._replace(format="json")


def _load_json(text: str) -> Any:
    # Setting bit 0x20 maps square brackets to braces.
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8) | 0x20
    braces = codes[(codes == ord("{")) | (codes == ord("}"))]
    depths = np.where(braces == ord("{"), 1, -1).cumsum()
    check_nesting_depth(int(depths.max(initial=0)))
    check_point_count(len(braces) // 8)  # rejects a file far above the limit without parsing it
    try:
        return json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        raise FormatError(
            f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})",
            "remove any comment or trailing comma, or save it again if it is cut off",
        ) from None
    except RecursionError:  # closing brackets inside strings made `depths` too small
        raise FormatLimitError("the JSON is nested too deeply", _STRUCTURE_REMEDY) from None


def _lowercase_keys(value: Any) -> Any:
    if isinstance(value, dict) and not "".join(value).islower():
        return {key.lower(): item for key, item in value.items()}
    return value


def _is_eraser(group: Any) -> bool:
    operation = group.get("compositeoperation") if isinstance(group, dict) else None
    return isinstance(operation, str) and operation.strip().lower() == "destination-out"


def _get_group_points(group: Any) -> list[_JsonPoint]:
    raw_points = group.get("points") if isinstance(group, dict) else group
    if not isinstance(raw_points, list) or not set(map(type, raw_points)) <= {dict}:
        raise FormatError(_STRUCTURE_CAUSE, _STRUCTURE_REMEDY)
    points = [_lowercase_keys(point) for point in raw_points]
    # Versions 2.2.1 to 2.3.2 end each stroke with a copy of an earlier point.
    if len(points) > 1 and points[-1].get("time") is not None:
        *previous_points, last_point = points
        is_repeated = last_point in previous_points
        if is_repeated and (isinstance(group, list) or last_point != previous_points[-1]):
            return previous_points
    return points
