"""Errors that the commands raise themselves."""

from edge.errors import AcquisitionError, PadsignError


class TransactionReferenceMismatchError(PadsignError):
    code = "transaction_reference_mismatch"

    def __init__(self, *, actual: str | None, expected: str | None) -> None:
        super().__init__(
            f"that verdict is bound to {actual!r}, not to {expected!r}",
            "use the verdict of that transaction",
        )


class RevokedTerminalDecisionError(PadsignError):
    code = "decision_from_revoked_terminal"

    def __init__(self, terminal_name: str) -> None:
        super().__init__(
            f"{terminal_name} was revoked and this verdict is not in its collected audit log, "
            "so a thief may have signed it"
        )


class DeclinedEnrolmentDecisionError(PadsignError):
    code = "decision_on_declined_enrolment"

    def __init__(self, *, terminal_name: str, user_name: str) -> None:
        super().__init__(
            f"{terminal_name} gave that verdict against its own enrolment of {user_name!r}, "
            "which was declined, so it is no evidence about the user who has that id here"
        )


class ConflictingEnrolmentDecisionError(PadsignError):
    code = "decision_on_conflicting_enrolment"

    def __init__(self, *, terminal_name: str, user_name: str, conflict: str) -> None:
        super().__init__(
            f"{terminal_name} gave that verdict against its own enrolment of {user_name!r}, "
            f"which is in conflict ({conflict})",
            "the administrator must decide it; `padsign enrolments` lists it once it is collected",
        )


class UnconfirmedConflictError(PadsignError):
    code = "unconfirmed_enrolment_conflict"

    def __init__(self, *, user_name: str, conflict: str) -> None:
        super().__init__(
            f"{user_name!r} is in conflict: {conflict}",
            "to accept it anyway, name its terminal with --terminal, or else decline it",
        )


class UnusableReportProbeError(AcquisitionError):
    code = "unusable_report_probe"

    def __init__(self, *, origin: str, error: AcquisitionError) -> None:
        super().__init__(
            f"{origin}: no report, because the signature cannot be scored: {error.cause}",
            error.remedy,
        )


class DemoPlatformError(PadsignError):
    code = "demo_platform_unsupported"

    def __init__(self) -> None:
        super().__init__(
            "the demo also runs a terminal, which this system cannot do", "use Linux, macOS or WSL"
        )


class DemoDecisionError(PadsignError):
    code = "demo_decision_wrong"

    def __init__(self) -> None:
        super().__init__("the demo's verdicts are wrong", "if the machine was busy, run it again")
