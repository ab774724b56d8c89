"""The files on a USB drive. Each is read into memory, within a size limit, before it is used."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.common.files import (
    TEMPORARY_NAME_PATTERN,
    is_directory,
    is_existing_path,
    is_regular_file,
    read_bounded_file,
    write_file_atomically,
)
from edge.common.output_files import read_prefix
from edge.errors import FormatError
from edge.protocol.errors import (
    DriveCorruptError,
    DriveEmptyError,
    DriveLimitError,
    DriveNotMountedError,
    DriveSymlinkError,
    UnrelatedManifestError,
)
from edge.protocol.manifest import MAGIC

_DIRECTORY_NAME = "padsign"
_MANIFEST_NAME = "manifest"
_FINGERPRINT_PATTERN = r"(?:[0-9a-f]{4}-){7}[0-9a-f]{4}"
_UPDATE_CHUNK_PATTERN = r"[0-9a-f]{20}\.pack"


@dataclass(frozen=True, slots=True)
class DriveLimits:
    max_manifest_bytes: int = 4 * 1024**2  # read before its signature can be checked
    max_chunk_bytes: int = 32 * 1024**2  # of an update or upload chunk; far below FAT32's 4 GB
    max_receipt_bytes: int = 4 * 1024**2
    max_request_bytes: int = 4096
    max_update_bytes: int = 64 * 1024**3
    max_file_count: int = 65_536  # the capacity of a FAT32 directory


def get_update_chunk_name(digest: bytes) -> str:
    """The name is short, because a long name occupies several entries of a FAT directory."""
    return f"{digest[:10].hex()}.pack"


def get_upload_chunk_name(fingerprint: str, digest: bytes) -> str:
    return f"{fingerprint}.{digest[:10].hex()}.parcel"


@dataclass(frozen=True, slots=True)
class UpdateDrive:
    """File names are derived from hashes, never read from a file, and are case-insensitive."""

    root: Path
    limits: DriveLimits = DriveLimits()
    can_create_root: bool = True  # whether a write may create the directory `root`

    def contains_update(self) -> bool:
        """Return whether there is a manifest or a chunk, even of an incomplete update.

        A directory named padsign is not sufficient, because it may hold unrelated files.
        """
        return bool(self._find_files(f"{_MANIFEST_NAME}|{_UPDATE_CHUNK_PATTERN}"))

    def check_manifest_replaceable(self) -> None:
        """A corrupt manifest may be replaced if other files show that this is an update."""
        path = self._get_file_path(_MANIFEST_NAME)
        if not is_regular_file(path):
            return
        if self._find_files(rf"{_UPDATE_CHUNK_PATTERN}|{_FINGERPRINT_PATTERN}\..*"):
            return
        if not MAGIC.startswith(read_prefix(path, len(MAGIC))):
            raise UnrelatedManifestError(path)

    def read_manifest(self) -> bytes:
        self.require_mounted()
        if not is_existing_path(self._get_file_path(_MANIFEST_NAME)):
            raise DriveEmptyError(self.root)
        return self._read_file(_MANIFEST_NAME, self.limits.max_manifest_bytes)

    def write_manifest(self, data: bytes) -> None:
        if len(data) > self.limits.max_manifest_bytes:
            raise DriveLimitError("the manifest", self.limits.max_manifest_bytes)
        self._write_file(self._get_file_path(_MANIFEST_NAME), data)

    def read_chunk(self, name: str) -> bytes:
        """Read an update chunk or an upload chunk."""
        return self._read_file(name, self.limits.max_chunk_bytes)

    def write_chunk(self, name: str, data: bytes) -> None:
        self._write_file(self._get_directory() / name, data)

    def read_pairing_request(self, fingerprint: str) -> bytes:
        return self._read_file(f"{fingerprint}.request", self.limits.max_request_bytes)

    def write_pairing_request(self, fingerprint: str, data: bytes) -> None:
        self._write_file(self._get_file_path(f"{fingerprint}.request"), data)

    def read_receipt(self, fingerprint: str) -> bytes:
        return self._read_file(f"{fingerprint}.receipt", self.limits.max_receipt_bytes)

    def write_receipt(self, fingerprint: str, data: bytes) -> None:
        self._write_file(self._get_file_path(f"{fingerprint}.receipt"), data)

    def list_terminal_fingerprints(self, extension: Literal["request", "receipt"]) -> list[str]:
        """Return the fingerprints of the terminals that wrote a file with `extension`."""
        paths = self._find_files(rf"{_FINGERPRINT_PATTERN}\.{extension}")
        return sorted(path.stem.lower() for path in paths)

    def delete_uploads(self, fingerprint: str) -> None:
        """Delete the receipt first, so that no receipt ever lists a missing chunk."""
        paths = self._find_files(rf"{fingerprint}\.(receipt|[0-9a-f]{{20}}\.parcel)")
        _delete_files(sorted(paths, key=lambda path: path.suffix.lower() != ".receipt"))

    def delete_upload_chunk(self, name: str) -> None:
        _delete_files([self._get_file_path(name)])

    def delete_stale_chunks(self, keep: Iterable[bytes]) -> None:
        """Delete temporary files, and each update chunk whose digest is not in `keep`."""
        kept_names = set(map(get_update_chunk_name, keep))
        paths = self._find_files(f"{_UPDATE_CHUNK_PATTERN}|{TEMPORARY_NAME_PATTERN}")
        _delete_files(path for path in paths if path.name.lower() not in kept_names)

    def require_mounted(self) -> None:
        if not is_directory(self.root):
            raise DriveNotMountedError(self.root)

    def _get_directory(self) -> Path:
        """Return the padsign directory. `root` may be the mount point or that directory itself."""
        has_directory_name = self.root.name.lower() == _DIRECTORY_NAME
        if has_directory_name and is_regular_file(self.root / _MANIFEST_NAME):
            return self.root
        return self._resolve_name(self.root, _DIRECTORY_NAME)

    def _get_file_path(self, name: str) -> Path:
        return self._resolve_name(self._get_directory(), name)

    def _resolve_name(self, directory: Path, name: str) -> Path:
        """Return the path of the lower-case `name`, in the case that it has in `directory`."""
        path = directory / name
        if not os.path.lexists(path):
            matches = (entry for entry in self._list_names(directory) if entry.lower() == name)
            path = directory / next(matches, name)
        if path.is_symlink():
            raise DriveSymlinkError(path)
        return path

    def _find_files(self, name_pattern: str) -> list[Path]:
        directory = self._get_directory()
        pattern = re.compile(name_pattern, re.IGNORECASE | re.ASCII)
        return [directory / name for name in self._list_names(directory) if pattern.fullmatch(name)]

    def _list_names(self, directory: Path) -> list[str]:
        if not is_directory(directory):
            return []
        max_count = self.limits.max_file_count
        with os.scandir(directory) as entries:
            names = [entry.name for entry in itertools.islice(entries, max_count + 1)]
        if len(names) > max_count:
            raise DriveLimitError(str(directory), max_count, "files")
        return names

    def _read_file(self, name: str, max_bytes: int) -> bytes:
        path = self._get_file_path(name)
        try:
            if path.stat().st_size > max_bytes:
                raise DriveLimitError(f"the USB drive's file {name}", max_bytes)
            return read_bounded_file(path, max_bytes, follow_links=False)
        except FileNotFoundError:
            raise DriveCorruptError(f"its file {name} is missing") from None
        except OSError as error:
            raise DriveCorruptError(f"its file {name} cannot be read: {error.strerror}") from None
        except FormatError as error:
            raise DriveCorruptError(error.cause) from None

    def _write_file(self, path: Path, data: bytes) -> None:
        if self.can_create_root:
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                self.root.mkdir()
        self.require_mounted()
        path.parent.mkdir(exist_ok=True)
        write_file_atomically(path, data, private=False)


def _delete_files(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # They are harmless on a read-only drive.
            path.unlink()
