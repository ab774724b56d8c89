"""Commands on an absent, existing, newer or corrupt workspace."""

import sqlite3
from contextlib import closing

from trainer.workspace.database import Workspace


def test_command_without_workspace_suggests_init(empty_deployment):
    assert "padsign init" in empty_deployment.run_trainer("train", status=2).stderr


def test_terminal_command_without_state_suggests_pair(empty_deployment):
    assert "padsign-edge pair" in empty_deployment.run_edge("status", status=2).stderr


def test_init_of_existing_workspace_changes_nothing(deployment):
    expected_dump = deployment.dump_databases()

    (record,) = deployment.run_trainer("init", "--json").records

    assert not record["created"]
    assert deployment.dump_databases() == expected_dump


def test_command_on_newer_workspace_suggests_upgrade(deployment):
    database_path = deployment.workspace_directory / Workspace.FILE_NAME
    with closing(sqlite3.connect(database_path)) as connection:
        connection.execute("PRAGMA user_version = 99")

    assert "upgrade padsign" in deployment.run_trainer("train", status=2).stderr


def test_init_of_corrupt_workspace_fails_without_overwriting(deployment):
    corrupt_content = b"not a database" * 99
    database_path = deployment.workspace_directory / Workspace.FILE_NAME
    database_path.write_bytes(corrupt_content)

    assert "database cannot be used" in deployment.run_trainer("init", status=2).stderr
    assert database_path.read_bytes() == corrupt_content


def test_push_to_workspace_directory_fails(deployment):
    result = deployment.run_trainer("push", deployment.workspace_directory, status=2)

    assert "is the workspace" in result.stderr
