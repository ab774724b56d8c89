"""The enrolments that were collected from terminals.

An enrolment is pending while it has signatures. Accepting or declining it deletes them.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from trainer.workspace.database import Workspace

_SELECT_ENROLMENTS = (
    "SELECT person, terminal, name, supervisor, accepted, signatures IS NOT NULL FROM enrolments"
)


@dataclass(frozen=True, slots=True)
class EnrolmentRow:
    subject_id: bytes
    terminal_row_id: int
    user_name: str
    supervisor_name: str
    is_accepted: bool
    is_pending: bool


def add_enrolment(
    workspace: Workspace,
    subject_id: bytes,
    *,
    terminal_row_id: int,
    user_name: str,
    supervisor_name: str,
    signatures: bytes,
) -> bool:
    """Store a pending enrolment and reserve its id in the fleet. Return whether it is new."""
    cursor = workspace.execute_write(
        "INSERT OR IGNORE INTO enrolments VALUES (?, ?, ?, ?, 0, ?)",
        subject_id,
        terminal_row_id,
        user_name,
        supervisor_name,
        signatures,
    )
    is_new = cursor.rowcount > 0
    if is_new:
        workspace.publish_id(subject_id)
    return is_new


def find_enrolment(workspace: Workspace, subject_id: bytes) -> EnrolmentRow | None:
    enrolments = _fetch_enrolments(workspace, "WHERE person = ?", subject_id)
    return enrolments[0] if enrolments else None


def list_pending_rows(workspace: Workspace) -> list[EnrolmentRow]:
    return _fetch_enrolments(workspace, "WHERE signatures IS NOT NULL ORDER BY name")


def _fetch_enrolments(workspace: Workspace, clause: str, *values: object) -> list[EnrolmentRow]:
    rows = workspace.sql.execute(f"{_SELECT_ENROLMENTS} {clause}", values)
    return [
        EnrolmentRow(subject_id, terminal, name, supervisor, bool(accepted), bool(pending))
        for subject_id, terminal, name, supervisor, accepted, pending in rows
    ]


def read_pending_signatures(workspace: Workspace, subject_id: bytes) -> bytes | None:
    """Return None unless an enrolment of `subject_id` is pending."""
    return workspace.fetch_scalar("SELECT signatures FROM enrolments WHERE person = ?", subject_id)


def find_name_in_use(workspace: Workspace, subject_id: bytes) -> str | None:
    """Return the id that `subject_id` holds as a user or reserves by a pending enrolment."""
    return workspace.fetch_scalar(
        "SELECT name FROM users WHERE person = ?1 UNION ALL "
        "SELECT name FROM enrolments WHERE person = ?1 AND signatures IS NOT NULL",
        subject_id,
    )


def mark_accepted(workspace: Workspace, subject_id: bytes, user_name: str) -> None:
    """Also decline every other pending enrolment of `user_name`."""
    resolved_rows = workspace.execute_write(
        "UPDATE enrolments SET signatures = NULL, accepted = (person = ?) "
        "WHERE name = ? AND signatures IS NOT NULL RETURNING person",
        subject_id,
        user_name,
    ).fetchall()
    for (resolved_subject_id,) in resolved_rows:
        workspace.publish_id(resolved_subject_id)


def mark_declined(workspace: Workspace, subject_id: bytes) -> None:
    """Decline the enrolment and release its id, if it is pending."""
    query = "UPDATE enrolments SET signatures = NULL WHERE person = ? AND signatures IS NOT NULL"
    if workspace.execute_write(query, subject_id).rowcount:
        workspace.publish_id(subject_id)


def mark_never_accepted(workspace: Workspace, subject_id: bytes) -> None:
    """Record the outcome for an enrolment that may have no row. An erasure does this too."""
    workspace.execute_write("INSERT OR IGNORE INTO erased_unaccepted VALUES (?)", subject_id)


def is_marked_never_accepted(workspace: Workspace, subject_id: bytes) -> bool:
    query = "SELECT 1 FROM erased_unaccepted WHERE person = ?"
    return workspace.fetch_scalar(query, subject_id) is not None


def list_latest_declined_subject_ids(workspace: Workspace, max_count: int) -> list[bytes]:
    return workspace.fetch_column(
        "SELECT person FROM enrolments WHERE signatures IS NULL AND NOT accepted "
        "ORDER BY rowid DESC LIMIT ?",
        max_count,
    )


def is_resolved(workspace: Workspace, subject_id: bytes, terminal_groups: Sequence[str]) -> bool:
    """Return whether the enrolment is declined, trained, or accepted into other groups only."""
    query = (
        "SELECT 1 FROM enrolments WHERE person = ? AND signatures IS NULL AND (NOT accepted OR "
        "EXISTS (SELECT 1 FROM users JOIN models ON user = id WHERE name = enrolments.name) OR "
        "NOT EXISTS (SELECT 1 FROM users JOIN members ON user = id WHERE name = enrolments.name "
        "AND branch IN (SELECT value FROM json_each(?))))"
    )
    return workspace.fetch_scalar(query, subject_id, json.dumps(terminal_groups)) is not None
