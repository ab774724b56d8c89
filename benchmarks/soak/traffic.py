"""The verification requests of the soak test, and a record of their results."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import count

from benchmarks.deployment import REFERENCE_COUNT, BenchmarkDeployment, format_user_name
from benchmarks.errors import require_condition
from benchmarks.line_pad import ReconnectablePad
from benchmarks.terminal_client import request_verification
from edge.daemon.client import JsonEvent
from edge.signature import Signature

FREQUENT_USER_INDEX = 0  # builds up a long history
FORGED_USER_INDEX = 1  # gets only forgeries, and so a lockout
_RESERVED_USER_COUNT = 2


class TrafficGenerator:
    """No probe is used twice for one user, because replay detection would reject it."""

    def __init__(self, deployment: BenchmarkDeployment, pad: ReconnectablePad) -> None:
        self.deployment = deployment
        self.pad = pad
        self.verdicts: list[JsonEvent] = []
        self.outcome_counts: Counter[str] = Counter()
        self._probe_counts: Counter[int] = Counter()  # by user index
        self._selection_numbers = count()
        self._get_signature = cache(self._generate_signature)

    def _generate_signature(self, subject_index: int, sample_index: int, forged: bool) -> Signature:
        subject = self.deployment.get_subject(subject_index)
        if forged:
            return subject.generate_forgery(sample_index)
        return subject.generate_genuine(sample_index)

    def select_user(self) -> int:
        """Return the index of the next unreserved user, in round-robin order."""
        unreserved_count = self.deployment.user_count - _RESERVED_USER_COUNT
        return _RESERVED_USER_COUNT + next(self._selection_numbers) % unreserved_count

    def generate_probe(self, user_index: int, *, forged: bool = False) -> Signature:
        self._probe_counts[user_index] += 1
        sample_index = REFERENCE_COUNT + self._probe_counts[user_index]
        return self._get_signature(user_index % self.deployment.subject_count, sample_index, forged)

    def request_verification(
        self, label: str, user_index: int, on_ready: Callable[[], object], *expected_outcomes: str
    ) -> JsonEvent:
        user_name = format_user_name(user_index)
        response = request_verification(self.deployment.socket_path, user_name, on_ready)
        return self.record_result(label, response.result, *expected_outcomes)

    def record_result(self, label: str, result: JsonEvent, *expected_outcomes: str) -> JsonEvent:
        """`expected_outcomes` are decisions and error codes. The default is accept or reject."""
        outcome = result.get("decision") or result.get("code")
        is_expected = outcome in (expected_outcomes or ("accept", "reject"))
        require_condition(is_expected, f"{label} had the unexpected result {result}")
        self.outcome_counts[f"{label}: {outcome}"] += 1
        if result["event"] == "verdict":
            self.verdicts.append(result)
        return result

    def verify_genuine(self, user_index: int) -> None:
        probe = self.generate_probe(user_index)
        self.request_verification("genuine", user_index, partial(self.pad.play, probe))

    def verify_forgery(self, user_index: int) -> None:
        probe = self.generate_probe(user_index, forged=True)
        self.request_verification("forgery", user_index, partial(self.pad.play, probe))
