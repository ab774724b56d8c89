"""The output of `padsign enrolments`."""

from pathlib import Path

from edge.cli.output import print_diagnostic, print_result
from edge.common.files import is_existing_path
from edge.errors import InvalidArgumentError, PadsignError
from edge.plain_text import Lines
from trainer.fleet import enrolment_evidence, enrolments
from trainer.fleet.enrolment_evidence import EnrolmentEvidence
from trainer.fleet.formatting import describe_evidence
from trainer.workspace.database import Workspace


def print_enrolments(
    workspace: Workspace, user_name: str | None, ink_directory: Path | None, as_json: bool
) -> None:
    if ink_directory and is_existing_path(ink_directory):
        raise InvalidArgumentError(
            f"{ink_directory} exists", "give --ink the name of a new directory"
        )
    with workspace.open_transaction(writing=False):
        candidates = enrolments.list_pending_enrolments(workspace)
        if user_name:
            candidates = enrolment_evidence.filter_by_id(candidates, user_name)
        if ink_directory and candidates:
            ink_directory.mkdir(mode=0o700)
        descriptions = [
            _describe_candidate(workspace, candidate, ink_directory) for candidate in candidates
        ]
    for record, text in descriptions:
        print_result(record, as_json, text)
    if not descriptions:
        print_diagnostic(
            f"no enrolment of {user_name!r} is pending" if user_name else "no enrolment is pending"
        )


def _describe_candidate(
    workspace: Workspace, candidate: enrolments.PendingEnrolment, ink_directory: Path | None
) -> tuple[dict[str, object], Lines]:
    """Return the JSON record and the plain text."""
    evidence = enrolment_evidence.get_candidate_evidence(workspace, candidate)
    record, evidence_lines = _describe_evidence(workspace, evidence, ink_directory)
    summary = f"{candidate.user}: at {candidate.terminal}, by {candidate.supervisor}"
    if candidate.conflict:
        summary += f"; CONFLICT: {candidate.conflict}"
    lines = [summary, *evidence_lines]
    user_records = []
    for user_evidence in enrolment_evidence.list_user_evidence(workspace, candidate.user):
        user_record, evidence_lines = _describe_evidence(workspace, user_evidence, ink_directory)
        user_records.append(user_record)
        lines.append(f"  the enrolled user {user_evidence.user!r}:")
        lines += [f"  {line}" for line in evidence_lines]
    return candidate.to_dict() | record | {"enrolled_users": user_records}, Lines(*lines)


def _describe_evidence(
    workspace: Workspace, evidence: EnrolmentEvidence, ink_directory: Path | None
) -> tuple[dict[str, object], list[str]]:
    """Return the JSON record and the text lines, and export the signatures to `ink_directory`."""
    values_by_label = describe_evidence(evidence)
    ink_files = []
    if ink_directory:
        try:
            paths = enrolment_evidence.export_ink(workspace, evidence, ink_directory)
        except PadsignError as error:
            print_diagnostic(f"warning: {error}")
        else:
            ink_files = [str(path) for path in paths]
            values_by_label["ink"] = ", ".join(ink_files)
    lines = [f"  {label}: {value}" for label, value in values_by_label.items()]
    return evidence.to_dict() | {"ink_files": ink_files}, lines
