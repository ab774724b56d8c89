"""The errors of enrolment on the desktop."""

from edge.errors import PadsignError


class EnrolmentTargetRemovedError(PadsignError):
    code = "enrolment_target_removed"

    def __init__(self) -> None:
        super().__init__("this user was removed meanwhile", "start a new enrolment")


class NoSignatureFilesError(PadsignError):
    code = "no_signature_files"


class ReferenceCountError(PadsignError):
    code = "bad_reference_count"


class UnreadableReferencesError(PadsignError):
    code = "unreadable_references"


class EnrolmentDiscardedError(PadsignError):
    """Signing stopped early, and the captured signatures are not stored."""

    code = "enrolment_discarded"
