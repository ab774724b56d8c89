"""A terminal's identity and the contents of its updates. Only pairing and updates write here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import replace
from typing import Literal

import msgspec

from edge.common.crypto import SecretKeys
from edge.errors import CorruptRecordError
from edge.protocol.locks import LOCKS_MIGRATION, get_subject_locks, merge_locks, select_locks
from edge.protocol.manifest import Certificate, ManifestHeader
from edge.protocol.payloads import (
    FleetUserId,
    LockRecord,
    TerminalRules,
    Tombstone,
    UserRecord,
    compute_id_tag,
)
from edge.protocol.update_plan import InstalledUpdate
from edge.storage.encrypted_database import EncryptedDatabase


class TerminalIdentity(msgspec.Struct, frozen=True):
    name: str
    # Of the installed update, or else of the update that the terminal was paired with.
    header: ManifestHeader = msgspec.field(name="head")
    secret_keys: SecretKeys = msgspec.field(name="secret")

    @property
    def root_key(self) -> bytes:
        """The fleet's root key, which is pinned at pairing."""
        return self.header.root_key

    @property
    def desktop_certificate(self) -> Certificate:
        return self.header.certificate


class _InstalledRecord(msgspec.Struct, frozen=True):
    """It exists once an update is installed. That update's header is in TerminalIdentity.

    Format 1 also stored a copy of the header here, which decoding ignores.
    """

    groups: tuple[str, ...]


