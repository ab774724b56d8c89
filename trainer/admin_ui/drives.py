"""Select a USB drive, and update it: collect its uploads, train pending users, and push."""

import ctypes
import os
import string
import sys
from contextlib import suppress
from pathlib import Path

from edge.protocol.drive import UpdateDrive
from trainer.admin_ui.error_messages import format_ui_error, format_ui_warning
from trainer.admin_ui.errors import DriveNotSelectedError
from trainer.admin_ui.jobs import FAILURE_TITLES, BackgroundJobResult
from trainer.common.progress import ProgressCallback
from trainer.fleet.collect import acquire_drive_lock, collect_uploads
from trainer.fleet.errors import UnconfirmedRevertError
from trainer.fleet.formatting import (
    format_collection_summary,
    list_collection_warnings,
    list_push_warnings,
)
from trainer.fleet.push import PushResult, push_update
from trainer.training.runner import train_pending_users
from trainer.workspace.database import Workspace

_LAST_DRIVE_PATH_KEY = "last stick"
_MOUNT_DIRECTORIES = ("/Volumes", "/media", "/media/{user}", "/run/media/{user}")
_WINDOWS_DRIVE_REMOVABLE = 2  # A result of GetDriveTypeW.
_UNCONFIRMED_REVERT_MESSAGE = (
    "this workspace is older than the fleet's last update, as after a restore. An update would "
    "revert the later changes below. Make them again first, or choose Revert"
)
_SAME_DISK_WARNING = (
    "that directory is on the workspace's own disk; check that the USB drive is mounted there"
)


def list_mounted_drives() -> list[str]:
    """Return the mount points of removable drives."""
    if sys.platform == "win32":
        get_drive_type = ctypes.windll.kernel32.GetDriveTypeW
        roots = (f"{letter}:\\" for letter in string.ascii_uppercase[2:])
        return [
            root
            for root in roots
            if get_drive_type(root) == _WINDOWS_DRIVE_REMOVABLE and Path(root).is_dir()
        ]
    mount_points = []
    for pattern in _MOUNT_DIRECTORIES:
        directory = Path(pattern.format(user=os.environ.get("USER", "-")))
        with suppress(OSError):
            mount_points += sorted(
                str(path)
                for path in directory.iterdir()
                if os.path.ismount(path) and os.access(path, os.W_OK)
            )
    return mount_points


def get_last_drive_path(workspace: Workspace) -> str | None:
    """Return the path of the UI's last update, or None if that directory does not exist now."""
    path = workspace.get_metadata(_LAST_DRIVE_PATH_KEY, str)
    return path if path and Path(path).is_dir() else None


def resolve_drive(user_input: str) -> UpdateDrive:
    """`user_input` is an absolute path, which may be quoted, start with ~, or be just E:."""
    unquoted_path = user_input.strip().strip('"')
    root = Path(os.path.expanduser(unquoted_path))  # noqa: PTH111 - Path.expanduser may raise.
    is_bare_drive_letter = root.drive and not root.root and len(root.parts) == 1
    if is_bare_drive_letter:
        root = Path(root.drive + os.sep)
    if not root.is_absolute():
        raise DriveNotSelectedError
    drive = UpdateDrive(root, can_create_root=False)
    drive.require_mounted()
    return drive


def run_drive_update_job(
    drive: UpdateDrive,
    workspace: Workspace,
    report_progress: ProgressCallback,
    *,
    confirmed_reverts: frozenset[str] = frozenset(),
) -> BackgroundJobResult:
    """Collect first, so that training finishes any erasure that the uploads repeat.

    After a restore, write nothing if the push would revert a change not in `confirmed_reverts`.
    """
    with workspace.open_transaction():
        workspace.set_metadata(_LAST_DRIVE_PATH_KEY, str(drive.root))
    collection_result = collect_uploads(workspace, drive, report_progress)
    training_result = train_pending_users(workspace, report_progress)
    warnings = [
        f"“{name}” is not trained: {format_ui_error(error)}"
        for name, error in training_result.failed.items()
    ]
    warnings += map(format_ui_warning, list_collection_warnings(collection_result))
    with acquire_drive_lock(workspace):  # No other collect may add a revert after the check.
        try:
            push_result = push_update(workspace, drive, report_progress)
        except UnconfirmedRevertError as error:
            reverts = [format_ui_warning(change) for change in error.reverted_changes]
            if not (confirmed_reverts and confirmed_reverts.issuperset(reverts)):
                return BackgroundJobResult(
                    title=FAILURE_TITLES["drive_update"],
                    lines=[_UNCONFIRMED_REVERT_MESSAGE],
                    warnings=warnings,
                    is_failure=True,
                    unconfirmed_reverts=reverts,
                )
            push_result = push_update(workspace, drive, report_progress, confirm_revert=True)
    warnings += map(format_ui_warning, list_push_warnings(push_result))
    if drive.root.stat().st_dev == workspace.directory.stat().st_dev:
        warnings.append(_SAME_DISK_WARNING)
    return BackgroundJobResult(
        title=f"Update {push_result.update} is on the USB drive",
        lines=[
            format_collection_summary(collection_result),
            f"people trained: {len(training_result.trained):,}",
            _format_push_summary(push_result),
        ],
        warnings=list(dict.fromkeys(warnings)),
    )


def _format_push_summary(result: PushResult) -> str:
    if not result.terminals:
        return "no terminal is approved yet, so the drive holds nobody; take it to one to pair it"
    return f"new or changed people written: {result.users:,}"
