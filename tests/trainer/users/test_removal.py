"""`padsign remove` erases a user from the workspace, other users' forests and the terminals."""

import shutil

import pytest

from edge.errors import UnknownUserError
from edge.storage.state import TerminalState
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_error_output,
    get_record,
    read_directory_bytes,
    sync_and_collect,
    verify_genuine,
)
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import erase_users

AUDIT_DETAILS_QUERY = "SELECT detail FROM audit WHERE detail NOT NULL"


def list_verified_users(deployment):
    """Return the user of each collected verification, or None where that is erased."""
    entries = deployment.run_trainer("audit", "--list", "--json").records
    return [entry.get("user") for entry in entries if entry["kind"] == "verification"]


def sample_fragments(*blobs):
    """Return short substrings by which a remnant of any of `blobs` can be found."""
    return [
        blob[offset : offset + 24] for blob in blobs for offset in range(200, len(blob) - 24, 1000)
    ]


def get_pending_erasures(deployment):
    return deployment.get_fleet_row("counter")["erasures_pending"]


def test_removal_leaves_no_remnant_in_workspace_forests_or_terminal(deployment):
    deployment.enrol_user("bo", 2)
    deployment.train_models()
    verify_genuine(deployment, USER, 1)
    sync_and_collect(deployment)
    verify_genuine(deployment, USER, 1, index=6)  # not yet collected
    with (
        Workspace(deployment.workspace_directory) as workspace,
        TerminalState(deployment.state_directory) as state,
    ):
        old_dependent_model = workspace.get_model("bo")
        workspace_fragments = sample_fragments(
            workspace.get_model(USER),
            workspace.get_serialised_references(1)[1],
            *workspace.fetch_column(AUDIT_DETAILS_QUERY),
        )
        terminal_fragments = sample_fragments(
            *state.store.fetch_column("SELECT user FROM models"),
            *state.history.fetch_column(AUDIT_DETAILS_QUERY),
            *state.history.fetch_column("SELECT imprint FROM attempts"),
        )

        removal = get_record(deployment, "remove", USER)

        retrained_model = workspace.get_model("bo")
        assert removal["retrained"] == 1
        assert retrained_model != old_dependent_model
        workspace_bytes = read_directory_bytes(deployment.workspace_directory)
        assert b"lovelace" not in workspace_bytes
        assert not any(fragment in workspace_bytes for fragment in workspace_fragments)
        # The retrained model repeats the old one's templates. No other copy of any part of the
        # old model may be left, so each fragment occurs only as often as in the new one.
        old_fragments = sample_fragments(old_dependent_model)
        for fragment in old_fragments:
            assert workspace_bytes.count(fragment) <= retrained_model.count(fragment)
        assert any(fragment not in retrained_model for fragment in old_fragments)
        assert get_pending_erasures(deployment) == removal["erasures"]

        deployment.sync_terminal()

        terminal_bytes = read_directory_bytes(deployment.state_directory)
        assert not any(fragment in terminal_bytes for fragment in terminal_fragments)
    with pytest.raises(UnknownUserError):
        verify_genuine(deployment, USER, 1, index=7)
    deployment.run_edge("audit")
    deployment.collect_uploads()
    deployment.run_trainer("audit")
    assert list_verified_users(deployment) == [None, None]
    assert get_pending_erasures(deployment) == []


def test_second_removal_fails(deployment):
    deployment.run_trainer("remove", USER)

    assert "not enrolled" in get_error_output(deployment, "remove", USER)


def test_ink_collected_after_removal_is_not_stored(deployment):
    verify_genuine(deployment, USER, 1)
    apply_drive_update(deployment)
    deployment.run_trainer("remove", USER)

    deployment.collect_uploads()

    assert list_verified_users(deployment) == [None]
    deployment.run_trainer("audit")


def test_legal_hold_keeps_ink_until_released(deployment):
    verify_genuine(deployment, USER, 1)
    deployment.run_trainer("hold", USER, "--reason", "case 114")
    assert "legal hold" in deployment.run_trainer("remove", USER).stdout
    sync_and_collect(deployment)
    assert deployment.get_terminal_status()["users"] == 0
    assert list_verified_users(deployment) == [USER]
    assert "case 114" in deployment.run_trainer("hold").stdout

    deployment.run_trainer("hold", USER, "--release")

    assert list_verified_users(deployment) == [None]
    deployment.run_trainer("audit")


def test_older_update_does_not_restore_removed_user(deployment):
    deployment.add_terminal("second")  # It makes the next update a full snapshot.
    old_drive = deployment.directory / "old"
    deployment.run_trainer("push", old_drive)
    deployment.run_trainer("remove", USER)
    deployment.sync_terminal()

    deployment.run_edge("update", old_drive, status=2)

    assert deployment.get_terminal_status()["users"] == 0


@pytest.mark.usefixtures("stub_training")
def test_removed_id_can_be_enrolled_again(deployment):
    deployment.run_trainer("remove", USER)
    deployment.sync_terminal()

    deployment.enrol_user(USER, 2)
    deployment.train_models()
    deployment.sync_terminal()

    assert verify_genuine(deployment, USER, 2).decision == "accept"


def test_pending_enrolment_can_be_removed_and_is_not_collected_again(deployment):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    deployment.sync_terminal()
    old_drive = shutil.copytree(deployment.drive_directory, deployment.directory / "old")
    deployment.collect_uploads()

    deployment.run_trainer("remove", "bo")
    deployment.sync_terminal()
    deployment.run_trainer("collect", old_drive)

    assert deployment.get_terminal_status()["enrolled_here"] == 0
    assert deployment.run_trainer("enrolments").stdout == ""
    assert deployment.run_trainer("audit", "--user", "bo").stdout == ""


@pytest.mark.usefixtures("stub_training")
def test_interrupted_removal_is_reported_and_finished_by_next_run(deployment):
    deployment.enrol_user("bo", 2)
    deployment.train_models()
    with Workspace(deployment.workspace_directory) as workspace:
        erase_users(workspace, [USER])
    sync_and_collect(deployment)
    assert "unfinished" in deployment.run_trainer("fleet").stdout
    assert get_pending_erasures(deployment)

    assert get_record(deployment, "remove", USER)["retrained"] == 1

    assert get_pending_erasures(deployment)  # until the terminal has the retrained forest
    sync_and_collect(deployment)
    assert "erasure" not in deployment.run_trainer("fleet").stdout


def test_enrolment_collected_after_removal_of_its_id_is_a_conflict(deployment):
    north = deployment.add_terminal("north", "--group", "north")
    enrol_at_terminal(north, "bo", 2, north.add_supervisor())
    deployment.enrol_user("bo", 2)
    deployment.run_trainer("remove", "bo")

    assert "bo" in sync_and_collect(north).stderr

    assert "was erased" in deployment.run_trainer("enrolments").stdout
    assert deployment.run_trainer("accept", "--all").stdout == ""
    deployment.run_trainer("remove", "bo")
    north.sync_terminal()
    assert north.get_terminal_status()["enrolled_here"] == 0
