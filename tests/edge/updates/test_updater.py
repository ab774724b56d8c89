"""Which updates a terminal applies, and its recovery from an interrupted one."""

import logging
import shutil
import sqlite3

import pytest

from edge.protocol import errors
from edge.protocol.drive import UpdateDrive
from edge.storage.state import TerminalState
from edge.updates import updater
from tests.helpers.updates import (
    STORE_PATTERN,
    assert_update_command_fails,
    assert_update_rejected,
    get_rejection_error,
    list_chunk_paths,
    push_three_chunks,
    read_directory_bytes,
    run_update,
)
from trainer.workspace.database import Workspace


@pytest.fixture
def older_drive(deployment):
    """A copy of the drive from before the installed update."""
    directory = shutil.copytree(deployment.drive_directory, deployment.directory / "old")
    deployment.sync_terminal()
    return directory


@pytest.fixture
def unfinished_update(deployment, monkeypatch):
    """The store has committed an update, and the steps after the commit have failed."""
    deployment.run_trainer("push", deployment.drive_directory)
    with monkeypatch.context() as patch:
        patch.setattr(TerminalState, "reconcile_history", raise_disk_full)
        deployment.run_edge("update", deployment.drive_directory, status=2)


def raise_disk_full(*_):
    raise sqlite3.OperationalError("database or disk is full")


def test_update_applied_twice_changes_nothing(deployment):
    original_databases = deployment.dump_databases()

    (record,) = run_update(deployment).records

    assert (record["applied"], record["users"], record["receipt"]) == (False, 1, True)
    assert deployment.dump_databases() == original_databases


def test_rollback_protection_rejects_older_update(deployment, older_drive, caplog):
    assert_update_command_fails(deployment, older_drive, "older than the installed")

    assert "refused an update: rollback" in caplog.messages


def test_rollback_protection_survives_corrupt_installed_record(deployment, older_drive):
    with TerminalState(deployment.state_directory) as state:
        state.store.sql.execute("UPDATE facts SET value = zeroblob(99) WHERE name = 'installed'")

    assert_update_rejected(deployment, errors.RollbackError, older_drive)


def test_drive_of_another_fleet_is_rejected_and_not_written(deployment):
    other_workspace = deployment.directory / "other"
    other_drive = deployment.directory / "foreign"
    deployment.run_trainer("init", "--workspace", other_workspace)
    deployment.run_trainer("--workspace", other_workspace, "push", other_drive)
    original_files = read_directory_bytes(other_drive)

    assert_update_rejected(deployment, errors.FleetMismatchError, other_drive)
    with pytest.raises(errors.FleetMismatchError):
        updater.pair_terminal(deployment.state_directory, UpdateDrive(other_drive), "x")

    assert read_directory_bytes(other_drive) == original_files


def test_retired_key_is_rejected_despite_higher_serial(deployment):
    old_workspace = shutil.copytree(deployment.workspace_directory, deployment.directory / "copy")
    old_key_drive = deployment.directory / "old-key-drive"
    with Workspace(old_workspace) as workspace, workspace.open_transaction():
        workspace.set_metadata("serial", 2**62)
    deployment.run_trainer("push", old_key_drive, "--workspace", old_workspace)
    deployment.run_edge("update", old_key_drive)
    deployment.run_trainer("keys", "rotate")
    deployment.sync_terminal()
    deployment.run_trainer("push", old_key_drive, "--workspace", old_workspace)

    assert_update_rejected(deployment, errors.RetiredKeyError, old_key_drive)

    result = deployment.run_trainer(
        "collect", old_key_drive, "--workspace", old_workspace, "--json"
    )
    (record,) = result.records
    assert (record["terminals"], record["entries"]) == ([], 0)


def test_drive_without_update_is_rejected_and_not_written(deployment):
    directory = deployment.directory / "ada"
    original_files = read_directory_bytes(directory)

    assert_update_command_fails(deployment, directory, "holds no padsign update")

    assert read_directory_bytes(directory) == original_files