class ModelStore(EncryptedDatabase):
    FILE_NAME = "terminal.sqlite"
    SCHEMA = """
        CREATE TABLE users (
            person BLOB PRIMARY KEY, name_key BLOB NOT NULL UNIQUE, name BLOB NOT NULL
        ) WITHOUT ROWID;
        CREATE TABLE models (
            person BLOB PRIMARY KEY REFERENCES users ON DELETE CASCADE, user BLOB NOT NULL
        );
        -- Models that this release cannot run, kept for a later release.
        CREATE TABLE refused (
            person BLOB PRIMARY KEY REFERENCES users ON DELETE CASCADE, user BLOB NOT NULL
        );
        CREATE TABLE locks (
            person BLOB REFERENCES users ON DELETE CASCADE, id BLOB, lifted INTEGER NOT NULL,
            PRIMARY KEY (person, id)
        ) WITHOUT ROWID;
        -- Locks that the desktop no longer sends, because it was restored from a backup.
        CREATE TABLE forgotten_locks (
            person BLOB REFERENCES users ON DELETE CASCADE, id BLOB, PRIMARY KEY (person, id)
        ) WITHOUT ROWID;
        -- Never deleted. `known` is 0 if the last full snapshot lacked the tombstone.
        CREATE TABLE tombstones (
            person BLOB PRIMARY KEY, tag BLOB NOT NULL, held INTEGER NOT NULL,
            known INTEGER NOT NULL
        ) WITHOUT ROWID;
        CREATE INDEX forgotten ON tombstones (known) WHERE NOT known;
        -- Subjects whose history must be reconciled after an update, even after a power cut.
        CREATE TABLE to_tidy (person BLOB PRIMARY KEY) WITHOUT ROWID;
        CREATE TRIGGER leaving AFTER DELETE ON users
        BEGIN INSERT OR IGNORE INTO to_tidy VALUES (old.person); END;
    """
    MIGRATION = f"""
        {LOCKS_MIGRATION}
        -- Keyed hashes of the ids in all of the fleet's groups.
        CREATE TABLE fleet_ids (person BLOB PRIMARY KEY, tag BLOB NOT NULL) WITHOUT ROWID;
        CREATE INDEX fleet_ids_by_tag ON fleet_ids (tag);
    """
    ABSENT_CAUSE = "the terminal at {directory} is not paired"
    ABSENT_REMEDY = "run `padsign-edge pair DRIVE --name NAME`, or name its directory with --state"

    def get_identity(self) -> TerminalIdentity:
        return self.get_required_metadata("identity", TerminalIdentity)

    def find_identity(self) -> TerminalIdentity | None:
        """Return None before pairing."""
        return self.get_metadata("identity", TerminalIdentity)

    def set_identity(self, identity: TerminalIdentity) -> None:
        self.set_metadata("identity", identity)

    def get_installed_update(self) -> InstalledUpdate | None:
        """Return None before the first update.

        If the record is corrupt, the result has no groups, so the next update is a full snapshot.
        It still has the header, so rollback protection still applies.
        """
        try:
            record = self.get_metadata("installed", _InstalledRecord)
        except CorruptRecordError:
            record = _InstalledRecord(groups=())
        if record is None:
            return None
        return InstalledUpdate(self.get_identity().header, record.groups)

    def set_installed_update(
        self, update: InstalledUpdate, problems: list[str], resolved_subject_ids: Iterable[bytes]
    ) -> None:
        """Record `update` as installed. It is unfinished until `mark_update_finished`."""
        self.set_identity(replace(self.get_identity(), header=update.header))
        self.set_metadata("installed", _InstalledRecord(update.groups))
        self.set_metadata("problems", problems)
        self.set_metadata("unfinished", list(resolved_subject_ids))

    def get_update_problems(self) -> list[str]:
        return self.get_metadata_if_intact("problems", list[str]) or []

    def get_unfinished_resolved_ids(self) -> list[bytes] | None:
        """Return the subject ids that the installed update resolved, or None if it is finished."""
        return self.get_metadata_if_intact("unfinished", list[bytes])

    def mark_update_finished(self) -> None:
        self.execute_write("DELETE FROM facts WHERE name = 'unfinished'")

    def get_serial(self) -> int:
        """Return the serial of the installed update, or 0 if there is none."""
        installed = self.get_installed_update()
        return installed.header.metadata.serial if installed else 0

    def get_rules(self) -> TerminalRules:
        return self.get_metadata("rules", TerminalRules) or TerminalRules()

    def set_rules(self, rules: TerminalRules) -> None:
        self.set_metadata("rules", rules)

    def get_data_version(self) -> int:
        """Return a number that changes when another connection commits."""
        return int(self.fetch_scalar("PRAGMA data_version"))

    def find_subject_id(self, name: str) -> bytes | None:
        query = "SELECT person FROM users WHERE name_key = ?"
        return self.fetch_scalar(query, self.compute_blind_index(name))

    def has_subject(self, subject_id: bytes) -> bool:
        return bool(self.fetch_scalar("SELECT 1 FROM users WHERE person = ?", subject_id))

    def get_user_name(self, subject_id: bytes) -> str | None:
        ciphertext = self.fetch_scalar("SELECT name FROM users WHERE person = ?", subject_id)
        return self.decode_if_intact(f"name {subject_id.hex()}", ciphertext, str)

    def find_subject_ids_by_name(self, name: str) -> list[bytes]:
        """Return the fleet's subjects with `name` or a conflicting id, as of the last update."""
        id_key = self.get_rules().id_key
        if id_key is None:
            return []
        tag = compute_id_tag(id_key, name)
        return self.fetch_column("SELECT person FROM fleet_ids WHERE tag = ?", tag)

    def put_fleet_id(self, fleet_id: FleetUserId) -> None:
        subject_id = fleet_id.subject_id
        self.execute_write("DELETE FROM fleet_ids WHERE person = ?", subject_id)
        if fleet_id.tag and not self.get_tombstone(subject_id):
            self.execute_write("INSERT INTO fleet_ids VALUES (?, ?)", subject_id, fleet_id.tag)

    def is_corrupt(self, subject_id: bytes) -> bool:
        """Return whether the subject's name, its blind index or a model has been altered."""
        if not self.has_subject(subject_id):
            return False
        try:
            self._read_user("models", subject_id)
            self._read_user("refused", subject_id)
        except CorruptRecordError:
            return True
        name = self.get_user_name(subject_id)
        return name is None or self.find_subject_id(name) != subject_id

    def list_subject_ids_after(self, subject_id: bytes, limit: int) -> list[bytes]:
        query = "SELECT person FROM users WHERE person > ? ORDER BY person LIMIT ?"
        return self.fetch_column(query, subject_id, limit)

    def list_subject_ids_with_model(self, limit: int | None) -> list[bytes]:
        return self.fetch_column("SELECT person FROM models LIMIT ?", limit or -1)

    def get_user(self, name: str) -> UserRecord | None:
        """Return None if the user is unknown or has no supported model, as before training."""
        user = self._read_user("models", self.find_subject_id(name))
        return user if user and user.name == name else None

    def count_models(self) -> int:
        return int(self.fetch_scalar("SELECT count(*) FROM models"))

    def list_unsupported_subject_ids(self) -> list[bytes]:
        return self.fetch_column("SELECT person FROM refused")

    def get_unsupported_user(self, subject_id: bytes) -> UserRecord | None:
        return self._read_user("refused", subject_id)

    def _read_user(
        self, table: Literal["models", "refused"], subject_id: bytes | None
    ) -> UserRecord | None:
        ciphertext = self.fetch_scalar(f"SELECT user FROM {table} WHERE person = ?", subject_id)
        if not subject_id or not ciphertext:
            return None
        return self.decode(f"user {subject_id.hex()}", ciphertext, UserRecord)

    def get_tombstone(self, subject_id: bytes) -> Tombstone | None:
        query = "SELECT tag, held FROM tombstones WHERE person = ?"
        row = self.sql.execute(query, (subject_id,)).fetchone()
        return Tombstone(subject_id, tag=row[0], has_legal_hold=bool(row[1])) if row else None

    def list_unacknowledged_tombstones(self) -> list[Tombstone]:
        rows = self.sql.execute("SELECT person, tag, held FROM tombstones WHERE NOT known")
        return [Tombstone(subject_id, tag, bool(is_held)) for subject_id, tag, is_held in rows]

    def list_unacknowledged_locks(self) -> list[LockRecord]:
        return list(select_locks(self, "WHERE (person, id) IN forgotten_locks"))

    def put_user(self, name: str, user: UserRecord, *, runnable: bool) -> None:
        """Store `user`. If the model is not `runnable`, the old one stays unless it is obsolete."""
        subject_id = user.subject_id
        name_key = self.compute_blind_index(name)
        self.execute_write(
            "DELETE FROM users WHERE name_key = ? AND person != ?", name_key, subject_id
        )
        if self.get_tombstone(subject_id):
            return
        self.execute_write(
            "INSERT INTO users VALUES (?, ?, ?) ON CONFLICT (person) "
            "DO UPDATE SET name_key = excluded.name_key, name = excluded.name",
            subject_id,
            name_key,
            self.encode(f"name {subject_id.hex()}", name),
        )
        self._put_locks(user)
        self._put_model(user, runnable=runnable)

    def _put_locks(self, user: UserRecord) -> None:
        subject_id = user.subject_id
        merge_locks(self, user.locks)
        for lock in user.locks:  # The desktop's record of a lock's origin is authoritative.
            query = "UPDATE locks SET by_desktop = ? WHERE person = ? AND id = ?"
            self.execute_write(query, lock.by_desktop, subject_id, lock.id)
        self.execute_write("DELETE FROM forgotten_locks WHERE person = ?", subject_id)
        for lock in set(get_subject_locks(self, subject_id)) - set(user.locks):
            self.execute_write("INSERT INTO forgotten_locks VALUES (?, ?)", subject_id, lock.id)

    def _put_model(self, user: UserRecord, *, runnable: bool) -> None:
        subject_id = user.subject_id
        is_old_model_obsolete = (
            user.replaced_after_serial is not None
            and self.get_serial() <= user.replaced_after_serial
        )
        self.execute_write("DELETE FROM refused WHERE person = ?", subject_id)
        if runnable or is_old_model_obsolete:
            self.execute_write("DELETE FROM models WHERE person = ?", subject_id)
        if user.model:
            table = "models" if runnable else "refused"
            ciphertext = self.encode(f"user {subject_id.hex()}", user)
            self.execute_write(f"INSERT INTO {table} VALUES (?, ?)", subject_id, ciphertext)

    def delete_user(self, subject_id: bytes) -> None:
        self.execute_write("DELETE FROM users WHERE person = ?", subject_id)

    def apply_tombstone(self, tombstone: Tombstone) -> None:
        subject_id = tombstone.subject_id
        is_changed = self.get_tombstone(subject_id) != tombstone
        row = (subject_id, tombstone.tag, tombstone.has_legal_hold)
        self.execute_write("REPLACE INTO tombstones VALUES (?, ?, ?, 1)", *row)
        if is_changed:
            self.execute_write("INSERT OR IGNORE INTO to_tidy VALUES (?)", subject_id)
            self.delete_user(subject_id)
            self.put_fleet_id(FleetUserId(subject_id, None))

    @contextmanager
    def install_full_snapshot(self) -> Iterator[None]:
        """After the block, delete each user for whom it did not call `add_to_snapshot`.

        On an exception, the transaction's rollback drops the temporary table.
        """
        self.execute_write("CREATE TEMP TABLE snapshot (person BLOB PRIMARY KEY) WITHOUT ROWID")
        self.execute_write("UPDATE tombstones SET known = 0")
        self.execute_write("DELETE FROM fleet_ids")
        yield
        self.execute_write("DELETE FROM users WHERE person NOT IN snapshot")
        self.execute_write("DROP TABLE snapshot")

    def add_to_snapshot(self, subject_id: bytes) -> None:
        self.execute_write("INSERT OR IGNORE INTO snapshot VALUES (?)", subject_id)

    def list_unreconciled_subject_ids(self) -> list[bytes]:
        """Return the deleted or erased subjects whose history has not been purged."""
        return self.fetch_column("SELECT person FROM to_tidy")

    def mark_reconciled(self, subject_ids: Iterable[bytes]) -> None:
        for subject_id in subject_ids:
            self.execute_write("DELETE FROM to_tidy WHERE person = ?", subject_id)
