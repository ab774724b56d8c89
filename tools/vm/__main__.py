"""The command line that runs the stages."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from tools import debian
from tools.vm import stages
from tools.vm.checks import CheckFailedError
from tools.vm.deployment import VmDeployment
from tools.vm.image import build_guest_image
from tools.vm.machine import VirtualMachine
from tools.vm.migration import check_migration, install_revision
from tools.vm.power import PowerCutTest

_STAGES = ("install", "counter", "sticks", "settings", "kiosk", "power", "upgrade", "migrate")
_STAGES_WITH_NEW_DISK = ("install", "migrate")
_PACKAGE_BY_PROGRAM = {
    "qemu-system-x86_64": "qemu-system-x86",
    "qemu-img": "qemu-utils",
    "mke2fs": "e2fsprogs",
    "mkfs.vfat": "dosfstools",
    "mkfs.exfat": "exfatprogs",
    "mcopy": "mtools",
    "sfdisk": "fdisk",
}


def _run_stage(name: str, check_stage: Callable[[], None], machine: VirtualMachine) -> None:
    click.echo(f"{name}:")
    start_s = time.monotonic()
    try:
        check_stage()
        machine.stop_guest()
    except CheckFailedError:
        click.echo(machine.run_shell("journalctl -b | grep -v qemu-ga | tail -40"), err=True)
        raise
    finally:
        machine.kill_guest()
    click.echo(f"  passed in {time.monotonic() - start_s:.0f} s")


@click.command()
@click.argument("stage_names", nargs=-1, type=click.Choice(_STAGES), metavar="[STAGE]...")
@click.option("--cuts", "cut_count", type=click.IntRange(1), default=20, show_default=True)
@click.option("--seed", default=0, show_default=True, help="The seed for the timing of the cuts.")
@click.option("--tpm", is_flag=True, help="Give the guest a TPM.")
@click.option("--kiosk", is_flag=True, help="Give the guest a display, cage and Chromium.")
@click.option("--kvm/--no-kvm", default=True, help="Whether to try KVM first.")
@click.option(
    "--revision", default="da11a39", show_default=True, help="The revision that migrate upgrades."
)
@click.option(
    "--revision-python",
    default="python3.11",
    show_default=True,
    help="The Python for that revision's desktop.",
)
@debian.add_options
def main(
    stage_names: tuple[str, ...],
    cut_count: int,
    seed: int,
    tpm: bool,
    kiosk: bool,
    kvm: bool,
    revision: str,
    revision_python: str,
    suite: str,
    mirror: str | None,
    cache_directory: Path,
) -> None:
    """Install padsign on a new Debian under QEMU, use it, and cut its power. Run it as root.

    The stages are install, counter, sticks, settings, kiosk, power, upgrade and migrate; the
    default is all. `install` starts with a new disk, and so does `migrate`, which upgrades from an
    earlier git revision. `upgrade` ends with nothing installed. The other stages continue with the
    disk of the last run that had the same options.

    \b
      python -m tools.vm
      python -m tools.vm --suite bookworm --tpm install counter
    """
    debian.require_programs(_PACKAGE_BY_PROGRAM | ({"swtpm": "swtpm"} if tpm else {}))
    if "kiosk" in stage_names and not kiosk:
        raise click.UsageError("the stage kiosk needs --kiosk")
    stage_names = stage_names or tuple(name for name in _STAGES if kiosk or name != "kiosk")
    kiosk_suffix = "-kiosk" if kiosk else ""
    tpm_suffix = "-tpm" if tpm else ""
    run_directory = cache_directory / f"{suite}{kiosk_suffix}{tpm_suffix}-run"
    if stage_names[0] not in _STAGES_WITH_NEW_DISK and not (run_directory / "disk.qcow2").exists():
        raise click.UsageError("there is no disk from an earlier run; start with the stage install")
    run_directory.mkdir(parents=True, exist_ok=True)
    image_directory = build_guest_image(cache_directory, suite, mirror, kiosk=kiosk)
    machine = VirtualMachine(
        image_directory, run_directory, use_kvm=kvm, has_tpm=tpm, has_display=kiosk
    )
    deployment = VmDeployment(machine)
    checks_by_stage: dict[str, Callable[[], None]] = {
        "install": partial(stages.check_installation, deployment),
        "counter": partial(stages.check_verification, deployment),
        "sticks": partial(stages.check_drives, deployment),
        "settings": partial(stages.check_settings, deployment),
        "kiosk": partial(stages.check_kiosk, deployment),
        "power": lambda: PowerCutTest(deployment, seed).run(cut_count),
        "upgrade": partial(stages.check_upgrade, deployment),
        "migrate": lambda: check_migration(
            deployment, install_revision(revision, revision_python, cache_directory)
        ),
    }
    for name in stage_names:
        _run_stage(name, checks_by_stage[name], machine)


if __name__ == "__main__":
    main()
