"""The terminal's total running time, across reboots. It times the window for repeated requests."""

import msgspec

from edge.storage.boot_time import BootTimestamp
from edge.storage.history import HistoryDatabase

REPEAT_WINDOW_S = 600.0
CHECKPOINT_INTERVAL_S = 30.0
_CHECKPOINT_KEY = "running time"


class RunningTimeCheckpoint(msgspec.Struct, frozen=True):
    running_time_s: float
    timestamp: BootTimestamp = msgspec.field(name="moment")
    deadline_s: float  # the running time at which the window of the latest result closes
    is_periodic: bool  # whether a daemon writes the next one within CHECKPOINT_INTERVAL_S


class RunningTime:
    """Checkpoints are written only while a window is open, so an idle terminal writes nothing.

    The time between the last checkpoint and a reboot is unknown, and is counted as the longest
    that it can have been.
    """

    def __init__(self, history: HistoryDatabase, *, is_periodic: bool = False) -> None:
        self._history = history
        self._is_periodic = is_periodic

    def open_window(self) -> float:
        """Return the running time at which a result stored now expires."""
        now = BootTimestamp.from_clock()
        running_time_s = _compute_running_time_s(self._read_checkpoint(), now)
        deadline_s = running_time_s + REPEAT_WINDOW_S
        self._history.set_metadata(
            _CHECKPOINT_KEY,
            RunningTimeCheckpoint(running_time_s, now, deadline_s, self._is_periodic),
        )
        return deadline_s

    def is_window_open(self, deadline_s: float) -> bool:
        checkpoint = self._read_checkpoint()
        if checkpoint is None or deadline_s > checkpoint.deadline_s:  # A checkpoint was lost.
            return False
        return _compute_running_time_s(checkpoint, BootTimestamp.from_clock()) < deadline_s

    def write_checkpoint_if_due(self) -> None:
        """The daemon must call this every few seconds."""
        if not _is_checkpoint_due(self._read_checkpoint(), BootTimestamp.from_clock()):
            return
        with self._history.open_transaction():
            now = BootTimestamp.from_clock()
            if previous := self._read_checkpoint():
                running_time_s = _compute_running_time_s(previous, now)
                checkpoint = RunningTimeCheckpoint(
                    running_time_s, now, previous.deadline_s, self._is_periodic
                )
                self._history.set_metadata(_CHECKPOINT_KEY, checkpoint)

    def _read_checkpoint(self) -> RunningTimeCheckpoint | None:
        return self._history.get_metadata_if_intact(_CHECKPOINT_KEY, RunningTimeCheckpoint)


def _is_checkpoint_due(checkpoint: RunningTimeCheckpoint | None, now: BootTimestamp) -> bool:
    if checkpoint is None or checkpoint.running_time_s >= checkpoint.deadline_s:
        return False
    has_rebooted = now.boot_id != checkpoint.timestamp.boot_id
    return has_rebooted or now.get_elapsed_s(checkpoint.timestamp) >= CHECKPOINT_INTERVAL_S


def _compute_running_time_s(checkpoint: RunningTimeCheckpoint | None, now: BootTimestamp) -> float:
    if checkpoint is None:
        return 0.0
    running_time_s = checkpoint.running_time_s + now.get_elapsed_s(checkpoint.timestamp)
    if now.boot_id == checkpoint.timestamp.boot_id:
        return running_time_s
    return running_time_s + (CHECKPOINT_INTERVAL_S if checkpoint.is_periodic else REPEAT_WINDOW_S)
