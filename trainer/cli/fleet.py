"""Commands on USB drives and terminals: push, collect, approve, revoke, fleet, group."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from edge.cli.base import EXIT_ERROR, PATH_TYPE, json_option
from edge.cli.output import print_diagnostic, print_result
from edge.common.files import is_existing_path
from edge.common.identifiers import normalise_name
from edge.plain_text import Lines
from trainer.cli.options import PUSH_HINT, create_group_option, workspace_option

_PAIRING_HINT = (
    "Next: `padsign-edge pair` on a terminal, then `padsign approve` and `padsign push` here."
)
_drive_argument = click.argument("drive_path", metavar="DRIVE", type=PATH_TYPE)


@click.command("push")
@_drive_argument
@click.option(
    "--confirm-revert",
    is_flag=True,
    help="After a restore, push even though that reverts changes made since the backup.",
)
@click.option("--replace-fleet", is_flag=True, help="Replace another fleet's update on the drive.")
@workspace_option
@json_option
def push_to_drive(
    drive_path: Path,
    confirm_revert: bool,
    replace_fleet: bool,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Write a signed and encrypted update for the terminals to the USB drive at DRIVE.

    It first collects the terminals' uploads from the drive. After a restore, it stops and lists
    the later changes that the update would revert.

    \b
      padsign push /media/usb
    """
    from edge.protocol.drive import UpdateDrive
    from trainer.fleet.formatting import format_collection_result, list_push_warnings
    from trainer.fleet.push import push_update
    from trainer.workspace.database import Workspace

    if not is_existing_path(drive_path):
        print_diagnostic(
            f"warning: there is no directory {drive_path}, so it is created; "
            "is the USB drive mounted?"
        )
    with Workspace(workspace_directory) as workspace:
        result = push_update(
            workspace,
            UpdateDrive(drive_path),
            confirm_revert=confirm_revert,
            replace_fleet=replace_fleet,
        )
    for warning in list_push_warnings(result):
        print_diagnostic(f"warning: {warning}")

    lines = []
    if result.collected.terminals:
        lines.append(format_collection_result(result.collected))
    if result.terminals:
        lines.append(
            f"update {result.update} written; "
            f"new or changed users: {result.users}, terminals: {result.terminals}"
        )
    else:
        lines.append(
            f"update {result.update} written; it holds no users, since no terminal is approved yet."
        )
        lines.append(_PAIRING_HINT)
    lines.append(f"fleet's fingerprint: {result.fleet_fingerprint}")
    print_result(asdict(result), as_json, Lines(*lines))


@click.command("collect")
@_drive_argument
@workspace_option
@json_option
def collect_from_drive(drive_path: Path, workspace_directory: Path, as_json: bool) -> None:
    """Import the terminals' receipts, audit logs and enrolments from the USB drive at DRIVE.

    \b
      padsign collect /media/usb
    """
    from edge.protocol.drive import UpdateDrive
    from trainer.fleet.collect import check_drive_fleet, collect_uploads
    from trainer.fleet.formatting import format_collection_result, list_collection_warnings
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        drive = UpdateDrive(drive_path)
        check_drive_fleet(workspace, drive)
        result = collect_uploads(workspace, drive)
    for warning in list_collection_warnings(result):
        print_diagnostic(f"warning: {warning}")
    print_result(asdict(result), as_json, format_collection_result(result))
    sys.exit(EXIT_ERROR if result.errors else 0)


