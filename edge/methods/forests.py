"""Parodi and Gómez: single forests, their decision-level fusion (DLF), and pre-classification.

The stored term `doubt` is the negative log of a weighted product of the forests' probabilities.
"""

import math

from edge.methods.base import MethodScores, ScoreMap, ScoringMethod

_PROBABILITY_FLOOR = 0.01  # without it, one forest's 0 would override the others
_REASON_BY_FEATURE_SET = {
    "gf": "different duration or pressure",
    "asf": "different shape or movement",
    "fhe": "different speed, direction or curvature",
}


def compute_negative_log_probability(scores: ScoreMap, feature_set: str) -> float:
    return -math.log(scores[f"forest.{feature_set}"] + _PROBABILITY_FLOOR)


def _apply_product_rule(scores: ScoreMap, exponents: ScoreMap) -> MethodScores:
    """`exponents` has the weight of each feature set's forest."""
    contributions = {
        feature_set: exponent * compute_negative_log_probability(scores, feature_set)
        for feature_set, exponent in exponents.items()
    }
    worst_set = max(contributions, key=contributions.__getitem__)
    terms = {"doubt": sum(contributions.values())}
    return MethodScores(terms, reasons=(_REASON_BY_FEATURE_SET[worst_set],))


def create_forest_method(feature_set: str) -> ScoringMethod:
    def score_forest(scores: ScoreMap, _parameters: ScoreMap) -> MethodScores:
        return _apply_product_rule(scores, {feature_set: 1.0})

    return ScoringMethod(
        score_forest, term_names=frozenset({"doubt"}), sources=(f"forest.{feature_set}",)
    )


def score_dlf(scores: ScoreMap, parameters: ScoreMap) -> MethodScores:
    beta = parameters["beta"]
    gamma = parameters["gamma"]
    return _apply_product_rule(scores, {"gf": beta, "asf": gamma, "fhe": 1 - beta - gamma})


DLF_METHOD = ScoringMethod(
    score_dlf, term_names=frozenset({"doubt"}), sources=("forest.gf", "forest.asf", "forest.fhe")
)


def create_preclassified_method(*, preclassifier_set: str, forest_set: str) -> ScoringMethod:
    """Reject an outlier on `preclassifier_set`; otherwise fuse the ASF and `forest_set` forests."""
    preclassifier_source = f"gate.{preclassifier_set}"

    def score_preclassified(scores: ScoreMap, parameters: ScoreMap) -> MethodScores:
        max_squared_distance = parameters["lambda"] * parameters["alpha_squared"]
        if scores[preclassifier_source] > max_squared_distance:
            reason = _REASON_BY_FEATURE_SET[preclassifier_set]
            return MethodScores({"gated": 1.0}, is_accepted=False, reasons=(reason,))
        gamma = parameters["gamma"]
        return _apply_product_rule(scores, {"asf": gamma, forest_set: 1 - gamma})

    return ScoringMethod(
        score_preclassified,
        term_names=frozenset({"doubt", "gated"}),
        sources=(preclassifier_source, "forest.asf", f"forest.{forest_set}"),
    )
