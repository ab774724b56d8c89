"""Errors of a terminal's state directory."""

from pathlib import Path

from edge.errors import PadsignError

REPAIR_MODEL_REMEDY = (
    "insert a USB drive, take it to the desktop for `padsign push`, and insert it again"
)


class CorruptUserError(PadsignError):
    code = "corrupt_user"

    def __init__(self, user_name: str, subject_id: bytes) -> None:
        self.subject_id = subject_id
        super().__init__(
            f"the stored model of {user_name!r} is corrupt on this terminal", REPAIR_MODEL_REMEDY
        )


class StoreKeyMissingError(PadsignError):
    code = "store_key_missing"

    def __init__(self, state_directory: Path) -> None:
        super().__init__(
            f"the key to the store at {state_directory} is missing",
            "on an appliance, run the command with sudo. If it is lost, delete the directory and "
            "pair again",
        )


class SecretTooShortError(PadsignError):
    code = "secret_too_short"

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is too short for a secret", "delete it, and a new one is generated"
        )
