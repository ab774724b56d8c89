"""Queries on the current models, the training queue and the adapted templates."""

from edge.common.serialisation import has_valid_checksum
from trainer.workspace.database import Workspace


def is_user_untrained(workspace: Workspace, user_row_id: int) -> bool:
    """Return whether the next `train` fits this user, who may still have an older model."""
    return workspace.fetch_scalar("SELECT 1 FROM untrained WHERE user = ?", user_row_id) is not None


def count_untrained_users(workspace: Workspace) -> int:
    return workspace.fetch_scalar("SELECT count(*) FROM untrained")


def list_adapted_templates(workspace: Workspace, user_row_id: int) -> list[bytes]:
    """Return the user's serialised adapted templates, oldest first."""
    query = "SELECT trace FROM refreshed WHERE user = ? ORDER BY id"
    return workspace.fetch_column(query, user_row_id)


def has_adapted_templates(workspace: Workspace, user_row_id: int) -> bool:
    return workspace.fetch_scalar("SELECT 1 FROM refreshed WHERE user = ?", user_row_id) is not None


def add_adapted_template(
    workspace: Workspace, user_row_id: int, template: bytes, *, is_logged: bool
) -> None:
    """`is_logged` says that an audit entry holds the same bytes, so the archive needs no copy."""
    first_serial = workspace.get_serial() + 1
    query = "INSERT INTO refreshed VALUES (NULL, ?, ?, ?, ?)"
    workspace.execute_write(query, user_row_id, template, first_serial, is_logged)


def delete_corrupt_templates(workspace: Workspace, user_row_id: int) -> None:
    query = "SELECT id, trace FROM refreshed WHERE user = ?"
    for template_row_id, template in workspace.sql.execute(query, (user_row_id,)).fetchall():
        if not has_valid_checksum(template):
            workspace.execute_write("DELETE FROM refreshed WHERE id = ?", template_row_id)
