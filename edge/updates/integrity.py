"""Find corrupt user records, so that a receipt can ask the desktop to send them again."""

import logging

from edge.storage.state import TerminalState

logger = logging.getLogger(__name__)

# About 30 MB. Successive updates scan successive parts of a larger store, so that none is slow.
USERS_PER_SCAN = 500


def scan_user_records(state: TerminalState) -> None:
    """Check the next USERS_PER_SCAN users, and those already known to be corrupt."""
    store = state.store
    history = state.history
    cursor = history.get_scan_cursor()
    batch = store.list_subject_ids_after(cursor, USERS_PER_SCAN)
    flagged_ids = set(history.list_corrupt_subject_ids())
    corrupt_ids = set(filter(store.is_corrupt, flagged_ids.union(batch)))
    if corrupt_ids:
        logger.warning("users with a corrupt stored record: %d", len(corrupt_ids))
    next_cursor = batch[-1] if len(batch) == USERS_PER_SCAN else b""
    if corrupt_ids == flagged_ids and next_cursor == cursor:
        return
    with history.open_transaction():
        for subject_id in corrupt_ids ^ flagged_ids:
            history.set_corrupt_flag(subject_id, subject_id in corrupt_ids)
        history.set_scan_cursor(next_cursor)


def delete_corrupt_enrolments(state: TerminalState) -> None:
    """Delete unreadable terminal enrolments, so that their ids can be enrolled again."""
    history = state.history
    for subject_id in history.list_enrolled_subject_ids():
        if history.get_enrolment(subject_id) is None:
            with history.open_transaction():
                history.delete_enrolment(subject_id)
                state.audit_log.append_entry(
                    "enrolment", "dropped", subject_id=subject_id, note="corrupt record"
                )
            logger.warning("deleted a corrupt local enrolment")
