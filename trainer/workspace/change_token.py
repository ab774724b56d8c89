"""A token by which the administration UI detects that the workspace has changed."""

import msgspec

from edge.common.crypto import compute_digest
from trainer.workspace.database import Workspace

_STATE_QUERIES = (
    "SELECT * FROM sqlite_sequence",
    "SELECT * FROM facts",
    "SELECT * FROM terminals",
    "SELECT * FROM supervisors",
    "SELECT * FROM revoked",
    "SELECT name FROM holds",
    "SELECT count(*) FROM untrained",
    "SELECT max(rowid) FROM audit",
)


def compute_change_token(workspace: Workspace) -> str:
    """Return a digest that changes with anything that the UI shows. It reads no user's record."""
    rows = [workspace.sql.execute(query).fetchall() for query in _STATE_QUERIES]
    return compute_digest(msgspec.msgpack.encode(rows)).hex()