def test_unmounted_drive_is_rejected(deployment):
    assert_update_command_fails(deployment, deployment.directory / "absent", "is mounted")


def test_changed_byte_or_missing_file_rejects_whole_update(deployment, monkeypatch):
    push_three_chunks(deployment)
    monkeypatch.setattr(updater, "write_receipt", lambda *_: (False, None))
    original_store = deployment.dump_databases(STORE_PATTERN)
    drive = UpdateDrive(deployment.drive_directory)

    with TerminalState(deployment.state_directory) as state:
        state.history.sql.execute("PRAGMA synchronous = OFF")
        for path in [drive.root / "padsign/manifest", *list_chunk_paths(deployment)]:
            original = path.read_bytes()
            for index in range(0, len(original), 1 + len(original) // 2000 * 10):
                changed = bytearray(original)
                changed[index] ^= 1
                path.write_bytes(changed)
                assert updater.apply_update(state, drive).rejection_error
            for resized in (original + b"\0", original[:-1], b""):
                path.write_bytes(resized)
                assert updater.apply_update(state, drive).rejection_error
            path.unlink()
            assert_update_command_fails(deployment, drive.root, "padsign push")
            path.write_bytes(original)

    assert deployment.dump_databases(STORE_PATTERN) == original_store
    assert run_update(deployment).records[0]["policy"] == "strict"


def test_chunk_replaced_during_update_is_rejected(deployment, monkeypatch):
    push_three_chunks(deployment)
    read_chunk = UpdateDrive.read_chunk

    def read_and_replace_chunks(drive, name):
        data = read_chunk(drive, name)
        for path in list_chunk_paths(deployment):
            path.write_bytes(data)
        return data

    monkeypatch.setattr(UpdateDrive, "read_chunk", read_and_replace_chunks)

    error = assert_update_rejected(deployment, errors.DriveCorruptError)
    assert "not the one that was signed" in error.reason


def test_update_larger_than_free_space_is_rejected(deployment, monkeypatch):
    push_three_chunks(deployment)
    monkeypatch.setattr(TerminalState, "get_free_bytes", lambda _: 1000)

    assert_update_rejected(deployment, errors.InsufficientSpaceError)


def test_rejected_update_truncates_write_ahead_log(deployment):
    push_three_chunks(deployment)
    max(list_chunk_paths(deployment), key=lambda path: path.stat().st_size).write_bytes(b"")

    with TerminalState(deployment.state_directory) as daemon_state:
        with daemon_state.store.open_transaction():
            daemon_state.store.set_metadata("padding", bytes(10**6))

        assert get_rejection_error(deployment)
        assert (deployment.state_directory / "terminal.sqlite-wal").stat().st_size == 0


def test_applied_update_retries_unsupported_models_once(deployment, monkeypatch, caplog):
    retried_stores = []
    monkeypatch.setattr(updater, "retry_unsupported_models", retried_stores.append)
    caplog.set_level(logging.INFO, "edge")

    deployment.sync_terminal()

    assert len(retried_stores) == 1
    assert f"applied update {deployment.get_terminal_status()['update']}" in caplog.messages


@pytest.mark.usefixtures("unfinished_update")
def test_next_update_finishes_interrupted_one_first(deployment):
    interrupted_serial = deployment.get_terminal_status()["update"]

    deployment.sync_terminal()

    serials = [entry["update"] for entry in deployment.list_terminal_entries("applied")]
    assert serials[-2:] == [interrupted_serial, interrupted_serial + 1]


@pytest.mark.usefixtures("unfinished_update")
def test_failed_recovery_is_logged(deployment, monkeypatch, caplog):
    monkeypatch.setattr(TerminalState, "reconcile_history", raise_disk_full)

    with TerminalState(deployment.state_directory) as state, pytest.raises(sqlite3.Error):
        updater.finish_update(state)

    assert caplog.messages == ["recovery of the previous update failed: database_error"]
