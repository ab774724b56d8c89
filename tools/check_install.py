"""Install padsign as its users do, outside the clone, and run it. It needs a package index."""

import os
import platform
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import click

from edge.pad import EmulatedPad
from tools.runtime_check import check_runtime
from trainer.deployment.demo import DemoDeployment
from trainer.deployment.runners import EDGE_PROGRAM
from trainer.synthetic import SyntheticSubject

_REPOSITORY = Path(__file__).resolve().parents[1]
_PYPROJECT = tomllib.loads((_REPOSITORY / "pyproject.toml").read_text())
_PIP_ARGV = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
_BUILD_RELEASE_SCRIPT = """
import pathlib, runpy, sys
source_directory, release_directory = map(pathlib.Path, sys.argv[1:])
installer = runpy.run_path(str(source_directory / "install.py"))
installer["build_release"](source_directory, release_directory)
"""


def _run_isolated(*argv: object, cwd: Path, expected_status: int = 0) -> str:
    """Run a program without PYTHONPATH, and return its stdout and stderr."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(
        list(map(str, argv)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    output = result.stdout + result.stderr
    if result.returncode != expected_status:
        raise click.ClickException(f"{argv} exited with status {result.returncode}:\n{output}")
    return output


def _build_wheel(temporary_directory: Path) -> Path:
    """Build the wheel, and require each tracked file of its packages and data in it."""
    _run_isolated(*_PIP_ARGV, "wheel", "--no-deps", _REPOSITORY, cwd=temporary_directory)
    (wheel_path,) = temporary_directory.glob("padsign-*.whl")
    wheel_config = _PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    destination_by_source = {package: package for package in wheel_config["packages"]}
    destination_by_source |= wheel_config["force-include"]
    expected_names = {
        destination + tracked_path.removeprefix(source)
        for source, destination in destination_by_source.items()
        for tracked_path in _run_isolated("git", "ls-files", source, cwd=_REPOSITORY).splitlines()
    }
    with zipfile.ZipFile(wheel_path) as archive:
        missing_names = expected_names - set(archive.namelist())
    if missing_names:
        raise click.ClickException(f"the wheel lacks {sorted(missing_names)}")
    click.echo(f"the wheel has all {len(expected_names)} files")
    return wheel_path


def _install_requirement(requirement: str, venv_directory: Path) -> Path:
    """Install into a new virtual environment, and return its bin directory."""
    parent_directory = venv_directory.parent
    bin_directory = venv_directory / "bin"
    venv_arguments = ("-m", "venv", "--without-pip", venv_directory)
    _run_isolated(sys.executable, *venv_arguments, cwd=parent_directory)
    pip_arguments = (
        "install",
        "--no-compile",
        "-c",
        _REPOSITORY / "requirements.lock",
        requirement,
    )
    _run_isolated(*_PIP_ARGV, "--python", venv_directory, *pip_arguments, cwd=parent_directory)
    for program in _PYPROJECT["project"]["scripts"]:
        output = _run_isolated(bin_directory / program, "--version", cwd=venv_directory)
        if _PYPROJECT["project"]["version"] not in output:
            raise click.ClickException(f"{program} --version printed {output}")
    return bin_directory


def _check_verification(bin_directory: Path) -> None:
    """Verify with this clone as the desktop, and the Python in `bin_directory` as the terminal."""
    edge_argv = [str(bin_directory / "python"), "-I", "-m", "edge"]
    deployment = DemoDeployment(bin_directory.parent, program_argv={EDGE_PROGRAM: edge_argv})
    subject = SyntheticSubject(1)
    deployment.deploy_users({"ada": list(map(subject.generate_genuine, range(5)))})
    probes = (subject.generate_genuine(5), subject.generate_forgery(0))
    with EmulatedPad("stu", paced=False) as pad, deployment.run_daemon(pad):
        decisions = [deployment.verify_signature(pad, "ada", probe)["decision"] for probe in probes]
    if decisions != ["accept", "reject"]:
        raise click.ClickException(f"the decisions of {bin_directory.parent} were {decisions}")


def _check_base_install(bin_directory: Path) -> None:
    """The terminal must work, and the desktop's commands must name the missing extra."""
    _check_verification(bin_directory)
    for arguments in (["demo"], ["train"], ["push", "drive"], ["desk"]):
        output = _run_isolated(
            bin_directory / "padsign", *arguments, cwd=bin_directory.parent, expected_status=2
        )
        if "[trainer]" not in output or output.count("\n") != 1:
            raise click.ClickException(f"padsign {arguments[0]} printed {output}")
    click.echo("the base install pairs, updates, serves and verifies")


def _check_demo(wheel_path: Path, temporary_directory: Path) -> None:
    urls = {"wheel": wheel_path.as_uri(), "git": f"git+{_REPOSITORY.as_uri()}"}
    for name, url in urls.items():
        bin_directory = _install_requirement(
            f"padsign[trainer] @ {url}", temporary_directory / name
        )
        _run_isolated(bin_directory / "padsign", "demo", cwd=temporary_directory)
        click.echo(f"the demo runs from {url}")


def _check_release(source_directory: Path, release_directory: Path, system_python: str) -> None:
    """Build a release with the install.py in `source_directory`, and run a terminal on it."""
    build_directory = release_directory.with_suffix(".build")
    build_directory.mkdir()
    arguments = ("-I", "-c", _BUILD_RELEASE_SCRIPT, source_directory, build_directory)
    _run_isolated(system_python, *arguments, cwd=build_directory.parent)
    build_directory.rename(release_directory)  # a terminal runs it through another path too
    click.echo(check_runtime(release_directory / "bin/python"))
    _check_verification(release_directory / "bin")
    click.echo(f"a release built from {source_directory} pairs, updates, serves and verifies")


def _check_bundle(wheel_path: Path, temporary_directory: Path, system_python: str) -> None:
    requirement = f"padsign[trainer] @ {wheel_path.as_uri()}"
    bin_directory = _install_requirement(requirement, temporary_directory / "desktop")
    arguments = ("bundle", "setup", "--arch", platform.machine())
    _run_isolated(bin_directory / "padsign", *arguments, cwd=temporary_directory)
    for source_directory, release_name in (
        (temporary_directory / "setup", "bundle-release"),
        (_REPOSITORY / "systemd", "clone-release"),
    ):
        _check_release(source_directory, temporary_directory / release_name, system_python)


@click.command()
@click.option("--demo", is_flag=True, help="Also run the demo, from the wheel and from git's HEAD.")
@click.option(
    "--bundle",
    is_flag=True,
    help="Also run a terminal's release, built from the wheel's bundle and from the clone.",
)
@click.option(
    "--system-python",
    default="/usr/bin/python3",
    show_default=True,
    help="The Python that runs install.py for --bundle.",
)
def main(demo: bool, bundle: bool, system_python: str) -> None:
    """Build the wheel, check that it has all files, and run a terminal from its base install.

    \b
      python -m tools.check_install --demo --bundle
    """
    with tempfile.TemporaryDirectory() as directory_name:
        temporary_directory = Path(directory_name)
        wheel_path = _build_wheel(temporary_directory)
        _check_base_install(_install_requirement(str(wheel_path), temporary_directory / "base"))
        if demo:
            _check_demo(wheel_path, temporary_directory)
        if bundle:
            _check_bundle(wheel_path, temporary_directory, system_python)


if __name__ == "__main__":
    main()
