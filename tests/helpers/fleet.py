"""Helpers and fixtures for the tests of the workspace, the fleet and the users."""

import shutil

import pytest

from edge.common.crypto import generate_id
from edge.common.serialisation import serialise_value
from edge.enrolment.templates import create_template_model
from edge.protocol.receipt import EnrolmentRecord
from edge.service.messages import Enrolment
from trainer.fleet.enrolments import import_enrolment
from trainer.synthetic import SyntheticSubject
from trainer.workspace.database import Workspace
from trainer.workspace.terminals import get_terminal_by_name

USER = "ada-lovelace"  # the one user of the `deployment` fixture


@pytest.fixture
def stub_training(monkeypatch):
    """Fit only templates, in this process, for tests of where models go."""
    monkeypatch.setattr(
        "trainer.training.runner.fit_model",
        lambda references, *_: create_template_model(references),
    )
    monkeypatch.setattr("trainer.common.parallel._MAX_SERIAL_JOB_COUNT", 10**6)


@pytest.fixture
def stub_key_derivation(monkeypatch):
    """Set a backup passphrase, and skip the key stretching, which takes a second."""
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "a passphrase for this test")
    for function_name in ("encrypt", "decrypt"):
        monkeypatch.setattr(f"pyrage.passphrase.{function_name}", lambda data, _: data)


def enrol_at_terminal(deployment, user_name, seed, credential):
    signatures = map(SyntheticSubject(seed).generate_genuine, range(5))
    deployment.send_request(Enrolment(user=user_name, supervisor=credential), *signatures)


def verify_genuine(deployment, user_name, seed, index=5):
    """Return the verdict on signature `index` of the synthetic subject `seed`."""
    return deployment.verify_signature(user_name, SyntheticSubject(seed).generate_genuine(index))


def apply_drive_update(deployment, *options, status=0):
    """Apply the USB drive at the terminal, which also writes its upload. There is no push."""
    return deployment.run_edge("update", deployment.drive_directory, *options, status=status)


def sync_and_collect(deployment):
    deployment.sync_terminal()
    return deployment.collect_uploads()


def get_record(deployment, *arguments, status=0):
    """Run a `padsign` command with --json, and return its only record."""
    (record,) = deployment.run_trainer(*arguments, "--json", status=status).records
    return record


def get_collection_record(deployment, status=0):
    return get_record(deployment, "collect", deployment.drive_directory, status=status)


def get_error_output(deployment, *arguments):
    """Run a `padsign` command that must exit with status 2, and return its standard error."""
    return deployment.run_trainer(*arguments, status=2).stderr


def write_backup(deployment):
    backup_path = deployment.directory / "backup"
    deployment.run_trainer("backup", backup_path)
    return backup_path


def restore_workspace(deployment, backup_path):
    shutil.rmtree(deployment.workspace_directory)
    deployment.run_trainer("restore", backup_path)


def read_directory_bytes(directory):
    """Return the relative path and the content of every file below `directory`, concatenated."""
    return b"".join(
        str(path.relative_to(directory)).encode() + path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    )


def add_pending_enrolment(deployment, signatures):
    record = EnrolmentRecord(generate_id(), "bo", "manager", serialise_value(tuple(signatures)))
    with Workspace(deployment.workspace_directory) as workspace, workspace.open_transaction():
        import_enrolment(workspace, get_terminal_by_name(workspace, "counter"), record)
