"""`padsign fleet` knows whether the last USB drive, and each terminal, has every change."""

import shutil
from copy import replace

import pytest

from edge.protocol.drive import UpdateDrive
from edge.storage.state import TerminalState
from edge.verification.calibration import load_default_calibration
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_record,
    restore_workspace,
    sync_and_collect,
    write_backup,
)
from trainer.fleet.formatting import format_pending_changes
from trainer.fleet.overview import build_fleet_overview
from trainer.fleet.push import push_update
from trainer.workspace.database import Workspace

pytestmark = pytest.mark.usefixtures("stub_training")


def get_delivery_state(deployment):
    """Return whether the drive is current, and what the first terminal lacks."""
    with Workspace(deployment.workspace_directory) as workspace:
        overview = build_fleet_overview(workspace)
    return overview.stick_is_current, format_pending_changes(overview.terminals[0])


def train_and_sync(deployment):
    deployment.train_models()
    sync_and_collect(deployment)


def assert_change_is_tracked(deployment, expected_backlog):
    assert get_delivery_state(deployment) == (False, expected_backlog)
    deployment.train_models()
    deployment.push_update()
    is_drive_current, backlog = get_delivery_state(deployment)
    assert is_drive_current
    assert backlog != "nothing"
    apply_drive_update(deployment)
    deployment.collect_uploads()
    assert get_delivery_state(deployment) == (True, "nothing")


@pytest.mark.parametrize(
    ("setup_command", "command", "expected_backlog"),
    [
        ("", f"lock {USER}", "1 change"),
        (f"lock {USER}", f"unlock {USER}", "1 change"),
        ("", f"group {USER} north", "1 change"),
        ("", f"train {USER}", "1 change"),
        ("", f"remove {USER}", "1 change"),
        ("", "group --terminal counter default north", "1 change, groups"),
        ("", "settings --policy strict", "settings"),
        ("", "supervisor add manager", "supervisors"),
        ("supervisor add manager", "supervisor revoke manager", "supervisors, revocations"),
        ("", "keys rotate", "1 change, a full update"),
    ],
)
def test_command_is_pending_until_pushed_and_confirmed(
    deployment, setup_command, command, expected_backlog
):
    if setup_command:
        deployment.run_trainer(*setup_command.split())
    train_and_sync(deployment)
    assert get_delivery_state(deployment) == (True, "nothing")

    deployment.run_trainer(*command.split())

    assert_change_is_tracked(deployment, expected_backlog)


@pytest.mark.parametrize(
    ("arguments", "expected_backlog"),
    [
        (("bo", 2), "1 change, the list of enrolled ids"),
        (("bo", 2, "--group", "north"), "the list of enrolled ids"),
        ((USER, 2, "--replace"), "1 change"),
    ],
)
def test_enrolment_is_pending_until_pushed_and_confirmed(deployment, arguments, expected_backlog):
    train_and_sync(deployment)

    deployment.enrol_user(*arguments)

    assert_change_is_tracked(deployment, expected_backlog)


@pytest.mark.parametrize(
    ("decision", "expected_backlog"),
    [
        ("decline", "enrolment decisions, the list of enrolled ids"),
        ("accept", "1 change, the list of enrolled ids"),
    ],
)
def test_decision_is_pending_until_pushed_and_confirmed(deployment, decision, expected_backlog):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    train_and_sync(deployment)
    train_and_sync(deployment)
    assert get_delivery_state(deployment) == (True, "nothing")

    deployment.run_trainer(decision, "bo")

    assert_change_is_tracked(deployment, expected_backlog)


def test_calibration_is_pending_until_pushed_and_confirmed(deployment):
    train_and_sync(deployment)

    with Workspace(deployment.workspace_directory) as workspace:
        calibration = replace(load_default_calibration(), population="customers")
        workspace.update_settings(custom_calibration=calibration)

    assert_change_is_tracked(deployment, "settings")


def test_hold_release_is_pending_until_pushed_and_confirmed(deployment, subject):
    deployment.verify_signature(USER, subject.generate_genuine(5))
    deployment.run_trainer("hold", USER, "--reason", "case")
    train_and_sync(deployment)
    deployment.run_trainer("remove", USER)
    train_and_sync(deployment)

    deployment.run_trainer("hold", USER, "--release")

    assert_change_is_tracked(deployment, "1 change")


