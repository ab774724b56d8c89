"""Decompose a likelihood ratio into its method's terms, and compare it with the other methods."""

from copy import replace
from dataclasses import dataclass

import numpy as np

from edge.methods import METHODS
from edge.methods.base import ScoreMap
from edge.scoring.scorer import ComparisonScores
from edge.verification.decision import make_decision
from edge.verification.settings import FleetSettings
from trainer.report.reproduction import is_method_available
from trainer.report.strength import EvidenceStrength

# A term or a method that is missing from these two tables is shown under its key.
_TERM_LABELS = {
    "shape": "Shape and course of the line",
    "direction": "Direction of movement",
    "fine_movement": "Fine movement: acceleration and jerk",
    "turning": "Turning, and change of speed",
    "rhythm": "Rhythm",
    "learnt": "Movement, as a neural encoder sees it",
    "pressure_pattern": "Where the pressure lies",
    "pressure_rhythm": "How the pressure changes",
    "slower": "Slower than usual",
    "faster": "Faster than usual",
    "length": "More or less ink than usual",
    "larger": "Larger than usual",
    "smaller": "Smaller than usual",
    "heavier": "Heavier than usual",
    "lighter": "Lighter than usual",
    "size_unknown": "Allowance: size cannot be compared",
    "force_unknown": "Allowance: pressure level cannot be compared",
    "forests": "The three forests (gf, asf, fhe)",
    "stages": "The two statistical models (gmm, hmm)",
    "doubt": "The forests' votes",
    "gated": "Stopped at the first stage",
    "distance": "Distance after alignment",
    "gmm": "The mixture model",
    "hmm": "The hidden Markov model",
    "short": "Fewer segments than any reference",
}
_METHOD_DESCRIPTIONS = {
    "fused": "aligned, the forests, gmm and hmm together",
    "aligned": "point by point, after alignment",
    "dtw": "plain dynamic time warping",
    "gf": "forest: global features",
    "asf": "forest: selected time functions",
    "fhe": "forest: speed, direction, curvature, pressure change",
    "dlf": "the three forests together",
    "pc-gf": "a pre-classifier on global features, then two forests",
    "pc-fhe": "a pre-classifier on the features of fhe, then two forests",
    "gmm": "mixture model of global features",
    "hmm": "hidden Markov model of segments",
    "two-stage": "gmm, then hmm",
}
# Only the DTW comparator measures how the references differ from each other.
_BENCHMARKED_METHODS = ("fused", "aligned")
_MAX_REASON_COUNT = 3
_OFFSET_LABEL = "The calibration's constant"
_CLIPPING_LABEL = "Clipping to the end of the scale"
# These rows do not measure the probe, so they are never a reason for a rejection.
_NON_REASON_LABELS = {
    _OFFSET_LABEL,
    _CLIPPING_LABEL,
    _TERM_LABELS["size_unknown"],
    _TERM_LABELS["force_unknown"],
}


@dataclass(frozen=True, slots=True)
class TermContribution:
    """One summand of a log10 likelihood ratio, to two decimals. A positive value supports H1."""

    label: str
    probe_value: float
    benchmark_value: float | None

    @property
    def difference(self) -> float:
        """Negative if the term counts against the probe."""
        return round(self.probe_value - (self.benchmark_value or 0.0), 2)


@dataclass(frozen=True, slots=True)
class MethodStrength:
    name: str
    description: str
    strength: EvidenceStrength


def compute_term_contributions(
    scores: ScoreMap, settings: FleetSettings, user: str
) -> list[TermContribution]:
    """Return the non-zero terms. Their `probe_value`s add up to the rounded log10 LR."""
    probe_values = _compute_weighted_terms(scores, settings, user)
    benchmark_values = {}
    if settings.method in _BENCHMARKED_METHODS:
        benchmark_values = _compute_weighted_terms(_create_benchmark_scores(scores), settings, user)
    return [
        TermContribution(label, probe_value, benchmark_values.get(label))
        for label, probe_value in probe_values.items()
        if probe_value or benchmark_values.get(label)
    ]


def select_reasons(terms: list[TermContribution]) -> list[str]:
    """Return the labels of the terms that count most against the probe, strongest first."""
    adverse_terms = [
        term for term in terms if term.difference < 0 and term.label not in _NON_REASON_LABELS
    ]
    adverse_terms.sort(key=lambda term: term.difference)
    return [term.label for term in adverse_terms[:_MAX_REASON_COUNT]]


def compute_strength_by_method(
    scores: ComparisonScores,
    finding_settings: FleetSettings,
    current_settings: FleetSettings,
    user: str,
) -> list[MethodStrength]:
    """Score the finding's method with `finding_settings`, and others with `current_settings`."""
    method_strengths = []
    for name in METHODS:
        is_finding_method = name == finding_settings.method
        settings = finding_settings if is_finding_method else replace(current_settings, method=name)
        if not is_method_available(scores, settings, user):
            continue
        strength = EvidenceStrength.from_decision(make_decision(scores, settings, user))
        description = _METHOD_DESCRIPTIONS.get(name, name)
        method_strengths.append(MethodStrength(name, description, strength))
    return method_strengths


def _compute_weighted_terms(
    scores: ScoreMap, settings: FleetSettings, user: str
) -> dict[str, float]:
    """Return the summands of the log10 LR by label, with the offset and any clipping."""
    has_pressure = bool(scores["pressure"])
    calibration = settings.calibration.get_method_calibration(settings.method, has_pressure)
    terms = METHODS[settings.method].compute_terms(scores, calibration.get_parameters(user)).terms
    summands = {
        _TERM_LABELS.get(name, name): -calibration.weights[name] * value
        for name, value in terms.items()
    }
    summands[_OFFSET_LABEL] = calibration.offset
    log10_lr = calibration.compute_log10_lr(terms)
    summands[_CLIPPING_LABEL] = log10_lr - sum(summands.values())
    rounded_values = _round_preserving_sum(list(summands.values()), log10_lr)
    return dict(zip(summands, rounded_values, strict=True))


def _round_preserving_sum(values: list[float], total: float) -> list[float]:
    """Round to two decimals by the largest remainder method, so the sum is `round(total, 2)`."""
    hundredths = 100 * np.array(values)
    rounded_hundredths = hundredths.round()
    missing_hundredths = round(100 * round(total, 2) - rounded_hundredths.sum())
    step = np.sign(missing_hundredths)
    indices_by_remainder = np.argsort(step * (rounded_hundredths - hundredths))
    rounded_hundredths[indices_by_remainder[: abs(missing_hundredths)]] += step
    return [float(value) for value in rounded_hundredths / 100]


def _create_benchmark_scores(scores: ScoreMap) -> ScoreMap:
    """Return the scores of a probe that differs from the references as they do from each other.

    A term's zero is arbitrary, so only its difference from this benchmark shows its effect.
    """
    benchmark_scores = dict(scores)
    for key, value in scores.items():
        excess = scores.get(f"{key}.excess")
        if excess is not None:
            benchmark_scores[key] = value - excess
        elif key.startswith("forest."):
            benchmark_scores[key] = 1.0  # The probability that the probe is genuine.
        elif "." in key:
            benchmark_scores[key] = 0.0
    return benchmark_scores
