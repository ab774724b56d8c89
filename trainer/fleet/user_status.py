"""The state of a user that changes after enrolment: locks and adapted templates."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from edge.common.crypto import generate_id
from edge.common.serialisation import serialise_value
from edge.errors import PadsignError
from edge.protocol.audit import AuditDetail, AuditEntry
from edge.protocol.locks import (
    create_unlock_records,
    merge_locks,
)
from edge.protocol.payloads import LockRecord
from trainer.workspace import archive
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.erasures import is_erased
from trainer.workspace.locks import get_active_locks, has_desktop_lock
from trainer.workspace.models import add_adapted_template
from trainer.workspace.terminals import TerminalRecord
from trainer.workspace.users import mark_subject_changed

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class LockChanges:
    lock_count: int = 0
    unlock_count: int = 0
    relock_count: int = 0  # desktop locks that a terminal has released


def import_locks(workspace: Workspace, locks: Iterable[LockRecord]) -> int:
    """Merge `locks`, apart from those of erased subjects. Return how many changed the state."""
    change_count = 0
    for lock in locks:
        if not is_erased(workspace, lock.subject_id) and merge_locks(workspace, [lock]):
            mark_subject_changed(workspace, lock.subject_id)
            change_count += 1
    return change_count


def import_terminal_locks(workspace: Workspace, locks: Iterable[LockRecord]) -> LockChanges:
    """Merge the locks that a terminal has set or released.

    Only the desktop may release its own lock. A terminal reports such a release if it runs format
    1, or if this workspace comes from a backup. A release is final, so a new lock replaces it.
    """
    changes = LockChanges()
    for lock in locks:
        active_locks = get_active_locks(workspace, lock.subject_id)
        is_desktop_lock = any(
            active_lock.id == lock.id and active_lock.by_desktop for active_lock in active_locks
        )
        if not import_locks(workspace, [lock]):
            continue
        if is_desktop_lock:
            import_locks(workspace, [_create_desktop_lock(lock.subject_id)])
            changes.relock_count += 1
        elif lock.is_released:
            changes.unlock_count += 1
        else:
            changes.lock_count += 1
    return changes


def _create_desktop_lock(subject_id: bytes) -> LockRecord:
    return LockRecord(subject_id, generate_id(), is_released=False, by_desktop=True)


def set_user_locked(workspace: Workspace, user_name: str, *, locked: bool) -> bool:
    """Add a desktop lock, or release every known lock. Return whether that changed anything."""
    with workspace.open_transaction():
        user_row_id = workspace.get_user_row_id(user_name)
        subject_id = workspace.get_subject_id(user_row_id)
        if not locked:
            locks = create_unlock_records(get_active_locks(workspace, subject_id))
        elif has_desktop_lock(workspace, subject_id):
            locks = []
        else:  # A terminal's lock does not suffice, since a supervisor can release it.
            locks = [_create_desktop_lock(subject_id)]
        if locks:
            workspace.record_admin_change(user_row_id)
        is_changed = import_locks(workspace, locks) > 0
    if is_changed:
        logger.info("%s a user", "locked" if locked else "unlocked")
    return is_changed


def import_adapted_template(
    workspace: Workspace, terminal: TerminalRecord, entry: AuditEntry, detail: AuditDetail
) -> bool:
    """Repeat a terminal's template adaptation, and return whether a template was stored.

    The probe is verified again, so that one compromised terminal cannot poison a user's templates.
    """
    # Slow to import, and seldom needed.
    from edge.scoring.scorer import load_scorer
    from edge.verification.template_adaptation import MAX_ADAPTED_TEMPLATES, create_adapted_template

    user_row_id = workspace.find_user_row_id(detail.user)
    settings = workspace.get_settings()
    if not (user_row_id and settings.adaptation_enabled and detail.signatures):
        return False
    if workspace.get_subject_id(user_row_id) != entry.subject_id:
        return False
    if set(terminal.groups).isdisjoint(workspace.get_user_groups(user_row_id)):
        return False
    try:
        (probe,) = deserialise_references(detail.user, detail.signatures)
        scorer = load_scorer(workspace.get_model(detail.user))
        trace = create_adapted_template(scorer, settings, detail.user, probe)
    except PadsignError, ValueError:
        return False
    if trace is None:
        return False
    template = serialise_value(trace)
    is_logged = template == detail.adapted_template
    add_adapted_template(workspace, user_row_id, template, is_logged=is_logged)
    archive.retire_templates(workspace, user_row_id, keep_count=MAX_ADAPTED_TEMPLATES)
    workspace.mark_user_changed(user_row_id)
    return True


def delete_adapted_templates(workspace: Workspace, user_name: str) -> int:
    """Return how many were deleted."""
    with workspace.open_transaction():
        user_row_id = workspace.get_user_row_id(user_name)
        workspace.mark_user_changed(user_row_id)
        workspace.record_admin_change(user_row_id)
        return archive.retire_templates(workspace, user_row_id)
