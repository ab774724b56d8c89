"""`padsign enroll` and `padsign accept` with mixed, unreadable or too few signatures."""

import errno
from copy import replace

import pytest

from edge.enrolment.quality import QualityAssessment
from edge.pad import (
    CaptureCancelledError,
    CaptureTimeoutError,
    DotOnlyError,
    Pad,
    PadUnavailableError,
)
from edge.service.messages import Enrolment
from trainer.synthetic import SyntheticSubject
from trainer.workspace.database import Workspace, deserialise_references

USER = "ada-lovelace"
SIGNATURES = [SyntheticSubject(2).generate_genuine(index) for index in range(5)]
OTHER_SIGNATURES = [SyntheticSubject(3).generate_genuine(index) for index in range(3)]
ONE_WITHOUT_PRESSURE = [*SIGNATURES[:4], replace(SIGNATURES[4], pressure=None)]
TIMEOUT_ERROR = CaptureTimeoutError("nobody signed")


def get_references(deployment, user):
    with Workspace(deployment.workspace_directory) as workspace:
        return deserialise_references(
            *workspace.get_serialised_references(workspace.get_user_row_id(user))
        )


def test_files_of_two_subjects_are_rejected_and_listed_by_set(deployment):
    paths = deployment.write_signatures("mixed", SIGNATURES[:3] + OTHER_SIGNATURES)

    stderr = deployment.run_trainer("enroll", "bo", *paths, status=2).stderr

    assert f"set 1: {', '.join(map(str, paths[:3]))}\n" in stderr
    assert f"set 2: {', '.join(map(str, paths[3:]))}\n" in stderr


def test_file_without_pressure_is_dropped_and_named(deployment):
    paths = deployment.write_signatures("bo", ONE_WITHOUT_PRESSURE)

    (record,) = deployment.run_trainer("enroll", "bo", *paths, "--json").records

    assert "no pressure" in record["dropped"][str(paths[4])]
    assert all(reference.has_pressure for reference in get_references(deployment, "bo"))


def test_too_few_files_with_pressure_are_rejected_with_cause(deployment):
    paths = deployment.write_signatures("bo", ONE_WITHOUT_PRESSURE[2:])

    stderr = deployment.run_trainer("enroll", "bo", *paths, status=2).stderr

    assert f"{paths[2]}: it has no pressure" in stderr


def test_every_unreadable_file_is_named(deployment):
    paths = deployment.write_signatures("bo", SIGNATURES)
    paths[1].write_text("")
    paths[3].unlink()

    stderr = deployment.run_trainer("enroll", "bo", *paths, status=2).stderr

    assert [path for path in paths if str(path) in stderr] == [paths[1], paths[3]]


@pytest.mark.parametrize("link_name", ["a", "a/loop.csv"])
def test_unreadable_entry_under_from_stops_only_that_user(deployment, link_name):
    deployment.write_signatures("all/b", SIGNATURES)
    link = deployment.directory / "all" / link_name
    if link.suffix:
        deployment.write_signatures("all/a", OTHER_SIGNATURES)
    link.symlink_to(link.name)

    result = deployment.run_trainer(
        "enroll", "--from", deployment.directory / "all", "--json", status=2
    )

    assert str(link) in result.records[0]["error"]
    assert result.records[1]["references"] == 5


def test_closed_output_neither_fails_nor_stops_enrolments(deployment, monkeypatch):
    def raise_broken_pipe(*_):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    deployment.write_signatures("all/a", OTHER_SIGNATURES)
    deployment.write_signatures("all/b", SIGNATURES)
    monkeypatch.setattr("trainer.cli.users.print_result", raise_broken_pipe)

    result = deployment.run_trainer("enroll", "--from", deployment.directory / "all", status=None)

    assert "cannot enrol" not in result.stderr
    assert [len(get_references(deployment, user)) for user in "ab"] == [3, 5]


