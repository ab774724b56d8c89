"""A backup is replaced only by a later state of the workspace that it was made from."""

import shutil
import zipfile
from pathlib import Path

import pyrage
import pytest

from tests.helpers.fleet import (
    USER,
    get_error_output,
)
from tests.test_format_1 import EXPECTED
from trainer.fleet.backup_history import HISTORY_METADATA_KEY
from trainer.workspace.database import Workspace


@pytest.fixture
def deployment(deployment, monkeypatch):
    """With a passphrase check that skips the key derivation."""

    def decrypt_data(data, passphrase):
        if not data.startswith(passphrase.encode()):
            raise pyrage.DecryptError("wrong passphrase")
        return data.removeprefix(passphrase.encode())

    monkeypatch.setattr("pyrage.passphrase.encrypt", lambda data, text: text.encode() + data)
    monkeypatch.setattr("pyrage.passphrase.decrypt", decrypt_data)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "the first passphrase")
    monkeypatch.chdir(deployment.directory)
    return deployment


def write_backup_in_format(deployment, name, backup_format):
    deployment.run_trainer("backup", name)
    if backup_format == 1:
        with zipfile.ZipFile(name, "a") as archive:
            archive.comment = b"padsign backup 1"
        with Workspace(deployment.workspace_directory) as workspace:
            workspace.sql.execute("DELETE FROM facts WHERE name = ?", (HISTORY_METADATA_KEY,))


def assert_backup_refused(deployment, name, expected_error, *options):
    expected_data = Path(name).read_bytes()
    assert expected_error in get_error_output(deployment, "backup", name, *options)
    assert Path(name).read_bytes() == expected_data


@pytest.mark.parametrize("backup_format", [1, 2])
class TestBothFormats:
    def test_later_state_replaces_the_backup(self, deployment, backup_format):
        write_backup_in_format(deployment, "b", backup_format)
        deployment.enrol_user("bo", 2)
        deployment.run_trainer("remove", USER)

        deployment.run_trainer("backup", "b")

        deployment.run_trainer("restore", "b", "--workspace", "new")
        assert deployment.run_trainer("users", "--workspace", "new").stdout.startswith("bo:")

    def test_another_fleet_is_refused(self, deployment, backup_format):
        write_backup_in_format(deployment, "b", backup_format)
        shutil.rmtree(deployment.workspace_directory)
        deployment.run_trainer("init")

        assert_backup_refused(deployment, "b", "another fleet")

    def test_restored_workspace_replaces_its_source_but_not_a_later_backup(
        self, deployment, backup_format
    ):
        write_backup_in_format(deployment, "older", backup_format)
        deployment.run_trainer("hold", USER, "--reason", "case 1")
        write_backup_in_format(deployment, "later", backup_format)
        shutil.rmtree(deployment.workspace_directory)
        deployment.run_trainer("restore", "older")

        deployment.run_trainer("backup", "older")
        assert_backup_refused(deployment, "later", "restored or copied")

    def test_older_copy_of_the_workspace_is_refused(self, deployment, backup_format):
        shutil.copytree(deployment.workspace_directory, "copy")
        deployment.enrol_user("bo", 2)
        write_backup_in_format(deployment, "b", backup_format)

        assert_backup_refused(deployment, "b", "restored or copied", "--workspace", "copy")


def test_format_1_backup_under_another_passphrase_is_kept(deployment, monkeypatch):
    write_backup_in_format(deployment, "b", 1)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "the second passphrase")

    assert_backup_refused(deployment, "b", "passphrase does not open")


def test_released_format_1_backup_is_replaced_by_its_migrated_workspace(
    empty_deployment, monkeypatch
):
    data_directory = Path(__file__).parents[2] / "data/format_1"
    shutil.copytree(data_directory / "workspace", empty_deployment.workspace_directory)
    backup_path = shutil.copy(data_directory / "workspace.backup", empty_deployment.directory)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", EXPECTED["passphrase"])
    monkeypatch.setattr("pyrage.passphrase.encrypt", lambda data, _: data)

    empty_deployment.run_trainer("backup", backup_path)

    with zipfile.ZipFile(backup_path) as archive:
        assert archive.comment == b"padsign backup 2"
