"""Readers for the SVC2004, SUSIG and SigComp corpora. In all three, y increases upwards."""

import re
from contextlib import suppress
from copy import replace
from itertools import islice

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY
from edge.formats.limits import MAX_MAGNITUDE, MAX_POINTS, check_line_count, check_point_count
from edge.formats.result import ParseResult
from edge.formats.tabular.numbers import parse_numbers
from edge.signature import Float64Array, Signature, compute_stroke_indices, segment_pen_down_strokes

_SVC2004_START = re.compile(r"\s*+\d++[ \t]*+([\r\n]\s*+-?\d++[ \t]|\s*+$)")
_SUSIG_START = re.compile(r"\s*+X, *Y, *TStamp[^\r\n]*+\s*+DataSize", re.IGNORECASE)
_SIGCOMP_PERIOD_MS = 5.0
_FLIP_Y_FACTORS = np.array([1.0, -1.0])
_TILT_NOTES = ("left out: the pen's azimuth and altitude",)


def parse_corpus_text(text: str, file_name: str) -> ParseResult | None:
    """Return None if `text` is in none of the three formats."""
    if _SUSIG_START.match(text):
        return _parse_susig(text)
    if file_name.lower().endswith(".hwr"):  # three unnamed columns do not identify a format
        return _parse_sigcomp(text)
    return _parse_svc2004(text) if _SVC2004_START.match(text) else None


def _parse_svc2004(text: str) -> ParseResult:
    """Parse a point count, then `x y t_ms button [azimuth altitude pressure]` on each line.

    A button value of 0 starts a stroke.
    """
    header, lines = _split_header(text, 1)
    rows = _parse_matrix(lines, column_counts=(4, 7), declared_count=header[0])
    has_all_channels = rows.shape[1] == 7
    raw_signature = Signature(
        xy=rows[:, :2],
        stroke=compute_stroke_indices(rows[:, 3] == 0),
        t_ms=rows[:, 2],
        pressure=rows[:, 6] if has_all_channels else None,
        source="SVC2004 tablet",
    )
    return _create_result("svc2004", raw_signature, _TILT_NOTES if has_all_channels else ())


def _parse_susig(text: str) -> ParseResult:
    """Parse two header lines, then `x y t_ms pressure end_of_stroke` on each line."""
    header, lines = _split_header(text, 2)
    rows = _parse_matrix(lines, column_counts=(5,), declared_count=header[-1])
    raw_signature = Signature(
        xy=rows[:, :2],
        stroke=compute_stroke_indices(np.roll(rows[:, 4] != 0, 1)),
        t_ms=rows[:, 2],
        pressure=rows[:, 3],
        source="SUSIG pad",
    )
    return _create_result("susig", raw_signature)


def _parse_sigcomp(text: str) -> ParseResult:
    """Parse `x y pressure` at 200 Hz, including hover. 2009 files add a header and two columns."""
    first_row, lines = _split_header(text, 1)
    if len(first_row) in (3, 5) and re.match(r"-?\d", first_row[0]):  # there is no header
        _, lines = _split_header(text, 0)
    rows = _parse_matrix(lines, column_counts=(3, 5))
    is_down = rows[:, 2] > 0
    raw_signature = Signature(
        xy=rows[is_down, :2],
        stroke=segment_pen_down_strokes(is_down),
        t_ms=np.flatnonzero(is_down).astype(np.float64) * _SIGCOMP_PERIOD_MS,
        pressure=rows[is_down, 2],
        source="SigComp tablet",
    )
    return _create_result("sigcomp", raw_signature, _TILT_NOTES if rows.shape[1] == 5 else ())


def _create_result(
    format_name: str, raw_signature: Signature, notes: tuple[str, ...] = ()
) -> ParseResult:
    signature = replace(raw_signature, xy=raw_signature.xy * _FLIP_Y_FACTORS)
    return ParseResult(format_name, signature, notes, raw_signature)


def _split_header(text: str, header_line_count: int) -> tuple[list[str], list[str]]:
    """Return the fields of the last header line, and all lines with the header lines emptied."""
    check_line_count(text, MAX_POINTS)
    lines = text.splitlines()
    header_fields = []
    non_empty_indices = (index for index, line in enumerate(lines) if line.strip())
    for index in islice(non_empty_indices, header_line_count):
        header_fields = lines[index].split()
        lines[index] = ""
    return header_fields, lines


def _parse_matrix(
    lines: list[str], column_counts: tuple[int, ...], declared_count: str | None = None
) -> Float64Array:
    """Parse the non-empty `lines`, which must all have the same one of `column_counts` values."""
    data_lines = list(filter(str.strip, lines))
    check_point_count(len(data_lines))
    if declared_count is not None and declared_count != str(len(data_lines)):
        raise FormatError(
            f"the header declares {declared_count[:20]} points but {len(data_lines)} follow",
            CORRUPT_FILE_REMEDY,
        )
    if not data_lines:
        return np.empty((0, column_counts[-1]))
    column_count = len(data_lines[0].split())
    if column_count not in column_counts:
        column_count = column_counts[-1]
    with suppress(ValueError):  # the fast path; the slow path identifies the invalid line
        rows = np.loadtxt(data_lines, comments=None, ndmin=2)
        if rows.shape[1] == column_count and (np.abs(rows) < MAX_MAGNITUDE).all():
            return rows
    return _parse_matrix_by_line(lines, column_count)


def _parse_matrix_by_line(lines: list[str], column_count: int) -> Float64Array:
    line_numbers = []
    cells = []
    for line_number, line in enumerate(lines, start=1):
        row = line.split()
        if not row:
            continue
        if len(row) != column_count:
            raise FormatError(
                f"line {line_number} has {len(row)} values, not {column_count}", CORRUPT_FILE_REMEDY
            )
        line_numbers.append(line_number)
        cells.extend(row)
    values = parse_numbers(
        cells, lambda index: f"line {line_numbers[index // column_count]}", "a value"
    )
    return values.reshape(-1, column_count)
