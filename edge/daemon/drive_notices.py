"""The notices with which `update` reports its progress and outcome to the screen."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge.daemon import client

FINAL_NOTICE_DURATION_S = 30.0  # applies if no `gone` notice will report the removal
_MAX_MESSAGE_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class DriveNotifier:
    socket_path: Path
    drive_directory: Path
    state_directory: Path
    caller_unmounts: bool  # if true, the caller also reports that the drive may be removed

    def send_progress(self, fraction: float) -> None:
        message = "Updating."
        client.send_drive_notice(self.socket_path, "working", fraction=fraction, message=message)

    def send_outcome(self, phase: str, message: str) -> None:
        """Call this after the last write to the drive."""
        message = message[:_MAX_MESSAGE_CHARACTERS]
        if self.caller_unmounts:
            client.send_drive_notice(self.socket_path, phase, message=message)
            return
        is_mounted = is_other_file_system(self.drive_directory, self.state_directory)
        if is_mounted:
            os.sync()  # Files are synced as they are written, but deletions are not.
        client.send_drive_notice(
            self.socket_path,
            phase,
            message=message,
            pull=True,
            is_mounted=is_mounted,
            duration_s=FINAL_NOTICE_DURATION_S,
        )


def is_other_file_system(directory: Path, state_directory: Path) -> bool:
    try:
        return directory.stat().st_dev != state_directory.stat().st_dev
    except OSError:  # The drive is absent, or the update could not start.
        return False
