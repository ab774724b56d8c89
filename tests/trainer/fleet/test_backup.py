"""A backup is private, and a restore creates a complete workspace or none."""

import zipfile

import pytest

from tests.helpers.fleet import USER, get_error_output, read_directory_bytes, write_backup
from trainer.workspace.database import Workspace

CORRUPTIONS = {
    "truncated": lambda data: data[:-100],
    "overwritten": lambda data: data[:9000] + bytes(9) + data[9009:],
    "empty": lambda _: b"",
}


def is_private(path):
    return path.stat().st_mode & 0o077 == 0


def test_backup_is_encrypted_and_restores_only_with_its_passphrase(deployment, monkeypatch):
    backup_path = deployment.directory / "backups" / "backup"
    backup_path.parent.mkdir()
    new_directory = deployment.directory / "new" / "desktop"
    restore_arguments = ("restore", backup_path, "--workspace", new_directory)
    root_key = (deployment.workspace_directory / "root.key").read_bytes()
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "correct horse caf\u00e9")

    deployment.run_trainer("backup", backup_path)

    assert is_private(backup_path)
    for plaintext in (b"lovelace", b"SQLite", root_key):
        assert plaintext not in read_directory_bytes(backup_path.parent)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "wrong")
    assert "passphrase" in get_error_output(deployment, *restore_arguments)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "correct horse cafe\u0301")  # the same in NFD
    deployment.run_trainer(*restore_arguments)
    with (
        Workspace(new_directory) as restored_workspace,
        Workspace(deployment.workspace_directory) as original_workspace,
    ):
        assert restored_workspace.get_model(USER) == original_workspace.get_model(USER)
    assert all(map(is_private, [new_directory, *new_directory.iterdir()]))


def test_backup_with_short_passphrase_is_refused(deployment, monkeypatch):
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "short")

    assert "12 characters" in get_error_output(deployment, "backup", deployment.directory / "b")


@pytest.mark.usefixtures("stub_key_derivation")
class TestWithoutKeyDerivation:
    def test_backup_onto_unrelated_file_is_refused(self, deployment):
        unrelated_path = deployment.directory / "ada/0.csv"

        assert "no padsign backup" in get_error_output(deployment, "backup", unrelated_path)

    def test_backup_onto_previous_backup_replaces_it(self, deployment):
        previous_data = write_backup(deployment).read_bytes()

        assert write_backup(deployment).read_bytes() != previous_data

    def test_restore_onto_existing_workspace_is_refused(self, deployment):
        assert "not empty" in get_error_output(deployment, "restore", write_backup(deployment))

    @pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
    def test_restore_of_corrupt_backup_leaves_no_directory(self, deployment, corrupt):
        backup_path = write_backup(deployment)
        backup_path.write_bytes(corrupt(backup_path.read_bytes()))

        get_error_output(
            deployment, "restore", backup_path, "--workspace", deployment.directory / "new"
        )

        assert not list(deployment.directory.glob("*new*"))

    def test_restore_of_newer_format_is_refused(self, empty_deployment):
        backup_path = empty_deployment.directory / "backup"
        with zipfile.ZipFile(backup_path, "w") as archive:
            archive.comment = b"padsign backup 3"

        assert "newer" in get_error_output(empty_deployment, "restore", backup_path)

    @pytest.mark.parametrize("clock_s", [0, 5e9])
    def test_backup_with_clock_outside_zip_range_restores(self, deployment, monkeypatch, clock_s):
        monkeypatch.setattr("time.time", lambda: clock_s)
        backup_path = write_backup(deployment)

        result = deployment.run_trainer(
            "restore", backup_path, "--workspace", deployment.directory / "new"
        )

        assert "restored" in result.stdout

    @pytest.mark.parametrize(
        ("file_name", "expected_status"), [("notes.txt", 2), ("workspace.sqlite", 0)]
    )
    def test_restore_deletes_only_its_own_temporary_files(
        self, deployment, file_name, expected_status
    ):
        backup_path = write_backup(deployment)
        leftover_path = deployment.directory / ".new.restoring" / file_name
        leftover_path.parent.mkdir()
        leftover_path.write_text("data")
        options = ("--workspace", deployment.directory / "new")

        deployment.run_trainer("restore", backup_path, *options, status=expected_status)

        assert leftover_path.exists() == bool(expected_status)