def test_reported_corrupt_model_is_pending_until_pushed_and_confirmed(deployment):
    with TerminalState(deployment.state_directory) as state:
        state.store.sql.execute("UPDATE models SET user = zeroblob(100)")
    apply_drive_update(deployment, status=None)

    deployment.collect_uploads()

    assert_change_is_tracked(deployment, "1 change")


@pytest.mark.usefixtures("stub_key_derivation")
def test_restore_is_pending_until_pushed_and_confirmed(deployment):
    train_and_sync(deployment)
    backup_path = write_backup(deployment)

    restore_workspace(deployment, backup_path)

    assert get_delivery_state(deployment) == (False, "1 change, a full update")
    deployment.sync_terminal("--confirm-revert")
    deployment.collect_uploads()
    assert get_delivery_state(deployment) == (True, "nothing")


def test_approval_and_revocation_each_outdate_the_drive(deployment):
    train_and_sync(deployment)
    deployment.add_terminal("depot")
    assert get_delivery_state(deployment) == (False, "nothing")
    train_and_sync(deployment)

    deployment.run_trainer("revoke", "depot")

    assert_change_is_tracked(deployment, "revocations")


def test_supervisor_of_another_group_is_not_pending_for_a_terminal(deployment):
    train_and_sync(deployment)

    deployment.run_trainer("supervisor", "add", "manager", "--group", "north")

    assert get_delivery_state(deployment) == (True, "nothing")


def test_push_without_changes_leaves_a_terminal_confirmed(deployment):
    deployment.push_update()

    assert get_delivery_state(deployment) == (True, "nothing")


@pytest.mark.parametrize("method_name", ["write_chunk", "write_manifest"])
def test_failed_push_does_not_make_the_drive_current(deployment, monkeypatch, method_name):
    def raise_error(*_):
        raise OSError("the drive was removed")

    train_and_sync(deployment)
    deployment.run_trainer("settings", "--policy", "strict")
    monkeypatch.setattr(UpdateDrive, method_name, raise_error)

    with (
        Workspace(deployment.workspace_directory) as workspace,
        pytest.raises(OSError, match="removed"),
    ):
        push_update(workspace, UpdateDrive(deployment.drive_directory))

    assert get_delivery_state(deployment) == (False, "settings")


def test_setting_that_is_changed_back_is_pending_for_a_terminal_with_the_other_value(deployment):
    original_policy = deployment.get_terminal_status()["policy"]
    deployment.run_trainer("settings", "--policy", "strict")
    train_and_sync(deployment)

    deployment.run_trainer("settings", "--policy", original_policy)

    assert_change_is_tracked(deployment, "settings")


def test_drive_is_outdated_when_a_terminal_reports_an_older_state_than_it_builds_on(deployment):
    old_state_directory = shutil.copytree(
        deployment.state_directory, deployment.directory / "old-card"
    )
    deployment.run_trainer("lock", USER)
    train_and_sync(deployment)
    deployment.push_update()
    deployment.state_directory = old_state_directory
    apply_drive_update(deployment, status=2)

    deployment.collect_uploads()

    assert_change_is_tracked(deployment, "1 change")


def test_terminal_that_rejects_the_settings_is_not_confirmed(deployment):
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.update_settings(policy="from-a-later-release")
    deployment.push_update()
    apply_drive_update(deployment, status=None)
    deployment.collect_uploads()

    assert get_delivery_state(deployment) == (True, "see its errors")


def test_fleet_command_reports_an_unpushed_setting(deployment):
    train_and_sync(deployment)
    deployment.run_trainer("settings", "--policy", "strict")

    record = get_record(deployment, "fleet")
    (terminal,) = record["terminals"]

    assert (record["stick_is_current"], terminal["has_all_changes"]) == (False, False)
    assert (terminal["lacks_changes"], terminal["lacks_other"]) == (0, ["settings"])
    assert "changes that no USB drive holds yet" in deployment.run_trainer("fleet").stdout
