"""The approved terminals: their groups, their revocation, and the state in their last receipt."""

import json
import logging
from collections.abc import Sequence

import msgspec

from edge.common.crypto import PublicKeys
from edge.common.identifiers import normalise_name
from edge.protocol.audit import LogPosition
from edge.protocol.manifest import DRIVE_FORMAT, UpdateMetadata
from edge.protocol.receipt import TerminalStatusReport
from trainer.workspace.change_log import iter_changes
from trainer.workspace.database import TOMBSTONE_CHANNEL, Workspace, normalise_group_names
from trainer.workspace.errors import UnknownTerminalError
from trainer.workspace.pushes import find_push_id

logger = logging.getLogger(__name__)


class TerminalRecord(msgspec.Struct, kw_only=True):
    id: int = 0  # the row id
    name: str
    keys: PublicKeys
    groups: tuple[str, ...]
    historical_groups: tuple[str, ...] = msgspec.field(name="ever_in")
    # It cannot have held a subject who was erased up to this revision.
    approval_revision: int = msgspec.field(name="approved_at")
    # The updates up to this serial were for other groups.
    group_change_serial: int = msgspec.field(name="regrouped_after", default=0)
    is_revoked: bool = msgspec.field(name="revoked", default=False)

    # The remaining fields come from its receipts.
    receipt_digest: bytes = msgspec.field(name="receipt", default=b"")
    # When the last receipt was collected, by the desktop's clock.
    last_seen: str | None = msgspec.field(name="seen", default=None)
    status_report: TerminalStatusReport | None = msgspec.field(name="report", default=None)
    installed_update: UpdateMetadata | None = msgspec.field(name="installed", default=None)
    acknowledged_position: LogPosition | None = msgspec.field(name="acknowledged", default=None)
    # The number of verifications by outcome.
    outcome_counts: dict[str, int] = msgspec.field(name="outcomes", default_factory=dict)
    # The enrolled users for whom it holds a tombstone.
    disputed_subject_ids: list[bytes] = msgspec.field(name="disputed", default_factory=list)
    # The first and last numbers of audit entries that only a lost workspace had.
    lost_entry_ranges: list[tuple[int, int]] = msgspec.field(name="lost", default_factory=list)
    log_problems: list[str] = []

    @property
    def needs_upgrade(self) -> bool:
        """Whether its last receipt came from a padsign that refuses the current drive format."""
        return (
            not self.is_revoked
            and self.status_report is not None
            and self.status_report.format < DRIVE_FORMAT
        )


def get_terminals(workspace: Workspace) -> dict[str, TerminalRecord]:
    """Return all terminals by fingerprint, including the revoked ones."""
    rows = workspace.sql.execute("SELECT fingerprint, id, terminal FROM terminals ORDER BY id")
    return {
        fingerprint: _decode_terminal(workspace, row_id, data) for fingerprint, row_id, data in rows
    }


def list_active_terminals(workspace: Workspace) -> list[TerminalRecord]:
    return [terminal for terminal in get_terminals(workspace).values() if not terminal.is_revoked]


def find_terminal(workspace: Workspace, fingerprint: str) -> TerminalRecord | None:
    query = "SELECT id, terminal FROM terminals WHERE fingerprint = ?"
    row = workspace.sql.execute(query, (fingerprint,)).fetchone()
    return _decode_terminal(workspace, *row) if row else None


def get_terminal_by_row_id(workspace: Workspace, row_id: int) -> TerminalRecord:
    data = workspace.fetch_scalar("SELECT terminal FROM terminals WHERE id = ?", row_id)
    return _decode_terminal(workspace, row_id, data)


def _decode_terminal(workspace: Workspace, row_id: int, data: bytes) -> TerminalRecord:
    terminal = workspace.decode("terminal", data, TerminalRecord)
    terminal.id = row_id
    return terminal


def save_terminal(workspace: Workspace, terminal: TerminalRecord) -> None:
    workspace.execute_write(
        "INSERT INTO terminals VALUES (NULL, ?, ?) "
        "ON CONFLICT (fingerprint) DO UPDATE SET terminal = excluded.terminal",
        terminal.keys.fingerprint,
        workspace.encode("terminal", terminal),
    )


