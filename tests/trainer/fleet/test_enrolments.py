"""A terminal enrolment becomes a user of the fleet only when the administrator accepts it."""

import pytest

from edge.errors import UnknownUserError
from tests.helpers.fleet import (
    apply_drive_update,
    enrol_at_terminal,
    get_collection_record,
    get_error_output,
    sync_and_collect,
    verify_genuine,
)
from trainer.workspace.database import Workspace

pytestmark = pytest.mark.usefixtures("stub_training")


def test_terminal_enrolment_reaches_other_terminals_only_once_accepted(deployment):
    other_terminal = deployment.add_terminal("second")
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    deployment.sync_terminal()
    assert get_collection_record(deployment)["enrolments"] == 1
    other_terminal.sync_terminal()
    with pytest.raises(UnknownUserError):
        verify_genuine(other_terminal, "bo", 2)

    deployment.run_trainer("accept", "--all")
    deployment.sync_terminal()
    assert verify_genuine(deployment, "bo", 2).decision == "accept"  # not yet trained
    deployment.train_models()
    other_terminal.sync_terminal()
    deployment.sync_terminal()

    assert verify_genuine(other_terminal, "bo", 2, index=6).decision == "accept"
    assert verify_genuine(deployment, "bo", 2).decision == "reject"  # The replay history is kept.
    status = deployment.get_terminal_status()
    assert (status["users"], status["enrolled_here"]) == (2, 0)


def test_same_id_at_two_terminals_is_a_conflict_until_one_is_chosen(deployment):
    other_terminal = deployment.add_terminal("second")
    credential = deployment.add_supervisor()
    other_terminal.sync_terminal()
    for terminal, seed in ((deployment, 2), (other_terminal, 3)):
        enrol_at_terminal(terminal, "bo", seed, credential)
        apply_drive_update(terminal)
    assert get_collection_record(deployment)["conflicts"] == ["bo"]
    assert deployment.run_trainer("accept", "--all").stdout == ""
    assert "--terminal" in get_error_output(deployment, "accept", "bo")

    deployment.run_trainer("accept", "bo", "--terminal", "second")
    deployment.train_models()
    deployment.sync_terminal()

    assert verify_genuine(deployment, "bo", 2).decision == "reject"
    assert verify_genuine(deployment, "bo", 3).decision == "accept"


def test_enrolment_of_existing_id_cannot_overwrite_user_and_can_be_declined(deployment):
    north = deployment.add_terminal("north", "--group", "north")
    enrol_at_terminal(north, "bo", 2, north.add_supervisor())
    verdict = verify_genuine(north, "bo", 2, index=6)
    deployment.enrol_user("bo", 3)
    north.sync_terminal()
    assert get_collection_record(deployment)["conflicts"] == ["bo"]
    assert "in conflict" in get_error_output(deployment, "accept", "bo")
    assert "overwrite" in get_error_output(deployment, "accept", "bo", "--terminal", "north")

    deployment.run_trainer("decline", "bo")

    assert "declined" in get_error_output(deployment, "check-verdict", verdict.signed)
    north.sync_terminal()
    with pytest.raises(UnknownUserError):
        verify_genuine(north, "bo", 2)
    assert deployment.run_trainer("enrolments").stdout == ""


def test_accept_with_replace_updates_existing_user_in_both_groups(deployment):
    north = deployment.add_terminal("north", "--group", "north")
    enrol_at_terminal(north, "bo", 2, north.add_supervisor())
    deployment.enrol_user("bo", 3)
    sync_and_collect(north)

    deployment.run_trainer("accept", "bo", "--replace")
    deployment.train_models()

    for terminal in (north, deployment):
        terminal.sync_terminal()
        assert verify_genuine(terminal, "bo", 2).decision == "accept"
    assert north.get_terminal_status()["enrolled_here"] == 0


@pytest.mark.usefixtures("push_unchecked_models")
def test_terminal_keeps_its_enrolment_if_trained_model_is_unsupported(deployment):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    sync_and_collect(deployment)
    deployment.run_trainer("accept", "bo")
    deployment.train_models()
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.sql.execute("UPDATE models SET model = x'02' WHERE user = 2")

    deployment.sync_terminal()

    assert verify_genuine(deployment, "bo", 2).decision == "accept"
