"""The table `locks`, which the desktop and a terminal merge by the same rules."""

from collections.abc import Iterable
from copy import replace

from edge.common.database import Database
from edge.protocol.payloads import LockRecord

LOCKS_MIGRATION = "ALTER TABLE locks ADD COLUMN by_desktop INTEGER NOT NULL DEFAULT 1;"


def select_locks(
    database: Database, condition: str = "", *values: object
) -> tuple[LockRecord, ...]:
    """Return the rows that match `condition`, which is SQL that follows `FROM locks`."""
    query = f"SELECT person, id, lifted, by_desktop FROM locks {condition}"
    return tuple(
        LockRecord(subject_id, lock_id, bool(is_released), bool(by_desktop))
        for subject_id, lock_id, is_released, by_desktop in database.sql.execute(query, values)
    )


def get_subject_locks(database: Database, subject_id: bytes) -> tuple[LockRecord, ...]:
    return select_locks(database, "WHERE person = ?", subject_id)


def merge_locks(database: Database, locks: Iterable[LockRecord]) -> bool:
    """Add or release `locks`, and return whether a row changed. A known lock keeps its origin."""
    query = (
        "INSERT INTO locks VALUES (?, ?, ?, ?) ON CONFLICT (person, id) "
        "DO UPDATE SET lifted = 1 WHERE excluded.lifted AND NOT lifted"
    )
    changed_count = 0
    for lock in locks:
        row = (lock.subject_id, lock.id, lock.is_released, lock.by_desktop)
        changed_count += database.execute_write(query, *row).rowcount
    return changed_count > 0


def list_active_locks(locks: Iterable[LockRecord]) -> list[LockRecord]:
    """Return the locks that no record in `locks` releases."""
    records = list(locks)
    released_ids = {lock.id for lock in records if lock.is_released}
    return [lock for lock in records if lock.id not in released_ids]


def create_unlock_records(active_locks: Iterable[LockRecord]) -> list[LockRecord]:
    """Return the records that release `active_locks` when they are merged."""
    return [replace(lock, is_released=True) for lock in active_locks]
