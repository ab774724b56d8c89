"""The command that runs the daemon, and the commands that send it requests as a client does."""

import sys
from pathlib import Path
from typing import Any

import click

from edge.cli.base import (
    EXIT_STATUS_BY_DECISION,
    PATH_TYPE,
    combine_exit_statuses,
    json_option,
    read_secret,
)
from edge.cli.enrolment_prompt import accept_fewer_option, is_interactive, prompt_for_action
from edge.cli.file_verification import verify_files
from edge.cli.options import (
    config_option,
    resolve_socket_path,
    screen_port_option,
    socket_option,
    state_option,
    user_argument,
)
from edge.cli.output import print_diagnostic, print_result, print_verdict
from edge.daemon.errors import DaemonResponseError
from edge.daemon.prompts import SIGN_PROMPT
from edge.enrolment.progress import MIN_REFERENCE_COUNT
from edge.plain_text import Lines
from edge.verification.policy import MAX_ATTEMPTS

reference_option = click.option(
    "--reference",
    "transaction_reference",
    help="The transaction reference that the signed verdict is bound to.",
)
supervisor_option = click.option(
    "--supervisor",
    "supervisor_name",
    required=True,
    help="The supervisor's name. The code is prompted for, unless PADSIGN_SUPERVISOR_CODE is set.",
)


@click.command("serve")
@click.option("--pad", help="auto, or DRIVER:DEVICE.  [default: as in the settings, or auto]")
@screen_port_option
@click.option("--tls-port", type=click.IntRange(0, 65535), help="For a client on another computer.")
@config_option
@state_option
@socket_option
def run_serve_command(
    config_path: Path | None, state_directory: Path, socket_path: Path | None, **options: Any
) -> None:
    """Run the daemon: read the pad, and answer clients on a Unix socket.

    \b
      padsign-edge serve
      padsign-edge serve --pad topaz:/dev/ttyUSB0 --screen-port 8740
    """
    import logging
    from copy import replace

    from edge.cli.log_output import enable_logging
    from edge.daemon import server
    from edge.daemon.config import read_config

    enable_logging(logging.INFO)
    overrides = {name: value for name, value in options.items() if value is not None}
    config = replace(read_config(config_path), **overrides)
    server.run_daemon(state_directory, config, resolve_socket_path(socket_path, state_directory))


@click.command("verify")
@user_argument
@click.argument("paths", metavar="[FILES]...", nargs=-1, type=PATH_TYPE)
@click.option(
    "--tries",
    "max_attempts",
    type=click.IntRange(1, MAX_ATTEMPTS),
    default=MAX_ATTEMPTS,
    show_default=True,
    help="The maximum number of attempts on the pad.",
)
@reference_option
@state_option
@socket_option
@json_option
def run_verify_command(
    user_name: str,
    paths: tuple[Path, ...],
    max_attempts: int,
    transaction_reference: str | None,
    state_directory: Path,
    socket_path: Path | None,
    as_json: bool,
) -> None:
    """Verify USER's signature from the pad, through the daemon, or verify FILES.

    Exit status: 0 accept, 1 reject, 3 retry, 2 error. For several files, 0 unless there is an
    error.

    \b
      padsign-edge verify c-1042 --reference receipt-5531
      padsign-edge verify c-1042 slip.csv --json
    """
    if not paths:
        verdict = _send_request(
            resolve_socket_path(socket_path, state_directory),
            "verifications",
            user=user_name,
            tries=max_attempts,
            reference=transaction_reference,
        )
        print_verdict({"user": user_name, "file": None, **verdict}, as_json)
        sys.exit(EXIT_STATUS_BY_DECISION[verdict["decision"]])

    from edge.service.verification import VerificationService
    from edge.storage.state import TerminalState

    claims = [(user_name, path) for path in paths]
    with TerminalState(state_directory) as state:
        statuses = verify_files(claims, VerificationService(state).check_signature, as_json)
    sys.exit(combine_exit_statuses(statuses))


