"""Terminal enrolments, which are pending until the administrator accepts or declines them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edge.common.identifiers import get_comparison_key, normalise_name
from edge.common.serialisation import serialise_value
from edge.enrolment.quality import MAX_REFERENCES, assess_quality
from edge.errors import PadsignError
from edge.protocol.receipt import EnrolmentRecord
from trainer.fleet.errors import (
    AmbiguousEnrolmentError,
    EnrolmentOverwriteError,
    EnrolmentQualityError,
    NoPendingEnrolmentError,
)
from trainer.workspace import enrolments as enrolment_table
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.erasures import find_erasure_date, is_erased
from trainer.workspace.keyring import Keyring, get_keyring
from trainer.workspace.terminals import TerminalRecord, get_terminals
from trainer.workspace.users import find_user_by_subject_id

logger = logging.getLogger(__name__)

type EnrolmentStatus = Literal["accepted", "declined", "erased", "not yet accepted"]

_DESKTOP_CONFLICT = "already enrolled on the desktop"


@dataclass(frozen=True, slots=True)
class PendingEnrolment:
    user: str
    terminal: str
    supervisor: str
    conflict: str | None  # why `accept --all` skips it
    subject_id: bytes
    groups: tuple[str, ...]  # of its terminal

    def to_dict(self) -> dict[str, object]:
        return {
            "user": self.user,
            "terminal": self.terminal,
            "supervisor": self.supervisor,
            "conflict": self.conflict,
        }


def import_enrolment(
    workspace: Workspace, terminal: TerminalRecord, enrolment: EnrolmentRecord
) -> bool:
    """Return False if `enrolment` is known, is of an erased subject, or has an invalid name."""
    if is_erased(workspace, enrolment.subject_id):
        return False
    try:
        user_name = normalise_name(enrolment.name)
        supervisor_name = normalise_name(enrolment.supervisor)
    except PadsignError as error:
        logger.info("ignored an enrolment from %s: %s", terminal.keys.fingerprint, error.code)
        return False
    return enrolment_table.add_enrolment(
        workspace,
        enrolment.subject_id,
        terminal_row_id=terminal.id,
        user_name=user_name,
        supervisor_name=supervisor_name,
        signatures=enrolment.signatures,
    )


def list_pending_enrolments(workspace: Workspace) -> list[PendingEnrolment]:
    terminals_by_row_id = {terminal.id: terminal for terminal in get_terminals(workspace).values()}
    keyring = get_keyring(workspace)
    rows = enrolment_table.list_pending_rows(workspace)
    terminal_names_by_key = defaultdict(list)
    for row in rows:
        terminal = terminals_by_row_id[row.terminal_row_id]
        terminal_names_by_key[get_comparison_key(row.user_name)].append(terminal.name)
    pending_enrolments = []
    for row in rows:
        terminal = terminals_by_row_id[row.terminal_row_id]
        terminal_names = terminal_names_by_key[get_comparison_key(row.user_name)]
        conflicts = _list_conflicts(workspace, keyring, row.user_name, terminal, terminal_names)
        pending_enrolments.append(
            PendingEnrolment(
                user=row.user_name,
                terminal=terminal.name,
                supervisor=row.supervisor_name,
                conflict="; ".join(conflicts) or None,
                subject_id=row.subject_id,
                groups=terminal.groups,
            )
        )
    return pending_enrolments


def _list_conflicts(
    workspace: Workspace,
    keyring: Keyring,
    user_name: str,
    terminal: TerminalRecord,
    terminal_names: Sequence[str],
) -> list[str]:
    """`terminal_names` has one name for each pending enrolment with the same comparison key."""
    conflicts = []
    if workspace.find_user_row_id(user_name):
        conflicts.append(_DESKTOP_CONFLICT)
    if similar_name := workspace.find_conflicting_name(user_name):
        conflicts.append(f"too like the enrolled id {similar_name!r}")
    if len(terminal_names) > 1:
        conflicts.append(f"enrolled at {' and '.join(terminal_names)}")
    if terminal.is_revoked:
        conflicts.append("from a terminal that has since been revoked")
    if erasure_date := find_erasure_date(workspace, keyring.compute_name_tag(user_name)):
        conflicts.append(f"this id was erased on {erasure_date}")
    return conflicts


def list_conflicting_names(enrolments: Sequence[PendingEnrolment]) -> list[str]:
    return sorted({enrolment.user for enrolment in enrolments if enrolment.conflict})


def select_pending_enrolments(
    workspace: Workspace, user_name: str, terminal_name: str | None
) -> list[PendingEnrolment]:
    """Return at least one enrolment of `user_name`, from any terminal unless one is named."""
    user_name = normalise_name(user_name)
    if terminal_name:
        terminal_name = normalise_name(terminal_name)
    matches = [
        enrolment
        for enrolment in list_pending_enrolments(workspace)
        if enrolment.user == user_name and terminal_name in (None, enrolment.terminal)
    ]
    if not matches:
        location = " at that terminal" if terminal_name else ""
        raise NoPendingEnrolmentError(
            f"no enrolment of {user_name!r} waits{location}", "see `padsign enrolments`"
        )
    return matches


def accept_enrolment(
    workspace: Workspace,
    candidates: Sequence[PendingEnrolment],
    groups: Sequence[str] = (),
    *,
    replace: bool = False,
) -> dict[str, str]:
    """Make the only one of `candidates` a user, in `groups` or else in its terminal's groups.

    Return the reason for each signature that the quality assessment dropped, by its label.
    """
    enrolment = candidates[0]
    if len(candidates) > 1:
        raise AmbiguousEnrolmentError(
            f"{enrolment.user!r}: {enrolment.conflict}", "choose one with --terminal NAME"
        )
    with workspace.open_transaction():
        references, drop_reasons = _select_references(workspace, enrolment)
        user_row_id = workspace.find_user_row_id(enrolment.user)
        if user_row_id is None:
            new_groups = groups or enrolment.groups
            workspace.add_user(enrolment.user, enrolment.subject_id, references, new_groups)
        elif replace:
            workspace.replace_references(user_row_id, references)
            new_groups = groups or (*workspace.get_user_groups(user_row_id), *enrolment.groups)
            workspace.set_user_groups(user_row_id, new_groups)
        else:
            raise EnrolmentOverwriteError(enrolment.user)
        enrolment_table.mark_accepted(workspace, enrolment.subject_id, enrolment.user)
    logger.info("accepted a terminal enrolment")
    return drop_reasons


def _select_references(
    workspace: Workspace, enrolment: PendingEnrolment
) -> tuple[bytes, dict[str, str]]:
    """Return the serialised signatures that pass the assessment, and the others' reasons."""
    serialised_signatures = enrolment_table.read_pending_signatures(workspace, enrolment.subject_id)
    if serialised_signatures is None:
        raise NoPendingEnrolmentError(
            f"the enrolment of {enrolment.user!r} was accepted or declined meanwhile"
        )
    signatures = deserialise_references(enrolment.user, serialised_signatures)[:MAX_REFERENCES]
    labels = [f"signature {number}" for number in range(1, len(signatures) + 1)]
    assessment = assess_quality(signatures)
    if assessment.quality_grade is None:
        error = assessment.create_error(labels)
        raise EnrolmentQualityError(
            f"the signatures of {enrolment.user!r} fail the checks: {error.cause}",
            "decline them",
            details=error.details,
        )
    references = tuple(signatures[index] for index in assessment.accepted_indices)
    drop_reasons = {
        labels[index]: reason for index, reason in sorted(assessment.rejection_reasons.items())
    }
    return serialise_value(references), drop_reasons


