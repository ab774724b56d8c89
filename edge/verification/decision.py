"""Turn comparison scores into a decision. No other code accepts a signature."""

from dataclasses import dataclass
from typing import Literal

from edge.errors import AcquisitionError
from edge.methods import METHODS, TEMPLATE_METHOD
from edge.methods.base import ScoreMap
from edge.verification.policy import compute_threshold
from edge.verification.settings import FleetSettings


@dataclass(frozen=True, slots=True)
class ComparisonDecision:
    decision: Literal["accept", "reject", "retry"]
    log10_lr: float | None  # of the claimed user against a skilled forger; None for a retry
    reasons: tuple[str, ...] = ()
    reason_codes: tuple[str, ...] = ()  # for a retry, the `code` of the error behind each reason

    def has_min_log10_lr(self, min_log10_lr: float) -> bool:
        return self.log10_lr is not None and self.log10_lr >= min_log10_lr

    @classmethod
    def from_acquisition_error(cls, error: AcquisitionError) -> ComparisonDecision:
        return cls("retry", None, (str(error),), (error.code,))


def select_model_method(settings: FleetSettings, *, is_trained: bool) -> str:
    """Return the method for a model. An untrained model overrides `settings`."""
    return settings.method if is_trained else TEMPLATE_METHOD


def select_method(scores: ScoreMap, settings: FleetSettings) -> str:
    """Return the method that decides on `scores`."""
    return select_model_method(settings, is_trained=not scores.get("templates_only"))


def make_decision(
    scores: ScoreMap, settings: FleetSettings, user: str, failure_count: int = 0
) -> ComparisonDecision:
    """`failure_count` is the number of consecutive non-matches before this attempt."""
    has_pressure = bool(scores["pressure"])
    method = select_method(scores, settings)
    calibration = settings.calibration.get_method_calibration(method, has_pressure)
    method_scores = METHODS[method].compute_terms(scores, calibration.get_parameters(user))
    log10_lr = calibration.compute_log10_lr(method_scores.terms)
    is_accepted = method_scores.is_accepted
    if is_accepted is None:
        threshold = compute_threshold(
            settings.policy,
            pressure=has_pressure,
            reference_count=int(scores["references"]),
            failure_count=failure_count,
        )
        is_accepted = log10_lr >= threshold
    if is_accepted:
        return ComparisonDecision("accept", log10_lr)
    return ComparisonDecision("reject", log10_lr, method_scores.reasons)
