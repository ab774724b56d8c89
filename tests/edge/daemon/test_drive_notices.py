"""The notices that `update` sends to the screen."""

import errno

import pytest

from edge.daemon import client, drive_notices

SYNC_CALL = {"synced": True}


@pytest.fixture
def notices(monkeypatch):
    """The fields of each drive notice, and SYNC_CALL for each call of `os.sync`, in order."""
    calls = []
    monkeypatch.setattr(client, "send_drive_notice", lambda *_, **fields: calls.append(fields))
    monkeypatch.setattr("os.sync", lambda: calls.append(SYNC_CALL))
    return calls


def test_update_from_mounted_drive_syncs_before_final_notice(deployment, notices, monkeypatch):
    monkeypatch.setattr(drive_notices, "is_other_file_system", lambda *_: True)

    deployment.sync_terminal()

    assert notices[-2] == SYNC_CALL
    assert notices[-1]["pull"]
    assert notices[-1]["is_mounted"]
    assert not any(notice.get("pull") for notice in notices[:-1])


@pytest.mark.parametrize("error", [OSError(errno.EIO, "I/O error"), KeyboardInterrupt()])
def test_failed_update_ends_with_notice_that_expires(deployment, notices, monkeypatch, error):
    def raise_error(*_):
        raise error

    monkeypatch.setattr("edge.updates.updater.apply_update", raise_error)

    deployment.run_edge("update", deployment.drive_directory, status=None)

    assert notices[-1]["pull"]
    assert notices[-1]["duration_s"] == 30
