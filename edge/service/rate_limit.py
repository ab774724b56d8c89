"""A rate limit for audit entries and log records that a client can trigger at no cost."""

from collections.abc import Hashable

from edge.storage.boot_time import BootTimestamp

LOG_INTERVAL_S = 10.0
BURST_SIZE = 30
_ROUNDING_TOLERANCE_S = 1e-6


class LogRateLimiter:
    """A token bucket of BURST_SIZE tokens, which gains a token every LOG_INTERVAL_S.

    Each key gets at most one token in LOG_INTERVAL_S, so that one repeated request cannot
    suppress the entries of other requests.
    """

    def __init__(self) -> None:
        self._full_at_s = 0.0  # the uptime at which the bucket is full again
        self._logged_at_s: dict[Hashable, float] = {}
        self._suppressed_count = 0

    def acquire_token(self, key: Hashable) -> int | None:
        """Return None to suppress the entry, or else the count suppressed since the last token."""
        now_s = BootTimestamp.from_clock().uptime_s
        self._logged_at_s = {
            other_key: time_s
            for other_key, time_s in self._logged_at_s.items()
            if now_s - time_s < LOG_INTERVAL_S
        }
        full_at_s = max(self._full_at_s, now_s) + LOG_INTERVAL_S
        is_empty = full_at_s - now_s > BURST_SIZE * LOG_INTERVAL_S + _ROUNDING_TOLERANCE_S
        if is_empty or key in self._logged_at_s:
            self._suppressed_count += 1
            return None
        self._full_at_s = full_at_s
        self._logged_at_s[key] = now_s
        suppressed_count = self._suppressed_count
        self._suppressed_count = 0
        return suppressed_count
