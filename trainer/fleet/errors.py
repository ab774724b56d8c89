"""The errors and warnings of fleet management."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edge.errors import PadsignError

type WarningCode = Literal[
    "upload_rejected",
    "upload_ignored",
    "enrolment_conflicts",
    "pairing_requests",
    "disputed_erasures",
    "locks_restored",
    "erasures_repeated",
    "change_reverted",
    "terminals_need_upgrade",
    "models_repaired",
    "users_untrained",
    "groups_without_terminal",
    "foreign_update_replaced",
    # The items of an UnconfirmedRevertError:
    "pending_revert",
    "no_drive_since_backup",
    "no_drive_with_update",
]


@dataclass(frozen=True, slots=True)
class FleetWarning:
    """A problem that does not fail the command. Callers branch on `code`, never on the text."""

    code: WarningCode
    cause: str
    remedy: str | None = None

    def format_message(self, remedy: str | None) -> str:
        """Return the message with `remedy`, which another user interface may word differently."""
        return f"{self.cause}; {remedy}" if remedy else self.cause

    def __str__(self) -> str:
        return self.format_message(self.remedy)


class UnconfirmedRevertError(PadsignError):
    code = "unconfirmed_revert"

    def __init__(self, reverted_changes: Sequence[FleetWarning]) -> None:
        super().__init__(
            "nothing was written: this workspace is older than the fleet's last update, as after "
            "a restore, and a push could revert later changes",
            "Make the changes again, or run `padsign push DRIVE --confirm-revert`",
            details=[str(change) for change in reverted_changes],
        )
        self.reverted_changes = list(reverted_changes)


class DriveLockTimeoutError(PadsignError):
    code = "drive_lock_timeout"

    def __init__(self) -> None:
        super().__init__("another push or collect is running", "wait for it to end")


class ForeignDriveError(PadsignError):
    code = "foreign_drive"

    def __init__(self, fleet_fingerprint: str) -> None:
        super().__init__(
            f"the USB drive is from the fleet {fleet_fingerprint}",
            "check the drive and --workspace",
        )


class ForeignUpdateError(PadsignError):
    """Replacing it would keep that fleet's locks and erasures from its terminals."""

    code = "foreign_update"

    def __init__(self, fleet_fingerprint: str) -> None:
        super().__init__(
            f"nothing was written: the USB drive holds an update of the fleet {fleet_fingerprint}",
            "check the drive and --workspace, or add --replace-fleet to replace that update",
        )


class StaleSigningKeyError(PadsignError):
    code = "stale_signing_key"

    def __init__(self) -> None:
        super().__init__(
            "the online signing key was rotated after this workspace's backup, so terminals "
            "refuse this one",
            "run `padsign keys rotate --root FILE` first",
        )


class RecurringCorruptionError(PadsignError):
    code = "recurring_corruption"

    def __init__(self) -> None:
        super().__init__(
            "nothing was written, because models in the workspace keep becoming corrupt",
            "move the workspace to another disk",
        )


class UnknownPairingRequestError(PadsignError):
    code = "unknown_pairing_request"


class PairingRequestMismatchError(PadsignError):
    """The pairing request has another fleet or another name than the approval."""

    code = "pairing_request_mismatch"


class RevokedTerminalKeyError(PadsignError):
    code = "revoked_terminal_key"

    def __init__(self) -> None:
        super().__init__(
            "that key was revoked", "delete the terminal's state directory and pair it again"
        )


class TerminalNameInUseError(PadsignError):
    code = "terminal_name_in_use"

    def __init__(self, terminal_name: str) -> None:
        super().__init__(
            f"another terminal is approved as {terminal_name!r}",
            "pair this one under a new name, or add --replace to revoke the old one",
        )


class SupervisorExistsError(PadsignError):
    code = "supervisor_exists"

    def __init__(self, supervisor_name: str) -> None:
        super().__init__(f"{supervisor_name!r} has a code", "for a new one, revoke that first")


class UnknownSupervisorError(PadsignError):
    code = "unknown_supervisor"

    def __init__(self, supervisor_name: str) -> None:
        super().__init__(
            f"{supervisor_name!r} is no supervisor", "`padsign supervisor list` shows them"
        )


class NoPendingEnrolmentError(PadsignError):
    """No such terminal enrolment was collected, or it is already accepted or declined."""

    code = "no_pending_enrolment"


class AmbiguousEnrolmentError(PadsignError):
    """Several terminals have enrolled the same id."""

    code = "ambiguous_enrolment"


class EnrolmentQualityError(PadsignError):
    """The signatures of a terminal enrolment fail the quality assessment."""

    code = "enrolment_fails_checks"


class EnrolmentOverwriteError(PadsignError):
    code = "enrolment_would_overwrite"

    def __init__(self, user_name: str) -> None:
        super().__init__(
            f"{user_name!r} is already enrolled, and a terminal cannot overwrite them",
            "decline this enrolment, or add --replace if it is the same user",
        )


class CorruptEvidenceError(PadsignError):
    code = "corrupt_enrolment_evidence"

    def __init__(self, user_name: str) -> None:
        super().__init__(
            f"the stored signatures of {user_name!r} are corrupt, so they cannot be shown",
            "check who this is before you decide",
        )


class UnknownAuditEntryError(PadsignError):
    code = "unknown_audit_entry"


class AmbiguousAuditEntryError(PadsignError):
    code = "ambiguous_audit_entry"


class NoProbeInEntryError(PadsignError):
    """The audit entry holds no probe signature."""

    code = "no_probe_in_entry"


class BackupWriteError(PadsignError):
    code = "backup_write_failed"


class WrongPassphraseError(PadsignError):
    code = "wrong_passphrase"


class BackupNotReplacedError(PadsignError):
    """The output path holds a backup that must be kept. `__cause__` has the reason."""

    code = "backup_not_replaced"


class LaterBackupError(PadsignError):
    code = "later_backup"

    def __init__(self) -> None:
        super().__init__(
            "it is this fleet's backup, but this workspace was restored or copied from another "
            "state, so the backup may hold changes that the workspace lacks"
        )


class ForeignBackupError(PadsignError):
    code = "foreign_backup"

    def __init__(self, fleet_fingerprint: str) -> None:
        super().__init__(
            f"it is the backup of another fleet, {fleet_fingerprint}",
            "if that fleet's workspace is lost, bring it back with `padsign restore`",
        )


class RestoreDirectoryNotEmptyError(PadsignError):
    code = "restore_directory_not_empty"
