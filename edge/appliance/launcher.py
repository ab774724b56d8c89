"""`padsign-edge` on an appliance: selects the user that runs a command, and mounts its drive."""

import os
import sys
from pathlib import Path

import click

from edge.appliance import store_key, system
from edge.appliance.commands import COMMANDS
from edge.appliance.errors import RootRequiredError
from edge.appliance.service_user import run_as_service_user
from edge.cli import main as cli
from edge.cli.base import EXIT_ERROR
from edge.cli.closed_pipes import ignore_closed_pipes
from edge.cli.output import print_error
from edge.common.interrupts import EXIT_INTERRUPTED
from edge.errors import EXPECTED_ERRORS, PadsignError

_CALLER_COMMANDS = ("capture", "emulate")  # They use the caller's files, and not the store.
_ROOT_ONLY_COMMANDS = ("access", "audit", "doctor", "pair", "revert", "status", "update")
_DRIVE_COMMANDS = ("pair", "update")
_HELP = f"""The terminal, installed as an appliance. Its state is in {system.STATE_DIRECTORY}.

\b
A new terminal, with a USB drive that `padsign push` wrote:
  sudo padsign-edge pair --name terminal-1
  (on the desktop: padsign approve, padsign push; then insert the drive again)
  sudo padsign-edge doctor
"""
_DRIVE_HELP = (
    "On this appliance, omit DRIVE: the USB drive that is plugged in is mounted and unmounted."
)


def main(argv: list[str]) -> None:
    ignore_closed_pipes()
    cli.main.help = _HELP
    cli.main.add_sections({"This appliance": list(COMMANDS)})
    for name in _DRIVE_COMMANDS:
        cli.main.commands[name].epilog = _DRIVE_HELP
    command_name = next((argument for argument in argv if argument in cli.main.commands), None)
    try:
        if command_name and "--help" not in argv:
            is_appliance_command = cli.main.commands[command_name] in COMMANDS
            if os.geteuid() != 0:
                if is_appliance_command or command_name in _ROOT_ONLY_COMMANDS:
                    raise RootRequiredError(command_name)
            elif not is_appliance_command and command_name not in _CALLER_COMMANDS:
                sys.exit(_run_service_command(command_name, argv))
    except EXPECTED_ERRORS as error:
        print_error(error)
        sys.exit(EXIT_ERROR)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    os.environ.update(system.SERVICE_ENVIRONMENT | os.environ)
    cli.main(argv, prog_name="padsign-edge")


def _run_service_command(command_name: str, argv: list[str]) -> int:
    """Run the command as the service user, with the store key. Return its exit status."""
    if command_name == "doctor":
        try:
            return run_as_service_user(argv, store_key.unseal_store_key())
        except PadsignError as error:  # The checks that need no key are still useful.
            print_error(error)
            return run_as_service_user(argv)
    if command_name not in _DRIVE_COMMANDS:
        return run_as_service_user(argv, store_key.unseal_store_key(), can_read_all_files=True)

    exit_status = _run_drive_command(command_name, argv)
    if command_name == "pair" and exit_status == 0:
        remedy = "see `sudo padsign-edge doctor`"
        system.run_program("systemctl", "start", system.SERVICE_UNIT, remedy=remedy)
    return exit_status


def parse_drive_argument(command_name: str, argv: list[str]) -> str | None:
    """Return the DRIVE argument in `argv` verbatim, or None if it is omitted."""
    command = cli.main.commands[command_name]
    parser = command.make_parser(click.Context(command, resilient_parsing=True))
    values, _, _ = parser.parse_args(argv[argv.index(command_name) + 1 :])
    drive_root = values.get("drive_root")
    return drive_root if isinstance(drive_root, str) else None


def _run_drive_command(command_name: str, argv: list[str]) -> int:
    from edge.appliance.drives import (
        acquire_mount_lock,
        find_update_volume,
        find_volume_by_path,
        mount_volume,
    )

    key = store_key.unseal_store_key()
    drive_argument = parse_drive_argument(command_name, argv)
    with acquire_mount_lock():
        volume = (
            find_volume_by_path(Path(drive_argument)) if drive_argument else find_update_volume()
        )
        if volume is None:  # DRIVE is an ordinary directory.
            return run_as_service_user(argv, key, can_read_all_files=True)
        with mount_volume(volume) as mount_point:
            child_argv = [argument for argument in argv if argument != drive_argument]
            if command_name == "update":
                child_argv.insert(child_argv.index(command_name) + 1, "--caller-unmounts")
            exit_status = run_as_service_user([*child_argv, str(mount_point)], key)
        if command_name == "update":
            run_as_service_user(["stick-notice", "pull", "--final"])
    click.echo("The USB drive is unmounted, and can be removed.", err=True)
    return exit_status
