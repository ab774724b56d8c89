"""Build the archive of the CPython that a terminal runs, from the packages in runtime.lock.

`padsign bundle` imports this module. An install from a clone runs it as a script on the
terminal's system Python, so it must run on Python 3.11 and import only py-rattler:

    python runtime_archive.py LOCK_FILE ARCHITECTURE ARCHIVE

Members are streamed from each package into the archive. They never reach the file system, which
may have no symbolic links, no modes and no letter case.
"""

import asyncio
import hashlib
import io
import re
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from rattler import Channel, Client
from rattler.networking.middleware import RetryMiddleware
from rattler.package_streaming import PackageArchive, download_to_path

CHANNEL_NAME = "conda-forge"
PYTHON_VERSION = "3.14"
CONDA_PLATFORMS = {
    "aarch64": "linux-aarch64",
    "x86_64": "linux-64",
}
_INSTALL_PREFIX = b"/opt/padsign/current"
_INCLUDED_PATHS = re.compile(
    r"""
    bin/python(3|3\.\d\d)?
    | lib/lib[^/]+\.so[.\d]*
    | lib/python3\.\d\d/.+
    | share/zoneinfo/.+
    """,
    re.VERBOSE,
)
_EXCLUDED_PATHS = re.compile(
    r"""
    lib/libpython.*  # bin/python is linked statically
    | .*/__pycache__/.*
    | lib/python[^/]+/(config-[^/]+|curses|idlelib|site-packages|test|tkinter|turtledemo)/.*
    | lib/python[^/]+/lib-dynload/(_ctypes_test|_curses|_test|_tkinter|_xx|readline|xx).*
    """,
    re.VERBOSE,
)


class RuntimeArchiveError(Exception):
    """Not a PadsignError, because this module must not import padsign."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause
        self.remedy = remedy


def write_runtime_archive(lock_path: Path, architecture: str, archive_path: Path) -> None:
    """Download the locked packages for `architecture`, and write a gzip-compressed tar file."""
    lock = tomllib.loads(lock_path.read_text(encoding="utf-8"))
    if architecture not in lock:
        raise RuntimeArchiveError(
            f"there is no Python runtime for {architecture}", f"use one of {', '.join(lock)}"
        )
    asyncio.run(_write_packages(lock[architecture], archive_path))


async def _write_packages(sha256_by_package: dict[str, str], archive_path: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as download_directory,
        tarfile.open(archive_path, "w:gz", compresslevel=6) as archive,
    ):
        for package_name, expected_sha256 in sha256_by_package.items():
            package_path = Path(download_directory, Path(package_name).name)
            await _download_package(package_name, package_path)
            actual_sha256 = hashlib.sha256(package_path.read_bytes()).hexdigest()
            if actual_sha256 != expected_sha256:
                raise RuntimeArchiveError(
                    f"{package_name} from {CHANNEL_NAME} has SHA-256 {actual_sha256}, but "
                    f"runtime.lock expects {expected_sha256}",
                    "the download was corrupted or altered, so check the network and any proxy, "
                    "and try again",
                )
            await _copy_members(package_path, archive)


async def _download_package(package_name: str, package_path: Path) -> None:
    url = f"{Channel(CHANNEL_NAME).base_url}{package_name}"
    try:
        await download_to_path(Client([RetryMiddleware()]), url, package_path)
    except Exception as error:  # py-rattler's exceptions have no narrower common base class
        raise RuntimeArchiveError(
            f"cannot download {package_name} from {CHANNEL_NAME} ({error})", "this needs a network"
        ) from error


async def _copy_members(package_path: Path, archive: tarfile.TarFile) -> None:
    """Add the files of one package that a terminal uses, and its licences, to `archive`."""
    package = await PackageArchive.from_path(package_path)
    placeholders = {
        Path(entry.relative_path).as_posix(): entry.prefix_placeholder
        for entry in (await package.paths_json()).paths
    }
    async for entry in package.stream("pkg"):
        if not _INCLUDED_PATHS.fullmatch(entry.name) or _EXCLUDED_PATHS.fullmatch(entry.name):
            continue
        if entry.is_symlink:
            link = tarfile.TarInfo(entry.name)
            link.type = tarfile.SYMTYPE
            link.linkname = entry.link_target or ""
            archive.addfile(link)
        elif entry.is_file or entry.is_hardlink:  # reading a hard link raises OSError
            content = await entry.read()
            if placeholder := placeholders.get(entry.name):
                content = _replace_prefix(
                    content,
                    placeholder.placeholder.encode(),
                    is_binary=placeholder.file_mode.binary,
                )
            _add_file(archive, entry.name, content)
    async for entry in package.stream("info"):
        if entry.is_file and entry.name.startswith("info/licenses/"):
            licence_name = entry.name.removeprefix("info/licenses/")
            member_name = f"share/licenses/{package_path.stem}/{licence_name}"
            _add_file(archive, member_name, await entry.read())


def _replace_prefix(content: bytes, placeholder: bytes, *, is_binary: bool) -> bytes:
    """Replace a package's build directory, as conda does. C strings are padded to their length.

    Otherwise OpenSSL would look for its configuration and its modules in a directory under /home.
    """
    if not is_binary:
        return content.replace(placeholder, _INSTALL_PREFIX)

    def replace_in_string(match: re.Match[bytes]) -> bytes:
        return match[0].replace(placeholder, _INSTALL_PREFIX).ljust(len(match[0]), b"\0")

    return re.sub(re.escape(placeholder) + rb"[^\0]*", replace_in_string, content)


def _add_file(archive: tarfile.TarFile, member_name: str, content: bytes) -> None:
    member = tarfile.TarInfo(member_name)
    member.size = len(content)
    member.mode = 0o755 if member_name.startswith("bin/") else 0o644
    archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    try:
        write_runtime_archive(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
    except (RuntimeArchiveError, OSError) as error:
        sys.exit(f"error: {error}")
