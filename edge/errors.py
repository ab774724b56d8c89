"""The base error class, and errors that several packages raise. Each has a cause and a remedy."""

import errno
import sqlite3
from collections.abc import Sequence
from typing import ClassVar

from edge.plain_text import Lines


class PadsignError(Exception):
    """A failure that a command reports without a traceback, with exit status 2.

    Raise a subclass. Callers branch on the class or on `code`, never on the message.
    """

    code: ClassVar[str] = "failed"  # stable, and unique to each subclass

    def __init__(
        self, cause: str, remedy: str | None = None, *, details: Sequence[str] = ()
    ) -> None:
        """`details` are the items that `cause` introduces. Each is printed on its own line."""
        self.cause = cause
        self.remedy = remedy
        self.details = tuple(details)
        super().__init__(self.format_message(remedy))

    def format_message(self, remedy: str | None) -> str:
        """Return the message with `remedy`, which another user interface may word differently."""
        if not self.details:
            return f"{self.cause}; {remedy}" if remedy else self.cause
        detail_lines = [f"  {detail}" for detail in self.details]
        return Lines(f"{self.cause}:", *detail_lines, *filter(None, [remedy]))

    def __reduce__(self) -> tuple[object, ...]:
        """Let a worker process return a subclass whose constructor has other parameters."""
        return _restore_error, (type(self), self.args), self.__dict__


def _restore_error(error_type: type[PadsignError], args: tuple[object, ...]) -> PadsignError:
    return error_type.__new__(error_type, *args)


class InvalidArgumentError(PadsignError):
    """An argument, an option or a field of a request has a value that cannot be used."""

    code = "invalid_argument"


class AcquisitionError(PadsignError):
    """The probe has too little data to compare. The decision is `retry`, not a non-match."""

    code = "unusable"


class InsufficientInkError(AcquisitionError):
    """A signature has too few points, or is too small or too brief, to be preprocessed."""

    code = "insufficient_ink"


class ExcessiveDurationError(AcquisitionError):
    """A signature lasts too long to be preprocessed."""

    code = "excessive_duration"


class FormatError(PadsignError):
    """A file does not match its expected format."""

    code = "bad_format"


class CalibrationError(PadsignError):
    """A calibration does not match the methods of this release."""

    code = "bad_calibration"


class UnknownUserError(PadsignError):
    """There is no model for this user."""

    code = "unknown_user"


class CorruptRecordError(PadsignError):
    """A row of an encrypted database fails authentication."""

    code = "corrupt_record"


class CorruptModelError(PadsignError):
    code = "corrupt_model"

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"the user's model cannot be used ({cause})",
            "fit it again with `padsign train USER`, and push a new USB drive for terminals",
        )


EXPECTED_ERRORS = (PadsignError, OSError, sqlite3.Error)
_REMEDIES: dict[int | None, str] = {
    errno.ENOENT: "check the path, and that its disk is mounted",
    errno.EACCES: "check its owner and permissions",
    errno.EROFS: "check the write-protect switch, or mount it for writing",
    errno.ENOSPC: "free some space, or use a larger disk",
    errno.EADDRINUSE: "stop what uses it, or choose another port",
}


def get_error_code(error: Exception) -> str:
    """Return a stable code for one of EXPECTED_ERRORS. Unlike its message, it is safe to log."""
    if isinstance(error, PadsignError):
        return error.code
    return "database_error" if isinstance(error, sqlite3.Error) else "os_error"


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        return f"{cause}; {_REMEDIES[error.errno]}" if error.errno in _REMEDIES else cause
    if isinstance(error, sqlite3.Error):
        return (
            f"the database cannot be used ({error}); check the disk's free space and "
            "permissions, wait for other padsign commands, or restore it from a copy"
        )
    return str(error)
