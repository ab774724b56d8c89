"""The commands that inspect and maintain a terminal."""

import sys
from pathlib import Path
from typing import Literal

import click

from edge.cli.base import EXIT_ERROR, json_option
from edge.cli.options import (
    config_option,
    resolve_socket_path,
    screen_port_option,
    socket_option,
    state_option,
    user_argument,
)
from edge.cli.output import print_audit_entry, print_audit_result, print_result
from edge.common.identifiers import normalise_name
from edge.errors import InvalidArgumentError
from edge.plain_text import Lines

_DOCTOR_MODEL_COUNT = 200


@click.command("doctor")
@click.option(
    "--all",
    "load_all_models",
    is_flag=True,
    help=f"Load every model, not only the first {_DOCTOR_MODEL_COUNT}.",
)
@config_option
@state_option
@socket_option
@json_option
def run_doctor_command(
    load_all_models: bool,
    config_path: Path | None,
    state_directory: Path,
    socket_path: Path | None,
    as_json: bool,
) -> None:
    """Check the settings, permissions, keys, models, daemon, pad, disk and clock.

    It prints a remedy for each fault. Exit status: 0 if there is no fault, or else 2.

    \b
      padsign-edge doctor
    """
    from dataclasses import asdict

    from edge.cli.doctor import run_checks

    socket_path = resolve_socket_path(socket_path, state_directory)
    max_model_count = None if load_all_models else _DOCTOR_MODEL_COUNT
    exit_status = 0
    for result in run_checks(state_directory, config_path, socket_path, max_model_count):
        print_result(asdict(result), as_json, f"{result.level:8}{result.check}: {result.message}")
        if result.level == "fault":
            exit_status = EXIT_ERROR
    sys.exit(exit_status)


@click.command("status")
@state_option
@json_option
def run_status_command(state_directory: Path, as_json: bool) -> None:
    """Show this terminal's name, fingerprints, last update and settings."""
    from edge.storage.state import TerminalState

    with TerminalState(state_directory) as state:
        print_result(state.get_status(), as_json)


@click.command("check-store", hidden=True)
@state_option
def run_check_store_command(state_directory: Path) -> None:
    """For the installer: fail unless this release can open the store. It changes nothing."""
    from edge.storage.state import TerminalState

    with TerminalState(state_directory, dry_run=True) as state:
        state.get_status()


@click.command("audit")
@click.option("--list", "list_entries", is_flag=True, help="List the entries instead.")
@state_option
@json_option
def run_audit_command(list_entries: bool, state_directory: Path, as_json: bool) -> None:
    """Check the audit log for an edited, removed or moved entry.

    The log holds the entries that the desktop has not yet acknowledged. Exit status: 0 if it is
    intact, 1 if not, 2 for an error.

    \b
      padsign-edge audit
      padsign-edge audit --list --json
    """
    from edge.storage.state import TerminalState

    with TerminalState(state_directory) as state:
        identity = state.store.get_identity()
        last_pruned, last_written = state.audit_log.get_bounds()
        if not list_entries:
            entry_count = last_written.number - last_pruned.number
            problems = state.audit_log.check_integrity()
            print_audit_result(identity.name, entry_count, problems, as_json)
            sys.exit(1 if problems else 0)
        public_keys = identity.secret_keys.public_keys
        for _, record in state.audit_log.iter_entries(last_pruned.number, last_written.number):
            if entry := record.verify_entry(public_keys):
                user_name = state.get_user_name(entry.subject_id)
                print_audit_entry(entry.to_dict() | {"user": user_name}, as_json)


@click.command("access")
@click.argument("client_type", type=click.Choice(["screen", "till"]))
@click.option("--renew", is_flag=True, help="Generate a new token. Restart the daemon afterwards.")
@screen_port_option
@config_option
@state_option
@json_option
def run_access_command(
    client_type: Literal["screen", "till"],
    renew: bool,
    screen_port: int | None,
    config_path: Path | None,
    state_directory: Path,
    as_json: bool,
) -> None:
    """Show the screen's URL, or the token and certificate for a client on another computer.

    \b
      padsign-edge access screen --screen-port 8740
      padsign-edge access till --json
    """
    from edge.daemon.config import read_config
    from edge.daemon.credentials import ensure_access_token, read_tls_certificate
    from edge.storage.store import ModelStore

    with ModelStore(state_directory) as store:
        store.get_identity()  # This raises before pairing.
    if client_type == "till":
        token = ensure_access_token(state_directory, client_type, renew=renew)
        certificate = read_tls_certificate(state_directory)
        text = Lines(f"token: {token}", *certificate.strip().splitlines())
        print_result({"token": token, "certificate": certificate}, as_json, text)
        return
    port = screen_port or read_config(config_path).screen_port
    if not port:
        raise InvalidArgumentError(
            "the settings name no screen_port", "give the daemon's with --screen-port"
        )
    token = ensure_access_token(state_directory, client_type, renew=renew)
    url = f"http://127.0.0.1:{port}/#{token}"
    print_result({"url": url}, as_json, url)


@click.command("revert")
@user_argument
@state_option
@json_option
def run_revert_command(user_name: str, state_directory: Path, as_json: bool) -> None:
    """Delete the templates that template adaptation has added for USER on this terminal.

    \b
      padsign-edge revert c-1042
    """
    from edge.storage.state import TerminalState

    with TerminalState(state_directory) as state:
        user_name = normalise_name(user_name)
        subject_id = state.get_user(user_name).subject_id
        with state.history.open_transaction():
            deleted_count = state.history.delete_adapted_templates(subject_id)
    record = {"user": user_name, "dropped": deleted_count}
    print_result(record, as_json, f"adapted templates deleted: {deleted_count}")
