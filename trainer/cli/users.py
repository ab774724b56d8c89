"""Commands on users and their signatures: enroll, train, verify, users."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from edge.cli.base import EXIT_ERROR, PATH_TYPE, combine_exit_statuses, json_option
from edge.cli.enrolment_prompt import accept_fewer_option, is_interactive, prompt_for_action
from edge.cli.file_verification import verify_files
from edge.cli.output import print_diagnostic, print_error, print_result
from edge.common.identifiers import normalise_name
from edge.errors import EXPECTED_ERRORS, describe_error, get_error_code
from trainer.cli.options import (
    METHOD_CHOICE,
    create_group_option,
    scheduler_option,
    workspace_option,
)


@click.command("enroll")
@click.argument("user_name", metavar="[USER]", required=False)
@click.argument("paths", metavar="[FILES]...", nargs=-1, type=PATH_TYPE)
@click.option(
    "--from",
    "source_directory",
    type=PATH_TYPE,
    metavar="DIR",
    help="A directory with one subdirectory of signature files for each user.",
)
@click.option(
    "--pad",
    "pad_spec",
    metavar="PAD",
    help="Capture five signatures from this pad: auto, or DRIVER:DEVICE.",
)
@accept_fewer_option
@click.option(
    "--replace", is_flag=True, help="Discard the reference signatures of an existing user."
)
@create_group_option("Add the user to this group; may be repeated.  [default: default]")
@workspace_option
@json_option
def enrol_users(
    user_name: str | None,
    paths: tuple[Path, ...],
    source_directory: Path | None,
    pad_spec: str | None,
    accept_fewer: bool,
    replace: bool,
    groups: tuple[str, ...],
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Enrol a user from 3 to 20 genuine signatures; 5 is recommended.

    \b
      padsign enroll c-1042 scans/c-1042/*.csv
      padsign enroll c-1042 --pad auto
      padsign enroll --from customers/ --group north
    """
    from dataclasses import asdict

    from trainer.users.enrolment import (
        UserEnrolmentResult,
        create_target,
        enrol_from_files,
        enrol_from_pad,
        list_signature_files,
        list_user_directories,
    )
    from trainer.workspace.database import Workspace

    source_count = sum(map(bool, (paths, source_directory, pad_spec)))
    needs_user_name = source_directory is None
    if source_count != 1 or (user_name is not None) != needs_user_name:
        raise click.UsageError("give USER FILE..., or USER --pad PAD, or --from DIR")
    if paths and paths[0].suffix and Path(user_name or "").suffix == paths[0].suffix:
        raise click.UsageError(f"{user_name!r} looks like a file; give the user's id first")
    if accept_fewer and not pad_spec:
        raise click.UsageError("--accept-fewer needs --pad; three files are enough without it")

    output_errors: list[OSError] = []

    def try_print_output(print_output: Callable[[], None]) -> None:
        """A closed or full output must neither fail this enrolment nor stop the later ones."""
        try:
            print_output()
        except OSError as error:
            output_errors.append(error)

    def enrol_user(workspace: Workspace, name: str) -> UserEnrolmentResult:
        if pad_spec:
            choose_action = prompt_for_action if is_interactive() else None
            return enrol_from_pad(
                workspace,
                name,
                pad_spec,
                replace,
                print_diagnostic,
                groups,
                accept_fewer=accept_fewer,
                choose_action=choose_action,
            )
        target = create_target(workspace, name, replace, groups)
        user_paths = list_signature_files(source_directory / name) if source_directory else paths
        return enrol_from_files(workspace, target, user_paths)

    has_failed = False
    with Workspace(workspace_directory) as workspace:
        if source_directory:
            names = [directory.name for directory in list_user_directories(source_directory)]
        else:
            names = [user_name or ""]
        for name in names:
            try:
                result = enrol_user(workspace, name)
            except EXPECTED_ERRORS as error:
                has_failed = True
                try_print_output(partial(print_error, error, f"cannot enrol {name}: "))
                if as_json:
                    message = describe_error(error)
                    record = {"user": name, "error": message, "code": get_error_code(error)}
                    try_print_output(partial(print_result, record, as_json))
            else:
                text = result.format_text()
                try_print_output(partial(print_result, asdict(result), as_json, text))
    if output_errors and not has_failed:
        raise output_errors[0]
    sys.exit(EXIT_ERROR if has_failed else 0)


