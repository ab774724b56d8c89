"""Queries on the change log, which holds the last change of each subject in each channel.

A channel is a group, TOMBSTONE_CHANNEL or FLEET_ID_CHANNEL.
"""

from collections.abc import Iterator

from trainer.workspace.database import Workspace

_FROM_CHANGES = "FROM changes WHERE branch = ? AND revision > ?"


def iter_changes(
    workspace: Workspace, channel: str, after_revision: int
) -> Iterator[tuple[int, bytes]]:
    """Yield the revision and the subject id of each change, oldest first."""
    query = f"SELECT revision, person {_FROM_CHANGES} ORDER BY revision"
    return workspace.sql.execute(query, (channel, after_revision))


def count_changes(workspace: Workspace, channel: str, after_revision: int) -> int:
    return workspace.fetch_scalar(f"SELECT count(*) {_FROM_CHANGES}", channel, after_revision)


def has_changes(workspace: Workspace, channel: str, after_revision: int) -> bool:
    query = f"SELECT 1 {_FROM_CHANGES} LIMIT 1"
    return workspace.fetch_scalar(query, channel, after_revision) is not None
