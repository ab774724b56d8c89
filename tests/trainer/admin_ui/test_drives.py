import os
import sys
import threading

import pytest

from edge.errors import PadsignError
from edge.protocol.drive import UpdateDrive
from tests.trainer.admin_ui.helpers import revert_workspace
from trainer.admin_ui import drives
from trainer.admin_ui.drives import list_mounted_drives, resolve_drive, run_drive_update_job
from trainer.admin_ui.errors import JobCancelledError
from trainer.admin_ui.jobs import BackgroundJobRunner
from trainer.workspace.database import Workspace


def discard_progress(*_):
    pass


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has drive letters, not mount points")
def test_mounted_drives_exclude_plain_directories(tmp_path, monkeypatch):
    (tmp_path / "DRIVE").mkdir()
    (tmp_path / "stale mount point").mkdir()
    monkeypatch.setattr(drives, "_MOUNT_DIRECTORIES", (str(tmp_path), str(tmp_path / "absent")))
    monkeypatch.setattr(os.path, "ismount", lambda path: path.name == "DRIVE")

    assert list_mounted_drives() == [str(tmp_path / "DRIVE")]


def test_quoted_path_with_whitespace_resolves_to_drive(tmp_path):
    assert resolve_drive(f' "{tmp_path}" ').root == tmp_path


def test_update_with_relative_or_missing_path_starts_no_job(client, deployment):
    expected_rows = deployment.dump_databases()

    for drive_path in ("", ".", "drive", "\0", "~nobody-at-all"):
        error = client.send_json("update-drive", 409, drive_path=drive_path)
        assert error["code"] == "drive_not_selected"
    error = client.send_json("update-drive", 409, drive_path=str(deployment.directory / "absent"))

    assert "mounted" in error["message"]
    assert client.send_json("get-status")["job"] is None
    assert deployment.dump_databases() == expected_rows


@pytest.mark.parametrize("cancelled_progress", [("training", 1, 1), ("writing", 2, 2)])
def test_cancelled_update_keeps_drive_and_trained_models(deployment, cancelled_progress):
    deployment.enrol_user("bo", 2)
    drive = resolve_drive(str(deployment.drive_directory))
    expected_manifest = drive.read_manifest()
    job_runner = BackgroundJobRunner(deployment.workspace_directory)
    cancel_event = threading.Event()

    def run_job(workspace, report_progress):
        def cancel_and_report_progress(*progress):
            if progress == cancelled_progress:
                job_runner.cancel_job()
                cancel_event.set()
            report_progress(*progress)

        return run_drive_update_job(drive, workspace, cancel_and_report_progress)

    job_runner.start_job("drive_update", run_job)
    assert cancel_event.wait(60)
    job_runner.close()

    assert job_runner.latest_job.result.lines == [str(JobCancelledError())]
    assert drive.read_manifest() == expected_manifest
    deployment.run_edge("update", deployment.drive_directory)
    assert deployment.run_trainer("users", "--untrained").stdout == ""


def test_drive_removed_during_training_is_not_recreated(deployment):
    drive = resolve_drive(str(deployment.drive_directory))

    def remove_drive(step, *_):
        if step == "training" and deployment.drive_directory.exists():
            deployment.drive_directory.rename(deployment.directory / "removed")

    with (
        Workspace(deployment.workspace_directory) as workspace,
        pytest.raises(PadsignError, match="mounted"),
    ):
        run_drive_update_job(drive, workspace, remove_drive)
    assert not deployment.drive_directory.exists()


@pytest.mark.parametrize("confirmed_count", [0, 1])
def test_update_with_partly_confirmed_reverts_writes_nothing(deployment, confirmed_count):
    revert_workspace(deployment)
    drive = UpdateDrive(deployment.drive_directory)
    expected_manifest = drive.read_manifest()
    with Workspace(deployment.workspace_directory) as workspace:
        reverts = run_drive_update_job(drive, workspace, discard_progress).unconfirmed_reverts
        confirmed_reverts = frozenset(reverts[:confirmed_count])

        result = run_drive_update_job(
            drive, workspace, discard_progress, confirmed_reverts=confirmed_reverts
        )

    assert len(reverts) == 2
    assert result.unconfirmed_reverts == reverts
    assert drive.read_manifest() == expected_manifest
