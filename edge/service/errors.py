"""The errors with which a terminal rejects a request. The API documents most of their codes."""

import math

from edge.enrolment.progress import describe_retention
from edge.errors import PadsignError


class BusyError(PadsignError):
    code = "busy"

    def __init__(self, active_request_id: str) -> None:
        super().__init__(
            f"the request {active_request_id!r} is in progress", "wait for it, or cancel it"
        )


class RequestIdInUseError(PadsignError):
    code = "id_in_use"

    def __init__(self, request_id: str) -> None:
        super().__init__(
            f"the id {request_id!r} belongs to another request", "give each request a unique id"
        )


class UnknownRequestError(PadsignError):
    code = "unknown_request"

    def __init__(self, request_id: str) -> None:
        super().__init__(
            f"no result of the request {request_id!r} is stored: it had no result, the result was "
            "evicted, or its user is no longer on this terminal",
            "check the id, or start a new request",
        )


class TooManySubscribersError(PadsignError):
    code = "too_many_followers"

    def __init__(self, max_count: int) -> None:
        super().__init__(
            f"{max_count} connections already subscribe to this terminal's events", "close some"
        )


class ExpiredRequestError(PadsignError):
    code = "expired"

    def __init__(self, request_id: str) -> None:
        super().__init__(
            f"the id {request_id!r} has been used, and its result can no longer be repeated",
            f"give each transaction a new id. GET /v1/requests/{request_id} returns the result "
            "while it is stored",
        )


class InterruptedRequestError(PadsignError):
    code = "interrupted"

    def __init__(self) -> None:
        super().__init__("the daemon is stopping", "send the request again when it has restarted")


class LockoutError(PadsignError):
    """The message is also one of the `reasons` of the verdict that causes a lockout."""

    code = "locked"

    def __init__(self, user_name: str, *, by_desktop: bool) -> None:
        if by_desktop:
            cause = f"{user_name!r} is locked by the administrator"
            remedy = "only `padsign unlock` and a new update from a USB drive release that lock"
        else:
            cause = f"{user_name!r} is locked after too many non-matches"
            remedy = "call a supervisor"
        super().__init__(cause, remedy)
        self.by_desktop = by_desktop


class LockoutDelayError(PadsignError):
    """The message is also one of the `reasons` of the verdict that starts a lockout delay."""

    code = "delayed"

    def __init__(self, user_name: str, remaining_delay_s: float) -> None:
        self.retry_after_s = math.ceil(remaining_delay_s)
        super().__init__(
            f"{user_name!r} has had too many non-matches", f"try again in {self.retry_after_s} s"
        )


class CredentialError(PadsignError):
    code = "forbidden"

    def __init__(self) -> None:
        super().__init__(
            "that is not the name and code of a supervisor of this terminal",
            "check them, or issue a code with `padsign supervisor add` and update the terminal",
        )


class AlreadyEnrolledError(PadsignError):
    code = "already_enrolled"

    def __init__(self, user_name: str) -> None:
        super().__init__(
            f"{user_name!r}, or an id that differs from it only in letter case, is already "
            "enrolled in this fleet",
            "use another id, or change that user on the desktop",
        )


class IncompleteEnrolmentError(PadsignError):
    """`capture_error` stopped an enrolment, whose `signature_count` signatures are kept.

    The API reports the code of `capture_error`.
    """

    code = "incomplete_terminal_enrolment"

    def __init__(
        self, capture_error: PadsignError, signature_count: int, *, can_store: bool
    ) -> None:
        remedy = "enrol this user again to continue"
        if can_store:
            remedy += ", or add accept_fewer (--accept-fewer) to store them"
        super().__init__(
            f"{capture_error}. Not enrolled yet: {describe_retention(signature_count)}", remedy
        )
        self.capture_error = capture_error
        self.signature_count = signature_count


class DiskFullError(PadsignError):
    code = "disk_full"

    def __init__(self) -> None:
        super().__init__(
            "the disk is full, and the terminal makes no decision that it cannot log",
            "take a USB drive to the desktop and back, which prunes the audit log, or free space",
        )
