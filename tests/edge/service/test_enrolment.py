"""Enrolment at a terminal, including one that stops before the fifth signature."""

import msgspec
import pytest

from edge.daemon.error_responses import to_error_event
from edge.daemon.errors import DaemonResponseError
from edge.errors import AcquisitionError, PadsignError
from edge.pad import CaptureCancelledError, DotOnlyError, PadUnavailableError
from edge.service import messages
from edge.service.errors import AlreadyEnrolledError, IncompleteEnrolmentError
from edge.service.handlers import RequestHandler
from edge.service.verification import REPLAY_REASON
from tests.helpers.capture_source import ScriptedCaptureSource
from trainer.synthetic import SyntheticSubject

NEW_SUBJECT = SyntheticSubject(2)
SIGNATURES = [NEW_SUBJECT.generate_genuine(index) for index in range(5)]


class NumberRecordingSource(ScriptedCaptureSource):
    def __init__(self, signatures, emitted_events):
        super().__init__(signatures, emitted_events)
        self.requested_numbers = []

    def capture_signature(self, number, *arguments):
        self.requested_numbers.append(number)
        return super().capture_signature(number, *arguments)


class EnrolmentClient:
    """Sends all requests to one RequestHandler, as the daemon does."""

    def __init__(self, state, supervisor):
        self.supervisor = supervisor
        self.handler = RequestHandler(state)
        self.events = []
        self.capture_source = None

    def enrol_user(self, signatures=(), **fields):
        self.capture_source = NumberRecordingSource(signatures, self.events)
        request = messages.Enrolment(**{"user": "bo", "supervisor": self.supervisor} | fields)
        return self.handler.handle_request(request, self.capture_source)

    def enrol_until_timeout(self, signatures, **fields):
        """Return the number of the first signature that was requested."""
        with pytest.raises((AcquisitionError, IncompleteEnrolmentError)):
            self.enrol_user(signatures, **fields)
        return self.capture_source.requested_numbers[0]


@pytest.fixture
def client(deployment, state):
    return EnrolmentClient(state, deployment.add_supervisor())


def test_enrolled_user_can_be_verified_immediately(client, deployment):
    client.enrol_user(SIGNATURES)

    assert deployment.verify_signature("bo", NEW_SUBJECT.generate_genuine(5)).decision == "accept"
    assert deployment.verify_signature("bo", SIGNATURES[1]).reasons == (REPLAY_REASON,)
    assert deployment.verify_signature("bo", NEW_SUBJECT.generate_forgery(0)).decision == "reject"


def test_enrolment_of_existing_user_is_rejected(client):
    client.enrol_user(SIGNATURES)

    for user_name in ("bo", "ada-lovelace"):
        with pytest.raises(AlreadyEnrolledError):
            client.enrol_user(SIGNATURES, user=user_name)


@pytest.mark.parametrize(
    ("capture", "expected_code"),
    [
        (SIGNATURES[0], "duplicate"),
        (SyntheticSubject(1).generate_genuine(0), "outlier"),
        (DotOnlyError("a dot"), "dot_only"),
    ],
)
def test_rejected_sample_gives_retry_with_its_code(client, capture, expected_code):
    client.enrol_user([*SIGNATURES[:4], capture, SIGNATURES[4]])

    assert [event.reason_codes for event in client.events] == [(expected_code,)]


@pytest.mark.parametrize(
    ("capture_errors", "expected_code"),
    [
        ([], "unusable"),
        ([DotOnlyError("a dot")] * 4, "unusable"),
        ([PadUnavailableError("pad disconnected")], "no_pad"),
    ],
    ids=["timeout", "attempts", "unplugged"],
)
def test_incomplete_enrolment_reports_count_and_stores_nothing(
    client, state, capture_errors, expected_code
):
    with pytest.raises(IncompleteEnrolmentError) as error_info:
        client.enrol_user([*SIGNATURES[:3], *capture_errors])

    event = to_error_event(error_info.value)
    assert event.code == expected_code
    assert event.signature_count == 3
    assert not state.is_name_in_use("bo")