@click.command("enroll")
@user_argument
@supervisor_option
@accept_fewer_option
@state_option
@socket_option
@json_option
def run_enroll_command(
    user_name: str,
    supervisor_name: str,
    accept_fewer: bool,
    state_directory: Path,
    socket_path: Path | None,
    as_json: bool,
) -> None:
    """Enrol a new USER at this terminal, from five signatures on the pad.

    If the enrolment is incomplete, it asks whether to continue, store fewer or discard them.
    Without a keyboard it fails, and for ten minutes the same command continues from the
    signatures already captured.

    \b
      padsign-edge enroll c-2001 --supervisor day-manager
    """
    socket_path = resolve_socket_path(socket_path, state_directory)
    body = {"user": user_name, "supervisor": _read_credential(supervisor_name)}
    options = {"accept_fewer": accept_fewer}
    while True:
        try:
            result = _send_request(socket_path, "enrolments", **body, **options)
            break
        except DaemonResponseError as error:
            signature_count = error.signature_count
            if not signature_count:
                raise
            if not is_interactive():
                if signature_count < MIN_REFERENCE_COUNT:
                    raise
                raise DaemonResponseError(error.api_code, f"{error} (--accept-fewer)") from error
            print_diagnostic(str(error))
        action = prompt_for_action(signature_count)
        if action == "discard":
            options = {"discard": True}
        else:
            options = {"accept_fewer": accept_fewer or action == "store"}
    summary = f"from {result['signature_count']} signatures; strength: {result['strength']}"
    print_result(result, as_json, f"{user_name} is enrolled here {summary}")


@click.command("unlock")
@user_argument
@supervisor_option
@state_option
@socket_option
@json_option
def run_unlock_command(
    user_name: str,
    supervisor_name: str,
    state_directory: Path,
    socket_path: Path | None,
    as_json: bool,
) -> None:
    """End USER's lockout or delay. Only the desktop can release the administrator's lock.

    \b
      padsign-edge unlock c-1042 --supervisor day-manager
    """
    result = _send_request(
        resolve_socket_path(socket_path, state_directory),
        "unlocks",
        user=user_name,
        supervisor=_read_credential(supervisor_name),
    )
    print_result(result, as_json, f"{user_name} is unlocked")


@click.command("override")
@user_argument
@supervisor_option
@reference_option
@click.option("--reason", help="For the audit log.")
@state_option
@socket_option
@json_option
def run_override_command(
    user_name: str,
    supervisor_name: str,
    transaction_reference: str | None,
    reason: str | None,
    state_directory: Path,
    socket_path: Path | None,
    as_json: bool,
) -> None:
    """Authorise USER without a signature, and print a signed verdict that records the override.

    \b
      padsign-edge override c-1042 --supervisor day-manager --reason "arm in plaster"
    """
    result = _send_request(
        resolve_socket_path(socket_path, state_directory),
        "overrides",
        user=user_name,
        supervisor=_read_credential(supervisor_name),
        reference=transaction_reference,
        reason=reason,
    )
    text = Lines(f"{result['user']}: override", f"signed: {result['signed']}")
    print_result(result, as_json, text)


def _send_request(socket_path: Path, endpoint: str, **body: object) -> dict[str, Any]:
    """Print the request's progress on standard error, and return the fields of its result."""
    from edge.daemon import client

    result = client.send_request(socket_path, endpoint, body, _print_progress_event)
    return {name: value for name, value in result.items() if name != "event"}


def _print_progress_event(event: dict[str, Any]) -> None:
    match event["event"]:
        case "ready":
            print_diagnostic(f"{SIGN_PROMPT} ({event['number']} of {event['of']}).")
        case "retry":
            print_diagnostic(f"retry: {'; '.join(event['reasons'])}")
        case "miss":
            reasons = "; ".join(event["reasons"])
            print_diagnostic(f"non-match: {reasons} (attempts left: {event['tries_left']})")


def _read_credential(supervisor_name: str) -> dict[str, str]:
    return {"name": supervisor_name, "code": read_secret("Code", "PADSIGN_SUPERVISOR_CODE")}
