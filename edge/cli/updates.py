"""The commands that use a USB drive."""

import sys
from pathlib import Path

import click

from edge.cli.base import PATH_TYPE, json_option
from edge.cli.options import resolve_socket_path, socket_option, state_option
from edge.cli.output import print_diagnostic, print_result
from edge.errors import EXPECTED_ERRORS, describe_error
from edge.plain_text import Lines

drive_argument = click.argument("drive_root", metavar="DRIVE", type=PATH_TYPE)


@click.command("pair")
@drive_argument
@click.option("--name", required=True, help="This terminal's name on the desktop.")
@state_option
@json_option
def run_pair_command(drive_root: Path, name: str, state_directory: Path, as_json: bool) -> None:
    """Join the fleet that wrote the USB drive at DRIVE, and write a pairing request to it.

    Compare the fleet's fingerprint with the one that `padsign push` printed.

    \b
      padsign-edge pair /media/usb --name terminal-1
    """
    import shlex

    from edge.protocol.drive import UpdateDrive
    from edge.storage.state import TerminalState
    from edge.updates.updater import pair_terminal

    pair_terminal(state_directory, UpdateDrive(drive_root), name)
    with TerminalState(state_directory) as state:
        status = state.get_status()
    text = Lines(
        f"fleet's fingerprint:    {status['fleet_fingerprint']}",
        f"terminal's fingerprint: {status['fingerprint']}",
        f"Next, on the desktop: padsign approve DRIVE {shlex.quote(status['name'])} "
        f"--fingerprint {status['fingerprint']}",
    )
    print_result(status, as_json, text)


@click.command("update")
@drive_argument
@click.option("--caller-unmounts", is_flag=True, hidden=True)
@state_option
@socket_option
@json_option
def run_update_command(
    drive_root: Path,
    caller_unmounts: bool,
    state_directory: Path,
    socket_path: Path | None,
    as_json: bool,
) -> None:
    """Install the update on the USB drive at DRIVE atomically, and write a receipt to it.

    A running daemon uses the update at once. Exit status: 0 if it is applied or already
    installed; 2 if it is older, corrupt or from another fleet.

    \b
      padsign-edge update /media/usb
    """
    import logging

    from edge.cli.log_output import enable_logging, is_stderr_journal
    from edge.daemon.drive_notices import DriveNotifier
    from edge.protocol.drive import UpdateDrive
    from edge.storage.state import TerminalState
    from edge.updates.updater import apply_update

    if is_stderr_journal():
        enable_logging(logging.WARNING)
    socket_path = resolve_socket_path(socket_path, state_directory)
    notifier = DriveNotifier(socket_path, drive_root, state_directory, caller_unmounts)

    def report_progress(fraction: float) -> None:
        notifier.send_progress(fraction)
        if sys.stderr.isatty():
            click.echo(f"{fraction:4.0%}\r", err=True, nl=False)

    try:
        with TerminalState(state_directory) as state:
            result = apply_update(state, UpdateDrive(drive_root), report_progress)
            status = state.get_status()
        warnings = result.list_warnings()
        for warning in warnings:
            print_diagnostic(f"warning: {warning}")
        if result.rejection_error:
            raise result.rejection_error
    except EXPECTED_ERRORS as error:
        notifier.send_outcome("refused", f"Not updated: {describe_error(error)}")
        raise
    except BaseException:
        notifier.send_outcome("refused", "Not finished: the update was interrupted; run it again")
        raise
    outcome = "installed" if result.is_applied else "already installed"
    receipt_note = "" if result.has_receipt else " No receipt was written."
    notifier.send_outcome("done", f"Update {status['update']} {outcome}.{receipt_note}")
    record = {
        "applied": result.is_applied,
        "receipt": result.has_receipt,
        **status,
        "refused_models": result.unsupported_user_names,
        "warnings": warnings,
    }
    print_result(record, as_json, f"update {status['update']} {outcome}; users: {status['users']}")


@click.command("stick-notice", hidden=True)
@click.argument("notice_type", type=click.Choice(["pull", "gone"]))
@click.option("--problem", default="", help="Why the USB drive could not be used.")
@click.option("--final", "is_final", is_flag=True, help="No `gone` notice will follow.")
@state_option
@socket_option
def run_drive_notice_command(
    notice_type: str, problem: str, is_final: bool, state_directory: Path, socket_path: Path | None
) -> None:
    """Notify the screen that the USB drive is unmounted (pull) or has been removed (gone)."""
    from edge.daemon import client
    from edge.daemon.drive_notices import FINAL_NOTICE_DURATION_S

    if notice_type == "gone":
        phase = "gone"
    elif problem:
        phase = "refused"
    else:
        phase = "done"
    client.send_drive_notice(
        resolve_socket_path(socket_path, state_directory),
        phase,
        pull=notice_type == "pull",
        message=problem,
        duration_s=FINAL_NOTICE_DURATION_S if is_final else None,
    )
