"""One error class for each reason to reject a USB drive or a signed decision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.common.crypto import InvalidMessageError
from edge.errors import PadsignError

_PUSH_REMEDY = "write it again with `padsign push`"
_RETURN_DRIVE_REMEDY = f"take this USB drive back, with the receipt on it, and {_PUSH_REMEDY}"


class UpdateRejectedError(PadsignError):
    """Nothing was installed or imported from the USB drive."""

    code = "update_rejected"


class DriveNotMountedError(UpdateRejectedError):
    code = "drive_not_mounted"

    def __init__(self, root: Path) -> None:
        super().__init__(f"{root} is not a directory", "check that the USB drive is mounted there")


class DriveEmptyError(UpdateRejectedError):
    code = "drive_empty"

    def __init__(self, root: Path) -> None:
        super().__init__(f"{root} holds no padsign update", "write one with `padsign push`")


class DriveCorruptError(UpdateRejectedError):
    code = "drive_corrupt"

    def __init__(self, reason: str) -> None:
        """`reason` names the check that failed."""
        self.reason = reason
        super().__init__(f"the USB drive is damaged or was altered ({reason})", _PUSH_REMEDY)


@contextmanager
def convert_message_errors() -> Iterator[None]:
    """Convert InvalidMessageError to DriveCorruptError, around code that reads a USB drive."""
    try:
        yield
    except InvalidMessageError as error:
        raise DriveCorruptError(error.cause) from None


class DriveSymlinkError(UpdateRejectedError):
    code = "drive_symlink"

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is a symbolic link",
            f"delete the USB drive's padsign directory and {_PUSH_REMEDY}",
        )


class DriveLimitError(UpdateRejectedError):
    code = "drive_limit_exceeded"

    def __init__(self, description: str, limit: int, unit: str = "bytes") -> None:
        super().__init__(f"{description} is past the limit of {limit:,} {unit}", _PUSH_REMEDY)


class DriveFormatError(UpdateRejectedError):
    code = "drive_format_unsupported"

    def __init__(self, *, offered_format: int, supported_format: int) -> None:
        super().__init__(
            f"the USB drive has format {offered_format} and this padsign reads {supported_format}",
            f"upgrade the terminal, or {_PUSH_REMEDY}",
        )


class FleetMismatchError(UpdateRejectedError):
    code = "fleet_mismatch"

    def __init__(self, *, offered_fingerprint: str, pinned_fingerprint: str) -> None:
        super().__init__(
            f"the USB drive is from fleet {offered_fingerprint} and this terminal is paired with "
            f"{pinned_fingerprint}",
            "use a drive from this fleet's desktop",
        )


class RetiredKeyError(UpdateRejectedError):
    code = "retired_key"

    def __init__(self) -> None:
        super().__init__(
            "the USB drive is signed by a key that the fleet has retired", _PUSH_REMEDY
        )


class RollbackError(UpdateRejectedError):
    code = "rollback"

    def __init__(self, *, offered_serial: int, installed_serial: int) -> None:
        super().__init__(
            f"the USB drive holds update {offered_serial}, which is older than the installed "
            f"{installed_serial} or conflicts with it",
            _PUSH_REMEDY,
        )


class MissingBaseRevisionError(UpdateRejectedError):
    code = "missing_base_revision"

    def __init__(self) -> None:
        super().__init__(
            "the USB drive holds only recent changes, and this terminal lacks what came before "
            "them",
            _RETURN_DRIVE_REMEDY,
        )


class UnreviewedRestoreError(UpdateRejectedError):
    code = "unreviewed_restore"

    def __init__(self, *, installed_serial: int) -> None:
        super().__init__(
            "the USB drive is from a desktop that was restored from a backup and has not seen the "
            f"installed update {installed_serial}, so it could revert changes",
            _RETURN_DRIVE_REMEDY,
        )


class InsufficientSpaceError(UpdateRejectedError):
    code = "insufficient_space"

    def __init__(self, *, required_bytes: int, free_bytes: int) -> None:
        super().__init__(
            f"the update needs {required_bytes / 1e6:,.0f} MB on this terminal, which has "
            f"{free_bytes / 1e6:,.0f} MB free",
            "free some space, or give it fewer groups",
        )


class TerminalNotApprovedError(UpdateRejectedError):
    code = "terminal_not_approved"

    def __init__(self) -> None:
        super().__init__(
            "the USB drive holds nothing for this terminal",
            "on the desktop run `padsign approve` with the fingerprint that `padsign-edge status` "
            "shows, then `padsign push`",
        )


class TerminalRevokedError(UpdateRejectedError):
    code = "terminal_revoked"

    def __init__(self) -> None:
        super().__init__(
            "this terminal was revoked",
            "to use it again, delete its state directory and pair it again",
        )


class UnrelatedManifestError(PadsignError):
    """A push would overwrite a file that padsign did not write."""

    code = "unrelated_manifest"

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is not a padsign manifest", "move it, or use another USB drive")


class InvalidSignedDecisionError(PadsignError):
    code = "invalid_signed_decision"

    def __init__(self) -> None:
        super().__init__(
            "no terminal of this fleet signed that verdict: it was altered, truncated or forged",
            "check that it was copied whole, and that --workspace is its fleet's",
        )
