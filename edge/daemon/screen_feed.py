"""Select the daemon's events that the screen receives: those that concern the current signer."""

import time
from copy import replace

from edge.service import messages

_NOTICE_RETENTION_S = 120.0  # A page that connects within this time gets the last drive notice.
_OVERRIDE_WINDOW_S = 120.0  # A signer who was not accepted counts as present for this long.


class ScreenFeed:
    def __init__(self) -> None:
        self._request_id: str | None = None
        self._unaccepted_user: str | None = None
        self._result_time_s = 0.0
        self._drive_notice = messages.DriveNotice("gone")
        self._drive_notice_time_s = 0.0

    def start_request(self, request: messages.Request) -> list[messages.Event]:
        """Return the events that clear the screen for `request`.

        Call this for every request to an idle daemon, including a rejected or repeated one.
        """
        if request.id == self._request_id:
            return []
        self._request_id = request.id
        if request.user != self._unaccepted_user:
            self._unaccepted_user = None
        return [messages.Reset()]

    def record_result(self, request: messages.Request, result: messages.ResultEvent) -> None:
        if isinstance(request, messages.Verification):
            is_accepted = isinstance(result, messages.Verdict) and result.decision == "accept"
            self._unaccepted_user = None if is_accepted else request.user
            self._result_time_s = time.monotonic()

    def select_events(
        self, request: messages.Request, events: list[messages.Event]
    ) -> list[messages.Event]:
        """Of the unlocks and overrides, select only an override of the current signer."""
        if isinstance(request, messages.Verification | messages.Enrolment):
            return [_remove_signed_verdict(event) for event in events]
        is_recent = time.monotonic() - self._result_time_s < _OVERRIDE_WINDOW_S
        if not is_recent or request.user != self._unaccepted_user:
            return []
        return [
            _remove_signed_verdict(event) for event in events if isinstance(event, messages.Verdict)
        ]

    def update_drive_notice(self, notice: messages.DriveNotice) -> messages.DriveNotice:
        """Store and return the notice to display.

        A notice that sets only `is_removable` inherits the outcome of the preceding update.
        """
        previous = self._drive_notice
        is_awaiting_unmount = previous.phase in ("done", "refused") and not previous.is_removable
        if notice.is_removable and not notice.message and is_awaiting_unmount:
            notice = replace(notice, phase=previous.phase, message=previous.message)
        self._drive_notice = notice
        self._drive_notice_time_s = time.monotonic()
        return notice

    def list_current_drive_notices(self) -> list[messages.DriveNotice]:
        """Return the last notice with its remaining duration, or nothing if it has expired."""
        notice = self._drive_notice
        age_s = time.monotonic() - self._drive_notice_time_s
        if notice.phase == "gone" or age_s >= (notice.duration_s or _NOTICE_RETENTION_S):
            return []
        if notice.duration_s is None:
            return [notice]
        return [replace(notice, duration_s=notice.duration_s - age_s)]


def _remove_signed_verdict(event: messages.Event) -> messages.Event:
    """Only the client needs the signed verdict and its transaction reference."""
    if isinstance(event, messages.Verdict):
        return replace(event, signed="", reference=None)
    return event
