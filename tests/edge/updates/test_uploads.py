"""Receipts and upload chunks on a drive that is read-only or full."""

import errno
import os

import pytest

from edge.protocol.drive import UpdateDrive
from tests.helpers.updates import USER, push_three_chunks, run_update


@pytest.mark.parametrize("error_number", [errno.EROFS, errno.ENOSPC])
def test_unwritable_drive_applies_update_and_warns(deployment, monkeypatch, error_number):
    def raise_os_error(*_, **__):
        raise OSError(error_number, os.strerror(error_number))

    push_three_chunks(deployment)
    monkeypatch.setattr("edge.protocol.drive.write_file_atomically", raise_os_error)

    result = run_update(deployment)

    assert (result.records[0]["applied"], result.records[0]["receipt"]) == (True, False)
    assert "no receipt was written" in result.stderr


def test_partial_upload_is_completed_by_next_drive(deployment, subject, monkeypatch):
    for index in range(5, 9):
        deployment.verify_signature(USER, subject.generate_genuine(index))
    write_file = UpdateDrive._write_file

    def write_up_to_two_chunks(drive, path, data):
        if len(list(path.parent.glob("*.parcel"))) >= 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_file(drive, path, data)

    with monkeypatch.context() as patch:
        patch.setattr("edge.updates.uploads.CHUNK_BYTES", 1000)
        patch.setattr(UpdateDrive, "_write_file", write_up_to_two_chunks)
        assert "part of the log" in run_update(deployment).stderr
    deployment.sync_terminal()
    assert 0 < deployment.get_fleet_row("counter")["verifications"] < 4

    deployment.sync_terminal()

    assert deployment.get_fleet_row("counter")["verifications"] == 4
    deployment.run_trainer("audit")
