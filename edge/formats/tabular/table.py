"""Splits delimited text into a header and rows, with any delimiter, a title and empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY, MissingHeaderError
from edge.formats.limits import MAX_TABLE_COLUMNS, check_line_count, check_row_count

MAX_COLUMN_NAME_CHARS = 80
_DELIMITERS = ",;\t|"  # a space is tried after these
_MAX_ROWS_ABOVE_HEADER = 200
_COMMENT_MARKERS = ("#", "%", "//", ";")
# A spreadsheet that expected another delimiter loads each line into one cell, and saves it quoted.
_QUOTED_LINE = re.compile(r'(?<![^\r\n])"((?:[^"\r\n]|"")*+)"[,;\t]*+(?![^\r\n])')

_NumberedRows = Iterator[tuple[int, list[str]]]  # (line number, cells)


@dataclass(frozen=True, slots=True)
class TableSchema:
    is_header: Callable[[list[str]], bool]
    is_comment: Callable[[list[str]], bool]  # not called for a row that starts with a digit
    max_rows: int


@dataclass(frozen=True, slots=True)
class TextTable:
    delimiter: str
    column_names: list[str]
    line_numbers: list[int]  # of each row, starting at 1
    rows: list[list[str]]
    row_label: str = "line"

    def get_column(self, index: int) -> list[str]:
        """Return the cells of a column without stripping them."""
        try:
            return [row[index] for row in self.rows]
        except IndexError:  # editors remove trailing empty cells
            return [row[index] if index < len(row) else "" for row in self.rows]

    def describe_row(self, row_index: int) -> str:
        return f"{self.row_label} {self.line_numbers[row_index]}"


def parse_table(text: str, schema: TableSchema) -> TextTable:
    """Return the rows below the header. Raise MissingHeaderError if there is no header."""
    check_line_count(text, schema.max_rows)
    try:
        return _parse_with_any_delimiter(text, schema)
    except MissingHeaderError:
        text, line_count = _QUOTED_LINE.subn(lambda match: match[1].replace('""', '"'), text)
        if not line_count:
            raise
        return _parse_with_any_delimiter(text, schema)


def tokenise_column_name(column_name: str) -> list[str]:
    """Return lower-case tokens: "Time (ms)" and "timeMs" both give ["time", "ms"]."""
    normalised_name = unicodedata.normalize("NFKC", column_name[:MAX_COLUMN_NAME_CHARS])
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", normalised_name)
    # U+FFFD counts as a letter. Otherwise a "µs" that another program corrupted would become "s".
    return re.findall(r"(?:[^\W_]|\ufffd)+", spaced_name.casefold())


def _parse_with_any_delimiter(text: str, schema: TableSchema) -> TextTable:
    first_error = None
    for delimiter in (*sorted(_DELIMITERS, key=text[:2000].count, reverse=True), " "):
        numbered_rows = _iterate_rows(text, delimiter)
        try:
            for _, row in islice(numbered_rows, _MAX_ROWS_ABOVE_HEADER):
                if 1 < len(row) <= MAX_TABLE_COLUMNS and schema.is_header(row):
                    return _collect_rows(numbered_rows, row, delimiter, schema)
        except csv.Error:
            continue
        except FormatError as error:  # with the wrong delimiter, a title can look like a header
            first_error = first_error or error
    raise first_error or MissingHeaderError("no line is a header with the required columns")


def _iterate_rows(text: str, delimiter: str) -> _NumberedRows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader if "".join(row).strip())


def _collect_rows(
    numbered_rows: _NumberedRows, header: list[str], delimiter: str, schema: TableSchema
) -> TextTable:
    if header[-1].endswith((",", ";")):  # a spreadsheet padded the lines with its own delimiter
        header = _strip_padding(header)
        unpadded_rows = ((number, _strip_padding(row)) for number, row in numbered_rows)
        numbered_rows = ((number, row) for number, row in unpadded_rows if "".join(row).strip())
    line_numbers: list[int] = []
    rows: list[list[str]] = []
    comments = {}
    for line_number, row in numbered_rows:
        if not row[0][:1].isdigit():
            if not rows and len(row) <= MAX_TABLE_COLUMNS and schema.is_header(row):
                header = row  # the previous candidate was a title
            if row == header:
                continue
            if schema.is_comment(row):
                comments[line_number] = row
                continue
        line_numbers.append(line_number)
        rows.append(row)
    if not rows:  # the first column's values start with `#`, as colours do
        line_numbers = list(comments)
        rows = list(comments.values())
    check_row_count(len(rows), schema.max_rows)
    column_names = [name.strip() for name in header]
    if delimiter == " ":
        column_names = _join_spaced_column_names(column_names)
    table = TextTable(delimiter, column_names, line_numbers, rows)
    _check_row_lengths(table)
    if not schema.is_header(column_names):  # a bracketed token was not a column name after all
        raise MissingHeaderError("no line is a header with the required columns")
    return table


def _strip_padding(row: list[str]) -> list[str]:
    return [*row[:-1], row[-1].rstrip(",;")]


def _join_spaced_column_names(tokens: list[str]) -> list[str]:
    """Remove a leading comment marker, and append a bracketed unit to the name before it."""
    if tokens[0] in _COMMENT_MARKERS:
        tokens = tokens[1:]
    column_names: list[str] = []
    for token in filter(None, tokens):
        if column_names and token[0] in "([":
            column_names[-1] += f" {token}"
        else:
            column_names.append(token)
    return column_names


def _check_row_lengths(table: TextTable) -> None:
    """Reject rows that do not line up with the header, in which y could be read as x."""
    rows = table.rows
    column_count = len(table.column_names)
    if table.delimiter == " " and rows:
        # A trailing space produces an empty last cell.
        max_value_count = max(len(row) if row[-1] else len(row) - 1 for row in rows)
        if max_value_count < column_count:
            raise FormatError(
                f"the header has {column_count} words, and no row has as many values",
                "give each column a name of one word, or separate the columns with commas",
            )
    if set(map(len, rows)) <= {column_count}:
        return
    median_length = sorted(map(len, rows))[len(rows) // 2]
    min_length = max(min(median_length, column_count), 2)
    for row_index, row in enumerate(rows):
        if "".join(row[column_count:]).strip():
            remedy = (
                f"a name or a decimal that contains {table.delimiter!r} needs quotes around it, "
                "or else save the file with another separator"
            )
        elif len(row) < min_length:
            remedy = f"complete or delete that line, or else {CORRUPT_FILE_REMEDY}"
        else:
            continue
        raise FormatError(
            f"{table.describe_row(row_index)} has {len(row)} values for {column_count} columns",
            remedy,
        )
