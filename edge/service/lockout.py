"""Lockout at a terminal: consecutive non-matches start a delay, and then a lock.

The limits are in `edge.verification.policy`.
"""

import logging

from edge.common.crypto import generate_id
from edge.protocol.locks import merge_locks
from edge.protocol.payloads import LockRecord
from edge.service.errors import LockoutDelayError, LockoutError
from edge.storage.boot_time import BootTimestamp
from edge.storage.history import HistoryDatabase
from edge.storage.state import TerminalState
from edge.verification.policy import LOCKOUT_FAILURE_COUNT, compute_lockout_delay_s

logger = logging.getLogger(__name__)


def get_lockout_error(
    state: TerminalState, user_name: str, subject_id: bytes
) -> LockoutError | LockoutDelayError | None:
    """Return the error that blocks verification of `subject_id`, or None if it is allowed."""
    active_locks = state.list_active_locks(subject_id)
    if active_locks:
        return LockoutError(user_name, by_desktop=any(lock.by_desktop for lock in active_locks))
    failures = state.history.get_failure_count(subject_id)
    delay_s = compute_lockout_delay_s(failures.count)
    if not delay_s:
        return None
    remaining_s = delay_s - BootTimestamp.from_clock().get_elapsed_s(failures.last_failure_time)
    return LockoutDelayError(user_name, remaining_s) if remaining_s > 0 else None


def update_failure_count(history: HistoryDatabase, subject_id: bytes, *, is_accepted: bool) -> None:
    """Reset or increment the count, and lock the user at the limit. It needs a transaction."""
    failure_count = 0 if is_accepted else history.get_failure_count(subject_id).count + 1
    delay_s = compute_lockout_delay_s(failure_count)
    if failure_count >= LOCKOUT_FAILURE_COUNT:
        lock = LockRecord(subject_id, generate_id(), is_released=False, by_desktop=False)
        merge_locks(history, [lock])
        logger.warning("lockout: a user is locked after %d consecutive non-matches", failure_count)
    elif delay_s:
        logger.warning(
            "lockout: a delay of %.0f s starts after %d consecutive non-matches",
            delay_s,
            failure_count,
        )
    history.set_failure_count(subject_id, failure_count % LOCKOUT_FAILURE_COUNT)
