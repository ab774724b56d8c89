"""Build Debian systems for tests, in a cache directory outside the repository."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tools.processes import run_program

_SUITES = ("bookworm", "trixie")  # the bases of Raspberry Pi OS


def add_options(command: Any) -> Any:
    """Add the parameters `suite`, `mirror` and `cache_directory` to a click command."""
    for add_option in (
        click.option("--suite", type=click.Choice(_SUITES), default="trixie", show_default=True),
        click.option("--mirror", help="A Debian mirror.  [default: the one that apt uses]"),
        click.option(
            "--cache",
            "cache_directory",
            type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
            default=Path.home() / ".cache/padsign",
            show_default=True,
            help="The directory in which systems are built and cached.",
        ),
    ):
        command = add_option(command)
    return command


def require_programs(package_by_program: dict[str, str]) -> None:
    """If a program is not on PATH, raise an error that names its Debian package."""
    missing_packages = [
        package for program, package in package_by_program.items() if not shutil.which(program)
    ]
    if missing_packages:
        package_list = " ".join(missing_packages)
        raise click.ClickException(f"first run, as root: apt-get install {package_list}")


def build_root_directory(
    root_directory: Path, suite: str, mirror: str | None, packages: Sequence[str], *options: str
) -> None:
    """`options` are passed to mmdebstrap."""
    require_programs({"mmdebstrap": "mmdebstrap"})
    click.echo(f"building Debian {suite} in {root_directory}")
    include_option = f"--include={','.join(packages)}"
    mirror = mirror or _find_apt_mirror()
    run_program("mmdebstrap", *options, include_option, suite, root_directory, mirror)


def _find_apt_mirror() -> str:
    stdout = run_program("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    mirrors = stdout.split()
    if not mirrors:
        raise click.ClickException("apt has no Debian mirror; specify one with --mirror")
    return mirrors[0]
