"""The data that originates at a terminal: attempts, locks, enrolments, results and the audit log.

It is a separate file from the model store, so that a long update blocks no verification.
"""

import msgspec

from edge.protocol.locks import LOCKS_MIGRATION, select_locks
from edge.protocol.payloads import LockRecord
from edge.protocol.receipt import EnrolmentRecord
from edge.storage.boot_time import BootTimestamp
from edge.storage.encrypted_database import EncryptedDatabase
from edge.verification.policy import DELAY_FAILURE_COUNT

# Separate limits, so that rejected probes cannot evict the replay descriptor of an accepted one.
_MAX_ACCEPTED_ATTEMPTS = 1000
_MAX_REJECTED_ATTEMPTS = 100
MAX_STORED_RESULTS = 10_000
_SCAN_CURSOR_KEY = "integrity cursor"
_PRESSURE_PADS_KEY = "pads with pressure"
_PERSONAL_TABLES = ("misses", "attempts", "refreshed", "enrolled", "results", "corrupt_users")


class FailureCount(msgspec.Struct, frozen=True):
    """Consecutive non-matches since the last acceptance, lock or unlock."""

    count: int = 0
    last_failure_time: BootTimestamp = msgspec.field(name="last", default=BootTimestamp("", 0.0))


class LocalEnrolment(msgspec.Struct, frozen=True):
    enrolment: EnrolmentRecord
    model: bytes


