"""A push stops until it reverts nothing, or the administrator has confirmed what it reverts.

A workspace that was restored from a backup, or copied back, encounters pushes that it did not
make. It compares itself with the state summary of the latest one. A terminal may have had a still
later push, so each update lists those that the desktop knows, and such a terminal refuses it.
"""

import msgspec

from edge.common.crypto import generate_id
from edge.protocol.manifest import UpdateMetadata
from trainer.fleet import state_summary
from trainer.fleet.errors import FleetWarning, UnconfirmedRevertError
from trainer.fleet.state_summary import ReviewBaseline, StateSummary
from trainer.workspace.database import Workspace

_HISTORY_METADATA_KEY = "push history"
_MAX_OWN_PUSH_COUNT = 1000


class PendingReview(msgspec.Struct):
    baseline: ReviewBaseline
    awaited_serial: int | None = None  # after a restore, until this or a later update is seen
    latest_serial: int = 0  # of the unknown pushes on any drive or receipt
    summary_serial: int = 0
    summary: StateSummary | None = None


class PushHistory(msgspec.Struct):
    """Unlike the table `pushes`, it survives a restore and a key rotation."""

    lineage: bytes  # A backup from before format 2 recorded changes gets another value.
    reviewed_serial: int  # every push up to this one is known
    own_pushes: dict[bytes, int] = {}  # the serials of the later pushes made here, by id
    review: PendingReview | None = None

    def is_known(self, update: UpdateMetadata) -> bool:
        return update.serial <= self.reviewed_serial or update.id in self.own_pushes


def get_push_history(workspace: Workspace) -> PushHistory:
    history = workspace.get_metadata(_HISTORY_METADATA_KEY, PushHistory)
    return history or PushHistory(lineage=generate_id(), reviewed_serial=workspace.get_serial())


def record_own_push(workspace: Workspace, serial: int, push_id: bytes) -> None:
    """It must precede the change of the workspace's serial, which is the default reviewed one."""
    history = get_push_history(workspace)
    history.own_pushes[push_id] = serial
    if len(history.own_pushes) > _MAX_OWN_PUSH_COUNT:
        oldest_push_id = next(iter(history.own_pushes))
        oldest_serial = history.own_pushes.pop(oldest_push_id)
        history.reviewed_serial = max(history.reviewed_serial, oldest_serial)
    workspace.set_metadata(_HISTORY_METADATA_KEY, history)


def start_review(workspace: Workspace, new_serial: int) -> None:
    """Require a review after a restore. `workspace` must still have the serial of its backup."""
    history = get_push_history(workspace)
    baseline = state_summary.create_baseline(workspace, new_serial)
    history.review = history.review or PendingReview(baseline)
    history.review.awaited_serial = workspace.get_serial()
    history.reviewed_serial = min(history.reviewed_serial, workspace.get_serial())
    workspace.set_metadata(_HISTORY_METADATA_KEY, history)


def record_seen_update(
    workspace: Workspace, update: UpdateMetadata, summary: StateSummary | None = None
) -> None:
    """Record a push that a USB drive or a receipt shows. An unknown one starts a review."""
    history = get_push_history(workspace)
    review = history.review
    if not history.is_known(update):
        serial = max(update.serial, workspace.get_serial())
        review = review or PendingReview(state_summary.create_baseline(workspace, serial))
        review.latest_serial = max(review.latest_serial, update.serial)
        if summary and update.serial > review.summary_serial:
            review.summary_serial = update.serial
            review.summary = summary
    if review:
        if review.awaited_serial is not None and update.serial >= review.awaited_serial:
            review.awaited_serial = None
        history.review = review
        workspace.set_metadata(_HISTORY_METADATA_KEY, history)


def resolve_review(workspace: Workspace, *, is_confirmed: bool) -> list[str]:
    """Return what the push reverts. Raise UnconfirmedRevertError for that unless `is_confirmed`."""
    with workspace.open_transaction():
        history = get_push_history(workspace)
        review = history.review
        if review is None:
            return []
        reverted_changes = _list_reverted_changes(workspace, review, history.lineage)
        if reverted_changes and not is_confirmed:
            raise UnconfirmedRevertError(reverted_changes)
        confirmed_serial = review.latest_serial
        if review.awaited_serial is not None:  # No later update was seen, so all are confirmed.
            confirmed_serial = workspace.get_serial()
        history.reviewed_serial = max(history.reviewed_serial, confirmed_serial)
        history.review = None
        workspace.set_metadata(_HISTORY_METADATA_KEY, history)
        return [change.cause for change in reverted_changes]


def _list_reverted_changes(
    workspace: Workspace, review: PendingReview, lineage: bytes
) -> list[FleetWarning]:
    changes = []
    if review.awaited_serial is not None:
        changes.append(
            FleetWarning(
                "no_drive_since_backup",
                "any change since the backup, because no USB drive that was in use since then "
                "has been seen",
                "`padsign collect` the latest one to list them",
            )
        )
    if review.summary:
        differences = list(
            state_summary.list_differences(workspace, review.summary, review.baseline)
        )
        if review.summary.lineage != lineage:
            differences.append("any change to a user that was made before padsign was upgraded")
        changes += [FleetWarning("pending_revert", difference) for difference in differences]
    if review.latest_serial > review.summary_serial:
        changes.append(
            FleetWarning(
                "no_drive_with_update",
                f"any change up to update {review.latest_serial}, because no USB drive that "
                "lists them has been seen",
                "`padsign collect` the drive with that update, if you have it",
            )
        )
    return changes
