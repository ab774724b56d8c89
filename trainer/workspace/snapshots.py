"""Unencrypted copies of the workspace database, from which backups are made and compared."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainer.workspace.database import Workspace

SNAPSHOT_FILE = "snapshot.tmp"

# Each finds something in the attached snapshot that no later state of that workspace can lack.
_LATER_STATE_QUERIES = (
    "SELECT person FROM snapshot.users "
    "EXCEPT SELECT person FROM main.users EXCEPT SELECT person FROM main.erasures",
    "SELECT person FROM snapshot.erasures EXCEPT SELECT person FROM main.erasures",
    "SELECT hash FROM snapshot.audit EXCEPT SELECT hash FROM main.audit",
    "SELECT 1 FROM snapshot.changes "
    "WHERE revision > (SELECT coalesce(max(revision), 0) FROM main.changes)",
)


@contextmanager
def create_snapshot_file(workspace: Workspace) -> Iterator[Path]:
    """Yield an empty private file. If a crash leaves it behind, the next erasure deletes it."""
    snapshot_path = workspace.directory / SNAPSHOT_FILE
    try:
        snapshot_path.unlink(missing_ok=True)
        snapshot_path.touch(mode=0o600)
        yield snapshot_path
    finally:
        snapshot_path.unlink(missing_ok=True)


def write_snapshot(workspace: Workspace, snapshot_path: Path) -> None:
    workspace.sql.execute("VACUUM INTO ?", (str(snapshot_path),))


def enable_wal(workspace: Workspace) -> None:
    """Turn on write-ahead logging, which a restored snapshot has lost."""
    workspace.sql.execute("PRAGMA journal_mode = WAL")


def read_snapshot_metadata[T](
    workspace: Workspace, snapshot_path: Path, name: str, value_type: type[T]
) -> T:
    with _attach_snapshot(workspace, snapshot_path):
        data = workspace.fetch_scalar("SELECT value FROM snapshot.facts WHERE name = ?", name)
    return workspace.decode(name, data, value_type)


def has_later_state(workspace: Workspace, snapshot_path: Path) -> bool:
    """Return whether the snapshot has users, erasures, entries or revisions that we lack."""
    with _attach_snapshot(workspace, snapshot_path):
        return any(
            workspace.fetch_scalar(f"SELECT EXISTS ({query})") for query in _LATER_STATE_QUERIES
        )


@contextmanager
def _attach_snapshot(workspace: Workspace, snapshot_path: Path) -> Iterator[None]:
    workspace.sql.execute("ATTACH ? AS snapshot", (str(snapshot_path),))
    try:
        yield
    finally:
        workspace.sql.execute("DETACH snapshot")
