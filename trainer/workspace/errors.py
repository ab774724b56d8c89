"""The errors of the workspace's storage layer."""

from edge.errors import PadsignError, UnknownUserError


class UserNotEnrolledError(UnknownUserError):
    code = "user_not_enrolled"

    def __init__(self, user_name: str) -> None:
        super().__init__(f"{user_name!r} is not enrolled", "check the id, or run `padsign enroll`")


class UserNotTrainedError(UnknownUserError):
    code = "user_not_trained"

    def __init__(self, user_name: str) -> None:
        super().__init__(f"{user_name!r} has no model yet", "run `padsign train`")


class UserAlreadyEnrolledError(PadsignError):
    code = "user_already_enrolled"

    def __init__(self, user_name: str) -> None:
        super().__init__(
            f"{user_name!r} is enrolled with other signatures", "add --replace to discard those"
        )


class SimilarUserIdError(PadsignError):
    code = "similar_user_id"

    def __init__(self, user_name: str, enrolled_name: str) -> None:
        super().__init__(
            f"{user_name!r} is in conflict with the enrolled id {enrolled_name!r}, from which it "
            "differs only in letter case, character width or invisible characters",
            "use that id if it is the same user, or else choose another",
        )


class CorruptReferencesError(PadsignError):
    code = "corrupt_references"

    def __init__(self, user_name: str, reason: str) -> None:
        super().__init__(
            f"the stored signatures of {user_name!r} are damaged ({reason})",
            "enrol them with --replace",
        )


class ErasureRewriteError(PadsignError):
    code = "erasure_rewrite_failed"

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"the erasure is not finished, as the workspace cannot be rewritten ({reason})",
            "free twice its size on the disk, and run `padsign train`",
        )


class ErasureBlockedError(PadsignError):
    code = "erasure_blocked"

    def __init__(self) -> None:
        super().__init__(
            "the erasure is not finished, as another command is reading the workspace",
            "run `padsign train` when it has ended",
        )


class NoLegalHoldError(PadsignError):
    code = "no_legal_hold"

    def __init__(self, user_name: str) -> None:
        super().__init__(f"{user_name!r} is under no hold", "`padsign hold` lists those who are")


class UnknownTerminalError(PadsignError):
    code = "unknown_terminal"

    def __init__(self, terminal_name: str) -> None:
        super().__init__(f"there is no terminal {terminal_name!r}", "`padsign fleet` lists them")


class RootKeyMissingError(PadsignError):
    code = "root_key_missing"


class RootKeyMismatchError(PadsignError):
    """The key file holds the root key of another fleet."""

    code = "root_key_mismatch"


class RootKeyDestinationError(PadsignError):
    """The root key cannot be moved to the given path."""

    code = "bad_root_key_destination"