class HistoryDatabase(EncryptedDatabase):
    FILE_NAME = "history.sqlite"
    LAYOUT_PRAGMAS = "PRAGMA auto_vacuum = FULL;"  # Pruning the log then shrinks the file.
    SCHEMA = """
        CREATE TABLE misses (person BLOB PRIMARY KEY, misses BLOB NOT NULL) WITHOUT ROWID;
        CREATE TABLE attempts (
            id INTEGER PRIMARY KEY, person BLOB NOT NULL, accepted INTEGER NOT NULL,
            imprint BLOB NOT NULL
        );
        CREATE INDEX attempts_by_person ON attempts (person, accepted);
        CREATE TABLE refreshed (
            id INTEGER PRIMARY KEY, person BLOB NOT NULL, model TEXT NOT NULL, trace BLOB NOT NULL
        );
        CREATE INDEX refreshed_by_person ON refreshed (person);
        -- Set or released here. A row is deleted when an update includes it.
        CREATE TABLE locks (
            person BLOB, id BLOB, lifted INTEGER NOT NULL, PRIMARY KEY (person, id)
        ) WITHOUT ROWID;
        CREATE TABLE enrolled (
            person BLOB PRIMARY KEY, name_key BLOB NOT NULL UNIQUE, enrolled BLOB NOT NULL
        );
        CREATE TABLE results (
            id INTEGER PRIMARY KEY, request_key BLOB NOT NULL UNIQUE, person BLOB NOT NULL,
            result BLOB NOT NULL
        );
        CREATE INDEX results_by_person ON results (person);
        CREATE TABLE audit (
            number INTEGER PRIMARY KEY, person BLOB, signed BLOB NOT NULL, detail BLOB
        );
        CREATE INDEX audit_by_person ON audit (person);
    """
    MIGRATION = f"""
        {LOCKS_MIGRATION}
        -- Only non-matches at this terminal create an active lock here.
        UPDATE locks SET by_desktop = 0 WHERE NOT lifted;
        -- Subjects with corrupt rows in the store. Each receipt lists them until they are replaced.
        CREATE TABLE corrupt_users (person BLOB PRIMARY KEY) WITHOUT ROWID;
        -- Blind indices of request ids. They outlive their results, so that none runs twice.
        CREATE TABLE used_request_ids (request_key BLOB PRIMARY KEY) WITHOUT ROWID;
        INSERT INTO used_request_ids SELECT request_key FROM results;
    """
    ABSENT_CAUSE = "the terminal at {directory} has lost its history"
    ABSENT_REMEDY = "delete the directory and pair again"

    def get_failure_count(self, subject_id: bytes) -> FailureCount:
        ciphertext = self.fetch_scalar("SELECT misses FROM misses WHERE person = ?", subject_id)
        if ciphertext is None:
            return FailureCount()
        failures = self.decode_if_intact(f"misses {subject_id.hex()}", ciphertext, FailureCount)
        # A corrupt count is replaced by the highest one that has no delay.
        return failures or FailureCount(DELAY_FAILURE_COUNT - 1)

    def set_failure_count(self, subject_id: bytes, count: int) -> None:
        if count:
            failures = FailureCount(count, BootTimestamp.from_clock())
            ciphertext = self.encode(f"misses {subject_id.hex()}", failures)
            self.execute_write("REPLACE INTO misses VALUES (?, ?)", subject_id, ciphertext)
        else:
            self.execute_write("DELETE FROM misses WHERE person = ?", subject_id)

    def get_replay_descriptors(self, subject_id: bytes) -> bytes:
        """Return the descriptors of the subject's stored attempts, concatenated."""
        label = f"imprint {subject_id.hex()}"
        rows = self.fetch_column("SELECT imprint FROM attempts WHERE person = ?", subject_id)
        return b"".join(self.decode_if_intact(label, row, bytes) or b"" for row in rows)

    def add_attempt(self, subject_id: bytes, replay_descriptor: bytes, *, accepted: bool) -> None:
        ciphertext = self.encode(f"imprint {subject_id.hex()}", replay_descriptor)
        self.execute_write(
            "INSERT INTO attempts VALUES (NULL, ?, ?, ?)", subject_id, accepted, ciphertext
        )
        self.execute_write(
            "DELETE FROM attempts WHERE id IN (SELECT id FROM attempts "
            "WHERE person = ? AND accepted = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            subject_id,
            accepted,
            _MAX_ACCEPTED_ATTEMPTS if accepted else _MAX_REJECTED_ATTEMPTS,
        )

    def get_adapted_templates(self, subject_id: bytes, model_version: str) -> list[bytes]:
        """Return the templates for `model_version`, oldest first. A new model starts with none."""
        query = "SELECT trace FROM refreshed WHERE person = ? AND model = ? ORDER BY id"
        label = f"template {subject_id.hex()}"
        rows = self.fetch_column(query, subject_id, model_version)
        templates = (self.decode_if_intact(label, row, bytes) for row in rows)
        return list(filter(None, templates))

    def add_adapted_template(
        self, subject_id: bytes, model_version: str, template: bytes, max_count: int
    ) -> None:
        ciphertext = self.encode(f"template {subject_id.hex()}", template)
        self.execute_write(
            "INSERT INTO refreshed VALUES (NULL, ?, ?, ?)", subject_id, model_version, ciphertext
        )
        self.execute_write(
            "DELETE FROM refreshed WHERE id IN "
            "(SELECT id FROM refreshed WHERE person = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            subject_id,
            max_count,
        )

    def delete_adapted_templates(self, subject_id: bytes) -> int:
        """Return the number of deleted templates."""
        return self.execute_write("DELETE FROM refreshed WHERE person = ?", subject_id).rowcount

    def list_locks(self) -> list[LockRecord]:
        return list(select_locks(self))

    def delete_lock(self, lock: LockRecord) -> None:
        query = "DELETE FROM locks WHERE person = ? AND id = ?"
        self.execute_write(query, lock.subject_id, lock.id)

    def list_enrolled_subject_ids(self) -> list[bytes]:
        return self.fetch_column("SELECT person FROM enrolled")

    def find_enrolled_subject_id(self, name: str) -> bytes | None:
        query = "SELECT person FROM enrolled WHERE name_key = ?"
        return self.fetch_scalar(query, self.compute_blind_index(name))

    def get_enrolment(self, subject_id: bytes) -> LocalEnrolment | None:
        ciphertext = self.fetch_scalar("SELECT enrolled FROM enrolled WHERE person = ?", subject_id)
        return self.decode_if_intact(f"enrolled {subject_id.hex()}", ciphertext, LocalEnrolment)

    def add_enrolment(self, local_enrolment: LocalEnrolment) -> None:
        subject_id = local_enrolment.enrolment.subject_id
        name_key = self.compute_blind_index(local_enrolment.enrolment.name)
        ciphertext = self.encode(f"enrolled {subject_id.hex()}", local_enrolment)
        self.execute_write(
            "INSERT INTO enrolled VALUES (?, ?, ?)", subject_id, name_key, ciphertext
        )

    def delete_enrolment(self, subject_id: bytes) -> None:
        self.execute_write("DELETE FROM enrolled WHERE person = ?", subject_id)

    def get_result[T](self, request_id: str, value_type: type[T]) -> T | None:
        query = "SELECT result FROM results WHERE request_key = ?"
        ciphertext = self.fetch_scalar(query, self.compute_blind_index(request_id))
        return self.decode_if_intact(f"result {request_id}", ciphertext, value_type)

    def is_request_id_used(self, request_id: str) -> bool:
        query = "SELECT 1 FROM used_request_ids WHERE request_key = ?"
        return bool(self.fetch_scalar(query, self.compute_blind_index(request_id)))

    def add_result(self, request_id: str, subject_id: bytes, result: object) -> None:
        request_key = self.compute_blind_index(request_id)
        ciphertext = self.encode(f"result {request_id}", result)
        cursor = self.execute_write(
            "INSERT INTO results VALUES (NULL, ?, ?, ?)", request_key, subject_id, ciphertext
        )
        last_evicted_id = (cursor.lastrowid or 0) - MAX_STORED_RESULTS
        self.execute_write("DELETE FROM results WHERE id <= ?", last_evicted_id)
        self.execute_write("INSERT OR IGNORE INTO used_request_ids VALUES (?)", request_key)

    def list_corrupt_subject_ids(self) -> list[bytes]:
        return self.fetch_column("SELECT person FROM corrupt_users")

    def set_corrupt_flag(self, subject_id: bytes, is_corrupt: bool) -> None:
        if is_corrupt:
            self.execute_write("INSERT OR IGNORE INTO corrupt_users VALUES (?)", subject_id)
        else:
            self.execute_write("DELETE FROM corrupt_users WHERE person = ?", subject_id)

    def get_scan_cursor(self) -> bytes:
        """Return the subject id after which the next integrity scan starts."""
        return self.get_metadata_if_intact(_SCAN_CURSOR_KEY, bytes) or b""

    def set_scan_cursor(self, subject_id: bytes) -> None:
        self.set_metadata(_SCAN_CURSOR_KEY, subject_id)

    def get_pad_models_with_pressure(self) -> set[str | None]:
        return self.get_metadata_if_intact(_PRESSURE_PADS_KEY, set[str | None]) or set()

    def set_pad_models_with_pressure(self, pad_models: set[str | None]) -> None:
        self.set_metadata(_PRESSURE_PADS_KEY, pad_models)

    def delete_subject_history(self, subject_id: bytes) -> None:
        """Delete all of the subject's rows but audit entries and locks, which the desktop needs."""
        for table in _PERSONAL_TABLES:
            self.execute_write(f"DELETE FROM {table} WHERE person = ?", subject_id)