def decline_enrolments(workspace: Workspace, enrolments: Sequence[PendingEnrolment]) -> None:
    with workspace.open_transaction():
        for enrolment in enrolments:
            enrolment_table.mark_declined(workspace, enrolment.subject_id)
    logger.info("declined %d terminal enrolments", len(enrolments))


def apply_later_declines(workspace: Workspace, subject_ids: Sequence[bytes]) -> None:
    """Decline the enrolments that were declined after the backup of a restored workspace."""
    for subject_id in subject_ids:
        enrolment_table.mark_declined(workspace, subject_id)
        enrolment_table.mark_never_accepted(workspace, subject_id)


def list_resolved_subject_ids(workspace: Workspace, terminal: TerminalRecord) -> tuple[bytes, ...]:
    """Return the local enrolments that `terminal` can delete."""
    report = terminal.status_report
    local_subject_ids = report.enrolled_subject_ids if report else []
    return tuple(
        subject_id
        for subject_id in local_subject_ids
        if enrolment_table.is_resolved(workspace, subject_id, terminal.groups)
    )


def get_enrolment_status(workspace: Workspace, subject_id: bytes) -> EnrolmentStatus:
    """Return the status of the enrolment that a verdict on `subject_id` was based on."""
    enrolment = enrolment_table.find_enrolment(workspace, subject_id)
    if (enrolment and enrolment.is_accepted) or find_user_by_subject_id(workspace, subject_id):
        return "accepted"
    if enrolment_table.is_marked_never_accepted(workspace, subject_id):
        return "declined"
    if is_erased(workspace, subject_id):
        return "erased"
    return "declined" if enrolment and not enrolment.is_pending else "not yet accepted"


def find_enrolment_conflict(workspace: Workspace, subject_id: bytes, user_name: str) -> str | None:
    """Return why an unaccepted enrolment is in conflict. It need not have been collected."""
    pending_enrolments = list_pending_enrolments(workspace)
    for enrolment in pending_enrolments:
        if enrolment.subject_id == subject_id:
            return enrolment.conflict
    if workspace.find_user_row_id(user_name) or workspace.find_conflicting_name(user_name):
        return _DESKTOP_CONFLICT
    comparison_key = get_comparison_key(user_name)
    for enrolment in pending_enrolments:
        if get_comparison_key(enrolment.user) == comparison_key:
            return f"also enrolled at {enrolment.terminal}"
    return None
