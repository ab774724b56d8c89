"""Converts the cells of a signature table to one array of numbers for each role."""

import re
from contextlib import suppress
from copy import replace
from datetime import UTC, datetime

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import SINGLE_SIGNATURE_REMEDY, MultipleSignaturesError
from edge.formats.tabular.column_names import get_unit_scale, is_unit, select_columns
from edge.formats.tabular.numbers import detect_decimal_mark, parse_numbers
from edge.formats.tabular.table import TextTable
from edge.formats.text import sanitise_text
from edge.signature import Float64Array

MS_PER_HOUR = 3_600_000
NO_STROKE_NUMBER = -(2**31)
NUMBER_START = re.compile(r"\s*[-+\u2212]?[.,]?\d")

_NUMERIC_ROLES = ("x", "y", "time", "dt", "pressure", "down", "up", "stroke", "idx")
_BOOLEAN_DIGITS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_BOOLEAN_DIGITS_BY_ROLE = {
    "down": _BOOLEAN_DIGITS | {"down": "1", "up": "0"},
    "up": _BOOLEAN_DIGITS | {"down": "0", "up": "1"},
}
_MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_UNIT_SUFFIX = re.compile(r"\d\s?([^\W\d_]+|%)\s*\Z")
_MINUTES_AND_SECONDS = re.compile(
    r"(?<![\d:])(?:\d+:)?(\d\d?):(\d\d)(?:[.,](\d+)|:(\d{3}))?(?: ?[A-Za-z]{1,4})?\Z"
)


class SignatureColumns:
    """The columns of a table that have a role. `values` and `unit_scales` are keyed by role."""

    def __init__(self, table: TextTable) -> None:
        columns = select_columns(table.column_names)
        self._table = table
        self._indices = {role: index for role, (index, _) in columns.items()}
        self.unit_scales = {role: unit_scale for role, (_, unit_scale) in columns.items()}
        self._consume_unit_row()
        self._check_declared_row_count()
        self._check_single_signature_id()
        self.values = self._parse_numeric_columns()
        self._normalise_roles()

    def get_metadata_value(self, role: str) -> str | None:
        """Return the first non-empty cell of a column that describes the whole signature."""
        text = next(filter(None, map(str.strip, self._get_cells(role))), "")
        return sanitise_text(text[:200]) or None

    def describe_columns(self) -> list[str]:
        """Return notes that list the used and the ignored columns."""
        roles_by_index = {index: role for role, index in self._indices.items()}
        used_names = []
        ignored_names = []
        for index, column_name in enumerate(self._table.column_names):
            name = sanitise_text(column_name[:40])
            if role := roles_by_index.get(index):
                used_names.append(name if name.lower() == role else f"{name} as {role}")
            elif name:
                ignored_names.append(name)
        notes = [f"columns used: {', '.join(used_names)}"]
        if ignored_names:
            notes.append(f"columns ignored: {', '.join(ignored_names)}")
        return notes

    def _get_cells(self, role: str) -> list[str]:
        return self._table.get_column(self._indices[role]) if role in self._indices else []

    def _consume_unit_row(self) -> None:
        """If the first row contains units instead of numbers, apply them and remove the row."""
        table = self._table
        row = table.rows[0] if table.rows else []
        cells = {role: row[index] for role, index in self._indices.items() if index < len(row)}
        if any(NUMBER_START.match(cells.get(role, "")) for role in "xy"):
            return
        if any(cell.strip() and is_unit(role, cell) for role, cell in cells.items()):
            for role, cell in cells.items():
                self.unit_scales[role] = self.unit_scales[role] or get_unit_scale(role, cell)
            self._table = replace(table, line_numbers=table.line_numbers[1:], rows=table.rows[1:])

    def _check_declared_row_count(self) -> None:
        match = re.fullmatch(r"(\d{1,9})(?:[.,]0)?", self.get_metadata_value("points") or "")
        row_count = len(self._table.rows)
        if match and int(match[1]) > row_count:
            raise FormatError(
                f"it declares {match[1]} points but {row_count} follow",
                "the file is cut off, so copy it again "
                "(or, if you shortened it, delete its points column)",
            )

    def _check_single_signature_id(self) -> None:
        signature_ids = set(map(str.strip, self._get_cells("signature"))) - {""}
        if len(signature_ids) > 1:
            raise MultipleSignaturesError(
                f"it contains {len(signature_ids)} signatures", SINGLE_SIGNATURE_REMEDY
            )
        self._indices.pop("signature", None)

    def _parse_numeric_columns(self) -> dict[str, Float64Array]:
        cells_by_role = {}
        for role in _NUMERIC_ROLES:
            cells = self._get_cells(role)
            is_redundant = role == "dt" and "time" in cells_by_role
            if role not in ("x", "y") and (is_redundant or not any(map(_has_value, cells))):
                self._indices.pop(role, None)
            elif role in _BOOLEAN_DIGITS_BY_ROLE:
                cells_by_role[role] = _replace_booleans(cells, _BOOLEAN_DIGITS_BY_ROLE[role])
            elif role == "stroke":
                cells_by_role[role] = _fill_stroke_numbers(cells)
            else:
                cells_by_role[role] = self._consume_cell_unit(role, cells)
        describe_row = self._table.describe_row
        decimal_mark = detect_decimal_mark(
            list(cells_by_role.values()), self._table.delimiter, describe_row
        )
        values = {}
        for role, cells in cells_by_role.items():
            if role == "time" and ":" in cells[0]:
                t_ms = parse_numbers(list(map(_convert_time_of_day, cells)), describe_row, role)
                values[role] = np.unwrap(t_ms, period=MS_PER_HOUR)
                self.unit_scales[role] = 1.0
            else:
                values[role] = parse_numbers(cells, describe_row, role, decimal_mark)
        return values

    def _consume_cell_unit(self, role: str, cells: list[str]) -> list[str]:
        """If the first cell ends in a unit, as in "10 ms", apply it and strip it from `cells`."""
        match = _UNIT_SUFFIX.search(cells[0][-40:]) if cells else None
        if not match or not is_unit(role, match[1]):
            return cells
        unit_scale = get_unit_scale(role, match[1])
        if self.unit_scales[role] not in (None, unit_scale):  # it contradicts the header
            return cells
        self.unit_scales[role] = unit_scale
        return [cell.strip().removesuffix(match[1]) for cell in cells]

    def _normalise_roles(self) -> None:
        """Convert dt to time, and discard a column whose values contradict its assumed role."""
        idx = self.values.get("idx")
        if idx is not None and ("stroke" in self.values or np.all(idx[1:] != idx[:-1])):
            self._discard_role("idx")  # it numbers the rows, not the strokes
        if "dt" in self.values:
            self.values["time"] = np.cumsum(self.values.pop("dt"))
            self.unit_scales["time"] = self.unit_scales["dt"]
        if "down" in self.values and not np.any(self.values["down"] > 0):
            if self._table.column_names[self._indices["down"]].lower() == "button":
                self._discard_role("down")  # it is the pen's barrel button
            else:
                self.values["down"] *= -1  # Access and Visual Basic write true as -1

    def _discard_role(self, role: str) -> None:
        del self.values[role]
        del self._indices[role]


