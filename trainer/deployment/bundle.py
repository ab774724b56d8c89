"""A directory from which a terminal installs padsign with no network.

It holds the files of systemd/, the archive of the terminal's Python, the wheels, and a manifest
that systemd/install.py verifies.
"""

import hashlib
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from edge.common.files import (
    is_directory,
    is_existing_path,
    is_regular_file,
    list_files_recursively,
    read_bounded_file,
    write_file_atomically,
)
from trainer.deployment.bundle_wheels import (
    SHIPPED_DIRECTORY,
    TargetPlatform,
    fetch_wheels,
    write_wheel,
)
from trainer.deployment.errors import BundleDirectoryError, RuntimeDownloadError
from trainer.deployment.runtime_archive import RuntimeArchiveError, write_runtime_archive

logger = logging.getLogger(__name__)

_INSTALLER_NAME = "install.py"
_MANIFEST_NAME = "bundle.json"
_RUNTIME_ARCHIVE_NAME = "runtime.tar.gz"
_MAX_MANIFEST_BYTES = 1024**2


class BundleManifest(msgspec.Struct, frozen=True):
    architecture: str
    is_complete: bool
    sha256_by_name: dict[str, str]  # by POSIX path within the bundle; each is "" while incomplete


def build_bundle(
    output_directory: Path, target: TargetPlatform, report_progress: Callable[[str], None]
) -> int:
    """Write a bundle, and return its size in bytes.

    An earlier bundle in `output_directory` is replaced once all downloads have succeeded. Any
    other file there is kept.
    """
    previous_names = _list_previous_bundle(output_directory)
    with tempfile.TemporaryDirectory() as download_directory:
        source_paths = _download_files(target, Path(download_directory), report_progress)
        for name in source_paths.keys() - previous_names:
            if is_existing_path(output_directory / name):
                raise BundleDirectoryError(
                    f"{output_directory / name} is not part of the earlier bundle, and would be "
                    "overwritten",
                    "move it, or specify a new directory",
                )
        report_progress(f"writing to {output_directory}")
        _replace_bundle(output_directory, target, source_paths, previous_names)
    logger.info("wrote a bundle of %d files for %s", len(source_paths), target)
    return sum((output_directory / name).stat().st_size for name in (*source_paths, _MANIFEST_NAME))


def _list_system_files() -> dict[str, Path]:
    paths = (SHIPPED_DIRECTORY / "systemd").iterdir()
    return {path.name: path for path in sorted(paths) if is_regular_file(path)}


def _list_previous_bundle(directory: Path) -> set[str]:
    """Return the names of an earlier bundle's files. Raise if `directory` has another purpose."""
    if is_regular_file(directory):
        raise BundleDirectoryError(f"{directory} is a file", "specify a directory")
    if not is_directory(directory):
        return set()
    if all(path.name.startswith(".") for path in directory.iterdir()):
        return set()
    error = BundleDirectoryError(
        f"{directory} contains other files",
        f"specify a new directory, such as {directory / 'setup'}",
    )
    if is_existing_path(directory / _MANIFEST_NAME):
        manifest_bytes = read_bounded_file(directory / _MANIFEST_NAME, _MAX_MANIFEST_BYTES)
        try:
            return set(msgspec.json.decode(manifest_bytes, type=BundleManifest).sha256_by_name)
        except msgspec.DecodeError:
            raise error from None
    # A bundle of 0.1.0 has no manifest, and a directory of wheels for each Python version.
    wheel_paths = list(directory.glob("wheels/*-python3.*/*.whl"))
    if not wheel_paths or not is_existing_path(directory / "padsign-edge.service"):
        raise error
    return {
        *_list_system_files(),
        *(path.relative_to(directory).as_posix() for path in wheel_paths),
    }


def _download_files(
    target: TargetPlatform, download_directory: Path, report_progress: Callable[[str], None]
) -> dict[str, Path]:
    """Return the source of each file of the bundle, by its name in the bundle."""
    report_progress(f"fetching Python for {target}")
    archive_path = download_directory / _RUNTIME_ARCHIVE_NAME
    try:
        write_runtime_archive(SHIPPED_DIRECTORY / "runtime.lock", target.architecture, archive_path)
    except RuntimeArchiveError as error:
        raise RuntimeDownloadError(error.cause, error.remedy) from error
    report_progress(f"fetching the wheels for {target}")
    wheel_directory = download_directory / "wheels"
    wheel_directory.mkdir()
    write_wheel(wheel_directory)
    fetch_wheels(target, [], wheel_directory)
    wheel_paths = {f"wheels/{path.name}": path for path in sorted(wheel_directory.iterdir())}
    return {_RUNTIME_ARCHIVE_NAME: archive_path, **wheel_paths, **_list_system_files()}


def _replace_bundle(
    directory: Path, target: TargetPlatform, source_paths: dict[str, Path], previous_names: set[str]
) -> None:
    """Until the last write, the manifest is incomplete and lists both the old and the new files."""

    def write_manifest(sha256_by_name: dict[str, str], *, is_complete: bool) -> None:
        manifest = BundleManifest(target.architecture, is_complete, sha256_by_name)
        manifest_bytes = msgspec.json.format(msgspec.json.encode(manifest))
        write_file_atomically(directory / _MANIFEST_NAME, manifest_bytes, private=False)

    directory.mkdir(parents=True, exist_ok=True)
    write_manifest(dict.fromkeys([*previous_names, *source_paths], ""), is_complete=False)
    (directory / _INSTALLER_NAME).unlink(missing_ok=True)  # 0.1.0's ignores the manifest
    # A name from a manifest is only compared, never opened, so it cannot lead outside `directory`.
    for path in list_files_recursively(directory):
        if path.relative_to(directory).as_posix() in previous_names:
            path.unlink()
            if path.parent != directory and not any(path.parent.iterdir()):
                path.parent.rmdir()
    sha256_by_name = {}
    for name, source_path in source_paths.items():
        content = source_path.read_bytes()
        (directory / name).parent.mkdir(exist_ok=True)
        write_file_atomically(directory / name, content, private=False)
        sha256_by_name[name] = hashlib.sha256(content).hexdigest()
    write_manifest(sha256_by_name, is_complete=True)
