"""`padsign supervisor`: add, revoke, list."""

from pathlib import Path

import click

from edge.cli.base import json_option
from edge.cli.output import print_result
from edge.plain_text import Lines
from trainer.cli.options import PUSH_HINT, create_group_option, workspace_option


@click.group("supervisor")
def supervisor_commands() -> None:
    """Issue and revoke the codes that authorise enrolment, unlocking and overrides at terminals."""


@supervisor_commands.command("add")
@click.argument("name", metavar="NAME")
@create_group_option("Valid only at this group's terminals; may be repeated.  [default: all]")
@workspace_option
@json_option
def add_supervisor(
    name: str, groups: tuple[str, ...], workspace_directory: Path, as_json: bool
) -> None:
    """Issue a code to NAME. It is shown only once, and is valid from a terminal's next update.

    \b
      padsign supervisor add day-manager --group north
    """
    from trainer.fleet.supervisors import issue_supervisor_code
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        code = issue_supervisor_code(workspace, name, groups)
    text = Lines(f"{name}'s code, shown only once: {code}", PUSH_HINT)
    print_result({"name": name, "code": code}, as_json, text)


@supervisor_commands.command("revoke")
@click.argument("name", metavar="NAME")
@workspace_option
@json_option
def revoke_supervisor(name: str, workspace_directory: Path, as_json: bool) -> None:
    """Revoke NAME's code. A terminal accepts the code until its next update.

    \b
      padsign supervisor revoke day-manager
    """
    from trainer.fleet.supervisors import revoke_supervisor_code
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        revoke_supervisor_code(workspace, name)
    print_result({"name": name}, as_json, f"{name}'s code is revoked. {PUSH_HINT}")


@supervisor_commands.command("list")
@workspace_option
@json_option
def list_supervisors(workspace_directory: Path, as_json: bool) -> None:
    """List the supervisors and their groups."""
    from trainer.fleet.supervisors import get_supervisors
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        for name, supervisor in get_supervisors(workspace).items():
            text = f"{name}: {', '.join(supervisor.groups) or 'all groups'}"
            print_result({"name": name, "groups": supervisor.groups}, as_json, text)
