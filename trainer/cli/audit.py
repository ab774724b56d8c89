"""Commands on terminals' audit logs and signed decisions: audit, check-verdict, ink."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.base import PATH_TYPE, force_option, json_option
from edge.cli.output import print_audit_entry, print_audit_result, print_diagnostic, print_result
from edge.common.identifiers import normalise_name
from trainer.cli.errors import (
    ConflictingEnrolmentDecisionError,
    DeclinedEnrolmentDecisionError,
    RevokedTerminalDecisionError,
    TransactionReferenceMismatchError,
)
from trainer.cli.options import workspace_option

if TYPE_CHECKING:
    from trainer.workspace.database import Workspace
    from trainer.workspace.terminals import TerminalRecord


@click.command("audit")
@click.argument("terminal_name", metavar="[TERMINAL]", required=False)
@click.option("--list", "should_list", is_flag=True, help="List the entries instead of checking.")
@click.option("--user", "user_name", metavar="USER", help="List the entries of this user.")
@workspace_option
@json_option
def check_audit_logs(
    terminal_name: str | None,
    should_list: bool,
    user_name: str | None,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Check the collected audit logs, or TERMINAL's, for edited, removed or reordered entries.

    Exit status: 0 if they are intact, 1 if not, 2 for an error.

    \b
      padsign audit
      padsign audit counter-1 --list
      padsign audit --user c-1042
    """
    from trainer.workspace.database import Workspace
    from trainer.workspace.terminals import get_terminals, list_terminals_by_name

    are_all_intact = True
    with Workspace(workspace_directory) as workspace, workspace.open_transaction(writing=False):
        if terminal_name:
            terminals = list_terminals_by_name(workspace, terminal_name)
        else:
            terminals = list(get_terminals(workspace).values())
        for terminal in terminals:
            if should_list or user_name:
                _print_entries(workspace, terminal, user_name, as_json)
            elif not _check_log(workspace, terminal, as_json):
                are_all_intact = False
    sys.exit(0 if are_all_intact else 1)


def _print_entries(
    workspace: Workspace, terminal: TerminalRecord, user_name: str | None, as_json: bool
) -> None:
    from trainer.fleet.audit_logs import iter_audit_entries

    normalised_name = user_name and normalise_name(user_name)
    for entry, detail in iter_audit_entries(workspace, terminal, normalised_name):
        detail_fields = detail.to_dict() if detail else {}
        print_audit_entry({"terminal": terminal.name} | entry.to_dict() | detail_fields, as_json)


def _check_log(workspace: Workspace, terminal: TerminalRecord, as_json: bool) -> bool:
    """Print the result of the integrity check, and return whether the log is intact."""
    from trainer.fleet.audit_logs import find_index_mismatches, find_log_problems
    from trainer.workspace.audit_entries import count_audit_entries

    problems = [
        *find_log_problems(workspace, terminal),
        *find_index_mismatches(workspace, terminal),
    ]
    entry_count = count_audit_entries(workspace, terminal)
    is_intact = print_audit_result(terminal.name, entry_count, problems, as_json)
    for first_number, last_number in terminal.lost_entry_ranges:
        print_diagnostic(
            f"{terminal.name}: entries {first_number}-{last_number} were lost in a restore"
        )
    return is_intact


@click.command("check-verdict")
@click.argument("signed_text", metavar="SIGNED")
@click.option(
    "--reference",
    "expected_reference",
    help="Fail unless the verdict is bound to this transaction reference.",
)
@workspace_option
@json_option
def check_signed_decision(
    signed_text: str, expected_reference: str | None, workspace_directory: Path, as_json: bool
) -> None:
    """Verify that a terminal signed the verdict SIGNED, which a client received, and print it.

    Exit status: 0 for an authentic accept or override, 1 for any other authentic verdict, and
    2 otherwise.

    \b
      padsign check-verdict SIGNED --reference receipt-5531
    """
    from edge.protocol.signed_decision import verify_signed_decision
    from trainer.fleet.enrolments import find_enrolment_conflict, get_enrolment_status
    from trainer.workspace.audit_entries import has_audit_entry
    from trainer.workspace.database import Workspace
    from trainer.workspace.terminals import get_terminals

    with Workspace(workspace_directory) as workspace:
        terminals = get_terminals(workspace)
        public_keys = {fingerprint: terminal.keys for fingerprint, terminal in terminals.items()}
        decision = verify_signed_decision(signed_text, public_keys)
        terminal = terminals[decision.terminal_fingerprint]
        is_collected = has_audit_entry(workspace, terminal, decision.log_position)
        enrolment_status = get_enrolment_status(workspace, decision.subject_id)
        is_provisional = enrolment_status == "not yet accepted"
        conflict = None
        if is_provisional:
            conflict = find_enrolment_conflict(workspace, decision.subject_id, decision.user)

    if expected_reference not in (None, decision.reference):
        raise TransactionReferenceMismatchError(
            actual=decision.reference, expected=expected_reference
        )
    if terminal.is_revoked and not is_collected:
        raise RevokedTerminalDecisionError(terminal.name)
    if enrolment_status == "declined":
        raise DeclinedEnrolmentDecisionError(terminal_name=terminal.name, user_name=decision.user)
    if conflict:
        raise ConflictingEnrolmentDecisionError(
            terminal_name=terminal.name, user_name=decision.user, conflict=conflict
        )
    record = {
        "decision": decision.decision,
        "user": decision.user,
        "reference": decision.reference,
        "request": decision.request,
        "till_time": decision.till_time,
        "supervisor": decision.supervisor,
        "terminal": terminal.name,
        "entry": f"{terminal.name}:{decision.log_position.number}",
        "collected": is_collected,
        "enrolment": enrolment_status,
        "provisional": is_provisional,
    }
    print_result(record, as_json)
    sys.exit(0 if decision.decision in ("accept", "override") else 1)


@click.command("ink")
@click.argument("entry_id", metavar="TERMINAL:NUMBER")
@click.argument("output_path", metavar="FILE", type=PATH_TYPE)
@force_option
@workspace_option
@json_option
def export_entry_signature(
    entry_id: str, output_path: Path, force: bool, workspace_directory: Path, as_json: bool
) -> None:
    """Write the signature of a collected audit entry to FILE, in the format of its extension.

    \b
      padsign ink counter-1:42 disputed.inkml
      padsign ink counter-1:42 disputed.png
    """
    from edge.common.output_files import OutputFile, has_content
    from edge.formats.writing import render_for_path
    from trainer.fleet.audit_logs import deserialise_detail_signatures, find_verification_entry
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        _, _, detail = find_verification_entry(workspace, entry_id)
    content = render_for_path(deserialise_detail_signatures(detail)[0], output_path)
    output_file = OutputFile(
        output_path, is_own_output=lambda path: has_content(path, content), force=force
    )
    output_file.write(content)
    record = {"entry": entry_id, "user": detail.user, "file": str(output_path)}
    print_result(record, as_json, f"wrote {output_path}")
