"""Upgrade a terminal and a desktop that an earlier git revision set up."""

from pathlib import Path
from typing import Any

import click

from tools.desktop import DesktopDeployment
from tools.processes import run_program
from tools.vm import stages
from tools.vm.checks import assert_condition
from tools.vm.deployment import VmDeployment
from tools.vm.machine import VirtualMachine
from trainer.deployment.runtime_archive import PYTHON_VERSION

_REPOSITORY = Path(__file__).resolve().parents[2]
_DAEMON_PROC_DIRECTORY = "/proc/$(systemctl show -P MainPID padsign-edge)"
_CURRENT_RELEASE_COMMAND = "readlink -f /opt/padsign/current"


def install_revision(revision: str, python: str, cache_directory: Path) -> Path:
    """Install the desktop of `revision` in a virtual environment, and return its interpreter."""
    commit = run_program("git", "-C", _REPOSITORY, "rev-parse", f"{revision}^{{commit}}").strip()
    directory = cache_directory / f"revision-{commit}"
    environment_python = directory / "venv/bin/python"
    if not (directory / "venv/bin/padsign").exists():
        click.echo(f"installing the desktop of {revision} in {directory}")
        directory.mkdir(exist_ok=True)
        run_program("git", "-C", _REPOSITORY, "archive", "-o", directory / "source.tar", commit)
        run_program("tar", "-xf", directory / "source.tar", "-C", directory)
        run_program(python, "-m", "venv", directory / "venv")
        requirements = ("-c", directory / "requirements.lock", f"{directory}[trainer]")
        run_program(environment_python, "-I", "-m", "pip", "install", *requirements)
    return environment_python


def check_migration(deployment: VmDeployment, old_python: Path) -> None:
    """`old_python` runs the earlier revision's desktop."""
    machine = deployment.machine
    new_desktop = deployment.desktop
    deployment.desktop = DesktopDeployment(new_desktop.directory, old_python)
    old_verdict = _run_old_release(deployment)
    old_state = _read_terminal_state(deployment)

    deployment.desktop = new_desktop
    with stages.mount_bundle(deployment):
        _check_rollback(deployment, old_state)
        machine.run_shell(f"sudo {stages.INSTALL_COMMAND}")
    _check_state_is_kept(deployment, old_state)
    _check_daemon_runtime(machine)
    stored_verdict = deployment.query_api("/v1/requests/old-genuine")
    is_same = stored_verdict.get("signed") == old_verdict["signed"]
    assert_condition("a verdict of the old release can be fetched again", is_same, stored_verdict)

    machine.stop_guest()
    machine.boot_guest()
    deployment.connect_pad("hid", deployment.generate_probes(1))
    new_verdict = deployment.request_verification("new-genuine")
    is_accepted = new_verdict["decision"] == "accept"
    assert_condition("after a reboot the old model accepts", is_accepted, new_verdict)
    _check_push_and_collect(deployment, [old_verdict, new_verdict])


def _run_old_release(deployment: VmDeployment) -> dict[str, Any]:
    """Install, configure and use the old release. Return its verdict on a genuine probe."""
    machine = deployment.machine
    stages.check_installation(deployment)
    machine.run_shell(f"echo 'tls_port = 8741' >{stages.SETTINGS_PATH}")
    machine.run_shell(
        f"echo 'screen_port = 8740' >>{stages.SETTINGS_PATH}; sudo padsign-edge apply"
    )
    deployment.connect_pad(
        "hid", [stages.generate_impostor_probe(), *deployment.generate_probes(1)]
    )
    impostor_verdict = deployment.request_verification("old-impostor", max_attempts=1)
    genuine_verdict = deployment.request_verification("old-genuine")
    assert_condition(
        "the old release rejects and accepts",
        (impostor_verdict["decision"], genuine_verdict["decision"]) == ("reject", "accept"),
        (impostor_verdict, genuine_verdict),
    )
    deployment.disconnect_pad()
    return genuine_verdict


def _read_terminal_state(deployment: VmDeployment) -> dict[str, Any]:
    (status,) = deployment.query_edge("status")
    (audit,) = deployment.query_edge("audit")
    (access,) = deployment.query_edge("access till")
    return {
        **{f"status.{key}": value for key, value in status.items()},
        **{f"audit.{key}": value for key, value in audit.items()},
        **{f"access.{key}": value for key, value in access.items()},
        "settings": deployment.machine.run_shell("sha256sum /etc/padsign/*"),
    }


def _check_state_is_kept(deployment: VmDeployment, old_state: dict[str, Any]) -> None:
    state = _read_terminal_state(deployment)
    changes = {
        key: (old_value, state.get(key))
        for key, old_value in old_state.items()
        if state.get(key) != old_value
    }
    assert_condition(f"these are unchanged: {', '.join(old_state)}", not changes, changes)
    assert_condition("the daemon serves the same update and users", deployment.is_up_to_date())


def _check_rollback(deployment: VmDeployment, old_state: dict[str, Any]) -> None:
    """Make udevadm fail, which the installer calls after it has switched releases."""
    machine = deployment.machine
    old_release = machine.run_shell(_CURRENT_RELEASE_COMMAND)
    machine.run_shell("mkdir /run/stubs; ln -s /bin/false /run/stubs/udevadm")
    output = machine.run_shell(f"PATH=/run/stubs:$PATH {stages.INSTALL_COMMAND}", status=2)
    current_release = machine.run_shell(_CURRENT_RELEASE_COMMAND)
    is_restored = "is restored" in output and current_release == old_release
    assert_condition("a failed upgrade restores the old release", is_restored, output)
    _check_state_is_kept(deployment, old_state)


def _check_daemon_runtime(machine: VirtualMachine) -> None:
    release = machine.run_shell(_CURRENT_RELEASE_COMMAND)
    executable = machine.run_shell(f"readlink {_DAEMON_PROC_DIRECTORY}/exe")
    expected_executable = f"{release}/bin/python{PYTHON_VERSION}"
    assert_condition(
        f"the daemon runs {expected_executable}", executable == expected_executable, executable
    )
    mappings = machine.run_shell(f"grep libsqlite3 {_DAEMON_PROC_DIRECTORY}/maps")
    is_own_library = f"{release}/lib/libsqlite3" in mappings
    assert_condition("it uses the release's SQLite", is_own_library, mappings)
    entries = machine.run_shell("ls /opt/padsign").split()
    assert_condition("the old release is removed", len(entries) == 2, entries)
    release_size = machine.run_shell(f"du -sB MB {release}").split()[0]
    click.echo(f"  the release takes {release_size}")


def _check_push_and_collect(deployment: VmDeployment, verdicts: list[dict[str, Any]]) -> None:
    is_any_collected = any(map(deployment.is_collected, verdicts))
    assert_condition("the verdicts are still uncollected", not is_any_collected)
    deployment.machine.attach_drive(deployment.push_update(new_user_count=1))
    notice = deployment.wait_for_drive_notice()
    assert_condition("the new desktop's update is applied", deployment.is_up_to_date(), notice)
    deployment.remove_drive()
    deployment.collect_uploads()
    deployment.check_collected_audit_log()
    are_all_collected = all(map(deployment.is_collected, verdicts))
    assert_condition("it contains the verdicts of both releases", are_all_collected)
