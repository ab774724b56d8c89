"""Queries on the enrolled users. The lookups that every command needs are on `Workspace`."""

from dataclasses import dataclass

from edge.common.identifiers import get_comparison_key
from trainer.workspace.database import Workspace


@dataclass(frozen=True, slots=True)
class UserRow:
    row_id: int
    name: str
    subject_id: bytes
    replaced_after_serial: int | None  # the last push that still had their earlier references


_SELECT_USERS = "SELECT id, name, person, replaced_after FROM users"


def list_users(workspace: Workspace) -> list[UserRow]:
    """Return every user, ordered by name."""
    return _fetch_users(workspace, "ORDER BY name")


def list_latest_users(workspace: Workspace, max_count: int) -> list[UserRow]:
    """Return the users who were enrolled last, newest first."""
    return _fetch_users(workspace, "ORDER BY id DESC LIMIT ?", max_count)


def list_users_with_similar_name(workspace: Workspace, user_name: str) -> list[UserRow]:
    """Return the users whose id equals `user_name` or is in conflict with it."""
    comparison_key = get_comparison_key(user_name)
    return _fetch_users(workspace, "WHERE comparison_key = ? ORDER BY name", comparison_key)


def find_user_by_subject_id(workspace: Workspace, subject_id: bytes | None) -> UserRow | None:
    users = _fetch_users(workspace, "WHERE person = ?", subject_id)
    return users[0] if users else None


def _fetch_users(workspace: Workspace, clause: str, *values: object) -> list[UserRow]:
    return [UserRow(*row) for row in workspace.sql.execute(f"{_SELECT_USERS} {clause}", values)]


def list_user_names_after(workspace: Workspace, user_row_id: int) -> list[str]:
    """Return the names of the users whose row id is greater than `user_row_id`."""
    return workspace.fetch_column("SELECT name FROM users WHERE id > ?", user_row_id)


def count_users(workspace: Workspace) -> int:
    return workspace.fetch_scalar("SELECT count(*) FROM users")


def count_users_up_to(workspace: Workspace, max_user_row_id: int) -> int:
    return workspace.fetch_scalar("SELECT count(*) FROM users WHERE id <= ?", max_user_row_id)


def get_max_user_row_id(workspace: Workspace) -> int:
    """Return 0 if there is no user."""
    return workspace.fetch_scalar("SELECT max(id) FROM users") or 0


def were_references_replaced_since(
    workspace: Workspace, subject_id: bytes | None, serial: int | None
) -> bool:
    """Return whether the references of `subject_id` were replaced after the push `serial`."""
    query = "SELECT 1 FROM users WHERE person = ? AND replaced_after >= ?"
    return workspace.fetch_scalar(query, subject_id, serial) is not None


def mark_subject_changed(workspace: Workspace, subject_id: bytes) -> None:
    """Have the next push carry the user who has `subject_id`, if there is one."""
    if user := find_user_by_subject_id(workspace, subject_id):
        workspace.mark_user_changed(user.row_id)


@dataclass(frozen=True, slots=True)
class AdminChange:
    """A user's last change by `Workspace.record_admin_change`."""

    number: int
    user_row_id: int
    references_digest: bytes


def list_latest_admin_changes(workspace: Workspace, max_count: int) -> list[AdminChange]:
    """Return them newest first."""
    query = "SELECT number, user, references_digest FROM user_changes ORDER BY number DESC LIMIT ?"
    return [AdminChange(*row) for row in workspace.sql.execute(query, (max_count,))]


def get_last_admin_change_number(workspace: Workspace) -> int:
    return workspace.get_last_row_id("user_changes")


def get_last_assigned_user_row_id(workspace: Workspace) -> int:
    """Unlike `get_max_user_row_id`, this counts users who have been erased."""
    return workspace.get_last_row_id("users")
