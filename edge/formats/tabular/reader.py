"""Reader for a signature table: a header, then one row per sample."""

import re
from copy import replace

import numpy as np
from numpy.typing import NDArray

from edge.formats.errors import SINGLE_SIGNATURE_REMEDY, MultipleSignaturesError
from edge.formats.limits import MAX_POINTS
from edge.formats.result import ParseResult
from edge.formats.tabular.column_names import is_signature_header
from edge.formats.tabular.columns import (
    MS_PER_HOUR,
    NO_STROKE_NUMBER,
    NUMBER_START,
    SignatureColumns,
)
from edge.formats.tabular.table import TableSchema, TextTable, parse_table
from edge.formats.timing import detect_unmarked_pen_ups, infer_row_order, infer_time_unit
from edge.formats.units import MS_PER_UNIT
from edge.signature import (
    Float64Array,
    Int64Array,
    Signature,
    compute_stroke_indices,
    segment_pen_down_strokes,
)

_ValuesByRole = dict[str, Float64Array]

_MIN_COUNTER_ROW_COUNT = 20
_UNIX_TIME_RANGE_MS = (1e11, 1e13)
# Windows counts from the year 1601 and .NET from the year 1. Unix time in ns is above this range.
_WINDOWS_TIME_RANGE_TICKS = (1e17, 7e17)
_SPREADSHEET_DATE_RANGE_DAYS = (3e4, 8e4)


def parse_csv(text: str) -> ParseResult:
    schema = TableSchema(is_signature_header, _is_comment, MAX_POINTS)
    return parse_signature_table(parse_table(text, schema))


def parse_signature_table(table: TextTable) -> ParseResult:
    columns = SignatureColumns(table)
    notes = columns.describe_columns()
    values = _restore_row_order(columns.values, notes)
    is_down = _detect_contact(values)
    if "stroke" in values:
        # Hover samples and a row of totals have no stroke number.
        has_stroke = values["stroke"] != NO_STROKE_NUMBER
        if omitted_count := np.count_nonzero(is_down & ~has_stroke):
            notes.append(f"left out: {omitted_count} row(s) with no stroke number")
        is_down &= has_stroke
        _check_single_signature(values, is_down)
    stroke = _segment_strokes(values, is_down)
    raw_signature = Signature(
        xy=np.column_stack([values["x"], values["y"]])[is_down],
        stroke=stroke,
        t_ms=values["time"][is_down] if "time" in values else None,
        pressure=values["pressure"][is_down] if "pressure" in values else None,
        source=columns.get_metadata_value("source"),
    )
    t_ms = None
    if raw_signature.t_ms is not None:
        t_ms = _compute_times_ms(raw_signature.t_ms, columns.unit_scales["time"], stroke, notes)
    has_stroke_column = "stroke" in values or "idx" in values
    if t_ms is not None and not has_stroke_column and raw_signature.stroke_count == 1:
        stroke = np.cumsum(detect_unmarked_pen_ups(raw_signature.xy, t_ms), dtype=np.int64)
        if stroke[-1]:
            notes.append("no column marks pen-ups; they are inferred where time and position jump")
    signature = replace(raw_signature, stroke=stroke, t_ms=t_ms)
    x_scale = columns.unit_scales["x"]
    y_scale = columns.unit_scales["y"]
    if x_scale and y_scale:
        signature = replace(signature, xy=raw_signature.xy * [x_scale, y_scale], in_mm=True)
    elif x_scale or y_scale:
        notes.append("only one of x and y names its unit, so the size is unknown")
    return ParseResult("csv", signature, tuple(notes), raw_signature)


def _is_comment(row: list[str]) -> bool:
    """Return whether `row` is a comment, a caption or a total. An error value (#N/A) is not."""
    first_cell = row[0].strip()
    if first_cell.casefold() == "total":
        return True
    is_only_cell = not "".join(row[1:]).strip()
    if first_cell.startswith("#"):
        return is_only_cell or not re.fullmatch(r"#[A-Z/0]+[!?]?|##+", first_cell)
    is_prose = is_only_cell or (" " in first_cell and not any(map(NUMBER_START.match, row)))
    return is_prose and first_cell.isprintable() and not NUMBER_START.match(first_cell)


