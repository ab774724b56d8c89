"""The wheels of a bundle: padsign's own, and its dependencies for the terminal's platform."""

import base64
import hashlib
import importlib.metadata
import itertools
import logging
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from edge.common.files import is_directory, is_regular_file
from trainer.deployment.errors import WheelDownloadError
from trainer.deployment.runtime_archive import PYTHON_VERSION

logger = logging.getLogger(__name__)

_TERMINAL_PACKAGES = ("edge", "firmware_bridge")
_PACKAGE_ROOT = Path(__file__).resolve().parents[2]
# The directory of systemd/ and the lock files: trainer/shipped in a wheel, the root in a clone.
_WHEEL_DATA_DIRECTORY = _PACKAGE_ROOT / "trainer/shipped"
SHIPPED_DIRECTORY = _WHEEL_DATA_DIRECTORY if is_directory(_WHEEL_DATA_DIRECTORY) else _PACKAGE_ROOT
_GLIBC_MINOR_VERSIONS = range(36, 16, -1)  # Debian 12 has glibc 2.36


@dataclass(frozen=True, slots=True)
class TargetPlatform:
    architecture: str

    def __str__(self) -> str:
        return f"{self.architecture}-python{PYTHON_VERSION}"

    def filter_requirements(self, lines: Iterable[str]) -> list[Requirement]:
        """Return the requirements in `lines` whose markers are true on the terminal.

        pip would evaluate the markers for this desktop.
        """
        marker_environment = {
            "os_name": "posix",
            "sys_platform": "linux",
            "platform_system": "Linux",
            "platform_machine": self.architecture,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
            "python_version": PYTHON_VERSION,
            "python_full_version": f"{PYTHON_VERSION}.2",
            "extra": "",
        }
        requirements = [Requirement(line) for line in lines if line.strip()[:1] not in ("", "#")]
        return [
            requirement
            for requirement in requirements
            if not requirement.marker or requirement.marker.evaluate(marker_environment)
        ]


def write_wheel(wheel_directory: Path) -> Path:
    """Write a wheel of the terminal's packages from the running padsign, however installed."""
    distribution = importlib.metadata.distribution("padsign")
    stem = f"padsign-{distribution.version}"
    content_by_name = {
        path.relative_to(_PACKAGE_ROOT).as_posix(): path.read_bytes()
        for package in _TERMINAL_PACKAGES
        for path in sorted((_PACKAGE_ROOT / package).rglob("*"))
        if is_regular_file(path) and "__pycache__" not in path.parts
    }
    for metadata_name in ("METADATA", "WHEEL", "licenses/LICENSE"):
        text = distribution.read_text(metadata_name) or ""
        content_by_name[f"{stem}.dist-info/{metadata_name}"] = text.encode()
    record_name = f"{stem}.dist-info/RECORD"
    record_lines = [
        f"{name},sha256={_compute_record_digest(content)},{len(content)}\n"
        for name, content in content_by_name.items()
    ]
    content_by_name[record_name] = "".join([*record_lines, f"{record_name},,\n"]).encode()
    wheel_path = wheel_directory / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return wheel_path


def _compute_record_digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()


def fetch_wheels(
    target: TargetPlatform, extra_requirements: Sequence[str], wheel_directory: Path
) -> None:
    """Download `extra_requirements` and all dependencies of the wheels in `wheel_directory`.

    The versions are those of requirements.lock.
    """
    lock_lines = (SHIPPED_DIRECTORY / "requirements.lock").read_text().splitlines()
    locked_by_name = _group_by_name(target.filter_requirements(lock_lines))
    while True:
        wheel_paths = list(wheel_directory.iterdir())
        present_names = {canonicalize_name(path.name.split("-")[0]) for path in wheel_paths}
        lines = itertools.chain(extra_requirements, *map(_read_requirements, wheel_paths))
        required_by_name = _group_by_name(target.filter_requirements(lines))
        missing_specifiers = []
        for name in sorted(required_by_name.keys() - present_names):
            requirement = locked_by_name.get(name, required_by_name[name])
            missing_specifiers.append(f"{requirement.name}{requirement.specifier}")
        if not missing_specifiers:
            return
        _download_wheels(target, missing_specifiers, wheel_directory)


def _group_by_name(requirements: Iterable[Requirement]) -> dict[str, Requirement]:
    return {canonicalize_name(requirement.name): requirement for requirement in requirements}


def _read_requirements(wheel_path: Path) -> list[str]:
    with zipfile.ZipFile(wheel_path) as archive:
        (metadata_directory,) = (
            path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info")
        )
        return importlib.metadata.PathDistribution(metadata_directory).requires or []


def _download_wheels(
    target: TargetPlatform, requirements: Sequence[str], wheel_directory: Path
) -> None:
    logger.debug("downloading wheels for %s: %s", target, ", ".join(requirements))
    platform_tags = [*(f"manylinux_2_{minor}" for minor in _GLIBC_MINOR_VERSIONS), "manylinux2014"]
    argv = [
        *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"),
        "--implementation=cp",
        f"--python-version={PYTHON_VERSION}",
        f"--dest={wheel_directory}",
        *(f"--platform={tag}_{target.architecture}" for tag in platform_tags),
        *requirements,
    ]
    result = subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        last_error_line = result.stderr.strip().rpartition("\n")[2]
        raise WheelDownloadError(
            f"pip could not fetch the wheels for {target} ({last_error_line})",
            "this needs pip and a network",
        )
