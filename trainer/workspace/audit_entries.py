"""The audit entries that were collected from terminals."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from edge.common.crypto import InvalidMessageError, compute_digest
from edge.protocol.audit import AuditDetail, AuditEntry, LogPosition, SignedEntry
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import Keyring, get_keyring
from trainer.workspace.terminals import TerminalRecord, get_terminals

# An edited row may hold text, so the casts keep it readable for the integrity check.
_SELECT_ROWS = (
    "SELECT terminal, number, person, name, CAST(signed AS BLOB), CAST(detail AS BLOB) FROM audit"
)


@dataclass(frozen=True, slots=True)
class AuditRow:
    """A stored entry, not yet verified, with the columns that index it."""

    terminal_row_id: int
    number: int
    subject_id: bytes | None
    user_name: str | None
    record: SignedEntry


def add_audit_entry(
    workspace: Workspace,
    terminal: TerminalRecord,
    entry: AuditEntry,
    record: SignedEntry,
    user_name: str | None,
) -> bool:
    """Store `record`, whose verified content is `entry`. Return whether it is new."""
    cursor = workspace.execute_write(
        "INSERT OR IGNORE INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)",
        terminal.id,
        entry.number,
        record.hash,
        entry.subject_id,
        user_name,
        record.signed,
        record.sealed_detail,
    )
    return cursor.rowcount > 0


def iter_terminal_rows(
    workspace: Workspace, terminal: TerminalRecord, user_name: str | None = None
) -> Iterator[AuditRow]:
    """Yield all rows of `terminal`, or those of `user_name`, in order."""
    if user_name:
        clause = "WHERE terminal = ? AND name = ? ORDER BY number"
        return _iter_rows(workspace, clause, terminal.id, user_name)
    return _iter_rows(workspace, "WHERE terminal = ? ORDER BY number", terminal.id)


def iter_rows_after(
    workspace: Workspace, terminal: TerminalRecord, number: int
) -> Iterator[AuditRow]:
    clause = "WHERE terminal = ? AND number > ? ORDER BY number"
    return _iter_rows(workspace, clause, terminal.id, number)


def list_rows_by_number(
    workspace: Workspace, terminal: TerminalRecord, number: int
) -> list[AuditRow]:
    """There are several if the log has forked."""
    return list(_iter_rows(workspace, "WHERE terminal = ? AND number = ?", terminal.id, number))


def iter_subject_rows(workspace: Workspace, subject_id: bytes) -> Iterator[AuditRow]:
    return _iter_rows(workspace, "WHERE person = ?", subject_id)


def _iter_rows(workspace: Workspace, clause: str, *values: object) -> Iterator[AuditRow]:
    rows = workspace.sql.execute(f"{_SELECT_ROWS} {clause}", values)
    for terminal_row_id, number, subject_id, user_name, signed, sealed_detail in rows:
        record = SignedEntry(signed, sealed_detail)
        yield AuditRow(terminal_row_id, number, subject_id, user_name, record)


def count_audit_entries(workspace: Workspace, terminal: TerminalRecord) -> int:
    return workspace.fetch_scalar("SELECT count(*) FROM audit WHERE terminal = ?", terminal.id)


def has_audit_entry(workspace: Workspace, terminal: TerminalRecord, position: LogPosition) -> bool:
    query = "SELECT 1 FROM audit WHERE terminal = ? AND number = ? AND hash = ?"
    return workspace.fetch_scalar(query, terminal.id, position.number, position.hash) is not None


def decrypt_detail(keyring: Keyring, entry: AuditEntry, record: SignedEntry) -> AuditDetail | None:
    """Return None if the detail is absent, erased, edited, or encrypted to an unknown key."""
    secret_keys = keyring.get_secret_keys(entry.key_generation)
    sealed_detail = record.sealed_detail
    if secret_keys and sealed_detail and compute_digest(sealed_detail) == entry.detail_digest:
        with suppress(InvalidMessageError):
            return secret_keys.unseal_message("audit detail", sealed_detail, AuditDetail)
    return None


def list_subject_entries(
    workspace: Workspace, subject_id: bytes
) -> list[tuple[AuditEntry, AuditDetail]]:
    """Return the verified entries on `subject_id`, from any terminal, whose details decrypt."""
    keyring = get_keyring(workspace)
    terminal_keys = {terminal.id: terminal.keys for terminal in get_terminals(workspace).values()}
    subject_entries = []
    for row in iter_subject_rows(workspace, subject_id):
        entry = row.record.verify_entry(terminal_keys[row.terminal_row_id])
        if entry is None:
            continue
        if detail := decrypt_detail(keyring, entry, row.record):
            subject_entries.append((entry, detail))
    return subject_entries
