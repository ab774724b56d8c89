"""Timestamps relative to boot, for a terminal whose wall clock may be wrong."""

import time
import uuid
from functools import cache
from pathlib import Path

import msgspec

from edge.common.files import is_existing_path

_BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")


@cache
def _read_boot_id() -> str:
    if is_existing_path(_BOOT_ID_PATH):
        return _BOOT_ID_PATH.read_text().strip()
    return str(uuid.uuid4())


class BootTimestamp(msgspec.Struct, frozen=True):
    boot_id: str = msgspec.field(name="boot")
    uptime_s: float

    @classmethod
    def from_clock(cls) -> BootTimestamp:
        return cls(_read_boot_id(), time.monotonic())

    def get_elapsed_s(self, earlier: BootTimestamp) -> float:
        """Return a lower bound: after a reboot, only the time since that boot is known."""
        return self.uptime_s - (earlier.uptime_s if earlier.boot_id == self.boot_id else 0.0)
