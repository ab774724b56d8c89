"""The failure of a benchmark."""

from edge.errors import PadsignError


class BenchmarkError(PadsignError):
    """A benchmark cannot run, or one of its checks failed."""

    code = "benchmark_failed"


def require_condition(condition: object, cause: str) -> None:
    if not condition:
        raise BenchmarkError(cause)