def test_next_request_resumes_after_kept_signatures(client):
    client.enrol_until_timeout(SIGNATURES[:3])

    result = client.enrol_user(SIGNATURES[3:])

    assert client.capture_source.requested_numbers == [4, 5]
    assert result.signature_count == 5


def test_accept_fewer_stores_kept_signatures_without_capture(client):
    client.enrol_until_timeout(SIGNATURES[:3])

    result = client.enrol_user(accept_fewer=True)

    assert client.capture_source.requested_numbers == []
    assert result.signature_count == 3
    assert result.strength != "strong"


def test_accept_fewer_with_two_signatures_stays_incomplete(client):
    with pytest.raises(IncompleteEnrolmentError) as error_info:
        client.enrol_user(SIGNATURES[:2], accept_fewer=True)

    assert error_info.value.signature_count == 2


@pytest.mark.parametrize("fields", [{}, {"discard": True}], ids=["cancel", "discard"])
def test_cancellation_discards_kept_signatures_and_reports_count(client, fields):
    client.enrol_until_timeout(SIGNATURES[:3])

    result = client.enrol_user([CaptureCancelledError("cancelled")], **fields)

    assert result.code == "cancelled"
    assert "3 of 5 signatures discarded" in result.message
    assert client.enrol_until_timeout([]) == 1


def test_kept_signatures_expire_after_ten_minutes(client, clock):
    client.enrol_until_timeout(SIGNATURES[:3])

    clock["uptime_s"] += 601

    assert client.enrol_until_timeout([], accept_fewer=True) == 1


def test_other_user_or_supervisor_does_not_get_kept_signatures(client, deployment):
    other_supervisor = deployment.add_supervisor("deputy")
    client.enrol_until_timeout(SIGNATURES[:3])

    assert client.enrol_until_timeout([], user="cy") == 1
    assert client.enrol_until_timeout([], supervisor=other_supervisor) == 1
    assert client.enrol_until_timeout([]) == 4


def test_request_with_accept_fewer_and_discard_is_invalid():
    body = {"user": "bo", "supervisor": {"name": "a", "code": "b"}}

    with pytest.raises(msgspec.ValidationError, match="only one"):
        msgspec.convert(body | {"accept_fewer": True, "discard": True}, messages.Enrolment)


@pytest.fixture
def run_enroll(client, deployment, monkeypatch):
    """Run `padsign-edge enroll`, whose first request times out after four signatures."""
    batches = iter([SIGNATURES[:4], SIGNATURES[4:]])

    def send_request(socket_path, resource, body, on_event):
        request = msgspec.convert(body, messages.Enrolment)
        try:
            result = client.handler.handle_request(request, ScriptedCaptureSource(next(batches)))
        except PadsignError as error:
            result = to_error_event(error)
        if isinstance(result, messages.Error):
            raise DaemonResponseError(result.code, result.message, result.signature_count)
        return msgspec.to_builtins(result)

    def run_command(*options, action=None, status=0):
        monkeypatch.setattr("edge.cli.requests.is_interactive", lambda: action is not None)
        monkeypatch.setattr("click.prompt", lambda *_, **__: action)
        arguments = ("enroll", "bo", "--supervisor", "manager", "--json", *options)
        return deployment.run_edge(*arguments, status=status)

    monkeypatch.setattr("edge.daemon.client.send_request", send_request)
    monkeypatch.setenv("PADSIGN_SUPERVISOR_CODE", client.supervisor.code)
    return run_command


@pytest.mark.parametrize(("action", "expected_count"), [("continue", 5), ("store", 4)])
def test_interactive_command_follows_chosen_action(run_enroll, action, expected_count):
    assert run_enroll(action=action).records[0]["signature_count"] == expected_count


def test_interactive_command_discards_on_request(run_enroll):
    assert "4 of 5 signatures discarded" in run_enroll(action="discard", status=2).stderr


def test_unattended_command_fails_with_count_and_option(run_enroll):
    stderr = run_enroll(status=2).stderr

    assert "4 of 5 signatures kept" in stderr
    assert "--accept-fewer" in stderr


def test_unattended_command_with_accept_fewer_stores_four(run_enroll):
    assert run_enroll("--accept-fewer").records[0]["signature_count"] == 4