@click.command("train")
@click.argument("user_names", metavar="[USERS]...", nargs=-1)
@click.option("--all", "train_all", is_flag=True, help="Retrain every user.")
@scheduler_option
@workspace_option
@json_option
def train_users(
    user_names: tuple[str, ...],
    train_all: bool,
    scheduler_address: str | None,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Train the models of new and changed users, and of USERS.

    \b
      padsign train
      padsign train c-1042
      padsign train --all --scheduler tls://scheduler.example:8786
    """
    from trainer.common.parallel import connect_cluster
    from trainer.training.runner import train_pending_users
    from trainer.users.pressure_repair import drop_references_without_pressure
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace, connect_cluster(scheduler_address):
        with workspace.open_transaction():
            workspace.mark_untrained(None if train_all else list(map(normalise_name, user_names)))
        for user_name, dropped_count in drop_references_without_pressure(workspace).items():
            print_diagnostic(
                f"{user_name}: reference signatures without pressure left out: {dropped_count}; "
                "the model now uses pressure"
            )
        result = train_pending_users(workspace)
    error_messages = {user_name: str(error) for user_name, error in result.failed.items()}
    for user_name, message in error_messages.items():
        print_diagnostic(f"error: {user_name} is not trained: {message}")
    record = {"trained": result.trained, "failed": error_messages}
    print_result(record, as_json, f"models trained: {len(result.trained)}")
    sys.exit(EXIT_ERROR if result.failed else 0)


@click.command("verify")
@click.argument("user_name", metavar="[USER]", required=False)
@click.argument("paths", metavar="[FILES]...", nargs=-1, type=PATH_TYPE)
@click.option(
    "--batch",
    "batch_path",
    type=PATH_TYPE,
    metavar="CSV",
    help="A CSV file with the columns user and file.",
)
@click.option("--method", type=METHOD_CHOICE, help="Use this method instead of the fleet's.")
@workspace_option
@json_option
def verify_signatures(
    user_name: str | None,
    paths: tuple[Path, ...],
    batch_path: Path | None,
    method: str | None,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Verify that FILES are USER's signature. The workspace is not modified.

    Exit status: 0 accept, 1 reject, 3 retry, 2 error. For several files it is 2 if any had an
    error, and otherwise 0.

    \b
      padsign verify c-1042 slip.csv
      padsign verify --batch todays-slips.csv --json
    """
    from copy import replace

    from edge.verification.verifier import BatchVerifier
    from trainer.cli.batch import read_batch
    from trainer.workspace.database import Workspace

    if bool(batch_path) == bool(paths) or (batch_path and user_name):
        raise click.UsageError("give USER FILE..., or --batch CSV")
    claims = read_batch(batch_path) if batch_path else [(user_name or "", path) for path in paths]
    with Workspace(workspace_directory) as workspace:
        settings = workspace.get_settings()
        settings = replace(settings, method=method or settings.method)
        verifier = BatchVerifier(workspace.get_model, settings)
        exit_statuses = verify_files(claims, verifier.verify_signature, as_json)
    sys.exit(combine_exit_statuses(exit_statuses, batch=bool(batch_path)))


@click.command("users")
@click.option("--group", metavar="GROUP", help="List only the users in this group.")
@click.option(
    "--untrained", "untrained_only", is_flag=True, help="List only the users that need `train`."
)
@workspace_option
@json_option
def print_users(
    group: str | None, untrained_only: bool, workspace_directory: Path, as_json: bool
) -> None:
    """List the enrolled users and their groups.

    \b
      padsign users
      padsign users --group north --json
    """
    from trainer.workspace.database import Workspace
    from trainer.workspace.users import list_users

    with Workspace(workspace_directory) as workspace, workspace.open_transaction(writing=False):
        untrained_row_ids = set(workspace.list_untrained_users())
        requested_group = group and normalise_name(group)
        for user in list_users(workspace):
            groups = workspace.get_user_groups(user.row_id)
            is_trained = user.row_id not in untrained_row_ids
            if requested_group not in (None, *groups) or (untrained_only and is_trained):
                continue
            text = f"{user.name}: {', '.join(groups)}"
            if not is_trained:
                text += " (untrained)"
            record = {"user": user.name, "groups": groups, "trained": is_trained}
            print_result(record, as_json, text)
