"""A USB drive as a FAT32 disk image, which the host reads and writes with mtools."""

import hashlib
import shutil
from pathlib import Path

from tools.processes import run_program

_SIZE_BYTES = 256 * 1024**2
_SECTOR_BYTES = 512
_PARTITION_START_SECTOR = 2048
_DIRTY_FLAG_OFFSET_BYTES = 0x41  # in the boot sector


class DriveImage:
    def __init__(self, path: Path, *, is_partitioned: bool = True) -> None:
        self.path = path
        self._start_sector = _PARTITION_START_SECTOR if is_partitioned else 0
        self._mtools_volume = f"{path}@@{self._start_sector * _SECTOR_BYTES}"

    def write_files(self, source_directory: Path) -> Path:
        """Format the image, copy the contents of `source_directory` to it, and return its path."""
        self._erase_image()
        if self._start_sector:
            run_program("sfdisk", self.path, stdin_text=f"start={self._start_sector}, type=c")
        run_program("mkfs.vfat", "-F", "32", f"--offset={self._start_sector}", self.path)
        run_program("mcopy", "-s", "-i", self._mtools_volume, *source_directory.iterdir(), "::")
        return self.path

    def format_exfat(self) -> Path:
        """mtools does not support exFAT, so the guest must write the files."""
        self._erase_image()
        run_program("mkfs.exfat", self.path)
        return self.path

    def _erase_image(self) -> None:
        with self.path.open("wb") as file:
            file.truncate(_SIZE_BYTES)

    def extract_files(self, output_directory: Path) -> None:
        """Replace the contents of `output_directory` with those of the image."""
        shutil.rmtree(output_directory)
        output_directory.mkdir()
        run_program("mcopy", "-s", "-i", self._mtools_volume, "::*", output_directory)

    def is_dirty(self) -> bool:
        """Return the flag that Linux sets while the file system is mounted for writing."""
        with self.path.open("rb") as file:
            file.seek(self._start_sector * _SECTOR_BYTES + _DIRTY_FLAG_OFFSET_BYTES)
            return bool(file.read(1)[0] & 1)

    def compute_sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
