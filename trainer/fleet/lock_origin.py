"""Who locked a user. A supervisor can release or override a terminal's lockout, but no other."""

from typing import Literal

from trainer.workspace.database import Workspace
from trainer.workspace.locks import get_active_locks

type LockOrigin = Literal["desktop", "terminal"]


def get_lock_origin(workspace: Workspace, subject_id: bytes) -> LockOrigin | None:
    """Return None if the subject is not locked. With locks of both origins, return "desktop"."""
    active_locks = get_active_locks(workspace, subject_id)
    if any(lock.by_desktop for lock in active_locks):
        return "desktop"
    return "terminal" if active_locks else None
