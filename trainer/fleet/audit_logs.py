"""Import, integrity checks and lookup of the terminals' audit logs."""

import logging
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from edge.common.crypto import InvalidMessageError, parse_unverified_message
from edge.errors import InvalidArgumentError
from edge.protocol.audit import AuditDetail, AuditEntry, LogPosition, SignedEntry, check_hash_chain
from edge.signature import Signature
from trainer.fleet.errors import (
    AmbiguousAuditEntryError,
    NoProbeInEntryError,
    UnknownAuditEntryError,
)
from trainer.workspace import audit_entries
from trainer.workspace.audit_entries import decrypt_detail
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.erasures import can_retain_audit_detail, is_erased
from trainer.workspace.keyring import get_keyring
from trainer.workspace.terminals import TerminalRecord, list_terminals_by_name

logger = logging.getLogger(__name__)

_MAX_STORED_PROBLEM_COUNT = 5
# A refused or repeated request has another outcome, and verifies no signature.
_DECISION_OUTCOMES = ("accept", "reject", "retry")
_ENTRY_ID_PATTERN = r"(?P<terminal>.+):(?P<number>[0-9]{1,18})(?:\.(?P<hash>[0-9a-f]+))?"
_LIST_ENTRIES_REMEDY = "see `padsign audit --list`"


def import_audit_entries(
    workspace: Workspace, terminal: TerminalRecord, records: Iterable[SignedEntry]
) -> list[tuple[AuditEntry, AuditDetail | None]]:
    """Store and return the new entries, and add them to `terminal.outcome_counts`.

    An entry with an invalid signature is skipped, so the integrity check reports it as missing.
    """
    keyring = get_keyring(workspace)
    new_entries = []
    for record in records:
        entry = record.verify_entry(terminal.keys)
        if entry is None:
            continue
        stored_record = record
        if not can_retain_audit_detail(workspace, entry.subject_id):
            stored_record = SignedEntry(record.signed, None)
        detail = decrypt_detail(keyring, entry, stored_record)
        user_name = detail.user if detail else None
        if not audit_entries.add_audit_entry(workspace, terminal, entry, stored_record, user_name):
            continue
        if entry.kind == "verification" and entry.outcome in _DECISION_OUTCOMES:
            outcome_counts = terminal.outcome_counts
            outcome_counts[entry.outcome] = outcome_counts.get(entry.outcome, 0) + 1
        new_entries.append((entry, detail))
    return new_entries


def record_log_problems(
    workspace: Workspace, terminal: TerminalRecord, last_uploaded_entry: LogPosition
) -> None:
    """Check the new entries into `terminal.log_problems`, so that `fleet` need not read the log."""
    start_position = terminal.acknowledged_position or LogPosition()
    if last_uploaded_entry.number <= start_position.number:
        rows = audit_entries.list_rows_by_number(workspace, terminal, last_uploaded_entry.number)
        has_forked = len(rows) > 1
        if not has_forked:
            return
        start_position = LogPosition()
    problems = find_log_problems(workspace, terminal, (start_position, last_uploaded_entry))
    new_problems = list(islice(problems, _MAX_STORED_PROBLEM_COUNT))
    if new_problems:
        logger.info("the audit log of %s fails its integrity check", terminal.keys.fingerprint)
    distinct_problems = list(dict.fromkeys(terminal.log_problems + new_problems))
    terminal.log_problems = distinct_problems[-_MAX_STORED_PROBLEM_COUNT:]


def find_log_problems(
    workspace: Workspace,
    terminal: TerminalRecord,
    bounds: tuple[LogPosition, LogPosition] | None = None,
) -> Iterator[str]:
    """Describe each fault in the hash chain between `bounds`, or in the whole log."""
    bounds = bounds or (LogPosition(), terminal.acknowledged_position or LogPosition())
    rows = audit_entries.iter_rows_after(workspace, terminal, bounds[0].number)
    records = ((row.number, row.record) for row in rows)
    return check_hash_chain(
        records, terminal.keys, bounds, partial(is_erased, workspace), terminal.lost_entry_ranges
    )


def find_index_mismatches(workspace: Workspace, terminal: TerminalRecord) -> Iterator[str]:
    """Describe each entry that a search by user, or an erasure, would not find."""
    keyring = get_keyring(workspace)
    for row in audit_entries.iter_terminal_rows(workspace, terminal):
        try:
            entry = parse_unverified_message("audit entry", row.record.signed, AuditEntry)
        except InvalidMessageError:  # `find_log_problems` reports it.
            continue
        detail = decrypt_detail(keyring, entry, row.record)
        if row.subject_id != entry.subject_id or (detail and detail.user != row.user_name):
            yield f"entry {row.number} is filed under the wrong user"


def iter_audit_entries(
    workspace: Workspace, terminal: TerminalRecord, user_name: str | None = None
) -> Iterator[tuple[AuditEntry, AuditDetail | None]]:
    """Yield the entries with a valid signature in order: all, or those of `user_name`."""
    keyring = get_keyring(workspace)
    for row in audit_entries.iter_terminal_rows(workspace, terminal, user_name):
        if entry := row.record.verify_entry(terminal.keys):
            yield entry, decrypt_detail(keyring, entry, row.record)


def find_audit_entry(
    workspace: Workspace, entry_id: str
) -> tuple[TerminalRecord, AuditEntry, AuditDetail | None]:
    """`entry_id` is TERMINAL:NUMBER. A reused name or a forked log needs `.HASH` after it."""
    id_match = re.fullmatch(_ENTRY_ID_PATTERN, entry_id)
    if not id_match:
        raise InvalidArgumentError(
            f"{entry_id!r} is no entry", "give TERMINAL:NUMBER from `padsign audit --list`"
        )
    keyring = get_keyring(workspace)
    entries_by_hash = {}
    for terminal in list_terminals_by_name(workspace, id_match["terminal"]):
        for row in audit_entries.list_rows_by_number(workspace, terminal, int(id_match["number"])):
            hash_prefix = row.record.hash[:4].hex()
            entry = row.record.verify_entry(terminal.keys)
            if entry and id_match["hash"] in (None, hash_prefix):
                detail = decrypt_detail(keyring, entry, row.record)
                entries_by_hash[hash_prefix] = (terminal, entry, detail)
    if not entries_by_hash:
        raise UnknownAuditEntryError(f"{entry_id} has not been collected", _LIST_ENTRIES_REMEDY)
    if len(entries_by_hash) > 1:
        choices = " or ".join(
            f"{id_match['terminal']}:{id_match['number']}.{hash_prefix} "
            f"({entry.kind}, {detail and detail.user}, {entry.clock})"
            for hash_prefix, (_, entry, detail) in entries_by_hash.items()
        )
        raise AmbiguousAuditEntryError(f"{entry_id} names several entries", f"choose {choices}")
    return next(iter(entries_by_hash.values()))


def find_verification_entry(
    workspace: Workspace, entry_id: str
) -> tuple[TerminalRecord, AuditEntry, AuditDetail]:
    """Like `find_audit_entry`, but the entry must be a verification that holds its probe."""
    terminal, entry, detail = find_audit_entry(workspace, entry_id)
    if entry.kind != "verification" or not (detail and detail.signatures):
        raise NoProbeInEntryError(
            f"{entry_id} holds no questioned signature: it is not a verification, nobody signed, "
            "or its ink was erased",
            _LIST_ENTRIES_REMEDY,
        )
    return terminal, entry, detail


def deserialise_detail_signatures(detail: AuditDetail) -> tuple[Signature, ...]:
    return deserialise_references(detail.user, detail.signatures or b"")
