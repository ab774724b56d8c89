"""Test the terminal on aarch64: a release installed from a bundle runs under qemu-user."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from edge.signature import Signature
from tools import debian
from tools.desktop import DesktopDeployment
from tools.runtime_check import check_runtime
from trainer.deployment.bundle import build_bundle
from trainer.deployment.bundle_wheels import TargetPlatform, fetch_wheels
from trainer.deployment.runners import EDGE_PROGRAM, SubprocessRunner
from trainer.deployment.steps import Deployment
from trainer.evaluation.corpus import read_corpus
from trainer.synthetic import SyntheticSubject

_REPOSITORY = Path(__file__).resolve().parents[1]
# qemu-user 7.2 lacks the ioctl that sets a serial STU's 128,000 baud.
_TEST_FILTER = "not stu-serial and not pad_without_clock_or_image_support"
_DEFAULT_PYTEST_ARGUMENTS = ("tests/edge", "tests/firmware_bridge", "-k", _TEST_FILTER)
# Playwright is absent, so the browser tests skip.
_TEST_REQUIREMENTS = ("hypothesis", "openapi-spec-validator", "pytest")
_CPU_MODEL = "cortex-a72"  # Raspberry Pi 4
_CPU_INFO_TEMPLATE = (
    "processor\t: {}\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n"
    "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)
_REFERENCE_COUNT = 5
_MAX_LOG10_LR_DIFFERENCE = 0.01


def build_system_root(cache_directory: Path, suite: str, mirror: str | None) -> Path:
    """Return a directory with Debian's arm64 C and C++ libraries, and no Python."""
    system_root = cache_directory / f"{suite}-aarch64-root"
    if not system_root.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
            build_directory = Path(temporary_directory, "root")
            packages = ("base-files", "libstdc++6", "libudev1")
            options = ("--variant=extract", "--architectures=arm64")
            debian.build_root_directory(build_directory, suite, mirror, packages, *options)
            shutil.rmtree(build_directory / "dev")  # it would hide the host's pseudo-terminals
            build_directory.rename(system_root)
    # qemu-user would expose the host's file, and onnxruntime crashes if it lists no ARM core.
    cpu_info = "".join(map(_CPU_INFO_TEMPLATE.format, range(os.cpu_count() or 1)))
    (system_root / "proc").mkdir(exist_ok=True)
    (system_root / "proc/cpuinfo").write_text(cpu_info)
    return system_root


def install_release(
    system_root: Path, directory: Path, extra_requirements: Sequence[str] = ()
) -> Path:
    """Build an aarch64 bundle in `directory`, and unpack it as install.py does.

    Return the release's bin/python, which is replaced by a script that runs it under qemu-user.
    """
    target = TargetPlatform("aarch64")
    bundle_directory = directory / "bundle"
    release_directory = directory / "release"
    build_bundle(bundle_directory, target, click.echo)
    installer = runpy.run_path(str(bundle_directory / "install.py"))
    archive_path, _ = installer["verify_bundle"](bundle_directory, target.architecture)
    fetch_wheels(target, extra_requirements, bundle_directory / "wheels")
    installer["extract_runtime"](archive_path, release_directory)

    # The script is its own sys.executable, so child processes start without binfmt_misc.
    python_path = release_directory / "bin/python"
    qemu_argv = ("qemu-aarch64-static", "-cpu", _CPU_MODEL, "-L", system_root, "-0", python_path)
    command_text = shlex.join(map(str, (*qemu_argv, python_path.resolve())))
    python_path.unlink()
    python_path.write_text(f'#!/bin/sh\nexec {command_text} "$@"\n')
    python_path.chmod(0o755)

    installer["install_wheels"](sorted(bundle_directory.glob("wheels/*.whl")), release_directory)
    click.echo(check_runtime(python_path))
    return python_path


@click.group()
@debian.add_options
@click.pass_context
def main(context: click.Context, suite: str, mirror: str | None, cache_directory: Path) -> None:
    """Run the terminal on aarch64, under qemu-user.

    \b
      python -m tools.aarch64 tests
      python -m tools.aarch64 decisions --corpus ../shared/data/svc2004-task2
    """
    debian.require_programs({"qemu-aarch64-static": "qemu-user-static"})
    context.obj = build_system_root(cache_directory, suite, mirror)


