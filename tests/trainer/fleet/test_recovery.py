"""A restored workspace recovers the erasures, revocations and keys of its later updates."""

import shutil

import pytest

from edge.errors import UnknownUserError
from edge.service.errors import CredentialError
from edge.service.messages import Unlock
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    get_error_output,
    get_record,
    restore_workspace,
    sync_and_collect,
    verify_genuine,
    write_backup,
)

pytestmark = pytest.mark.usefixtures("stub_training", "stub_key_derivation")


@pytest.mark.parametrize("is_root_key_moved", [False, True])
def test_restored_workspace_pushes_without_reviving_erased_user(deployment, is_root_key_moved):
    if is_root_key_moved:
        deployment.run_trainer("keys", "move-root", deployment.directory / "root.key")
    backup_path = write_backup(deployment)
    deployment.run_trainer("remove", USER)
    for _ in range(3):
        deployment.sync_terminal()
    restore_workspace(deployment, backup_path)
    shutil.rmtree(deployment.drive_directory)
    deployment.enrol_user("bo", 2)
    deployment.train_models()

    deployment.sync_terminal("--confirm-revert")

    assert deployment.get_terminal_status()["users"] == 1
    with pytest.raises(UnknownUserError):
        verify_genuine(deployment, USER, 1)
    assert "erased again: 1" in deployment.collect_uploads().stderr
    assert get_record(deployment, "train")["trained"] == ["bo"]
    assert "not enrolled" in get_error_output(deployment, "group", USER)
    assert "were lost" in deployment.run_trainer("audit").stderr


def test_hold_recovered_from_erasure_is_listed_until_released(deployment):
    backup_path = write_backup(deployment)
    deployment.run_trainer("hold", USER, "--reason", "court")
    deployment.run_trainer("remove", USER)
    deployment.sync_terminal()
    restore_workspace(deployment, backup_path)
    deployment.collect_uploads()

    assert get_record(deployment, "hold")["user"] == USER
    deployment.run_trainer("hold", USER, "--release")
    assert deployment.run_trainer("hold", "--json").records == []


@pytest.mark.parametrize("method", ["restore", "copy"])
def test_push_first_recovers_erasures_and_revocations_from_drive(deployment, method):
    stolen_terminal = deployment.add_terminal("stolen")
    credential = deployment.add_supervisor()
    backup_path = write_backup(deployment)
    copy_directory = shutil.copytree(deployment.workspace_directory, deployment.directory / "copy")
    deployment.run_trainer("revoke", "stolen")
    deployment.run_trainer("supervisor", "revoke", "manager")
    deployment.sync_terminal()
    deployment.enrol_user("bo", 2)
    deployment.run_trainer("remove", USER)
    deployment.push_update()
    if method == "copy":
        deployment.workspace_directory = copy_directory
    else:
        restore_workspace(deployment, backup_path)

    deployment.sync_terminal("--confirm-revert")

    assert deployment.get_terminal_status()["users"] == 0
    assert "revoked" in apply_drive_update(stolen_terminal, status=2).stderr
    with pytest.raises(CredentialError):
        deployment.send_request(Unlock(user=USER, supervisor=credential))


@pytest.mark.parametrize("is_root_key_moved", [False, True])
def test_backup_from_before_key_rotation_syncs_again(deployment, is_root_key_moved):
    root_key_path = shutil.copy(deployment.workspace_directory / "root.key", deployment.directory)
    if is_root_key_moved:
        deployment.run_trainer("keys", "move-root", root_key_path)
    backup_path = write_backup(deployment)
    deployment.run_trainer("keys", "rotate", "--root", root_key_path)
    deployment.sync_terminal()
    restore_workspace(deployment, backup_path)

    if is_root_key_moved:
        error_output = get_error_output(deployment, "push", deployment.drive_directory)
        assert "keys rotate --root" in error_output
        deployment.run_trainer("keys", "rotate", "--root", root_key_path)
    deployment.sync_terminal()

    assert get_record(deployment, "collect", deployment.drive_directory)["terminals"] == ["counter"]


def test_terminal_approved_after_backup_needs_only_new_approval(deployment):
    backup_path = write_backup(deployment)
    late_terminal = deployment.add_terminal("late")
    late_terminal.sync_terminal()
    restore_workspace(deployment, backup_path)
    shutil.rmtree(deployment.drive_directory)
    deployment.push_update("--confirm-revert")
    assert "padsign approve" in apply_drive_update(late_terminal, status=2).stderr

    deployment.approve_terminal("late", late_terminal.get_terminal_status()["fingerprint"])

    late_terminal.sync_terminal()


def test_restore_recovers_erasure_that_every_terminal_confirmed_long_ago(deployment):
    backup_path = write_backup(deployment)
    deployment.run_trainer("remove", USER)
    deployment.run_trainer("keys", "rotate")
    for _ in range(3):
        deployment.sync_terminal()
    restore_workspace(deployment, backup_path)

    new_terminal = deployment.add_terminal("new")
    new_terminal.sync_terminal()

    assert new_terminal.get_terminal_status()["users"] == 0


def test_tombstone_from_stolen_workspace_locks_user_without_erasing(deployment, subject):
    stolen_directory = deployment.directory / "stolen"
    shutil.copytree(deployment.workspace_directory, stolen_directory)
    forged_drive = deployment.directory / "forged"
    deployment.run_trainer("keys", "rotate")
    deployment.run_trainer("remove", USER, "--workspace", stolen_directory)
    deployment.run_trainer("push", forged_drive, "--workspace", stolen_directory)
    deployment.run_edge("update", forged_drive)

    result = sync_and_collect(deployment)

    assert "not sent from here" in result.stderr
    assert USER in deployment.get_fleet_row("counter")["errors"][0]
    assert get_record(deployment, "fleet")["locked"] == [USER]
    probe_paths = deployment.write_signatures("probes", [subject.generate_genuine(5)])
    deployment.run_trainer("verify", USER, *probe_paths)
