"""The decision thresholds, and the lockout policy that limits consecutive non-matches."""

# The minimum log10 likelihood ratio at a first attempt. docs/accuracy.md has their error rates.
POLICY_THRESHOLDS = {"convenient": 0.0, "balanced": 0.5, "strict": 1.2}
DEFAULT_POLICY = "balanced"
# At a given threshold, the false accept rate is higher without pressure or with fewer references.
_MARGIN_WITHOUT_PRESSURE = 0.2
_MARGIN_PER_MISSING_REFERENCE = 0.15
_NOMINAL_REFERENCE_COUNT = 5
# Each attempt gives a forger another chance, so each non-match raises the threshold.
_MARGIN_PER_FAILURE = 0.3
_MAX_PENALISED_FAILURE_COUNT = 2

MAX_ATTEMPTS = 3  # in one request
LOCKOUT_FAILURE_COUNT = 10
DELAY_FAILURE_COUNT = 5
_FIRST_DELAY_S = 30.0


def compute_threshold(
    policy: str, *, pressure: bool, reference_count: int, failure_count: int
) -> float:
    """Return the minimum log10 likelihood ratio after `failure_count` consecutive non-matches."""
    return (
        POLICY_THRESHOLDS[policy]
        + (0.0 if pressure else _MARGIN_WITHOUT_PRESSURE)
        + _MARGIN_PER_MISSING_REFERENCE * max(_NOMINAL_REFERENCE_COUNT - reference_count, 0)
        + _MARGIN_PER_FAILURE * min(failure_count, _MAX_PENALISED_FAILURE_COUNT)
    )


def count_attempts_before_lockout(failure_count: int) -> int:
    """Return how many more non-matches start a delay or a lockout."""
    return max(DELAY_FAILURE_COUNT - failure_count, 1)


def compute_lockout_delay_s(failure_count: int) -> float:
    """Return 0 below DELAY_FAILURE_COUNT, then 30 s, doubling with each further non-match."""
    if failure_count < DELAY_FAILURE_COUNT:
        return 0.0
    return _FIRST_DELAY_S * 2.0 ** (failure_count - DELAY_FAILURE_COUNT)