def _restore_row_order(values: _ValuesByRole, notes: list[str]) -> _ValuesByRole:
    if "time" not in values:
        return values
    order = infer_row_order(np.column_stack([values["x"], values["y"]]), values["time"])
    if order is None:
        return values
    notes.append("the rows were sorted another way, and are put back in the order of their times")
    return {role: column[order] for role, column in values.items()}


def _detect_contact(values: _ValuesByRole) -> NDArray[np.bool_]:
    if "down" in values:
        return values["down"] > 0
    if "up" in values:
        return values["up"] <= 0
    # A table with Wacom's `idx` has no hover samples, and its strokes may end at zero pressure.
    if "pressure" in values and "idx" not in values and np.any(values["pressure"] > 0):
        return values["pressure"] > 0
    return np.ones(len(values["x"]), dtype=bool)


def _check_single_signature(values: _ValuesByRole, is_down: NDArray[np.bool_]) -> None:
    if "time" not in values:
        return
    stroke_steps = np.diff(values["stroke"][is_down])
    time_steps = np.diff(values["time"][is_down])
    has_restart = np.any((stroke_steps < 0) & (time_steps < 0))
    if has_restart and np.any((stroke_steps > 0) & (time_steps > 0)):
        raise MultipleSignaturesError(
            "the stroke numbers and the time restart within the file",
            f"{SINGLE_SIGNATURE_REMEDY}, in the order of writing",
        )


def _segment_strokes(values: _ValuesByRole, is_down: NDArray[np.bool_]) -> Int64Array:
    stroke_numbers = values.get("stroke", values.get("idx", np.zeros(len(is_down))))
    is_stroke_start = np.diff(stroke_numbers, prepend=stroke_numbers[:1]) != 0
    if is_stroke_start.any() and "down" not in values and "up" not in values:
        # Zero pressure within a numbered stroke is not a pen-up.
        return compute_stroke_indices(np.diff(stroke_numbers[is_down], prepend=np.nan) != 0)
    return segment_pen_down_strokes(is_down, is_stroke_start)


def _compute_times_ms(
    times: Float64Array, unit_scale: float | None, stroke: Int64Array, notes: list[str]
) -> Float64Array | None:
    """Convert `times`, inferring the unit if `unit_scale` is None. A row counter gives None."""
    if unit_scale:
        return times * unit_scale
    if len(times) >= _MIN_COUNTER_ROW_COUNT and np.all(np.diff(times)[np.diff(stroke) == 0] == 1):
        notes.append("the time only counts the rows; if it is in milliseconds, name it t_ms")
        return None
    first_time = times[0] if len(times) else 0
    if _is_in_range(first_time, _WINDOWS_TIME_RANGE_TICKS):
        notes.append("the time is taken to be in Windows ticks of 100 ns")
        return (times - first_time) / 10_000
    if _is_in_range(first_time, _SPREADSHEET_DATE_RANGE_DAYS) and 0 < np.ptp(times) < 0.01:
        notes.append("the time is taken to be in a spreadsheet's days")
        return (times - first_time) * 24 * MS_PER_HOUR
    unit = infer_time_unit(times, stroke)
    if unit == "s" and _is_in_range(first_time, _UNIX_TIME_RANGE_MS):  # Wacom's export
        notes.append("the time is taken to be in ms at each stroke's start and in s within it")
        stroke_starts_ms = times[np.searchsorted(stroke, stroke)]
        return stroke_starts_ms + (times - stroke_starts_ms) * 1000
    notes.append(f"the time names no unit, and is taken to be in {unit}")
    return times * MS_PER_UNIT[unit]


def _is_in_range(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] < value < bounds[1]
