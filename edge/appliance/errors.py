"""Errors of an appliance's commands and of its installation."""

from collections.abc import Iterable
from pathlib import Path

from edge.errors import PadsignError


class ProgramFailedError(PadsignError):
    """A system program exited with a non-zero status."""

    code = "program_failed"


class RootRequiredError(PadsignError):
    code = "root_required"

    def __init__(self, command_name: str) -> None:
        super().__init__("this needs root here", f"run `sudo padsign-edge {command_name} ...`")


class UpdateVolumeNotFoundError(PadsignError):
    code = "update_volume_not_found"

    def __init__(self) -> None:
        super().__init__(
            "no USB drive with a padsign update is plugged in",
            "write one on the desktop with `padsign push DRIVE`. It must be formatted as FAT32 or "
            "exFAT",
        )


class AmbiguousUpdateVolumeError(PadsignError):
    code = "ambiguous_update_volume"

    def __init__(self, device_paths: Iterable[str]) -> None:
        super().__init__(
            "several USB drives hold updates",
            f"remove the others, or name one of {', '.join(device_paths)}",
        )


class SealedKeyMissingError(PadsignError):
    code = "sealed_key_missing"

    def __init__(self, *, state_directory: Path, key_path: Path) -> None:
        super().__init__(
            f"{state_directory} holds a terminal whose key {key_path} is missing",
            "restore the key, or delete that directory and pair again",
        )


class KeySealingError(PadsignError):
    code = "key_sealing_failed"

    def __init__(self, remedy: str) -> None:
        super().__init__("the sealed store key does not decrypt to the original", remedy)


class IncompatibleStoreError(PadsignError):
    code = "incompatible_store"

    def __init__(self) -> None:
        super().__init__("this release cannot open the terminal's store, so the old release stays")
