"""The push serial, and the recent pushes that an incremental update can be based on."""

from trainer.workspace.database import Workspace

_MAX_PUSH_AGE_SERIALS = 1000  # A terminal whose receipt is older gets a full snapshot.


def set_serial(workspace: Workspace, serial: int) -> None:
    workspace.set_metadata("serial", serial)


def add_push(workspace: Workspace, serial: int, push_id: bytes) -> None:
    """Make `serial` the current one, and delete the oldest pushes."""
    set_serial(workspace, serial)
    workspace.execute_write("INSERT INTO pushes VALUES (?, ?)", serial, push_id)
    workspace.execute_write("DELETE FROM pushes WHERE serial < ?", serial - _MAX_PUSH_AGE_SERIALS)


def delete_pushes(workspace: Workspace) -> None:
    """Invalidate every receipt, so that the next update is a full snapshot."""
    workspace.execute_write("DELETE FROM pushes")


def find_push_id(workspace: Workspace, serial: int) -> bytes | None:
    return workspace.fetch_scalar("SELECT id FROM pushes WHERE serial = ?", serial)


def has_push(workspace: Workspace, push_id: bytes) -> bool:
    return workspace.fetch_scalar("SELECT 1 FROM pushes WHERE id = ?", push_id) is not None


def list_push_ids(workspace: Workspace) -> list[bytes]:
    """Return them oldest first."""
    return workspace.fetch_column("SELECT id FROM pushes ORDER BY serial")


def count_pushes_after(workspace: Workspace, serial: int) -> int:
    return workspace.fetch_scalar("SELECT count(*) FROM pushes WHERE serial > ?", serial)
