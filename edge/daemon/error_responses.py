"""Convert an exception to the `error` event and the HTTP status that a client receives."""

import errno
import sqlite3

from edge.errors import PadsignError, describe_error
from edge.service import messages
from edge.service.errors import DiskFullError, IncompleteEnrolmentError, LockoutDelayError

# The API's error codes, each of which is the `code` of a PadsignError class. The status is sent
# only if the error occurs before the event stream has started.
HTTP_STATUS_BY_CODE = {
    "bad_request": 400,
    "unauthorised": 401,
    "forbidden": 403,
    "unknown_user": 404,
    "unknown_request": 404,
    "busy": 409,
    "id_in_use": 409,
    "already_enrolled": 409,
    "cancelled": 409,
    "expired": 410,
    "too_large": 413,
    "unusable": 422,
    "locked": 423,
    "delayed": 429,
    "too_many_followers": 429,
    "failed": 500,
    "no_pad": 503,
    "interrupted": 503,
    "disk_full": 507,
}


def get_api_code(error: BaseException) -> str:
    """Return the code of the nearest class of `error` that the API documents, or `failed`."""
    if isinstance(error, IncompleteEnrolmentError):
        return get_api_code(error.capture_error)
    if _is_out_of_space(error):
        return DiskFullError.code
    for error_type in type(error).__mro__:
        if issubclass(error_type, PadsignError) and error_type.code in HTTP_STATUS_BY_CODE:
            return error_type.code
    return PadsignError.code


def to_error_event(error: Exception) -> messages.Error:
    if _is_out_of_space(error):
        error = DiskFullError()
    retry_after_s = error.retry_after_s if isinstance(error, LockoutDelayError) else None
    signature_count = error.signature_count if isinstance(error, IncompleteEnrolmentError) else None
    return messages.Error(
        get_api_code(error), describe_error(error), retry_after_s, signature_count
    )


def _is_out_of_space(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOSPC
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
