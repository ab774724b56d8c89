"""Limits on a signature file. Each is checked before the work that it bounds."""

from edge.formats.errors import SINGLE_SIGNATURE_REMEDY, FormatLimitError

MAX_FILE_BYTES = 4 * 1024**2
MAX_POINTS = 50_000  # including hover samples
MAX_NESTING_DEPTH = 32  # of XML elements, of references between them, and of JSON values
MAX_XML_ELEMENTS = 100_000
MAX_TABLE_COLUMNS = 256
MAX_INKML_CHANNELS = 32
MAX_MAGNITUDE = 1e19  # exceeds nanoseconds since 1970, and keeps every square finite
_MAX_LINES_PER_ROW = 4  # allows for empty lines and comments


def check_point_count(point_count: int) -> None:
    if point_count > MAX_POINTS:
        raise FormatLimitError(f"more than {MAX_POINTS:,} points", SINGLE_SIGNATURE_REMEDY)


def check_nesting_depth(depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise FormatLimitError(
            f"nested deeper than the limit of {MAX_NESTING_DEPTH} levels",
            "export the ink on its own",
        )


def check_row_count(row_count: float, max_rows: int) -> None:
    if row_count > max_rows:
        raise FormatLimitError(f"more than {max_rows:,} rows", "split the file")


def check_line_count(text: str, max_rows: int) -> None:
    """Reject a `text` with far more lines than `max_rows`, without splitting it."""
    line_count = max(text.count("\n"), text.count("\r"))
    check_row_count(line_count / _MAX_LINES_PER_ROW, max_rows)