@click.command("approve")
@_drive_argument
@click.argument("terminal_name", metavar="NAME")
@click.option("--fingerprint", required=True, help="The fingerprint that the terminal displayed.")
@create_group_option("Send it this group's users; may be repeated.  [default: default]")
@click.option("--replace", is_flag=True, help="Revoke the existing terminal that has this name.")
@workspace_option
@json_option
def approve_pairing_request(
    drive_path: Path,
    terminal_name: str,
    fingerprint: str,
    groups: tuple[str, ...],
    replace: bool,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Approve the pairing request of the terminal NAME on DRIVE, so that it can read updates.

    \b
      padsign approve /media/usb counter-1 --fingerprint 3f9a-07c1-... --group north
    """
    from edge.protocol.drive import UpdateDrive
    from trainer.fleet.collect import approve_terminal
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        drive = UpdateDrive(drive_path)
        terminal = approve_terminal(
            workspace, drive, terminal_name, fingerprint, groups=groups, replace=replace
        )
    record = {
        "name": terminal.name,
        "fingerprint": terminal.keys.fingerprint,
        "groups": terminal.groups,
    }
    text = f"{terminal.name} is approved; groups: {', '.join(terminal.groups)}. {PUSH_HINT}"
    print_result(record, as_json, text)


@click.command("revoke")
@click.argument("terminal_name", metavar="NAME")
@workspace_option
@json_option
def revoke_terminal(terminal_name: str, workspace_directory: Path, as_json: bool) -> None:
    """Permanently exclude the terminal NAME from all later updates.

    \b
      padsign revoke counter-1
    """
    from trainer.workspace import terminals
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace, workspace.open_transaction():
        terminal = terminals.get_terminal_by_name(workspace, terminal_name)
        terminals.revoke_terminal(workspace, terminal)
        exposed_users = terminals.list_exposed_users(workspace, terminal)
    text = (
        f"{terminal.name} is revoked. Users whose templates it may hold: {len(exposed_users)}; "
        "`padsign fleet NAME` lists them"
    )
    print_result({"name": terminal.name, "held_users": exposed_users}, as_json, text)


@click.command("fleet")
@click.argument("terminal_name", metavar="[NAME]", required=False)
@workspace_option
@json_option
def print_fleet(terminal_name: str | None, workspace_directory: Path, as_json: bool) -> None:
    """Show each terminal's status as of its last receipt, or all details of the terminal NAME.

    \b
      padsign fleet
      padsign fleet counter-1
    """
    from trainer.fleet.formatting import format_fleet_overview
    from trainer.fleet.overview import build_fleet_overview
    from trainer.workspace.database import Workspace
    from trainer.workspace.terminals import list_terminals_by_name

    with Workspace(workspace_directory) as workspace:
        terminals = list_terminals_by_name(workspace, terminal_name) if terminal_name else []
        overview = build_fleet_overview(workspace)
    if not terminals:
        print_result(asdict(overview), as_json, format_fleet_overview(overview))
        return
    fingerprints = {terminal.keys.fingerprint for terminal in terminals}
    for row in overview.terminals:
        if row.fingerprint in fingerprints:
            print_result(asdict(row), as_json)


@click.command("group")
@click.argument("name", metavar="NAME")
@click.argument("groups", metavar="[GROUPS]...", nargs=-1)
@click.option("--terminal", "is_terminal", is_flag=True, help="NAME is a terminal, not a user.")
@workspace_option
@json_option
def configure_groups(
    name: str, groups: tuple[str, ...], is_terminal: bool, workspace_directory: Path, as_json: bool
) -> None:
    """Show or set the groups of a user or a terminal.

    \b
      padsign group c-1042 north south
      padsign group --terminal counter-1 north
    """
    from trainer.workspace import terminals
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace, workspace.open_transaction():
        if is_terminal:
            terminal = terminals.get_terminal_by_name(workspace, name)
            terminals.set_terminal_groups(workspace, terminal, groups or terminal.groups)
            current_groups = terminal.groups
        else:
            user_row_id = workspace.get_user_row_id(normalise_name(name))
            workspace.set_user_groups(user_row_id, groups or workspace.get_user_groups(user_row_id))
            current_groups = workspace.get_user_groups(user_row_id)
    text = f"{name}: {', '.join(current_groups)}"
    print_result({"name": name, "groups": current_groups}, as_json, text)