@pytest.fixture
def enroll_at_pad(deployment, monkeypatch):
    """Run `enroll --pad`. Each capture returns or raises the next of `outcomes`."""

    def run_command(user, outcomes, *options, action=None, status=0):
        remaining_outcomes = iter(outcomes)

        def capture_next(*_, **__):
            outcome = next(remaining_outcomes)
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        monkeypatch.setattr(Pad, "capture", capture_next)
        if action:
            monkeypatch.setattr("trainer.cli.users.is_interactive", lambda: True)
            monkeypatch.setattr("click.prompt", lambda *_, **__: action)
        spec = f"topaz:{deployment.directory / 'absent'}"
        return deployment.run_trainer("enroll", user, "--pad", spec, *options, status=status)

    return run_command


@pytest.mark.parametrize(
    "errors",
    [[TIMEOUT_ERROR], [DotOnlyError("a dot")] * 4, [PadUnavailableError("disconnected")]],
    ids=["timeout", "attempts", "unplugged"],
)
def test_unattended_incomplete_enrolment_fails_with_count(deployment, enroll_at_pad, errors):
    expected_rows = deployment.dump_databases()

    result = enroll_at_pad(USER, SIGNATURES[:3] + errors, "--replace", status=2)

    assert "3 of 5 signatures" in result.stderr
    assert "--accept-fewer" in result.stderr
    assert deployment.dump_databases() == expected_rows


def test_accept_fewer_stores_incomplete_enrolment(deployment, enroll_at_pad):
    enroll_at_pad("bo", [*SIGNATURES[:4], TIMEOUT_ERROR], "--accept-fewer")

    assert len(get_references(deployment, "bo")) == 4


def test_accept_fewer_does_not_store_cancelled_enrolment(enroll_at_pad):
    outcomes = [*SIGNATURES[:4], CaptureCancelledError("cancelled")]

    assert "not stored" in enroll_at_pad("bo", outcomes, "--accept-fewer", status=2).stderr


@pytest.mark.parametrize(("action", "expected_count"), [("continue", 5), ("store", 4)])
def test_interactive_enrolment_follows_chosen_action(
    deployment, enroll_at_pad, action, expected_count
):
    enroll_at_pad("bo", [*SIGNATURES[:4], TIMEOUT_ERROR, SIGNATURES[4]], action=action)

    assert len(get_references(deployment, "bo")) == expected_count


def test_interactive_enrolment_discards_on_request(enroll_at_pad):
    result = enroll_at_pad("bo", [*SIGNATURES[:4], TIMEOUT_ERROR], action="discard", status=2)

    assert "4 of 5 signatures taken, and not stored" in result.stderr


@pytest.mark.parametrize(("user", "cause"), [(USER.upper(), "conflict"), ("bo\u200b", "U+200B")])
def test_invalid_new_id_with_replace_is_rejected_before_capture(enroll_at_pad, user, cause):
    assert cause in enroll_at_pad(user, [], "--replace", status=2).stderr


def collect_unchecked_enrolment(deployment, monkeypatch, signatures):
    """Enrol `bo` at a terminal that keeps every signature, as an older release could."""

    def accept_all(candidates):
        return QualityAssessment(list(range(len(candidates))), {}, "strong")

    monkeypatch.setattr("edge.enrolment.session.assess_quality", accept_all)
    deployment.send_request(
        Enrolment(user="bo", supervisor=deployment.add_supervisor()), *signatures
    )
    deployment.sync_terminal()
    deployment.run_trainer("collect", deployment.drive_directory, status=None)


def test_accept_rejects_signatures_of_several_subjects(deployment, monkeypatch):
    signatures = [*SIGNATURES[:2], *OTHER_SIGNATURES[:2], SyntheticSubject(4).generate_genuine(0)]
    collect_unchecked_enrolment(deployment, monkeypatch, signatures)

    assert "decline" in deployment.run_trainer("accept", "bo", status=2).stderr


def test_accept_drops_signature_without_pressure(deployment, monkeypatch):
    collect_unchecked_enrolment(deployment, monkeypatch, ONE_WITHOUT_PRESSURE)

    deployment.run_trainer("accept", "bo")

    assert [reference.has_pressure for reference in get_references(deployment, "bo")] == [True] * 4