def list_terminals_by_name(workspace: Workspace, name: str) -> list[TerminalRecord]:
    """Return the terminals whose name or fingerprint is `name`, with the active one last."""
    name = normalise_name(name)
    matches = [
        terminal
        for fingerprint, terminal in get_terminals(workspace).items()
        if name == terminal.name or name.lower() == fingerprint
    ]
    if not matches:
        raise UnknownTerminalError(name)
    return sorted(matches, key=lambda terminal: not terminal.is_revoked)


def get_terminal_by_name(workspace: Workspace, name: str) -> TerminalRecord:
    """Return the active terminal of this name, or else the last revoked one."""
    return list_terminals_by_name(workspace, name)[-1]


def set_terminal_groups(
    workspace: Workspace, terminal: TerminalRecord, groups: Sequence[str]
) -> None:
    """Update `terminal` in place, and save it even if its groups are unchanged."""
    new_groups = normalise_group_names(groups)
    if new_groups != terminal.groups:
        old_groups = terminal.historical_groups
        workspace.validate_new_groups(set(new_groups) - set(old_groups))
        terminal.groups = new_groups
        terminal.historical_groups = normalise_group_names([*old_groups, *new_groups])
        terminal.group_change_serial = workspace.get_serial()
    save_terminal(workspace, terminal)


def revoke_terminal(workspace: Workspace, terminal: TerminalRecord) -> None:
    """Revoke `terminal`, and record as exposed every subject whose templates it may hold."""
    if terminal.is_revoked:
        return
    terminal.is_revoked = True
    save_terminal(workspace, terminal)
    add_revoked_fingerprint(workspace, terminal.keys.fingerprint)
    workspace.execute_write(
        "INSERT OR IGNORE INTO exposed SELECT ?1, person FROM changes "
        "WHERE branch IN (SELECT value FROM json_each(?2)) OR (branch = ?3 AND revision > ?4) "
        "UNION SELECT terminal, person FROM enrolments WHERE terminal = ?1",
        terminal.id,
        json.dumps(terminal.historical_groups),
        TOMBSTONE_CHANNEL,
        get_erasure_revision(workspace, terminal),
    )
    logger.info("revoking terminal %s", terminal.keys.fingerprint)


def get_erasure_revision(workspace: Workspace, terminal: TerminalRecord) -> int:
    """`terminal` holds no subject whose tombstone has this revision or an earlier one."""
    return max(get_installed_revision(workspace, terminal), terminal.approval_revision)


def list_exposed_users(workspace: Workspace, terminal: TerminalRecord) -> list[str]:
    """Return the ids whose templates a revoked terminal may hold, its own enrolments included."""
    return workspace.fetch_column(
        "SELECT name FROM exposed JOIN users USING (person) WHERE terminal = ?1 "
        "UNION SELECT name FROM enrolments WHERE terminal = ?1 ORDER BY name",
        terminal.id,
    )


def list_pending_erasures(workspace: Workspace, terminal: TerminalRecord) -> list[bytes]:
    """Return the erased subjects that `terminal` may still hold. A revoked one never confirms."""
    if terminal.is_revoked:
        query = "SELECT person FROM exposed JOIN erasures USING (person) WHERE terminal = ?"
        return workspace.fetch_column(query, terminal.id)
    erasure_revision = get_erasure_revision(workspace, terminal)
    tombstone_changes = iter_changes(workspace, TOMBSTONE_CHANNEL, erasure_revision)
    return [subject_id for _, subject_id in tombstone_changes]


def list_revoked_fingerprints(workspace: Workspace) -> list[str]:
    """Return those of terminals and of supervisors' credentials."""
    return workspace.fetch_column("SELECT fingerprint FROM revoked")


def add_revoked_fingerprint(workspace: Workspace, fingerprint: str) -> None:
    workspace.execute_write("INSERT OR IGNORE INTO revoked VALUES (?)", fingerprint)


def has_installed_known_update(workspace: Workspace, terminal: TerminalRecord) -> bool:
    """Return whether the terminal's receipt names a push that this workspace has recorded."""
    update = terminal.installed_update
    return update is not None and find_push_id(workspace, update.serial) == update.id


def get_installed_revision(workspace: Workspace, terminal: TerminalRecord) -> int:
    """Return the revision in its receipt, or 0 if that update is unknown or for other groups."""
    update = terminal.installed_update
    if update is None or update.serial <= terminal.group_change_serial:
        return 0
    return update.revision if has_installed_known_update(workspace, terminal) else 0
