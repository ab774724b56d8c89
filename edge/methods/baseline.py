"""The `dtw` method: the baseline comparator's distance."""

from edge.methods.base import MethodScores, ScoreMap, ScoringMethod


def score_dtw(scores: ScoreMap, _parameters: ScoreMap) -> MethodScores:
    terms = {"distance": scores["dtw.distance"]}
    return MethodScores(terms, reasons=("different shape or movement",))


DTW_METHOD = ScoringMethod(score_dtw, term_names=frozenset({"distance"}), sources=("dtw",))
