"""Install or upgrade padsign on a terminal. Pairing, users, logs and settings are kept.

    sudo python3 install.py            from a bundle, with no network
    sudo python3 systemd/install.py    from a clone, with a network

padsign runs on its own Python runtime. If the installation fails, the previous release stays.
"""

# This file runs on the system's Python, 3.11 or later, with only the standard library. It builds a
# release directory, and edge.appliance.installation then runs in that release and activates it.

from __future__ import annotations  # so that an older Python reaches check_system

import argparse
import fcntl
import hashlib
import importlib.util
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

SOURCE_DIRECTORY = Path(__file__).resolve().parent
RELEASES_DIRECTORY = Path("/opt/padsign")
_MIN_PYTHON_VERSION = (3, 11)
_MANIFEST_NAME = "bundle.json"  # trainer/deployment/bundle.py writes it
_RUNTIME_ARCHIVE_NAME = "runtime.tar.gz"
_RELEASE_PREFIX = "release-"
_BLOCK_BYTES = 4096
_RESERVE_BYTES = 50 * 1000**2  # for directories and bytecode
_PIP_OPTIONS = ("--quiet", "--no-cache-dir", "--disable-pip-version-check")
_BUNDLE_REMEDY = "make the bundle again with `padsign bundle DIR` on the desktop"
_NETWORK_REMEDY = "with no network, install from a bundle: `padsign bundle DIR` on the desktop"
# cage does not start without Xwayland, and logind gives it the display only through polkit.
_KIOSK_PACKAGES = ("cage", "chromium", "libpam-systemd", "polkitd", "xwayland")
_KIOSK_PROGRAMS = ("cage", "chromium", "pkcheck", "Xwayland")


class InstallError(Exception):
    """A failure that is reported without a traceback. Its message has a cause and a remedy."""


def check_system() -> None:
    if sys.maxsize < 2**32:  # a 32-bit Raspberry Pi OS may have a 64-bit kernel
        raise InstallError("this system is 32-bit; write the 64-bit Raspberry Pi OS to the card")
    if sys.version_info < _MIN_PYTHON_VERSION:
        raise InstallError("this system is too old; use Raspberry Pi OS or Debian 12 or later")
    if os.geteuid() != 0:
        raise InstallError("the installer needs root; run it with sudo")
    if not Path("/run/systemd/system").is_dir():
        raise InstallError("systemd is not running here; for a plain install use `pip install .`")


def build_release(source_directory: Path, release_directory: Path) -> None:
    """Fill the empty `release_directory` from a bundle, or from the systemd/ of a clone."""
    clone_directory = source_directory.parent
    if source_directory.name == "systemd" and (clone_directory / "runtime.lock").exists():
        # Not in /tmp, which may be in memory or mounted with noexec.
        with tempfile.TemporaryDirectory(
            prefix=_RELEASE_PREFIX, dir=release_directory.parent
        ) as download_directory:
            archive_path, wheel_paths = download_inputs(clone_directory, Path(download_directory))
            unpack_release(archive_path, wheel_paths, release_directory)
    else:
        archive_path, wheel_paths = verify_bundle(source_directory, platform.machine())
        unpack_release(archive_path, wheel_paths, release_directory)


