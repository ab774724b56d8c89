"""A terminal's audit log: the entries that the desktop has not yet acknowledged."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from edge.common.crypto import compute_digest, sign_message
from edge.protocol.audit import (
    AuditDetail,
    AuditEntry,
    AuditEntryKind,
    LogPosition,
    SignedEntry,
    check_hash_chain,
)
from edge.storage.boot_time import BootTimestamp
from edge.storage.history import HistoryDatabase
from edge.storage.store import ModelStore

logger = logging.getLogger(__name__)

_BATCH_ROW_COUNT = 200  # of one read or transaction, so that a verification is not blocked for long
_BOUNDS_KEY = "log"
_LOGGED_UPDATE_KEY = "logged update"


class AuditLog:
    def __init__(self, store: ModelStore, history: HistoryDatabase) -> None:
        self._store = store
        self._history = history

    def initialise_bounds(self) -> None:
        with self._history.open_transaction():
            self._history.set_metadata(_BOUNDS_KEY, (LogPosition(), LogPosition()))

    def get_bounds(self) -> tuple[LogPosition, LogPosition]:
        """Return the positions of the last pruned entry and the last written entry.

        They are stored with authenticated encryption, so truncation of the log is detected.
        """
        return self._history.get_required_metadata(_BOUNDS_KEY, tuple[LogPosition, LogPosition])

    def append_entry(
        self, kind: AuditEntryKind, outcome: str, detail: AuditDetail | None = None, **fields: Any
    ) -> LogPosition:
        """Sign and store an entry. `fields` are further fields of AuditEntry."""
        identity = self._store.get_identity()
        certificate = identity.desktop_certificate
        last_pruned, last_written = self.get_bounds()
        now = BootTimestamp.from_clock()
        sealed_detail = certificate.keys.seal_message("audit detail", detail) if detail else None
        entry = AuditEntry(
            number=last_written.number + 1,
            previous_hash=last_written.hash,
            kind=kind,
            outcome=outcome,
            clock=datetime.now(UTC).isoformat(timespec="seconds"),
            boot=now.boot_id,
            uptime_s=round(now.uptime_s, 3),
            update=self._store.get_serial(),
            key_generation=certificate.generation,
            detail_digest=compute_digest(sealed_detail) if sealed_detail else None,
            **fields,
        )
        signed = sign_message(identity.secret_keys.signing_key, "audit entry", entry)
        row = (entry.number, entry.subject_id, signed, sealed_detail)
        self._history.execute_write("INSERT INTO audit VALUES (?, ?, ?, ?)", *row)
        position = LogPosition(entry.number, SignedEntry(signed, sealed_detail).hash)
        self._history.set_metadata(_BOUNDS_KEY, (last_pruned, position))
        return position

    def record_applied_update(self, update_id: bytes) -> None:
        """Append the entry for `update_id`, unless an interrupted run has already done so."""
        history = self._history
        with history.open_transaction():
            if history.get_metadata_if_intact(_LOGGED_UPDATE_KEY, bytes) != update_id:
                self.append_entry("update", "applied")
                history.set_metadata(_LOGGED_UPDATE_KEY, update_id)

    def iter_entries(
        self, after_number: int, last_number: int
    ) -> Iterator[tuple[int, SignedEntry]]:
        query = (
            "SELECT number, CAST(signed AS BLOB), CAST(detail AS BLOB) FROM audit "
            f"WHERE number > ? AND number <= ? ORDER BY number LIMIT {_BATCH_ROW_COUNT}"
        )
        while rows := self._history.sql.execute(query, (after_number, last_number)).fetchall():
            for number, signed, sealed_detail in rows:
                yield number, SignedEntry(signed, sealed_detail)
            after_number = rows[-1][0]

    def check_integrity(self) -> list[str]:
        """Return a description of each edited, removed, moved or added entry."""
        with self._history.open_transaction(writing=False):
            last_pruned, last_written = self.get_bounds()
            chain_problems = check_hash_chain(
                self.iter_entries(last_pruned.number, last_written.number),
                self._store.get_identity().secret_keys.public_keys,
                (last_pruned, last_written),
                lambda subject_id: self._store.get_tombstone(subject_id) is not None,
            )
            added_numbers = self._history.fetch_column(
                "SELECT number FROM audit WHERE number <= ? OR number > ?",
                last_pruned.number,
                last_written.number,
            )
            return [*chain_problems, *(f"entry {number} was added" for number in added_numbers)]

    def erase_details(self, subject_id: bytes) -> None:
        self._history.execute_write("UPDATE audit SET detail = NULL WHERE person = ?", subject_id)

    def prune_entries(self, acknowledged: LogPosition) -> None:
        """Delete the entries up to `acknowledged`, if its hash matches this log's entry.

        It may not, because a log that was restored from a copy forks.
        """
        rows = self.iter_entries(acknowledged.number - 1, acknowledged.number)
        if [record.hash for _, record in rows] != [acknowledged.hash]:
            return
        logger.debug("pruning the audit log up to entry %d", acknowledged.number)
        while True:
            with self._history.open_transaction():
                last_pruned, last_written = self.get_bounds()
                rows = self.iter_entries(last_pruned.number, acknowledged.number)
                batch = list(islice(rows, _BATCH_ROW_COUNT))
                if not batch:
                    return
                number, record = batch[-1]
                self._history.execute_write("DELETE FROM audit WHERE number <= ?", number)
                last_pruned = LogPosition(number, record.hash)
                self._history.set_metadata(_BOUNDS_KEY, (last_pruned, last_written))
