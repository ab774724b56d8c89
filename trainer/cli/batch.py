"""Reader for the batch list of `verify --batch`: a table of users and signature files."""

import re
import unicodedata
from pathlib import Path

from edge.common.files import read_bounded_file
from edge.errors import FormatError
from edge.formats.detection import reject_unsupported_format
from edge.formats.errors import MissingHeaderError, add_file_name
from edge.formats.tabular.table import TableSchema, TextTable, parse_table, tokenise_column_name
from edge.formats.text import decode_text

MAX_BATCH_BYTES = 64 * 1024**2
MAX_BATCH_ROWS = 1_000_000
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# The column names for each role, in lower case without separators, in order of preference.
_NAMES_BY_ROLE = {
    "user": ("user", "userid", "username", "customerid", "customer", "person"),
    "file": ("file", "filepath", "filename", "path", "signaturefile", "signature"),
}


def read_batch(path: Path) -> list[tuple[str, Path]]:
    """Return (user name, signature path) pairs.

    A relative path is resolved against the directory of `path`, then the working directory.
    """
    data = read_bounded_file(path, MAX_BATCH_BYTES)
    try:
        reject_unsupported_format(data)
        table = parse_table(decode_text(data), TableSchema(_is_header, _is_comment, MAX_BATCH_ROWS))
        entries = _parse_entries(table)
    except MissingHeaderError:
        raise MissingHeaderError(
            f"{path}: no header names the columns user and file", "add one above the rows"
        ) from None
    except FormatError as error:
        raise add_file_name(error, str(path)) from None
    return [(user_name, _resolve_path(file_name, path.parent)) for user_name, file_name in entries]


def _find_column_indices(column_names: list[str], role: str) -> list[int]:
    """Return the index of each column that has the most preferred name for `role`."""
    names = ["".join(tokenise_column_name(column_name)) for column_name in column_names]
    preferred_name = next((name for name in _NAMES_BY_ROLE[role] if name in names), None)
    return [index for index, name in enumerate(names) if name == preferred_name]


def _is_header(row: list[str]) -> bool:
    return all(_find_column_indices(row, role) for role in _NAMES_BY_ROLE)


def _is_comment(row: list[str]) -> bool:
    """A user name may also start with `#`, but then the row has a second value."""
    return row[0].startswith("#") and not "".join(row[1:]).strip()


def _get_cells(table: TextTable, role: str) -> list[str]:
    indices = _find_column_indices(table.column_names, role)
    if len(indices) > 1:
        raise FormatError(f"two columns contain {role}", "delete or rename one")
    return [cell.strip() for cell in table.get_column(indices[0])]


def _parse_entries(table: TextTable) -> list[tuple[str, str]]:
    if not table.rows:
        raise FormatError("it has no rows under its header", "list one user and one file per row")
    entries = list(zip(_get_cells(table, "user"), _get_cells(table, "file"), strict=True))
    for row_index, (user_name, file_name) in enumerate(entries):
        if not user_name or not file_name:
            raise FormatError(
                f"{table.describe_row(row_index)} lacks its user or its file", "fill it in"
            )
        if _CONTROL_CHARACTER.search(user_name + file_name):
            raise FormatError(
                f"{table.describe_row(row_index)} ends a value that contains a line break or a "
                "control character",
                'look for a quote that is not closed, or save the list as "CSV UTF-8"',
            )
    return entries


def _resolve_path(file_name: str, list_directory: Path) -> Path:
    """Return the first existing path among the spellings of `file_name`.

    Windows uses backslashes and quotes a copied path. macOS decomposes accented letters (NFD).
    """
    posix_name = file_name.strip('"').replace("\\", "/")
    normalised_names = [unicodedata.normalize(form, posix_name) for form in ("NFC", "NFD")]
    for name in (file_name, *normalised_names):
        for candidate in (list_directory / name, Path(name)):
            if candidate.exists():
                return candidate
    return Path(file_name)  # reading it reports the cause
