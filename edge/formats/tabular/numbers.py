"""Parsing and formatting of numbers that have a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edge.errors import FormatError
from edge.formats.limits import MAX_MAGNITUDE
from edge.signature import Float64Array

RowLabeller = Callable[[int], str]  # maps a row index to a label such as "line 12"

_MINUS_SIGN = "\u2212"
_OTHER_MARK = {".": ",", ",": "."}
# An integer with thousands separators. With one separator, it could also have three decimals.
_GROUPED_INTEGER = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_SPACE_OR_APOSTROPHE_SEPARATOR = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


def detect_decimal_mark(
    columns: Sequence[Sequence[str]], delimiter: str, describe_row: RowLabeller
) -> str:
    """Return the decimal mark of `columns`, which start with x and y. Raise if it is ambiguous."""
    first_ambiguity = None
    for cells in columns:
        column_text = "".join(cells)
        if "." not in column_text and "," not in column_text:
            continue
        for row_index, cell in enumerate(map(str.strip, cells)):
            if "." in cell or "," in cell:
                mark = cell[max(cell.rfind("."), cell.rfind(","))]
                if not _GROUPED_INTEGER[mark].fullmatch(cell.replace(_MINUS_SIGN, "-")):
                    return mark
                if cell.count(mark) > 1:
                    return _OTHER_MARK[mark]
                first_ambiguity = first_ambiguity or (row_index, cell, mark)
    if first_ambiguity is None or delimiter == ",":
        return "."
    row_index, ambiguous_cell, mark = first_ambiguity
    if any(_is_thousands_separator(mark, cells) for cells in columns):
        return _OTHER_MARK[mark]
    if mark == "." and delimiter != ";":
        return mark
    if all(mark in cell for cells in columns[:2] for cell in cells):
        return mark  # both interpretations of x and y give the same shape
    raise FormatError(
        f"{describe_row(row_index)}: {ambiguous_cell!r} could be a decimal or a number in "
        "thousands",
        "save the file without thousands separators, or with a decimal point and commas",
    )


def _is_thousands_separator(mark: str, cells: Sequence[str]) -> bool:
    """Return whether `cells` mix values like 990 and 1.020.

    With a decimal mark they would be written as 990.000 and 1.020, or as 990 and 1.02.
    """
    unsigned_cells = [cell.strip(" +-") for cell in cells]
    has_three_digits = any(len(cell) == 3 and mark not in cell for cell in unsigned_cells)
    return has_three_digits and any(mark in cell and cell.endswith("0") for cell in unsigned_cells)


def parse_numbers(
    cells: Sequence[Any], describe_row: RowLabeller, column_name: str, decimal_mark: str = "."
) -> Float64Array:
    """Parse `cells`, and raise FormatError for the first that is invalid or out of range."""
    float_literals = cells
    if decimal_mark != ".":
        # "!" makes `float` reject a cell with thousands separators, which needs the slow path.
        float_literals = [cell.replace(".", "!").replace(",", ".") for cell in cells]
    try:
        values = np.fromiter(map(float, float_literals), np.float64, len(cells))
    except ValueError:
        values = np.array([_parse_grouped_number(cell, decimal_mark) for cell in cells], np.float64)
    is_valid = np.abs(values) < MAX_MAGNITUDE
    if not is_valid.all():
        row_index = int(is_valid.argmin())
        invalid_cell = str(cells[row_index]).strip()[:40]
        raise FormatError(
            f"{describe_row(row_index)}: {column_name} is {invalid_cell!r}, not a usable number",
            "correct it or save the signature again",
        )
    return values


def _parse_grouped_number(cell: str, decimal_mark: str) -> float:
    """Parse a number that may have thousands separators. Return NaN if it is invalid."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace(_MINUS_SIGN, "-")
    cell = _SPACE_OR_APOSTROPHE_SEPARATOR.sub("", cell)
    integer_part, _, fraction = cell.partition(decimal_mark)
    separator = _OTHER_MARK[decimal_mark]
    if _GROUPED_INTEGER[separator].fullmatch(integer_part):
        integer_part = integer_part.replace(separator, "")
    try:
        return float(f"{integer_part}.{fraction}" if fraction else integer_part)
    except ValueError:
        return np.nan


def format_numbers(values: Float64Array) -> list[str]:
    """Format `values` to six decimals, or to a millionth of their range if that is finer."""
    span = float(np.ptp(values)) if len(values) else 0.0
    decimals = 6 - math.floor(math.log10(span)) if 0 < span < 1 else 6
    # Adding 0.0 converts -0.0 to 0.0.
    return [repr(round(value, decimals) + 0.0).removesuffix(".0") for value in values.tolist()]
