"""The commands that only an appliance has. They run as root."""

import html
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from edge.appliance import store_key, system
from edge.appliance.service_user import run_as_service_user
from edge.cli.base import EXIT_ERROR, PATH_TYPE
from edge.errors import PadsignError

_KILLED_NOTICE = (
    "Not finished: the update was stopped, perhaps for lack of memory; insert the USB drive again"
)


@click.command("apply")
def run_apply_command() -> None:
    """Check /etc/padsign/terminal.toml, and restart the service with it.

    \b
      sudo padsign-edge apply
    """
    from edge.cli.doctor import validate_config
    from edge.daemon.config import read_config

    validate_config(read_config(None))
    system.restart_units()
    click.echo("The settings are " + ("in use." if system.is_paired() else "fine. Next: pair."))


@click.command("uninstall")
@click.option("--erase", is_flag=True, help="Also delete the users, logs, keys and settings.")
@click.option("--yes", "is_confirmed", is_flag=True, help="Do not ask before erasing.")
def run_uninstall_command(erase: bool, is_confirmed: bool) -> None:
    """Remove padsign from this computer. Its data stays, for a later install.

    \b
      sudo padsign-edge uninstall
    """
    from edge.appliance import installation

    if erase and not is_confirmed:
        click.confirm(
            "Audit entries that have not been written to a USB drive are lost. Erase?", abort=True
        )
    installation.uninstall_appliance(erase=erase)
    data_directories = f"{system.STATE_DIRECTORY} and {system.SEALED_KEY_PATH.parent}"
    data_outcome = "is erased" if erase else f"stays in {data_directories}"
    click.echo(f"padsign is removed. Its data {data_outcome}.")


@click.command("take-stick", hidden=True)
@click.argument("device", type=PATH_TYPE)
def run_drive_unit_command(device: Path) -> None:
    """For padsign-stick@.service: update from DEVICE, then wait for its removal (SIGTERM)."""
    from edge.appliance.drives import (
        acquire_mount_lock,
        contains_update,
        list_usb_volumes,
        mount_volume,
    )

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as on_removal:
        with acquire_mount_lock():
            volume = next(filter(contains_update, list_usb_volumes(device)), None)
            if volume is None:
                click.echo(f"{device} holds no update, and is left alone")
                return
            on_removal.callback(run_as_service_user, ["stick-notice", "gone"])
            try:
                with mount_volume(volume) as mount_point:
                    argv = ["update", "--caller-unmounts", str(mount_point)]
                    exit_status = run_as_service_user(argv, store_key.unseal_store_key())
                # With these two statuses, `update` has sent its outcome to the screen.
                problem = "" if exit_status in (0, EXIT_ERROR) else _KILLED_NOTICE
            except PadsignError as error:
                problem = f"Not finished: {error}"
        click.echo(problem or f"{device} is unmounted, and can be removed")
        run_as_service_user(["stick-notice", "pull", f"--problem={problem}"])
        signal.pause()


@click.command("kiosk-page", hidden=True)
@click.argument("page_path", metavar="PAGE", type=PATH_TYPE)
def run_kiosk_page_command(page_path: Path) -> None:
    """For padsign-kiosk.service: write a private page that redirects to the screen."""
    from edge.common.files import open_atomic_writer

    url = system.run_program(
        "/usr/local/bin/padsign-edge", "access", "screen", remedy="set screen_port"
    )
    directory_status = page_path.parent.stat()
    with open_atomic_writer(page_path) as file:
        os.fchown(file.fileno(), directory_status.st_uid, directory_status.st_gid)
        address = html.escape(url.decode().strip())
        file.write(f'<meta http-equiv="refresh" content="0; url={address}">\n'.encode())


COMMANDS = (
    run_apply_command,
    run_uninstall_command,
    run_drive_unit_command,
    run_kiosk_page_command,
)
