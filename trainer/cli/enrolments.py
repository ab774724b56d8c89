"""Commands on enrolments that were made at terminals: enrolments, accept, decline."""

import sys
from pathlib import Path

import click

from edge.cli.base import EXIT_ERROR, PATH_TYPE, json_option
from edge.cli.output import print_diagnostic, print_error, print_result
from edge.common.identifiers import normalise_name
from edge.errors import PadsignError
from trainer.cli.errors import UnconfirmedConflictError
from trainer.cli.options import PUSH_HINT, create_group_option, workspace_option

_terminal_option = click.option(
    "--terminal",
    "terminal_name",
    metavar="NAME",
    help="Select the enrolment from this terminal, if there are several.",
)


@click.command("enrolments")
@click.argument("user_name", metavar="[USER]", required=False)
@click.option(
    "--ink",
    "ink_directory",
    type=PATH_TYPE,
    metavar="DIRECTORY",
    help="Write the signatures as PNG files to this new directory.",
)
@workspace_option
@json_option
def list_enrolments(
    user_name: str | None, ink_directory: Path | None, workspace_directory: Path, as_json: bool
) -> None:
    """List the pending enrolments from terminals, or those of USER.

    Each is listed with its dates, lock and verdicts, and with those of any enrolled user whose id
    conflicts with it.

    \b
      padsign enrolments
      padsign enrolments c-2002 --ink c-2002-ink
    """
    from trainer.cli.enrolment_list import print_enrolments
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        print_enrolments(workspace, user_name and normalise_name(user_name), ink_directory, as_json)


@click.command("accept")
@click.argument("user_name", metavar="[USER]", required=False)
@click.option("--all", "accept_all", is_flag=True, help="Accept every enrolment with no conflict.")
@_terminal_option
@click.option(
    "--replace", is_flag=True, help="Discard the reference signatures of the existing USER."
)
@create_group_option("Add the user to this group; may be repeated.  [default: the terminal's]")
@workspace_option
@json_option
def accept_enrolments(
    user_name: str | None,
    accept_all: bool,
    terminal_name: str | None,
    replace: bool,
    groups: tuple[str, ...],
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Accept USER's enrolment from a terminal, and decline any that conflict with it.

    \b
      padsign accept c-2001
      padsign accept c-2002 --terminal counter-1
      padsign accept --all
    """
    from trainer.fleet import enrolments
    from trainer.workspace.database import Workspace

    is_conflict_confirmed = bool(terminal_name or replace)
    if bool(user_name) == accept_all or (accept_all and is_conflict_confirmed):
        raise click.UsageError("give USER [--terminal NAME] [--replace], or --all")
    has_failed = False
    with Workspace(workspace_directory) as workspace:
        if user_name:
            selections = [enrolments.select_pending_enrolments(workspace, user_name, terminal_name)]
        else:
            pending = enrolments.list_pending_enrolments(workspace)
            selections = [[enrolment] for enrolment in pending if not enrolment.conflict]
        for selection in selections:
            enrolment = selection[0]
            try:
                if enrolment.conflict and not is_conflict_confirmed:
                    raise UnconfirmedConflictError(
                        user_name=enrolment.user, conflict=enrolment.conflict
                    )
                dropped = enrolments.accept_enrolment(workspace, selection, groups, replace=replace)
            except PadsignError as error:
                has_failed = True
                print_error(error)
                continue
            for signature_name, reason in dropped.items():
                print_diagnostic(f"warning: {enrolment.user}: left out {signature_name}: {reason}")
            text = f"{enrolment.user} is accepted. Next: `padsign train`, `padsign push`"
            print_result({"user": enrolment.user, "terminal": enrolment.terminal}, as_json, text)
        if accept_all:
            pending_count = len(enrolments.list_pending_enrolments(workspace))
            print_diagnostic(f"enrolments still pending: {pending_count}")
    sys.exit(EXIT_ERROR if has_failed else 0)


@click.command("decline")
@click.argument("user_name", metavar="USER")
@_terminal_option
@workspace_option
@json_option
def decline_enrolments(
    user_name: str, terminal_name: str | None, workspace_directory: Path, as_json: bool
) -> None:
    """Decline USER's enrolment from a terminal. The terminal deletes it at its next update.

    \b
      padsign decline c-2001
    """
    from trainer.fleet import enrolments
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        selection = enrolments.select_pending_enrolments(workspace, user_name, terminal_name)
        enrolments.decline_enrolments(workspace, selection)
    for enrolment in selection:
        text = f"{enrolment.user}'s enrolment at {enrolment.terminal} is declined. {PUSH_HINT}"
        print_result({"user": enrolment.user, "terminal": enrolment.terminal}, as_json, text)