def _has_value(cell: str) -> bool:
    return cell.strip().lower() not in _MISSING_VALUES


def _replace_booleans(cells: list[str], digits_by_literal: dict[str, str]) -> list[str]:
    digits = {cell: digits_by_literal.get(cell.strip().casefold(), cell) for cell in set(cells)}
    return [digits[cell] for cell in cells]


def _fill_stroke_numbers(cells: list[str]) -> list[str]:
    """Return a stroke number for every row, with NO_STROKE_NUMBER for a row in no stroke."""
    stroke_ids = list(filter(_has_value, dict.fromkeys(cells)))
    has_names = stroke_ids[0].strip()[0].isalpha()  # such as "A" or "s1"
    numbers = {cell: str(index) if has_names else cell for index, cell in enumerate(stroke_ids)}
    cells = [numbers.get(cell, "") for cell in cells]
    # A spreadsheet saves merged cells with the number only in the first row of each stroke.
    if len(stroke_ids) == len(cells) - cells.count(""):
        for index in range(1, len(cells)):
            cells[index] = cells[index] or cells[index - 1]
    return [cell or str(NO_STROKE_NUMBER) for cell in cells]


def _convert_time_of_day(cell: str) -> str:
    """Return the time in `cell` in milliseconds, modulo whole hours. Other text is unchanged."""
    cell = cell.strip()
    if cell.count(":") > 1:
        with suppress(ValueError):
            date_time = datetime.fromisoformat(cell if "-" in cell[:5] else f"1970-01-01T{cell}")
            return str(date_time.replace(tzinfo=date_time.tzinfo or UTC).timestamp() * 1000)
    if match := _MINUTES_AND_SECONDS.search(cell[-40:]):  # after a date in any locale's order
        minutes, seconds, fraction, milliseconds = match.groups("")
        return str(int(minutes) * 60_000 + float(f"{seconds}.{fraction}{milliseconds}") * 1000)
    return cell
