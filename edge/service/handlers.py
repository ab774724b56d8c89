"""Run a client's request. Its result is committed to disk before it is returned.

`edge.service.lockout` starts a lockout. This module audits the requests that a lockout rejects, and
lets a supervisor release it.
"""

from edge.pad import CaptureCancelledError
from edge.protocol.locks import create_unlock_records, merge_locks
from edge.service import messages
from edge.service.attempts import VerificationHandler
from edge.service.capture_source import CaptureSource
from edge.service.enrolment import EnrolmentHandler
from edge.service.errors import LockoutDelayError, LockoutError
from edge.service.recorder import RequestRecorder
from edge.service.repeats import RepeatHandler
from edge.service.verification import VerificationService
from edge.storage.errors import CorruptUserError
from edge.storage.running_time import RunningTime
from edge.storage.state import TerminalState

_NO_SUBJECT_ID = b""


class RequestHandler:
    def __init__(
        self,
        state: TerminalState,
        verification_service: VerificationService | None = None,
        *,
        in_daemon: bool = False,
    ) -> None:
        """With `in_daemon`, the caller must write periodic checkpoints of `running_time`."""
        self._state = state
        self.history = state.history
        self._verification_service = verification_service or VerificationService(state)
        self.running_time = RunningTime(state.history, is_periodic=in_daemon)
        self.recorder = RequestRecorder(state, self.running_time)
        self.repeat_handler = RepeatHandler(state, self.recorder, self.running_time)
        self._enrolment_handler = EnrolmentHandler(state, self.recorder)
        self._verification_handler = VerificationHandler(
            state, self._verification_service, self.recorder
        )

    def handle_request(
        self, request: messages.Request, capture_source: CaptureSource
    ) -> messages.ResultEvent:
        """Return the result. After an exception none is stored, so `request` may be sent again."""
        if stored_result := self.repeat_handler.get_stored_result(request):
            return stored_result
        self.recorder.check_admission(request)
        try:
            return self._dispatch_request(request, capture_source)
        except CaptureCancelledError as error:
            result = messages.Error(CaptureCancelledError.code, str(error))
            with self._state.history.open_transaction():
                return self.recorder.store_result(request, _NO_SUBJECT_ID, result)
        except (LockoutError, LockoutDelayError) as error:
            subject_id = self._state.get_subject_id(request.user)
            self.recorder.log_rejected_request(request, subject_id, error.code)
            raise
        except CorruptUserError as error:
            with self._state.history.open_transaction():
                self._state.history.set_corrupt_flag(error.subject_id, True)
            self.recorder.log_rejected_request(request, error.subject_id, "corrupt model")
            raise

    def release_scorer(self) -> None:
        """Free the last user's model. Call this only while no request is active."""
        self._verification_service.release_scorer()

    def _dispatch_request(
        self, request: messages.Request, capture_source: CaptureSource
    ) -> messages.ResultEvent:
        match request:
            case messages.Verification():
                return self._verification_handler.verify_user(request, capture_source)
            case messages.Enrolment():
                return self._enrolment_handler.enrol_user(request, capture_source)
            case messages.Override():
                return self._record_override(request)
            case _:
                return self._release_lockout(request)

    def _release_lockout(self, request: messages.Request) -> messages.Unlocked:
        history = self._state.history
        subject_id = self._state.get_subject_id(request.user)
        self._check_no_desktop_lock(request, subject_id)
        with history.open_transaction():
            active_locks = self._state.list_active_locks(subject_id)
            merge_locks(history, create_unlock_records(active_locks))
            history.set_failure_count(subject_id, 0)
            self.recorder.append_audit_entry(request, "unlocked", subject_id)
            result = messages.Unlocked(request.id, request.user)
            return self.recorder.store_result(request, subject_id, result)

    def _record_override(self, request: messages.Override) -> messages.Verdict:
        subject_id = self._state.get_subject_id(request.user)
        self._check_no_desktop_lock(request, subject_id)
        reasons = (request.reason,) if request.reason else ()
        with self._state.history.open_transaction():
            log_position = self.recorder.append_audit_entry(
                request, "override", subject_id, reasons=reasons
            )
            verdict = self.recorder.sign_verdict(
                request, subject_id, "override", reasons, log_position
            )
            return self.recorder.store_result(request, subject_id, verdict)

    def _check_no_desktop_lock(self, request: messages.Request, subject_id: bytes) -> None:
        """A supervisor can neither release nor override the administrator's lock."""
        if any(lock.by_desktop for lock in self._state.list_active_locks(subject_id)):
            raise LockoutError(request.user, by_desktop=True)
