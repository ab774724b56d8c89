"""One id names one user, in all of the fleet's groups and however it is spelt."""

import pytest

from edge.errors import PadsignError, UnknownUserError
from edge.service.errors import AlreadyEnrolledError
from edge.service.messages import Credential, Enrolment
from edge.storage.state import TerminalState
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_error_output,
    get_record,
    sync_and_collect,
    verify_genuine,
)

INVISIBLE_IDS = [
    "alice\u200b",
    "\u200b",
    "al\u202eice",
    "al\u00adice",
    "alice\u3164",
    "alice\u2800",
]


@pytest.fixture
def north(deployment):
    """A terminal of another group, with a supervisor."""
    terminal = deployment.add_terminal("north", "--group", "north")
    terminal.credential = terminal.add_supervisor()
    return terminal


def count_fleet_ids(terminal):
    with TerminalState(terminal.state_directory) as state:
        return state.store.fetch_scalar("SELECT count(*) FROM fleet_ids")


def enrol_from_existing_files(deployment, user, *options, status=0):
    return deployment.run_trainer(
        "enroll", user, *deployment.directory.glob("ada/*"), *options, status=status
    )


@pytest.mark.parametrize("user", INVISIBLE_IDS)
def test_id_with_an_invisible_character_is_refused_on_desktop_and_terminal(deployment, user):
    assert "U+" in enrol_from_existing_files(deployment, user, status=2).stderr
    with pytest.raises(PadsignError, match=r"U\+"):
        Enrolment(user=user, supervisor=Credential("manager", "code"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("group", USER, "north\u200b"),
        ("group", "--terminal", "counter", "north\u200b"),
        ("supervisor", "add", "manager\u202e"),
    ],
)
def test_other_new_name_with_an_invisible_character_is_refused(deployment, arguments):
    assert "U+" in get_error_output(deployment, *arguments)


@pytest.mark.parametrize("user", ["de la Cruz/17", "李 明", "\u0645\u06cc\u200c\u0631\u0648"])
def test_id_with_spaces_slashes_or_a_required_joiner_is_valid(deployment, user):
    assert enrol_from_existing_files(deployment, user, "--json").records[0]["user"] == user


@pytest.mark.parametrize("options", [(), ("--replace",)])
@pytest.mark.parametrize("user", ["Ada-Lovelace", "\uff41da-lovelace"])
def test_id_that_differs_only_in_case_or_width_is_a_conflict(deployment, user, options):
    assert "in conflict" in enrol_from_existing_files(deployment, user, *options, status=2).stderr


@pytest.mark.parametrize("user", [USER, USER.upper()])
def test_terminal_refuses_an_id_of_another_group(north, user):
    with pytest.raises(AlreadyEnrolledError):
        enrol_at_terminal(north, user, 2, north.credential)


def test_terminal_refuses_a_case_variant_of_its_own_enrolment(north):
    enrol_at_terminal(north, "bo", 2, north.credential)

    with pytest.raises(AlreadyEnrolledError):
        enrol_at_terminal(north, "Bo", 3, north.credential)


def test_pending_enrolment_reserves_its_id_until_it_is_declined(deployment, north):
    deployment.sync_terminal()
    enrol_at_terminal(deployment, "bo", 2, north.credential)
    deployment.sync_terminal()
    north.sync_terminal()
    with pytest.raises(AlreadyEnrolledError):
        enrol_at_terminal(north, "bo", 3, north.credential)

    deployment.run_trainer("decline", "bo")
    north.sync_terminal()
    enrol_at_terminal(north, "bo", 3, north.credential)

    assert north.get_terminal_status()["enrolled_here"] == 1


def test_erasure_deletes_the_id_hash_from_other_groups(deployment, north):
    assert count_fleet_ids(north) == 1

    deployment.run_trainer("remove", USER)
    north.sync_terminal()

    assert count_fleet_ids(north) == 0


def test_id_hashes_are_sent_only_once(deployment, north, monkeypatch):
    deployment.sync_terminal()
    apply_drive_update(north)
    deployment.enrol_user("bo", 2)
    hashed_names = []
    monkeypatch.setattr(
        "trainer.fleet.changes.compute_id_tag", lambda _, name: hashed_names.append(name)
    )

    deployment.push_update()

    assert hashed_names == ["bo"]


def test_verdict_is_provisional_until_the_enrolment_is_accepted(deployment, north):
    enrol_at_terminal(north, "bo", 2, north.credential)
    earlier_verdict = verify_genuine(north, "bo", 2)
    assert get_record(deployment, "check-verdict", earlier_verdict.signed)["provisional"]
    sync_and_collect(north)
    deployment.run_trainer("accept", "bo")
    north.sync_terminal()

    later_verdict = verify_genuine(north, "bo", 2, index=6)

    assert earlier_verdict.provisional
    assert not later_verdict.provisional
    assert not get_record(deployment, "check-verdict", earlier_verdict.signed)["provisional"]


@pytest.mark.parametrize("is_collected", [False, True])
@pytest.mark.parametrize("desktop_id", ["bo", "Bo"])
def test_verdict_fails_the_check_while_its_enrolment_is_in_conflict(
    deployment, north, is_collected, desktop_id
):
    enrol_at_terminal(north, "bo", 2, north.credential)
    verdict = verify_genuine(north, "bo", 2)
    deployment.enrol_user(desktop_id, 3)
    if is_collected:
        sync_and_collect(north)

    assert "in conflict" in get_error_output(deployment, "check-verdict", verdict.signed)


def test_terminal_stops_verifying_an_enrolment_once_it_knows_of_a_conflict(deployment, north):
    enrol_at_terminal(north, "bo", 2, north.credential)
    deployment.enrol_user("bo", 3)
    north.sync_terminal()

    with pytest.raises(UnknownUserError, match="in conflict"):
        verify_genuine(north, "bo", 2)


def test_erasure_does_not_validate_a_verdict_on_a_declined_enrolment(deployment, north):
    enrol_at_terminal(north, "bo", 2, north.credential)
    verdict = verify_genuine(north, "bo", 2)
    sync_and_collect(north)
    deployment.run_trainer("decline", "bo")

    deployment.run_trainer("remove", "bo")

    assert "declined" in get_error_output(deployment, "check-verdict", verdict.signed)


def test_enrolment_accepted_into_another_group_leaves_its_terminal_untrained(deployment, north):
    enrol_at_terminal(north, "bo", 2, north.credential)
    sync_and_collect(north)
    deployment.run_trainer("accept", "bo", "--group", "south")

    north.sync_terminal()

    with pytest.raises(UnknownUserError):
        verify_genuine(north, "bo", 2)