@main.command("tests", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def run_tests(system_root: Path, arguments: tuple[str, ...]) -> None:
    """Run the terminal's tests, or pytest with ARGUMENTS."""
    project = tomllib.loads((_REPOSITORY / "pyproject.toml").read_text())["project"]
    # The tests train their own models.
    requirements = [*project["optional-dependencies"]["trainer"], *_TEST_REQUIREMENTS]
    environment = os.environ | {"PYTHONPATH": str(_REPOSITORY)}
    with tempfile.TemporaryDirectory() as directory:
        python_path = install_release(system_root, Path(directory), requirements)
        argv = (str(python_path), "-m", "pytest", "-rs", *(arguments or _DEFAULT_PYTEST_ARGUMENTS))
        result = subprocess.run(argv, cwd=_REPOSITORY, env=environment, check=False)
    sys.exit(result.returncode)


@main.command("decisions")
@click.option(
    "--corpus",
    "corpus_path",
    type=click.Path(exists=True, path_type=Path),
    help="[default: synthetic]",
)
@click.option("--users", "user_count", type=click.IntRange(1), default=8, show_default=True)
@click.pass_obj
def compare_decisions(system_root: Path, corpus_path: Path | None, user_count: int) -> None:
    """Train on the host. Then pair, update and verify on the host and on aarch64, and compare."""
    with tempfile.TemporaryDirectory() as directory:
        python_path = install_release(system_root, Path(directory))
        desktop = DesktopDeployment(Path(directory))
        probe_paths_by_user = _train_users(desktop, corpus_path, user_count)
        host_records = _verify_on_terminal(desktop, "host", [sys.executable], probe_paths_by_user)
        aarch64_records = _verify_on_terminal(
            desktop, "aarch64", [str(python_path), "-I"], probe_paths_by_user
        )

    mismatches = []
    max_difference = 0.0
    for host_record, aarch64_record in zip(host_records, aarch64_records, strict=True):
        if host_record["decision"] != aarch64_record["decision"]:
            mismatches.append((host_record, aarch64_record))
        difference = abs((host_record["log10_lr"] or 0) - (aarch64_record["log10_lr"] or 0))
        max_difference = max(max_difference, difference)
    decision_counts = Counter(record["decision"] for record in aarch64_records)
    click.echo(f"{len(aarch64_records)} signatures: {dict(decision_counts)}")
    click.echo(
        f"decisions that differ: {len(mismatches)}; "
        f"largest difference in log10 LR: {max_difference:.4f}"
    )
    if mismatches or max_difference > _MAX_LOG10_LR_DIFFERENCE:
        raise click.ClickException(f"the results on aarch64 differ from the host's: {mismatches}")


def _iter_subjects(
    corpus_path: Path | None, user_count: int
) -> Iterator[tuple[str, list[Signature], list[Signature]]]:
    """Yield the user name, the genuine signatures and the forgeries of each subject."""
    if corpus_path:
        for corpus_subject in read_corpus(corpus_path)[:user_count]:
            genuine_signatures = [sample.signature for sample in corpus_subject.genuine]
            forgeries = [sample.signature for sample in corpus_subject.forgeries]
            yield corpus_subject.name, genuine_signatures, forgeries
    else:
        for seed in range(user_count):
            subject = SyntheticSubject(seed)
            genuine_signatures = [subject.generate_genuine(index) for index in range(20)]
            forgeries = [subject.generate_forgery(index) for index in range(15)]
            yield f"user-{seed}", genuine_signatures, forgeries


def _train_users(
    desktop: DesktopDeployment, corpus_path: Path | None, user_count: int
) -> dict[str, list[Path]]:
    """Enrol and train the users in a new workspace. Return the paths of their probes."""
    desktop.run_trainer("init")
    probe_paths_by_user = {}
    for user_name, genuine_signatures, forgeries in _iter_subjects(corpus_path, user_count):
        desktop.enrol_user(user_name, genuine_signatures[:_REFERENCE_COUNT])
        probes = genuine_signatures[_REFERENCE_COUNT:] + forgeries
        probe_paths_by_user[user_name] = desktop.write_signatures(f"probes/{user_name}", probes)
    desktop.train_models()
    return probe_paths_by_user


def _verify_on_terminal(
    desktop: DesktopDeployment,
    terminal_name: str,
    python_argv: Sequence[str],
    probe_paths_by_user: dict[str, list[Path]],
) -> list[dict[str, Any]]:
    """Add a terminal that runs on `python_argv`, and return its JSON record for each probe."""
    runner = SubprocessRunner(_REPOSITORY, {EDGE_PROGRAM: [*python_argv, "-m", "edge"]})
    deployment = Deployment(desktop.directory, runner)
    deployment.state_directory = desktop.directory / terminal_name
    deployment.pair_terminal(terminal_name)
    deployment.sync_terminal()
    records = []
    with click.progressbar(
        probe_paths_by_user.items(), label=terminal_name, file=sys.stderr
    ) as user_items:
        for user_name, probe_paths in user_items:
            records += deployment.run_edge("verify", user_name, *probe_paths, "--json").records
    return records


if __name__ == "__main__":
    main()
