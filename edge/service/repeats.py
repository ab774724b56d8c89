"""Idempotency: a client that has crashed may repeat a request id to get the stored result."""

from edge.service import messages
from edge.service.errors import ExpiredRequestError, LockoutError, RequestIdInUseError
from edge.service.rate_limit import LOG_INTERVAL_S
from edge.service.recorder import RequestRecorder
from edge.storage.boot_time import BootTimestamp
from edge.storage.running_time import RunningTime
from edge.storage.state import TerminalState


class RepeatHandler:
    def __init__(
        self, state: TerminalState, recorder: RequestRecorder, running_time: RunningTime
    ) -> None:
        self._state = state
        self._recorder = recorder
        self._running_time = running_time
        self._logged_at_s: dict[str, float] = {}  # by request id

    def get_stored_result(self, request: messages.Request) -> messages.ResultEvent | None:
        """Return the result to repeat, or None for a new id. Raise if it may not be repeated."""
        history = self._state.history
        if not history.is_request_id_used(request.id):
            return None
        record = history.get_result(request.id, messages.IdempotencyRecord)
        if record is None:
            raise ExpiredRequestError(request.id)
        if record.request_digest != request.request_digest:
            raise RequestIdInUseError(request.id)
        self._recorder.check_admission(request)
        if isinstance(record.result, messages.Error):
            return record.result  # A cancellation accepts no user, so it never expires.
        self._check_repeatable(request, record)
        self._append_repeat_entry(request, record.subject_id)
        return record.get_repeated_result()

    def _check_repeatable(
        self, request: messages.Request, record: messages.IdempotencyRecord
    ) -> None:
        new_lock_ids = self._state.get_lock_ids(record.subject_id) - record.lock_ids
        new_active_locks = [
            lock
            for lock in self._state.list_active_locks(record.subject_id)
            if lock.id in new_lock_ids
        ]
        if new_active_locks:
            self._recorder.log_rejected_request(request, record.subject_id, "repeated after a lock")
            by_desktop = any(lock.by_desktop for lock in new_active_locks)
            raise LockoutError(request.user, by_desktop=by_desktop)
        if new_lock_ids or not self._running_time.is_window_open(record.deadline_s):
            if record.subject_id:
                self._recorder.log_rejected_request(request, record.subject_id, "repeated too late")
            raise ExpiredRequestError(request.id)

    def _append_repeat_entry(self, request: messages.Request, subject_id: bytes) -> None:
        """Audit each request's first repeat, and then at most one in LOG_INTERVAL_S."""
        now_s = BootTimestamp.from_clock().uptime_s
        self._logged_at_s = {
            request_id: time_s
            for request_id, time_s in self._logged_at_s.items()
            if now_s - time_s < LOG_INTERVAL_S
        }
        if request.id not in self._logged_at_s:
            with self._state.history.open_transaction():
                self._recorder.append_audit_entry(request, "repeated", subject_id)
            self._logged_at_s[request.id] = now_s
