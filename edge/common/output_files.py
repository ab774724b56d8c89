"""The rule for every output file that a user names: a command replaces only its own output."""

import contextlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from edge.common.files import is_directory, is_existing_path, is_regular_file, open_atomic_writer
from edge.errors import InvalidArgumentError, PadsignError


class OutputExistsError(PadsignError):
    code = "output_exists"


class OutputNotWritableError(PadsignError):
    code = "output_not_writable"


class OutputFile:
    """A path that is checked on construction, before the work, and again when it is written.

    An existing file is replaced if it is empty, if `is_own_output` returns True for it, or with
    `force`. Otherwise OutputExistsError is raised: the path followed by `exists_cause`, with
    `exists_remedy`. No input is ever replaced.
    """

    def __init__(
        self,
        path: Path,
        *,
        input_paths: Iterable[Path | None] = (),
        is_own_output: Callable[[Path], bool] = lambda _: False,
        force: bool = False,
        exists_cause: str = "exists",
        exists_remedy: str = "choose another name, or replace it with --force",
    ) -> None:
        self.path = path
        self._input_paths = list(filter(None, input_paths))
        self._is_own_output = is_own_output
        self._force = force
        self._exists_cause = exists_cause
        self._exists_remedy = exists_remedy
        self._checked_version: tuple[int, ...] | None = None
        self._check_replaceable()
        directory = path.resolve().parent
        if not is_directory(directory) or not os.access(directory, os.W_OK | os.X_OK):
            raise OutputNotWritableError(
                f"cannot write {path}", "choose a directory that exists and is writable"
            )

    def write(self, data: bytes) -> None:
        with self.open_atomic() as file:
            file.write(data)

    @contextlib.contextmanager
    def open_atomic(self) -> Iterator[BinaryIO]:
        """Write the whole file or none of it. A symbolic link keeps pointing to the file."""
        target_path = self.path.resolve() if self.path.is_symlink() else self.path
        with open_atomic_writer(target_path) as file:
            yield file
            self._check_replaceable()

    def _check_replaceable(self) -> None:
        path = self.path
        if not is_existing_path(path):
            return
        if not is_regular_file(path):
            raise OutputNotWritableError(
                f"cannot write {path}: it is not a regular file", "name a file"
            )
        if any(_is_same_file(path, input_path) for input_path in self._input_paths):
            raise InvalidArgumentError(
                f"{path} is an input of this command", "give the output another name"
            )
        status = path.stat()
        version = (status.st_ino, status.st_size, status.st_mtime_ns)
        if version == self._checked_version:
            return
        if status.st_size and not self._force and not self._is_own_output(path):
            raise OutputExistsError(f"{path} {self._exists_cause}", self._exists_remedy)
        self._checked_version = version


def check_distinct_outputs(first_path: Path | None, second_path: Path | None) -> None:
    """Names that differ only in case count as equal, as they do on FAT, Windows and macOS."""
    if first_path is None or second_path is None:
        return
    is_same_name = _normalise_path(first_path) == _normalise_path(second_path)
    if is_same_name or _is_same_file(first_path, second_path):
        raise InvalidArgumentError(
            f"{second_path} is named for two outputs", "give each its own file"
        )


def has_content(path: Path, data: bytes) -> bool:
    return path.stat().st_size == len(data) and path.read_bytes() == data


def read_prefix(path: Path, byte_count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(byte_count)


def _is_same_file(first_path: Path, second_path: Path) -> bool:
    are_files = is_regular_file(first_path) and is_regular_file(second_path)
    return are_files and first_path.samefile(second_path)


def _normalise_path(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path.resolve())).casefold()