def verify_bundle(bundle_directory: Path, architecture: str) -> tuple[Path, list[Path]]:
    """Check the SHA-256 of every file. Return the paths of the runtime archive and the wheels."""
    print("Checking the bundle...", flush=True)
    manifest_path = bundle_directory / _MANIFEST_NAME
    try:
        manifest = json.loads(manifest_path.read_bytes())
        is_complete = manifest["is_complete"]
        bundle_architecture = manifest["architecture"]
        sha256_by_name = dict(manifest["sha256_by_name"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InstallError(f"{manifest_path} is missing or corrupt; {_BUNDLE_REMEDY}") from None
    if not is_complete or _RUNTIME_ARCHIVE_NAME not in sha256_by_name:
        raise InstallError(f"{bundle_directory} is an incomplete bundle; {_BUNDLE_REMEDY}")
    if bundle_architecture != architecture:
        raise InstallError(
            f"this terminal is {architecture}, and the bundle is for {bundle_architecture}; on "
            f"the desktop run `padsign bundle DIR --arch {architecture}`"
        )
    for name, expected_sha256 in sha256_by_name.items():
        path = bundle_directory / name
        if not path.is_file():
            raise InstallError(f"{path} is missing; {_BUNDLE_REMEDY}")
        with path.open("rb") as file:
            actual_sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if actual_sha256 != expected_sha256:
            raise InstallError(
                f"{path} has SHA-256 {actual_sha256}, but {_MANIFEST_NAME} expects "
                f"{expected_sha256}; {_BUNDLE_REMEDY}"
            )
    wheel_paths = [bundle_directory / name for name in sha256_by_name if name.endswith(".whl")]
    return bundle_directory / _RUNTIME_ARCHIVE_NAME, wheel_paths


def download_inputs(clone_directory: Path, download_directory: Path) -> tuple[Path, list[Path]]:
    """Fetch what a bundle would hold. Return the paths of the runtime archive and the wheels."""
    print("Downloading Python and the libraries...", flush=True)
    pip_options = [*_PIP_OPTIONS, "--only-binary=:all:"]
    pip_options.append(f"--constraint={clone_directory / 'requirements.lock'}")
    if not importlib.util.find_spec("ensurepip"):
        install_apt_packages("python3-venv")
    environment = download_directory / "venv"
    run_program(sys.executable, "-m", "venv", environment, remedy="run `apt install python3-venv`")
    python = environment / "bin/python"
    run_program(
        python, "-I", "-m", "pip", "install", *pip_options, "py-rattler", remedy=_NETWORK_REMEDY
    )
    archive_path = download_directory / _RUNTIME_ARCHIVE_NAME
    run_program(
        *(python, "-I", clone_directory / "trainer/deployment/runtime_archive.py"),
        *(clone_directory / "runtime.lock", platform.machine(), archive_path),
        remedy=_NETWORK_REMEDY,
    )

    # The runtime itself must choose the wheels, since they depend on its Python version.
    runtime_directory = download_directory / "runtime"
    check_free_space(download_directory, list_file_sizes(archive_path, []))
    extract_runtime(archive_path, runtime_directory)
    wheel_directory = download_directory / "wheels"
    run_program(
        *get_pip_command(runtime_directory),
        *("wheel", *pip_options, f"--wheel-dir={wheel_directory}"),
        clone_directory,
        remedy=_NETWORK_REMEDY,
    )
    shutil.rmtree(runtime_directory)
    shutil.rmtree(environment)
    return archive_path, sorted(wheel_directory.glob("*.whl"))


def unpack_release(archive_path: Path, wheel_paths: list[Path], release_directory: Path) -> None:
    print("Unpacking Python, padsign and its libraries...", flush=True)
    check_free_space(release_directory, list_file_sizes(archive_path, wheel_paths))
    extract_runtime(archive_path, release_directory)
    install_wheels(wheel_paths, release_directory)


def list_file_sizes(archive_path: Path, wheel_paths: Sequence[Path]) -> list[int]:
    """Return the unpacked size in bytes of each file in the runtime archive and the wheels."""
    with tarfile.open(archive_path, "r:gz") as archive:
        file_sizes = [member.size for member in archive]
    for wheel_path in wheel_paths:
        with zipfile.ZipFile(wheel_path) as wheel:
            file_sizes.extend(member.file_size for member in wheel.infolist())
    return file_sizes


def check_free_space(directory: Path, file_sizes: Sequence[int]) -> None:
    allocated_bytes = sum(size + -size % _BLOCK_BYTES for size in file_sizes)
    required_bytes = allocated_bytes + _RESERVE_BYTES
    free_bytes = shutil.disk_usage(directory).free
    if free_bytes < required_bytes:
        raise InstallError(
            f"the release needs {required_bytes / 1e6:.0f} MB in {directory.parent}, which has "
            f"{free_bytes / 1e6:.0f} MB free; free some space, and run the installer again"
        )


def extract_runtime(archive_path: Path, release_directory: Path) -> None:
    """Extract regular files, and symbolic links to a name in the link's own directory.

    Nothing else is allowed, so no member can lead outside `release_directory`. Python 3.11.2 has
    no extraction filters in tarfile.
    """
    with tarfile.open(archive_path, "r:gz") as archive:
        for member in archive:
            member_path = PurePosixPath(member.name)
            is_inside = not member_path.is_absolute() and ".." not in member_path.parts
            is_local_link = (
                member.issym() and "/" not in member.linkname and member.linkname != ".."
            )
            if not is_inside or not (member.isreg() or is_local_link):
                raise InstallError(
                    f"{archive_path} has the unsafe member {member.name!r}; {_BUNDLE_REMEDY}"
                )
            path = release_directory / member_path
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                path.symlink_to(member.linkname)
            elif content := archive.extractfile(member):
                with path.open("xb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)


def install_wheels(wheel_paths: Sequence[Path], release_directory: Path) -> None:
    run_program(
        *get_pip_command(release_directory),
        *("--isolated", "install", *_PIP_OPTIONS, "--no-index", "--no-compile"),
        *("--root-user-action=ignore", "--no-warn-script-location"),
        *wheel_paths,
        remedy=f"pip could not install the wheels; correct its error, or {_BUNDLE_REMEDY}",
    )


def get_pip_command(runtime_directory: Path) -> list[str | Path]:
    """pip runs from the wheel in the runtime's ensurepip, since a fresh system has no pip."""
    (pip_wheel,) = runtime_directory.glob("lib/python3.*/ensurepip/_bundled/pip-*.whl")
    return [runtime_directory / "bin/python", "-I", pip_wheel / "pip"]


def install_apt_packages(*packages: str) -> None:
    print(f"Installing {', '.join(packages)}...", flush=True)
    remedy = f"installing {', '.join(packages)} needs a network, once"
    run_program("apt-get", "-qq", "update", remedy=remedy)
    run_program("apt-get", "-qq", "install", "--no-install-recommends", *packages, remedy=remedy)


def run_program(*command: str | Path, remedy: str) -> None:
    if subprocess.run(command, cwd="/", check=False).returncode:
        raise InstallError(f"padsign was not installed: {remedy}")


def install_release(*, kiosk: bool, tpm: bool) -> int:
    check_system()
    os.umask(0o022)
    RELEASES_DIRECTORY.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(RELEASES_DIRECTORY, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InstallError("another installer is running; wait for it") from None
    if kiosk and not all(map(shutil.which, _KIOSK_PROGRAMS)):
        install_apt_packages(*_KIOSK_PACKAGES)

    remove_inactive_releases()  # left by an interrupted installer
    release = Path(tempfile.mkdtemp(prefix=_RELEASE_PREFIX, dir=RELEASES_DIRECTORY))
    try:
        release.chmod(0o755)
        build_release(SOURCE_DIRECTORY, release)
        options = []
        if kiosk:
            options.append("--kiosk")
        if not tpm:
            options.append("--no-tpm")
        exit_status = activate_release(release, options)
    finally:
        if not is_current_release(release):
            shutil.rmtree(release)
    if exit_status == 0:
        remove_inactive_releases()
    return exit_status


def activate_release(release_directory: Path, options: Sequence[str]) -> int:
    """Return the exit status of edge.appliance.installation, run in the new release."""
    python = str(release_directory / "bin/python")
    command = [python, "-Im", "edge.appliance.installation", str(SOURCE_DIRECTORY), *options]
    # Ctrl-C reaches the child too, which must not be killed while it restores the old release.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.run(command, cwd="/", check=False).returncode
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def is_current_release(release_directory: Path) -> bool:
    return release_directory.resolve() == (RELEASES_DIRECTORY / "current").resolve()


def remove_inactive_releases() -> None:
    for release_directory in RELEASES_DIRECTORY.glob(f"{_RELEASE_PREFIX}*"):
        if not is_current_release(release_directory):
            shutil.rmtree(release_directory)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--kiosk", action="store_true", help="show the terminal screen on this computer's display"
    )
    parser.add_argument("--no-tpm", action="store_true", help="do not bind a new key to the TPM")
    options = parser.parse_args()
    try:
        return install_release(kiosk=options.kiosk, tpm=not options.no_tpm)
    except (InstallError, OSError, tarfile.TarError, zipfile.BadZipFile) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
