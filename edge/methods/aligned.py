"""The `aligned` method: the DTW comparator's measures, grouped into a few terms.

The measures of one term share one weight, which keeps the number of fitted constants small.
"""

from collections.abc import Sequence

from edge.methods.base import MethodScores, ScoreMap, ScoringMethod

_MEASURES_BY_TERM = {
    "shape": ("shape",),
    "direction": ("direction", "slow_direction"),
    "fine_movement": ("acceleration", "jerk", "snap", "pen_jerk"),
    "turning": ("turn", "turn_change", "speed_change"),
    "rhythm": ("rhythm",),
    "learnt": ("learnt",),
}
_PRESSURE_MEASURES_BY_TERM = {
    "pressure_pattern": ("pressure", "slow_pressure"),
    "pressure_rhythm": ("pressure_change", "pressure_pulse", "pressure_swell"),
}
_REASON_BY_TERM = {
    "shape": "different shape",
    "direction": "different shape",
    "fine_movement": "different pen movement",
    "learnt": "different pen movement",
    "turning": "different pen movement",
    "rhythm": "different rhythm",
    "pressure_pattern": "pressure in different places",
    "pressure_rhythm": "pressure in different places",
    "slower": "much slower than usual",
    "faster": "much faster than usual",
    "length": "much more or less ink than usual",
    "larger": "much larger than usual",
    "smaller": "much smaller than usual",
    "lighter": "much lighter than usual",
    "heavier": "much heavier than usual",
}
PRESSURE_TERMS = frozenset({*_PRESSURE_MEASURES_BY_TERM, "heavier", "lighter", "force_unknown"})
_MIN_REASON_EXCESS = 0.4  # a log ratio to the references' own variation: a factor of 1.5
_MAX_REASON_COUNT = 3


def score_aligned(scores: ScoreMap, _parameters: ScoreMap) -> MethodScores:
    measures_by_term = _MEASURES_BY_TERM
    if scores["pressure"]:
        measures_by_term = _MEASURES_BY_TERM | _PRESSURE_MEASURES_BY_TERM
    local_terms = {}
    excess_by_term = {}
    for term, measures in measures_by_term.items():
        local_terms[term] = _compute_mean_measure(scores, measures)
        excess_by_term[term] = _compute_mean_measure(scores, measures, suffix=".excess")

    # Forgers are slow and seldom fast, so each sign of a global measure is a separate term.
    slowness = (scores["match.duration"] - scores["match.pace"] - 3 * scores["match.agility"]) / 5
    global_terms = _split_by_sign(slowness, "slower", "faster")
    global_terms["length"] = abs(scores["match.length"])
    indicator_terms = {}
    if scores["same_size"]:
        global_terms |= _split_by_sign(scores["match.size"], "larger", "smaller")
    else:
        indicator_terms["size_unknown"] = 1.0
    if scores["pressure"] and scores["same_pad"]:
        global_terms |= _split_by_sign(scores["match.force"], "heavier", "lighter")
    elif scores["pressure"]:
        indicator_terms["force_unknown"] = 1.0

    for term, value in global_terms.items():
        excess_by_term[term] = value / 3  # approximately a log ratio, as the local excesses are
    terms = local_terms | global_terms | indicator_terms
    return MethodScores(terms, reasons=_select_reasons(excess_by_term))


def _compute_mean_measure(scores: ScoreMap, measures: Sequence[str], suffix: str = "") -> float:
    return sum(scores[f"match.{measure}{suffix}"] for measure in measures) / len(measures)


def _split_by_sign(value: float, positive_term: str, negative_term: str) -> dict[str, float]:
    return {positive_term: max(value, 0.0), negative_term: max(-value, 0.0)}


def _select_reasons(excess_by_term: ScoreMap) -> tuple[str, ...]:
    """Return the reason of the largest excess, then those of others above _MIN_REASON_EXCESS."""
    worst_term, *other_terms = sorted(excess_by_term, key=excess_by_term.__getitem__, reverse=True)
    terms = [worst_term]
    terms += [term for term in other_terms if excess_by_term[term] > _MIN_REASON_EXCESS]
    unique_reasons = dict.fromkeys(_REASON_BY_TERM[term] for term in terms)
    return tuple(unique_reasons)[:_MAX_REASON_COUNT]


ALIGNED_METHOD = ScoringMethod(
    score_aligned,
    term_names=frozenset({*_REASON_BY_TERM, "size_unknown", *PRESSURE_TERMS}),
    sources=("match",),
)
