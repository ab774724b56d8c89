"""The attempts of one verification request."""

from copy import replace

import pytest

from edge.errors import UnknownUserError
from edge.pad import CaptureCancelledError, CaptureTimeoutError, DotOnlyError
from edge.scoring.dtw_comparator import DtwComparator
from edge.scoring.scorer import Scorer
from edge.service import messages
from edge.service.attempts import MAX_ACQUISITION_RETRIES
from edge.service.errors import LockoutError
from edge.service.handlers import RequestHandler

USER = "ada-lovelace"
DOT_ERROR = DotOnlyError("a dot")


@pytest.fixture
def run_verification(deployment):
    def send_request(*signatures, **options):
        return deployment.send_request(messages.Verification(user=USER), *signatures, **options)

    return send_request


def test_request_has_three_tries_and_retry_uses_none(run_verification, state, subject_id, subject):
    forgeries = [subject.generate_forgery(index) for index in range(3)]
    captures = [forgeries[0], DOT_ERROR, forgeries[1], DOT_ERROR, forgeries[2]]
    events = []

    verdict = run_verification(*captures, subject.generate_genuine(5), emitted_events=events)

    assert verdict.decision == "reject"
    assert [getattr(event, "tries_left", None) for event in events] == [2, None, 1, None]
    assert state.history.get_failure_count(subject_id).count == 3


def test_accept_resets_failure_count(deployment, run_verification, state, subject_id, subject):
    deployment.set_failure_count(USER, 3)

    verdict = run_verification(subject.generate_forgery(2), subject.generate_genuine(5))

    assert verdict.decision == "accept"
    assert state.history.get_failure_count(subject_id).count == 0


def test_capture_timeout_gives_retry_with_its_code(run_verification):
    verdict = run_verification()

    assert verdict.decision == "retry"
    assert verdict.reason_codes == (CaptureTimeoutError.code,)


def test_capture_timeout_keeps_previous_non_match(run_verification, subject):
    verdict = run_verification(subject.generate_forgery(0))

    assert verdict.decision == "reject"
    assert verdict.reason_codes == ()


def test_too_many_unusable_captures_end_request_with_retry(run_verification, subject):
    captures = [DOT_ERROR] * MAX_ACQUISITION_RETRIES

    assert run_verification(*captures, subject.generate_genuine(5)).decision == "retry"


def test_retry_event_has_code_of_capture_or_preprocessing_error(run_verification, subject):
    signature = subject.generate_genuine(5)
    motionless_signature = replace(signature, xy=0 * signature.xy)
    events = []

    run_verification(DOT_ERROR, motionless_signature, emitted_events=events)

    assert [event.reason_codes for event in events] == [("dot_only",), ("insufficient_ink",)]


def test_cancellation_neither_counts_nor_resets_non_matches(
    run_verification, state, subject_id, subject
):
    result = run_verification(subject.generate_forgery(0), CaptureCancelledError("cancelled"))

    assert result.code == "cancelled"
    assert state.history.get_failure_count(subject_id).count == 1


@pytest.mark.parametrize(
    ("command", "expected_error"), [("lock", LockoutError), ("remove", UnknownUserError)]
)
def test_update_during_capture_applies_to_that_attempt(
    deployment, verify_signature, subject, command, expected_error
):
    def capture_during_update():
        deployment.run_trainer(command, USER)
        deployment.sync_terminal()
        return subject.generate_genuine(5)

    with pytest.raises(expected_error):
        verify_signature(capture_during_update)


def test_unknown_user_is_rejected_before_capture(deployment):
    with pytest.raises(UnknownUserError):
        deployment.verify_signature("nobody", lambda: pytest.fail("capture started"))


def test_open_update_transaction_does_not_block_verification(
    state, subject_id, verify_signature, subject
):
    with state.store.open_transaction():
        state.store.delete_user(subject_id)
        assert verify_signature(subject.generate_genuine(5)).decision == "accept"


@pytest.mark.parametrize("has_pressure", [True, False])
def test_scorer_is_constructed_only_during_capture(state, subject, monkeypatch, has_pressure):
    steps = []
    for scorer_type in (Scorer, DtwComparator):

        def record_construction(self, *arguments, initialise=scorer_type.__init__):
            steps.append("constructed")
            initialise(self, *arguments)

        monkeypatch.setattr(scorer_type, "__init__", record_construction)

    class RecordingCaptureSource:
        def capture_signature(self, number, total, on_capture_started):
            steps.append("ready")
            on_capture_started()
            steps.append("captured")
            signature = subject.generate_genuine(5 + steps.count("captured"))
            return signature if has_pressure else replace(signature, pressure=None)

    handler = RequestHandler(state)
    for _ in range(2):  # The first request shows whether the pad measures pressure.
        handler.handle_request(messages.Verification(user=USER, tries=1), RecordingCaptureSource())
        steps.append("finished")

    assert steps[0] == "ready"
    assert steps[-3:] == ["constructed", "captured", "finished"]
