"""A versioned SQLite file: the base of the desktop's workspace and of a terminal's databases."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec

from edge.common.files import is_existing_path, is_regular_file
from edge.errors import InvalidArgumentError, PadsignError

logger = logging.getLogger(__name__)

_BUSY_TIMEOUT_S = 30


class DatabaseAbsentError(PadsignError):
    """The directory has no database, or has one whose setup was never completed."""

    code = "database_absent"


class DatabaseVersionError(PadsignError):
    code = "database_too_new"

    def __init__(self, path: Path, *, file_version: int, supported_version: int) -> None:
        super().__init__(
            f"{path} has format {file_version} and this padsign reads {supported_version}",
            "upgrade padsign",
        )


class Database:
    FILE_NAME: ClassVar[str]
    FORMAT_VERSION: ClassVar[int] = 2
    SCHEMA: ClassVar[str]  # creates format 1
    MIGRATION: ClassVar[str]  # turns format 1 into format 2, in a new database too
    LAYOUT_PRAGMAS: ClassVar[str] = "PRAGMA page_size = 16384;"  # suits rows that hold a model
    ABSENT_CAUSE: ClassVar[str]  # of DatabaseAbsentError, with a {directory} field
    ABSENT_REMEDY: ClassVar[str]

    def __init__(self, directory: Path, *, create: bool = False, dry_run: bool = False) -> None:
        """Open the database and migrate it. With `dry_run`, closing it undoes the migration."""
        self.directory = directory
        self._is_writing = False
        path = directory / self.FILE_NAME
        if create:
            if is_regular_file(directory):
                raise InvalidArgumentError(f"{directory} is a file", "name a directory")
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not is_existing_path(path):
                path.touch(mode=0o600)
        elif not is_existing_path(path):
            raise self._create_absent_error()
        self.sql = sqlite3.connect(
            path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
        )
        try:
            self._initialise_schema(path, create=create, dry_run=dry_run)
        except BaseException:
            self.sql.close()
            raise

    def _create_absent_error(self) -> DatabaseAbsentError:
        cause = self.ABSENT_CAUSE.format(directory=self.directory)
        return DatabaseAbsentError(cause, self.ABSENT_REMEDY)

    def _initialise_schema(self, path: Path, *, create: bool, dry_run: bool) -> None:
        self.sql.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;"
            "PRAGMA temp_store = MEMORY;"
        )
        version = self.fetch_scalar("PRAGMA user_version")
        if version > self.FORMAT_VERSION:
            raise DatabaseVersionError(
                path, file_version=version, supported_version=self.FORMAT_VERSION
            )
        if version == 0:
            if not create:
                raise self._create_absent_error()
            self.sql.executescript(
                f"{self.LAYOUT_PRAGMAS} PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
                "CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);"
                f"{self.SCHEMA} PRAGMA user_version = 1; COMMIT;"
            )
        if version < self.FORMAT_VERSION:
            self._migrate_format(dry_run=dry_run)
            if version > 0 and not dry_run:
                logger.info(
                    "migrated %s from format %d to %d", self.FILE_NAME, version, self.FORMAT_VERSION
                )

    def _migrate_format(self, *, dry_run: bool) -> None:
        self.sql.autocommit = True  # Otherwise `executescript` commits the open transaction.
        self.sql.execute("BEGIN IMMEDIATE")
        if self.fetch_scalar("PRAGMA user_version") == 1:  # Another process may have migrated it.
            self.sql.executescript(f"{self.MIGRATION} PRAGMA user_version = {self.FORMAT_VERSION};")
            self._is_writing = True
            self.migrate_rows()
            self._is_writing = False
        if not dry_run:
            self.sql.execute("COMMIT")
        self.sql.autocommit = sqlite3.LEGACY_TRANSACTION_CONTROL

    def migrate_rows(self) -> None:
        """Run the steps of the migration that SQL cannot express, in its transaction."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sql.close()

    @contextmanager
    def open_transaction(self, *, writing: bool = True) -> Iterator[None]:
        """Commit on success, and roll back on an exception. Transactions do not nest.

        With `writing=False`, every query reads one snapshot and no writer is blocked.
        """
        self.sql.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        self._is_writing = writing
        try:
            with self.sql:
                yield
        finally:
            self._is_writing = False

    def execute_write(self, query: str, *values: object) -> sqlite3.Cursor:
        """Run a statement that changes rows. It requires a writing `open_transaction()`."""
        if not (self._is_writing and self.sql.in_transaction):
            raise RuntimeError(f"a writing transaction must be open to execute {query!r}")
        return self.sql.execute(query, values)

    def fetch_scalar(self, query: str, *values: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        row = self.sql.execute(query, values).fetchone()
        return None if row is None else row[0]

    def fetch_column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.sql.execute(query, values)]

    def checkpoint_wal(self) -> bool:
        """Remove every old page from the write-ahead log. Return False if a reader prevents it."""
        return not self.fetch_scalar("PRAGMA wal_checkpoint(TRUNCATE)")

    def encode(self, label: str, value: object) -> bytes:
        return msgspec.msgpack.encode(value)

    def decode[T](self, label: str, data: bytes, value_type: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(data, type=value_type)
        except msgspec.DecodeError as error:
            raise sqlite3.DatabaseError(f"its {label} record is damaged: {error}") from None

    def get_metadata[T](self, name: str, value_type: type[T]) -> T | None:
        data = self.fetch_scalar("SELECT value FROM facts WHERE name = ?", name)
        return None if data is None else self.decode(name, data, value_type)

    def get_required_metadata[T](self, name: str, value_type: type[T]) -> T:
        """Return a value that setup stores. Raise DatabaseAbsentError if it is missing."""
        value = self.get_metadata(name, value_type)
        if value is None:
            raise self._create_absent_error()
        return value

    def set_metadata(self, name: str, value: object) -> None:
        self.execute_write("REPLACE INTO facts VALUES (?, ?)", name, self.encode(name, value))
