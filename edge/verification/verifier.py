"""Verify a probe: scoring, decision and replay detection, for terminals and the desktop alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from edge.common.identifiers import normalise_name
from edge.errors import AcquisitionError
from edge.features import replay_detection
from edge.methods import METHODS
from edge.scoring.scorer import ComparisonScores, ScoreProvider, ScorerCache
from edge.signature import Float64Array, Signature
from edge.verification.decision import ComparisonDecision, make_decision, select_model_method
from edge.verification.settings import FleetSettings


@dataclass(frozen=True, eq=False)
class VerificationResult:
    verdict: ComparisonDecision  # from the scores alone; the caller decides what a replay means
    scores: ComparisonScores | None = None  # None for a retry
    previous_descriptors: Sequence[Float64Array] = ()

    @cached_property
    def is_replay(self) -> bool:
        """Computed on first use, because a terminal needs it only for an accepted probe."""
        if self.scores is None or not self.previous_descriptors:
            return False
        return replay_detection.is_replay(self.scores.replay_descriptor, self.previous_descriptors)


def verify_probe(
    scorer: ScoreProvider,
    settings: FleetSettings,
    user: str,
    probe: Signature,
    *,
    failure_count: int = 0,
    replay_descriptors: Sequence[Float64Array] = (),
) -> VerificationResult:
    """Compare `probe` with the model of `user`. An unusable probe gives the decision `retry`.

    `failure_count` is the number of consecutive non-matches before this attempt.
    `replay_descriptors` describe the signatures of which `probe` may be a copy.
    """
    method = select_model_method(settings, is_trained=scorer.is_trained)
    try:
        scores = scorer.compute_scores(probe, METHODS[method].sources)
    except AcquisitionError as error:
        return VerificationResult(ComparisonDecision.from_acquisition_error(error))
    verdict = make_decision(scores, settings, user, failure_count)
    return VerificationResult(verdict, scores, replay_descriptors)


class BatchVerifier:
    """Verifies files on the desktop, without lockout or replay detection."""

    def __init__(self, get_model: Callable[[str], bytes], settings: FleetSettings) -> None:
        self._get_model = get_model
        self._settings = settings
        self._scorer_cache = ScorerCache()

    def verify_signature(self, user: str, probe: Signature) -> ComparisonDecision:
        user_name = normalise_name(user)
        scorer = self._scorer_cache.get_scorer(self._get_model(user_name))
        return verify_probe(scorer, self._settings, user_name, probe).verdict
