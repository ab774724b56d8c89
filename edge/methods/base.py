"""The types of a verification method."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

ScoreMap = Mapping[str, float]


class MethodScores(NamedTuple):
    terms: dict[str, float]  # higher is more like a forgery; the calibration weights them
    is_accepted: bool | None = None  # the method's own rule; None leaves it to the likelihood ratio
    reasons: tuple[str, ...] = ()  # the largest differences, shown if the probe is rejected


class ScoringMethod(NamedTuple):
    # Its arguments are the comparison scores and the method's tuned parameters.
    compute_terms: Callable[[ScoreMap, ScoreMap], MethodScores]
    term_names: frozenset[str]  # all that `compute_terms` can return; calibrations store them
    sources: tuple[str, ...]  # the score sources that it reads; see `Scorer.compute_scores`
