"""Erasure of a subject from the workspace, other users' forests and, by tombstone, terminals.

`erase_users` deletes the rows. Training then replaces the forests that were fitted on them, and
`finish_erasures` rewrites the database file. A legal hold exempts audit details and the archive.
"""

import logging
import sqlite3
from collections.abc import Iterable
from datetime import date

from edge.errors import UnknownUserError
from trainer.workspace import archive
from trainer.workspace.database import TOMBSTONE_CHANNEL, Workspace
from trainer.workspace.errors import ErasureBlockedError, ErasureRewriteError, NoLegalHoldError
from trainer.workspace.keyring import get_keyring
from trainer.workspace.snapshots import SNAPSHOT_FILE
from trainer.workspace.users import UserRow, find_user_by_subject_id

logger = logging.getLogger(__name__)

# A restored workspace can learn of a hold only from a tombstone, which carries no reason.
_LEGAL_HOLDS_QUERY = """
    SELECT name, reason FROM holds
    UNION ALL
    SELECT name, 'set after the backup, and recovered from an erasure' FROM (
        SELECT held_name AS name FROM erasures WHERE held
        UNION SELECT audit.name FROM erasures CROSS JOIN audit USING (person) WHERE held
    ) WHERE name NOT IN (SELECT name FROM holds) AND name IS NOT NULL
"""


def erase_users(workspace: Workspace, user_names: Iterable[str]) -> dict[str, list[bytes]]:
    """Atomically erase every subject who ever had one of these ids. Return them by user name."""
    with workspace.open_transaction():
        erased_subject_ids = {}
        is_resuming = bool(list_unfinished_erasures(workspace))
        for user_name in user_names:
            subject_ids = [
                subject_id
                for subject_id in _list_subject_ids(workspace, user_name)
                if not is_erased(workspace, subject_id)
            ]
            if not (subject_ids or is_resuming):
                raise UnknownUserError(
                    f"{user_name!r} is not enrolled",
                    "check the id, or collect it from its terminal",
                )
            for subject_id in subject_ids:
                apply_erasure(workspace, subject_id, is_held=has_legal_hold(workspace, user_name))
            erased_subject_ids[user_name] = subject_ids
            name_tag = get_keyring(workspace).compute_name_tag(user_name)
            query = "REPLACE INTO erased_ids VALUES (?, ?)"
            workspace.execute_write(query, name_tag, date.today().isoformat())
    logger.info("erased %d subjects", sum(map(len, erased_subject_ids.values())))
    return erased_subject_ids


def format_erasure_id(subject_id: bytes) -> str:
    """Return the identifier that is shown for an erasure, whose user name is no longer stored."""
    return subject_id[:4].hex()


def _list_subject_ids(workspace: Workspace, user_name: str) -> list[bytes]:
    return workspace.fetch_column(
        "SELECT person FROM users WHERE name = ?1 "
        "UNION SELECT person FROM enrolments WHERE name = ?1 "
        "UNION SELECT person FROM audit WHERE name = ?1 "
        "UNION SELECT person FROM erasures WHERE held_name = ?1",
        user_name,
    )


def is_erased(workspace: Workspace, subject_id: bytes | None) -> bool:
    return workspace.fetch_scalar("SELECT 1 FROM erasures WHERE person = ?", subject_id) is not None


def is_erased_under_hold(workspace: Workspace, subject_id: bytes | None) -> bool:
    return bool(workspace.fetch_scalar("SELECT held FROM erasures WHERE person = ?", subject_id))


def can_retain_audit_detail(workspace: Workspace, subject_id: bytes | None) -> bool:
    """Return False if `subject_id` is erased without a legal hold."""
    return workspace.fetch_scalar("SELECT held FROM erasures WHERE person = ?", subject_id) != 0


def find_erasure_date(workspace: Workspace, name_tag: bytes) -> str | None:
    """Return the ISO date on which the id with this keyed hash was last erased."""
    return workspace.fetch_scalar("SELECT date FROM erased_ids WHERE tag = ?", name_tag)


def apply_erasure(workspace: Workspace, subject_id: bytes, *, is_held: bool) -> None:
    """Delete the subject's rows and queue a tombstone. A hold on the user implies `is_held`."""
    user = find_user_by_subject_id(workspace, subject_id)
    if user:
        user_name = user.name
        is_held = is_held or has_legal_hold(workspace, user_name)
        if is_held:
            archive.retire_enrolment(workspace, user.row_id)
        _delete_user(workspace, user)
    else:
        query = "SELECT name FROM enrolments WHERE person = ?"
        user_name = workspace.fetch_scalar(query, subject_id)
    for table_name in ("enrolments", "locks", "changes"):
        workspace.execute_write(f"DELETE FROM {table_name} WHERE person = ?", subject_id)
    if not is_held:
        archive.delete_archive(workspace, subject_id)
        query = "UPDATE audit SET name = NULL, detail = NULL WHERE person = ?"
        workspace.execute_write(query, subject_id)
    held_name = user_name if is_held else None
    query = "REPLACE INTO erasures VALUES (?, ?, ?, 0, ?)"
    workspace.execute_write(query, subject_id, date.today().isoformat(), is_held, held_name)
    _add_tombstone(workspace, subject_id)


