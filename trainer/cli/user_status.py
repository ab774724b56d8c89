"""Commands on a user's status: lock, unlock, revert, hold, remove."""

import sys
from pathlib import Path

import click

from edge.cli.base import EXIT_ERROR, json_option
from edge.cli.output import print_diagnostic, print_result
from edge.common.identifiers import normalise_name
from trainer.cli.options import PUSH_HINT, workspace_option


@click.command("lock")
@click.argument("user_name", metavar="USER")
@workspace_option
@json_option
def lock_user(user_name: str, workspace_directory: Path, as_json: bool) -> None:
    """Lock USER on every terminal, from its next update.

    \b
      padsign lock c-1042
    """
    _set_lock(workspace_directory, normalise_name(user_name), as_json, is_locked=True)


@click.command("unlock")
@click.argument("user_name", metavar="USER")
@workspace_option
@json_option
def unlock_user(user_name: str, workspace_directory: Path, as_json: bool) -> None:
    """Release USER's locks on every terminal, from its next update.

    \b
      padsign unlock c-1042
    """
    _set_lock(workspace_directory, normalise_name(user_name), as_json, is_locked=False)


def _set_lock(workspace_directory: Path, user_name: str, as_json: bool, *, is_locked: bool) -> None:
    from trainer.fleet.user_status import set_user_locked
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        has_changed = set_user_locked(workspace, user_name, locked=is_locked)
    if has_changed:
        text = f"{user_name} is {'locked' if is_locked else 'unlocked'}. {PUSH_HINT}"
    elif is_locked:
        text = f"{user_name} is locked already"
    else:
        text = f"{user_name} has no lock that has been collected"
    print_result({"user": user_name, "locked": is_locked, "changed": has_changed}, as_json, text)


@click.command("revert")
@click.argument("user_name", metavar="USER")
@workspace_option
@json_option
def revert_adaptation(user_name: str, workspace_directory: Path, as_json: bool) -> None:
    """Undo template adaptation: delete the adapted templates that were collected for USER.

    \b
      padsign revert c-1042
    """
    from trainer.fleet.user_status import delete_adapted_templates
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        user_name = normalise_name(user_name)
        deleted_count = delete_adapted_templates(workspace, user_name)
    text = f"adapted templates deleted: {deleted_count}"
    print_result({"user": user_name, "dropped": deleted_count}, as_json, text)


@click.command("remove")
@click.argument("user_names", metavar="USERS...", nargs=-1, required=True)
@workspace_option
@json_option
def erase_users(user_names: tuple[str, ...], workspace_directory: Path, as_json: bool) -> None:
    """Erase USERS from the workspace, from other users' models, and from terminals.

    A terminal erases them at its next update. It cannot be undone. Each run rewrites the
    database, so with a large workspace name several users at once.

    \b
      padsign remove c-1042
    """
    from trainer.users.removal import remove_users
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        try:
            removals, training = remove_users(workspace, user_names)
        except KeyboardInterrupt:
            print_diagnostic("interrupted, and not finished; run the same command again")
            raise
    for user_name, error in training.failed.items():
        print_diagnostic(f"error: {user_name} is not retrained: {error}")
    for removal in removals:
        record = {
            "user": removal.user,
            "erasures": removal.erasure_ids,
            "legal_hold": removal.has_legal_hold,
            "retrained": len(training.trained),
        }
        print_result(record, as_json, removal.format_text())
    sys.exit(EXIT_ERROR if training.failed else 0)


@click.command("hold")
@click.argument("user_name", metavar="[USER]", required=False)
@click.option("--reason", help="Set a legal hold, and record this reason.")
@click.option(
    "--release",
    "should_release",
    is_flag=True,
    help="End the hold. If USER was removed, the retained signatures are erased.",
)
@workspace_option
@json_option
def configure_legal_hold(
    user_name: str | None,
    reason: str | None,
    should_release: bool,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Set or release a legal hold on USER's evidence, or list the legal holds.

    Even if USER is removed, their audit entries, and the reference signatures and models that
    `report --entry` needs, are retained until --release.

    \b
      padsign hold c-1042 --reason "case 2027/114"
      padsign hold c-1042 --release
    """
    from trainer.workspace import erasures
    from trainer.workspace.database import Workspace

    if should_release and not user_name:
        raise click.UsageError("--release needs USER")
    with Workspace(workspace_directory) as workspace:
        if user_name:
            user_name = normalise_name(user_name)
            if should_release:
                erasures.release_legal_hold(workspace, user_name)
                erasures.finish_erasures(workspace)
                text = f"{user_name}: the hold has ended"
                print_result({"user": user_name, "held": False}, as_json, text)
            elif reason:
                erasures.set_legal_hold(workspace, user_name, reason)
            elif not erasures.has_legal_hold(workspace, user_name):
                print_diagnostic(f"{user_name} is under no hold; --reason sets one")
        for held_user_name, hold_reason in erasures.get_legal_holds(workspace).items():
            if user_name in (None, held_user_name):
                record = {"user": held_user_name, "held": True, "reason": hold_reason}
                print_result(
                    record, as_json, f"{held_user_name}: under a legal hold; reason: {hold_reason}"
                )
