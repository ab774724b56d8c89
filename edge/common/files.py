"""Path checks, reads with a size limit, and atomic writes that survive a power cut."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from edge.errors import FormatError

TEMPORARY_NAME_PATTERN = r"\.[0-9a-f]{16}\.part"  # used by `open_atomic_writer`
# Windows has neither flag.
_O_NONBLOCK = getattr(os, "O_NONBLOCK", 0)
_O_NOFOLLOW = getattr(os, "O_NOFOLLOW", 0)


def is_existing_path(path: Path) -> bool:
    """Return False only if `path` is absent; raise OSError if that cannot be determined.

    `Path.exists`, `is_file` and `is_dir` return False on any error, so that an unreadable key or
    settings file would pass for an absent one. Use these three functions instead. A dangling
    symbolic link exists: its target may be on a disk that is not mounted.
    """
    return _get_mode(path, follow_symlinks=False) is not None


def is_regular_file(path: Path) -> bool:
    return stat.S_ISREG(_get_mode(path) or 0)


def is_directory(path: Path) -> bool:
    return stat.S_ISDIR(_get_mode(path) or 0)


def _get_mode(path: Path, *, follow_symlinks: bool = True) -> int | None:
    try:
        return path.stat(follow_symlinks=follow_symlinks).st_mode
    except FileNotFoundError, NotADirectoryError:
        return None


def list_files_recursively(directory: Path) -> list[Path]:
    """Unlike `Path.rglob`, raise OSError for a subdirectory that cannot be read."""

    def raise_error(error: OSError) -> None:
        raise error

    tree = directory.walk(on_error=raise_error)
    paths = (parent / name for parent, _, file_names in tree for name in file_names)
    return list(filter(is_regular_file, paths))


def read_bounded_file(path: Path, max_bytes: int, *, follow_links: bool = True) -> bytes:
    """Read a regular file. A pipe or a device, which could block for ever, is refused."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise FormatError(f"{path}: not a regular file", "name a file")
    # The file may be replaced between `stat` and `open`.
    extra_flags = _O_NONBLOCK | (0 if follow_links else _O_NOFOLLOW)
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | extra_flags)) as file:
        data = file.read(min(status.st_size, max_bytes) + 1) or b""
        if status.st_size < len(data) <= max_bytes:  # The file has grown.
            data += file.read(max_bytes + 1 - len(data)) or b""
    if len(data) > max_bytes:
        raise FormatError(f"{path}: larger than the limit of {max_bytes:,} bytes")
    return data


def write_file_atomically(path: Path, data: bytes, *, private: bool = True) -> None:
    with open_atomic_writer(path, private=private) as file:
        file.write(data)


@contextlib.contextmanager
def open_atomic_writer(path: Path, *, private: bool = True) -> Iterator[BinaryIO]:
    """Replace `path` when the block succeeds. Only its owner can read a `private` file."""
    temporary_path = path.parent / f".{secrets.token_hex(8)}.part"
    mode = 0o600 if private else 0o666
    try:
        with open(
            temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        if error.filename and str(error.filename) != str(
            temporary_path
        ):  # It concerns another file.
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()
    if os.name == "posix":  # The rename is durable only after the directory is synced.
        directory_descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory_descriptor)
        finally:
            os.close(directory_descriptor)
