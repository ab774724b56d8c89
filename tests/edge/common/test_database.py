import logging

import pytest

from edge.common.database import Database, DatabaseAbsentError, DatabaseVersionError

INSERT_QUERY = "INSERT INTO items VALUES (?)"


class ItemDatabase(Database):
    FILE_NAME = "items.sqlite"
    SCHEMA = "CREATE TABLE items (value INTEGER);"
    MIGRATION = ""
    ABSENT_CAUSE = "there is no database at {directory}"
    ABSENT_REMEDY = "create one"


@pytest.fixture
def database(tmp_path):
    with ItemDatabase(tmp_path, create=True) as database:
        yield database


def test_write_in_transaction_is_committed(database):
    with database.open_transaction():
        assert database.execute_write(INSERT_QUERY, 7).rowcount == 1

    assert database.fetch_column("SELECT value FROM items") == [7]


def test_write_after_transaction_raises(database):
    with database.open_transaction():
        pass

    with pytest.raises(RuntimeError):
        database.execute_write(INSERT_QUERY, 7)


def test_write_in_reading_transaction_raises(database):
    with database.open_transaction(writing=False), pytest.raises(RuntimeError):
        database.execute_write(INSERT_QUERY, 7)


def test_metadata_write_without_transaction_raises(database):
    with pytest.raises(RuntimeError):
        database.set_metadata("name", 7)


def test_directory_without_database_raises_absent_error(tmp_path):
    with pytest.raises(DatabaseAbsentError):
        ItemDatabase(tmp_path)


def test_newer_format_raises_version_error(database):
    database.sql.execute("PRAGMA user_version = 99")

    with pytest.raises(DatabaseVersionError):
        ItemDatabase(database.directory)


def test_migration_is_logged_but_creation_is_not(tmp_path, caplog):
    caplog.set_level(logging.INFO, "edge")
    with ItemDatabase(tmp_path, create=True) as database:
        database.sql.execute("PRAGMA user_version = 1")

    with ItemDatabase(tmp_path):
        assert caplog.messages == ["migrated items.sqlite from format 1 to 2"]
