"""What the administrator needs to decide on a terminal enrolment: ink, dates, locks, verdicts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from edge.common.crypto import InvalidMessageError, parse_unverified_message
from edge.common.identifiers import get_comparison_key
from edge.protocol.audit import AuditEntry
from edge.signature import Signature
from trainer.fleet.enrolments import PendingEnrolment
from trainer.fleet.errors import CorruptEvidenceError
from trainer.fleet.lock_origin import LockOrigin, get_lock_origin
from trainer.workspace.archive import read_current_references
from trainer.workspace.audit_entries import iter_subject_rows
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.enrolments import find_enrolment, read_pending_signatures
from trainer.workspace.errors import CorruptReferencesError
from trainer.workspace.terminals import get_terminal_by_row_id
from trainer.workspace.users import find_user_by_subject_id, list_users_with_similar_name

_VERDICT_OUTCOMES = ("accept", "reject", "override")


@dataclass(frozen=True, slots=True)
class EnrolmentEvidence:
    """The fields, apart from `subject_id`, are keys of `padsign enrolments --json`."""

    subject_id: bytes
    user: str
    groups: tuple[str, ...]
    # None for a user who was enrolled on the desktop:
    terminal: str | None
    supervisor: str | None
    # Also None until the enrolment's audit entry is collected:
    entry: str | None
    clock: str | None
    till_time: str | None
    references_replaced: bool  # since the enrolment that the fields above describe
    lock: LockOrigin | None
    # Of the collected audit entries:
    accept_count: int
    reject_count: int
    override_count: int
    last_verdict_clock: str | None

    def to_dict(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "subject_id"}


def filter_by_id(enrolments: Sequence[PendingEnrolment], user_name: str) -> list[PendingEnrolment]:
    """Return the enrolments whose id has the same comparison key as `user_name`."""
    comparison_key = get_comparison_key(user_name)
    return [
        enrolment
        for enrolment in enrolments
        if get_comparison_key(enrolment.user) == comparison_key
    ]


def get_candidate_evidence(workspace: Workspace, candidate: PendingEnrolment) -> EnrolmentEvidence:
    return _build_evidence(workspace, candidate.subject_id, candidate.user, candidate.groups)


def list_user_evidence(workspace: Workspace, user_name: str) -> list[EnrolmentEvidence]:
    """Return the evidence on each enrolled user that an enrolment of `user_name` conflicts with."""
    return [
        _build_evidence(
            workspace, user.subject_id, user.name, workspace.get_user_groups(user.row_id)
        )
        for user in list_users_with_similar_name(workspace, user_name)
    ]


def read_ink(workspace: Workspace, evidence: EnrolmentEvidence) -> tuple[Signature, ...]:
    """Return an enrolled user's references, or a candidate's signatures."""
    serialised_signatures = (
        read_current_references(workspace, evidence.subject_id)
        or read_pending_signatures(workspace, evidence.subject_id)
        or b""
    )
    try:
        return deserialise_references(evidence.user, serialised_signatures)
    except CorruptReferencesError:
        raise CorruptEvidenceError(evidence.user) from None


def export_ink(
    workspace: Workspace, evidence: EnrolmentEvidence, output_directory: Path
) -> list[Path]:
    """Write each signature as a PNG file. No file name holds a user id, which may be any text."""
    from edge.formats import write_signature  # slow to import, and seldom needed

    paths = []
    for number, signature in enumerate(read_ink(workspace, evidence), 1):
        path = output_directory / f"{evidence.subject_id[:8].hex()}-{number}.png"
        write_signature(path, signature)
        paths.append(path)
    return paths


def _build_evidence(
    workspace: Workspace, subject_id: bytes, user_name: str, groups: tuple[str, ...]
) -> EnrolmentEvidence:
    enrolment = find_enrolment(workspace, subject_id)
    terminal = get_terminal_by_row_id(workspace, enrolment.terminal_row_id) if enrolment else None
    enrolment_entry = None
    verdicts = []
    for terminal_row_id, entry in _iter_entries(workspace, subject_id):
        if entry.outcome in _VERDICT_OUTCOMES:
            verdicts.append(entry)
        elif entry.outcome == "enrolled" and terminal and terminal.id == terminal_row_id:
            enrolment_entry = entry
    outcome_counts = Counter(entry.outcome for entry in verdicts)
    user = find_user_by_subject_id(workspace, subject_id)
    return EnrolmentEvidence(
        subject_id=subject_id,
        user=user_name,
        groups=groups,
        terminal=terminal.name if terminal else None,
        supervisor=enrolment.supervisor_name if enrolment else None,
        entry=f"{terminal.name}:{enrolment_entry.number}" if terminal and enrolment_entry else None,
        clock=enrolment_entry.clock if enrolment_entry else None,
        till_time=enrolment_entry.till_time if enrolment_entry else None,
        references_replaced=user is not None and user.replaced_after_serial is not None,
        lock=get_lock_origin(workspace, subject_id),
        accept_count=outcome_counts["accept"],
        reject_count=outcome_counts["reject"],
        override_count=outcome_counts["override"],
        last_verdict_clock=max((entry.clock for entry in verdicts), default=None),
    )


def _iter_entries(workspace: Workspace, subject_id: bytes) -> Iterator[tuple[int, AuditEntry]]:
    """Yield each entry on `subject_id` after its terminal's row id. `collect` verified them."""
    for row in iter_subject_rows(workspace, subject_id):
        try:
            entry = parse_unverified_message("audit entry", row.record.signed, AuditEntry)
        except InvalidMessageError:  # `padsign audit` reports it.
            continue
        yield row.terminal_row_id, entry
