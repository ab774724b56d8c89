"""Natural ordering of file names, and detection of system files."""

import re

_SYSTEM_FILE_PATTERN = re.compile(r"\..*|__MACOSX|thumbs\.db|desktop\.ini|~\$.*", re.IGNORECASE)


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a case-insensitive key that sorts `s2` before `s10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def is_system_file(name: str) -> bool:
    """Return whether an operating system or an office program created this file or directory."""
    return _SYSTEM_FILE_PATTERN.fullmatch(name) is not None
