"""`padsign collect` imports each upload atomically and once, and only from active terminals."""

import shutil
from importlib.metadata import version

import pytest

from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_collection_record,
    get_error_output,
    get_record,
    verify_genuine,
)


def test_uploads_in_any_order_are_imported_once_and_then_pruned(deployment, subject):
    probes = [*map(subject.generate_genuine, (5, 6, 7)), subject.generate_forgery(0)]
    drive_copies = []
    for index, probe in enumerate(probes):
        deployment.verify_signature(USER, probe)
        apply_drive_update(deployment)
        copy_directory = deployment.directory / f"copy-{index}"
        drive_copies.append(shutil.copytree(deployment.drive_directory, copy_directory))
    drives = [drive_copies[1], deployment.drive_directory, *drive_copies]

    entry_counts = [get_record(deployment, "collect", drive)["entries"] for drive in drives]

    assert entry_counts == [3, 2, 0, 0, 0, 0]
    row = deployment.get_fleet_row("counter")
    assert (row["accept_percent"], row["reject_percent"], row["errors"]) == (75, 25, [])
    assert deployment.get_terminal_status()["audit_unacknowledged"] == 5
    deployment.sync_terminal()
    assert deployment.get_terminal_status()["audit_unacknowledged"] == 1
    assert deployment.run_edge("audit", "--json").records[0]["ok"]


def test_collected_receipt_shows_in_fleet(deployment):
    deployment.collect_uploads()

    row = deployment.get_fleet_row("counter")
    assert (row["users"], row["version"], row["last_seen"][:2]) == (1, version("padsign"), "20")
    assert "counter" in deployment.run_trainer("fleet").stdout


@pytest.mark.parametrize("pattern", ["*.receipt", "*.parcel"])
def test_truncated_upload_imports_nothing_and_is_sent_again(deployment, pattern):
    verify_genuine(deployment, USER, 1)
    apply_drive_update(deployment)
    (path,) = deployment.drive_directory.rglob(pattern)
    path.write_bytes(path.read_bytes()[:-1])

    record = get_collection_record(deployment, status=2)

    assert record["entries"] == 0
    assert "counter" in record["errors"][0]
    deployment.sync_terminal()
    assert get_collection_record(deployment)["entries"] == 3


def test_upload_enrolment_and_verdict_of_revoked_terminal_are_distrusted(deployment):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    deployment.sync_terminal()
    deployment.run_trainer("group", USER, "elsewhere")
    deployment.collect_uploads()
    verdict = verify_genuine(deployment, USER, 1)
    apply_drive_update(deployment)

    deployment.run_trainer("revoke", "counter")

    assert get_collection_record(deployment)["entries"] == 0
    assert get_collection_record(deployment)["ignored"] == ["counter: revoked"]
    assert "revoked" in get_error_output(deployment, "accept", "bo")
    assert deployment.run_trainer("accept", "--all").stdout == ""
    assert "revoked" in get_error_output(deployment, "check-verdict", verdict.signed)
    assert deployment.get_fleet_row("counter")["held_users"] == [USER, "bo"]


def test_collect_from_directory_without_update_fails(deployment):
    error_output = get_error_output(deployment, "collect", deployment.directory / "ada")

    assert "no padsign update" in error_output


def test_collect_from_drive_of_another_fleet_fails(deployment):
    other_workspace = deployment.directory / "other"
    foreign_drive = deployment.directory / "foreign"
    deployment.run_trainer("init", "--workspace", other_workspace)
    deployment.run_trainer("push", foreign_drive, "--workspace", other_workspace)

    assert "from the fleet" in get_error_output(deployment, "collect", foreign_drive)
