"""After a restore, no push reverts a later change without the administrator's confirmation."""

import shutil
from functools import partial

import pytest

from tests.helpers.fleet import (
    USER,
    enrol_at_terminal,
    get_error_output,
    get_record,
    restore_workspace,
    sync_and_collect,
    verify_genuine,
    write_backup,
)
from trainer.fleet import state_summary

LATER_CHANGES = {
    "references that were replaced": lambda deployment: deployment.enrol_user(USER, 2, "--replace"),
    "from nowhere to default": lambda deployment: deployment.run_trainer("group", USER, "nowhere"),
    "from strict to balanced": lambda deployment: deployment.run_trainer(
        "settings", "--policy", "strict"
    ),
    "lock would be lost": lambda deployment: deployment.run_trainer("lock", USER),
    "legal hold would be lost": lambda deployment: deployment.run_trainer(
        "hold", USER, "--reason", "case"
    ),
    "'manager' would stop": lambda deployment: deployment.run_trainer(
        "supervisor", "add", "manager"
    ),
    "terminal 'counter'": lambda deployment: deployment.run_trainer(
        "group", "--terminal", "counter", "north"
    ),
    "enrolled since the backup": lambda deployment: deployment.enrol_user("bo", 2),
}


@pytest.fixture
def restore_backup(deployment, stub_key_derivation):
    """Write a backup now, and return a function that restores it."""
    return partial(restore_workspace, deployment, write_backup(deployment))


def sync_strict_policy(deployment):
    deployment.run_trainer("settings", "--policy", "strict")
    deployment.sync_terminal()


@pytest.mark.parametrize("expected_text", LATER_CHANGES)
def test_push_stops_and_lists_a_later_change(deployment, restore_backup, expected_text):
    LATER_CHANGES[expected_text](deployment)
    deployment.sync_terminal()
    restore_backup()
    manifest_path = deployment.drive_directory / "padsign/manifest"
    expected_manifest = manifest_path.read_bytes()

    result = deployment.run_trainer("push", deployment.drive_directory, status=2)

    assert expected_text in result.stderr
    assert manifest_path.read_bytes() == expected_manifest


def test_confirmation_reverts_the_change_and_is_needed_only_once(deployment, restore_backup):
    sync_strict_policy(deployment)
    restore_backup()

    push_record = get_record(deployment, "push", deployment.drive_directory, "--confirm-revert")
    deployment.sync_terminal()

    assert len(push_record["reverted"]) == 1
    assert deployment.get_terminal_status()["policy"] == "balanced"


def test_change_that_was_made_again_needs_no_confirmation(deployment, restore_backup):
    sync_strict_policy(deployment)
    restore_backup()

    sync_strict_policy(deployment)

    assert deployment.get_terminal_status()["policy"] == "strict"


def test_later_updates_without_changes_need_no_confirmation(deployment, restore_backup):
    deployment.sync_terminal()
    restore_backup()

    deployment.sync_terminal()

    assert deployment.get_terminal_status()["update"] > 1_000_000


def test_push_to_a_blank_drive_needs_confirmation(deployment, restore_backup):
    restore_backup()

    result = deployment.run_trainer("push", deployment.directory / "blank", status=2)

    assert "no USB drive that was in use" in result.stderr


def test_terminal_refuses_a_push_that_was_reviewed_against_an_older_drive(
    deployment, restore_backup
):
    older_drive = shutil.copytree(deployment.drive_directory, deployment.directory / "older")
    sync_strict_policy(deployment)
    restore_backup()
    deployment.run_trainer("push", older_drive)

    assert "restored from a backup" in deployment.run_edge("update", older_drive, status=2).stderr
    assert deployment.get_terminal_status()["policy"] == "strict"
    assert "any change up to update" in get_error_output(deployment, "push", older_drive)
    deployment.collect_uploads()
    assert "from strict to balanced" in get_error_output(deployment, "push", older_drive)


def test_workspace_that_was_copied_back_by_hand_is_reviewed_too(deployment):
    older_workspace = shutil.copytree(
        deployment.workspace_directory, deployment.directory / "older"
    )
    sync_strict_policy(deployment)
    deployment.workspace_directory = older_workspace

    assert "from strict to balanced" in get_error_output(
        deployment, "push", deployment.drive_directory
    )


def test_changes_beyond_the_summary_need_confirmation(deployment, restore_backup, monkeypatch):
    monkeypatch.setattr(state_summary, "MAX_USER_STATES", 0)
    deployment.run_trainer("group", USER, "nowhere")
    deployment.sync_terminal()
    restore_backup()

    assert "more users than a USB drive can list" in get_error_output(
        deployment, "push", deployment.drive_directory
    )


def test_copied_workspace_whose_serial_is_not_lower_reverts_nothing(deployment):
    older_workspace = shutil.copytree(
        deployment.workspace_directory, deployment.directory / "older"
    )
    sync_strict_policy(deployment)
    deployment.workspace_directory = older_workspace
    for _ in range(2):
        deployment.run_trainer("push", deployment.directory / "blank")

    deployment.run_edge("update", deployment.directory / "blank", status=2)

    assert "from strict to balanced" in get_error_output(
        deployment, "push", deployment.drive_directory
    )


def test_later_drive_is_reviewed_after_every_terminal_has_confirmed(deployment, restore_backup):
    deployment.run_trainer("settings", "--policy", "strict")
    deployment.run_trainer("push", deployment.directory / "later")
    restore_backup()
    for _ in range(2):
        deployment.sync_terminal()

    result = deployment.run_trainer("push", deployment.directory / "later", status=2)

    assert "from strict to balanced" in result.stderr


def test_key_rotation_after_a_restore_needs_no_confirmation(deployment, restore_backup):
    deployment.add_terminal("never-synced")
    write_backup(deployment)
    restore_backup()
    deployment.sync_terminal()
    deployment.run_trainer("keys", "rotate")

    sync_strict_policy(deployment)

    assert deployment.get_terminal_status()["policy"] == "strict"


def test_enrolling_and_replacing_again_needs_no_confirmation(deployment, restore_backup):
    deployment.enrol_user("bo", 2)
    deployment.enrol_user(USER, 3, "--replace")
    deployment.sync_terminal()
    restore_backup()
    deployment.enrol_user("bo", 2)
    deployment.enrol_user(USER, 4, "--replace")

    assert get_record(deployment, "push", deployment.drive_directory)["reverted"] == []


def test_decline_is_repeated_after_a_restore(deployment, restore_backup):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    verdict = verify_genuine(deployment, "bo", 2)
    sync_and_collect(deployment)
    write_backup(deployment)
    deployment.run_trainer("decline", "bo")
    deployment.sync_terminal()
    restore_backup()

    deployment.collect_uploads()

    assert deployment.run_trainer("enrolments").stdout == ""
    assert "declined" in get_error_output(deployment, "check-verdict", verdict.signed)