def _delete_user(workspace: Workspace, user: UserRow) -> None:
    """Also queue for training every model that has `user` in its cohort."""
    archive.erase_cohort_member(workspace, user.row_id)
    query = "REPLACE INTO untrained SELECT model, 1 FROM cohorts WHERE member = ?"
    workspace.execute_write(query, user.row_id)
    workspace.execute_write("DELETE FROM cohorts WHERE member = ?", user.row_id)
    workspace.execute_write("DELETE FROM users WHERE id = ?", user.row_id)
    settings = workspace.get_settings().filter_user_parameters(lambda name: name != user.name)
    workspace.set_metadata("settings", settings)


def _add_tombstone(workspace: Workspace, subject_id: bytes) -> None:
    query = "REPLACE INTO changes VALUES (NULL, ?, ?)"
    workspace.execute_write(query, TOMBSTONE_CHANNEL, subject_id)


def list_users_to_retrain(workspace: Workspace) -> list[int]:
    """Return the row ids of the users whose forests were fitted on an erased user."""
    return workspace.fetch_column("SELECT user FROM untrained WHERE erasing ORDER BY user")


def discard_model_pending_erasure(workspace: Workspace, user_row_id: int) -> None:
    """After training has failed, retire the user's model if it was fitted on an erased user."""
    with workspace.open_transaction():
        if archive.has_erased_cohort_member(workspace, user_row_id):
            archive.retire_model(workspace, user_row_id)
            workspace.execute_write("UPDATE untrained SET erasing = 0 WHERE user = ?", user_row_id)
            workspace.mark_user_changed(user_row_id)


def list_unfinished_erasures(workspace: Workspace) -> list[bytes]:
    return workspace.fetch_column("SELECT person FROM erasures WHERE NOT finished")


def finish_erasures(workspace: Workspace) -> None:
    """Once the forests are retrained, remove all remnants from the workspace's files."""
    with workspace.open_transaction(writing=False):
        subject_ids = list_unfinished_erasures(workspace)
        if not subject_ids or list_users_to_retrain(workspace):
            return
    (workspace.directory / SNAPSHOT_FILE).unlink(missing_ok=True)
    _vacuum_database(workspace)
    with workspace.open_transaction():
        for subject_id in subject_ids:
            workspace.execute_write("UPDATE erasures SET finished = 1 WHERE person = ?", subject_id)
            # The new revision follows those of the retrained models, so a terminal that confirms
            # the tombstone has installed them too.
            _add_tombstone(workspace, subject_id)
    logger.info("finished %d erasures", len(subject_ids))


def _vacuum_database(workspace: Workspace) -> None:
    """Deletion zeroes a row, but not the copies that SQLite left when it rebalanced pages."""
    workspace.sql.execute("PRAGMA temp_store = FILE")
    try:
        workspace.sql.execute("VACUUM")
    except sqlite3.OperationalError as error:
        raise ErasureRewriteError(str(error)) from None
    finally:
        workspace.sql.execute("PRAGMA temp_store = MEMORY")
    if not workspace.checkpoint_wal():
        raise ErasureBlockedError


def has_legal_hold(workspace: Workspace, user_name: str) -> bool:
    query = f"SELECT 1 FROM ({_LEGAL_HOLDS_QUERY}) WHERE name = ?"
    return workspace.fetch_scalar(query, user_name) is not None


def get_legal_holds(workspace: Workspace) -> dict[str, str]:
    """Return the reason for each legal hold, by user name."""
    return dict(workspace.sql.execute(_LEGAL_HOLDS_QUERY))


def set_legal_hold(workspace: Workspace, user_name: str, reason: str) -> None:
    with workspace.open_transaction():
        if not _list_subject_ids(workspace, user_name):
            raise UnknownUserError(f"nothing is stored on {user_name!r}", "check the id")
        workspace.execute_write("REPLACE INTO holds VALUES (?, ?)", user_name, reason)


def release_legal_hold(workspace: Workspace, user_name: str) -> None:
    """End a hold. If the user is erased, delete the evidence, and leave the erasure unfinished."""
    with workspace.open_transaction():
        cursor = workspace.execute_write("DELETE FROM holds WHERE name = ?", user_name)
        erased_subject_ids = [
            subject_id
            for subject_id in _list_subject_ids(workspace, user_name)
            if is_erased(workspace, subject_id)
        ]
        if not (cursor.rowcount or erased_subject_ids):
            raise NoLegalHoldError(user_name)
        for subject_id in erased_subject_ids:
            apply_erasure(workspace, subject_id, is_held=False)
