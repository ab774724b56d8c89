"""Enrolment at a terminal."""

from dataclasses import dataclass

from edge.common.crypto import generate_id
from edge.common.serialisation import serialise_value
from edge.enrolment.progress import REQUIRED_REFERENCE_COUNT, RETENTION_MINUTES, describe_progress
from edge.enrolment.session import EnrolmentSession
from edge.enrolment.templates import create_template_model
from edge.errors import AcquisitionError, PadsignError
from edge.pad import CaptureCancelledError, PadUnavailableError
from edge.protocol.audit import compute_model_version
from edge.protocol.receipt import EnrolmentRecord
from edge.service import messages
from edge.service.capture_source import CaptureSource
from edge.service.errors import AlreadyEnrolledError, IncompleteEnrolmentError
from edge.service.recorder import RequestRecorder
from edge.signature import Signature
from edge.storage.boot_time import BootTimestamp
from edge.storage.history import LocalEnrolment
from edge.storage.state import TerminalState

type _SessionKey = tuple[str, str]  # user name, supervisor name


@dataclass(frozen=True, slots=True)
class _SuspendedSession:
    session: EnrolmentSession
    suspended_at: BootTimestamp


class EnrolmentHandler:
    def __init__(self, state: TerminalState, recorder: RequestRecorder) -> None:
        self._state = state
        self._recorder = recorder
        self._suspended_sessions: dict[_SessionKey, _SuspendedSession] = {}

    def enrol_user(
        self, request: messages.Enrolment, capture_source: CaptureSource
    ) -> messages.Enrolled:
        """A failure is audited too, because a supervisor's code was used, but without the user."""
        try:
            return self._run_session(request, capture_source)
        except PadsignError:
            with self._state.history.open_transaction():
                self._state.audit_log.append_entry(
                    "enrolment",
                    "failed",
                    till_time=request.till_time,
                    supervisor=request.supervisor.name,
                )
            raise

    def _run_session(
        self, request: messages.Enrolment, capture_source: CaptureSource
    ) -> messages.Enrolled:
        """Start or resume a session. A cancellation discards it; any other error suspends it."""
        session_key = (request.user, request.supervisor.name)
        session = self._pop_session(session_key)
        if request.discard:
            raise CaptureCancelledError(_describe_discarded_samples(session))
        self._require_unused_name(request.user)
        try:
            _capture_references(request, capture_source, session)
            return self._store_enrolment(request, session)
        except CaptureCancelledError as error:
            if not session.accepted_samples:
                raise
            cause = f"{error}; {_describe_discarded_samples(session)}"
            raise CaptureCancelledError(cause) from error
        except Exception as error:
            if not session.accepted_samples:
                raise
            suspended_session = _SuspendedSession(session, BootTimestamp.from_clock())
            self._suspended_sessions[session_key] = suspended_session
            if not isinstance(error, AcquisitionError | PadUnavailableError):
                raise
            raise IncompleteEnrolmentError(
                error, len(session.accepted_samples), can_store=session.quality_grade is not None
            ) from error

    def _pop_session(self, session_key: _SessionKey) -> EnrolmentSession:
        """Remove and return the unexpired session of `session_key`, or return a new session."""
        now = BootTimestamp.from_clock()
        self._suspended_sessions = {
            key: suspended_session
            for key, suspended_session in self._suspended_sessions.items()
            if now.get_elapsed_s(suspended_session.suspended_at) < RETENTION_MINUTES * 60
        }
        if session_key in self._suspended_sessions:
            return self._suspended_sessions.pop(session_key).session
        return EnrolmentSession()

    def _store_enrolment(
        self, request: messages.Enrolment, session: EnrolmentSession
    ) -> messages.Enrolled:
        quality_grade = session.require_quality_grade()
        references = session.accepted_samples
        serialised_references = serialise_value(tuple(references))
        model = create_template_model(references).to_bytes()
        subject_id = generate_id()
        record = EnrolmentRecord(
            subject_id, request.user, request.supervisor.name, serialised_references
        )
        with self._state.history.open_transaction():
            self._require_unused_name(request.user)  # An update may have arrived during capture.
            self._state.history.add_enrolment(LocalEnrolment(record, model))
            self._recorder.append_audit_entry(
                request,
                "enrolled",
                subject_id,
                model=compute_model_version(model),
                signatures=serialised_references,
            )
            result = messages.Enrolled(request.id, request.user, quality_grade, len(references))
            return self._recorder.store_result(request, subject_id, result)

    def _require_unused_name(self, user_name: str) -> None:
        if self._state.is_name_in_use(user_name):
            raise AlreadyEnrolledError(user_name)


def _capture_references(
    request: messages.Enrolment, capture_source: CaptureSource, session: EnrolmentSession
) -> None:
    """Return once `session` is complete, or has enough samples for `request.accept_fewer`."""

    def can_store_fewer() -> bool:
        return request.accept_fewer and session.quality_grade is not None

    def capture_reference(number: int) -> Signature:
        return capture_source.capture_signature(number, REQUIRED_REFERENCE_COUNT)

    def emit_retry(reasons: list[str]) -> None:
        capture_source.emit_event(messages.Retry(tuple(reasons), session.reason_codes))

    if can_store_fewer():
        return
    try:
        session.capture_remaining(capture_reference, emit_retry)
    except AcquisitionError, PadUnavailableError:
        if not can_store_fewer():
            raise


def _describe_discarded_samples(session: EnrolmentSession) -> str:
    return f"{describe_progress(len(session.accepted_samples))} discarded"
