"""The daemon's log records about requests and failures, which systemd stores in the journal.

The rate is bounded, because a client could otherwise wear out the SD card. Records contain only
request kinds, codes and source locations. The message of an exception can contain a user id, a
request id or a transaction reference, so neither it nor `exc_info` is ever logged.
"""

import errno
import logging
import traceback
from collections.abc import Hashable
from pathlib import Path

from edge.daemon.error_responses import get_api_code
from edge.errors import EXPECTED_ERRORS, PadsignError
from edge.service import messages
from edge.service.errors import CredentialError, DiskFullError, LockoutError
from edge.service.rate_limit import LogRateLimiter

logger = logging.getLogger(__name__)

_LOG_LEVEL_BY_CODE = {
    CredentialError.code: logging.WARNING,
    LockoutError.code: logging.WARNING,
    DiskFullError.code: logging.ERROR,
    PadsignError.code: logging.ERROR,
}


class Journal:
    """Not thread-safe: use it only in the thread of the event loop."""

    def __init__(self) -> None:
        # There are three, so that a flood of rejected requests hides no result and no failure.
        self._result_limiter = LogRateLimiter()
        self._rejection_limiter = LogRateLimiter()
        self._failure_limiter = LogRateLimiter()

    def log_result(self, request_kind: str, result: messages.ResultEvent) -> None:
        text = f"{request_kind}: {_get_outcome_code(result)}"
        unique_key = object()  # so that consecutive equal results are all logged
        _log_limited(self._result_limiter, logging.INFO, text, key=unique_key)

    def log_repeat(self, request_kind: str) -> None:
        text = f"{request_kind}: repeated"
        _log_limited(self._rejection_limiter, logging.INFO, text, key=text)

    def log_error(self, operation: str, error: BaseException) -> None:
        """Log that `error` ended `operation`, which is a request kind or a task of the daemon."""
        api_code = get_api_code(error)
        level = _LOG_LEVEL_BY_CODE.get(api_code, logging.INFO)
        text = f"{operation}: {api_code}"
        if api_code == PadsignError.code:
            text += f" ({_describe_without_message(error)})"
        limiter = self._failure_limiter if level == logging.ERROR else self._rejection_limiter
        _log_limited(limiter, level, text, key=text)

    def log_stalled_worker(self, timeout_s: float) -> None:
        text = f"the worker has stalled for over {timeout_s:.0f} s; withholding the watchdog signal"
        _log_limited(self._failure_limiter, logging.ERROR, text, key=text)


def _log_limited(limiter: LogRateLimiter, level: int, text: str, *, key: Hashable) -> None:
    suppressed_count = limiter.acquire_token(key)
    if suppressed_count is None:
        return
    if suppressed_count:
        text += f"; earlier records that were suppressed: {suppressed_count}"
    logger.log(level, "%s", text)


def _get_outcome_code(result: messages.ResultEvent) -> str:
    match result:
        case messages.Verdict():
            return result.decision
        case messages.Error():
            return result.code
        case messages.Enrolled():
            return "enrolled"
        case messages.Unlocked():
            return "unlocked"


def _describe_without_message(error: BaseException) -> str:
    """Return the code or the type of `error`, and its call stack if it indicates a bug."""
    if isinstance(error, PadsignError):
        return error.code
    description = type(error).__name__
    if isinstance(error, OSError) and error.errno:
        description += f" {errno.errorcode.get(error.errno, error.errno)}"
    elif hasattr(error, "sqlite_errorname"):
        description += f" {error.sqlite_errorname}"
    if isinstance(error, EXPECTED_ERRORS):
        return description
    locations = [
        f"{Path(frame.f_code.co_filename).name}:{line_number} {frame.f_code.co_name}"
        for frame, line_number in traceback.walk_tb(error.__traceback__)
    ]
    return f"{description} at {' > '.join(locations)}"
