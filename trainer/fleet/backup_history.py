"""Which backups a workspace descends from. It may replace only those.

A workspace records the id of each backup before it writes it. A workspace that is restored or
copied from an earlier state therefore lacks the ids of later backups. No clock is involved.
"""

from copy import replace
from pathlib import Path

import msgspec

from trainer.fleet.errors import ForeignBackupError, LaterBackupError
from trainer.workspace import snapshots
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import KEYRING_METADATA_KEY, Keyring, get_keyring

HISTORY_METADATA_KEY = "backup history"


class BackupHistory(msgspec.Struct, frozen=True):
    backup_ids: frozenset[bytes] = frozenset()
    is_restored: bool = False


def record_backup(workspace: Workspace, backup_id: bytes) -> None:
    with workspace.open_transaction():
        history = _get_history(workspace)
        new_history = replace(history, backup_ids=history.backup_ids | {backup_id})
        workspace.set_metadata(HISTORY_METADATA_KEY, new_history)


def record_restore(workspace: Workspace, backup_id: bytes) -> None:
    backup_ids = _get_history(workspace).backup_ids | {backup_id}
    workspace.set_metadata(HISTORY_METADATA_KEY, BackupHistory(backup_ids, is_restored=True))


def check_ancestry(workspace: Workspace, fleet_fingerprint: str, backup_id: bytes) -> None:
    """Raise PadsignError unless `workspace` descends from this backup of format 2."""
    _check_same_fleet(workspace, fleet_fingerprint)
    if backup_id not in _get_history(workspace).backup_ids:
        raise LaterBackupError


def check_format_1_ancestry(workspace: Workspace, snapshot_path: Path, backup_id: bytes) -> None:
    """Format 1 recorded no ids, so compare the backup's decrypted database with `workspace`."""
    backup_keyring = snapshots.read_snapshot_metadata(
        workspace, snapshot_path, KEYRING_METADATA_KEY, Keyring
    )
    _check_same_fleet(workspace, backup_keyring.fingerprint)
    history = _get_history(workspace)
    if backup_id in history.backup_ids:
        return
    if history.is_restored or snapshots.has_later_state(workspace, snapshot_path):
        raise LaterBackupError


def _check_same_fleet(workspace: Workspace, fleet_fingerprint: str) -> None:
    if fleet_fingerprint != get_keyring(workspace).fingerprint:
        raise ForeignBackupError(fleet_fingerprint)


def _get_history(workspace: Workspace) -> BackupHistory:
    return workspace.get_metadata(HISTORY_METADATA_KEY, BackupHistory) or BackupHistory()
