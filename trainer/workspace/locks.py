"""Queries on the users' locks. `edge.protocol.locks` has the merge that terminals share."""

from edge.protocol.locks import get_subject_locks, list_active_locks
from edge.protocol.payloads import LockRecord
from trainer.workspace.database import Workspace


def get_active_locks(workspace: Workspace, subject_id: bytes) -> list[LockRecord]:
    return list_active_locks(get_subject_locks(workspace, subject_id))


def has_desktop_lock(workspace: Workspace, subject_id: bytes) -> bool:
    return any(lock.by_desktop for lock in get_active_locks(workspace, subject_id))


def list_locked_users(workspace: Workspace) -> list[str]:
    return workspace.fetch_column(
        "SELECT DISTINCT name FROM locks CROSS JOIN users USING (person) WHERE NOT lifted"
    )
