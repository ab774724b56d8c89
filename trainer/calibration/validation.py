"""Refit constants to an operator's trials, and keep them only where cross-validation agrees."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

import numpy as np
from tabulate import tabulate

from edge.methods import METHODS
from edge.signature import Float64Array
from edge.verification.calibration import Calibration, MethodCalibration
from edge.verification.settings import FleetSettings
from trainer.calibration.parameters import MethodParameters, tune_two_stage_per_subject
from trainer.calibration.weights import fit_method
from trainer.evaluation.results import EvaluationResults
from trainer.evaluation.trials import EvaluationTrial, group_by_subject

_FOLD_COUNT = 5
_MIN_GAIN_STANDARD_ERRORS = 1.0  # The standard error is taken over subjects.
_MAX_FALSE_ACCEPT_RATE = 0.03  # New constants may raise the rate up to this value, and no further.
_ASF_TOLERANCE_BITS = 0.005  # A smaller change in Cllr counts as neither a gain nor a loss.
_OFFSET_REDUCTIONS = np.arange(0, 3, 0.05)

TrialsByPressure = dict[bool, list[EvaluationTrial]]


@dataclass(frozen=True, slots=True)
class CrossValidationResult:
    """One method's cross-validated Cllr. The field names are keys of `calibrate --json`."""

    method: str
    pressure: bool
    before: float  # with the current constants
    after: float  # with the refitted constants
    adopted: bool

    @property
    def effective_cllr(self) -> float:
        return self.after if self.adopted else self.before


def refit_calibration(
    current: Calibration, trials_by_pressure: TrialsByPressure
) -> tuple[Calibration, list[CrossValidationResult]]:
    """Refit each method, and adopt its new constants only if they are better on unseen subjects."""
    calibrations = {True: dict(current.with_pressure), False: dict(current.without_pressure)}
    results = []
    for has_pressure, trials in trials_by_pressure.items():
        methods = calibrations[has_pressure]
        for method in METHODS:
            prior = current.get_method_calibration(method, has_pressure)
            result = _validate_refit(method, has_pressure, prior, trials)
            results.append(result)
            if result.adopted:
                refitted = _refit_method(method, trials, prior)
                methods[method] = replace(refitted, per_user=prior.per_user)
        if has_skilled_forgeries(trials):
            methods["two-stage"] = _add_subject_thresholds(methods["two-stage"], trials)
    calibration = replace(
        current, with_pressure=calibrations[True], without_pressure=calibrations[False]
    )
    return calibration, results


def _validate_refit(
    method: str, has_pressure: bool, prior: MethodCalibration, trials: Sequence[EvaluationTrial]
) -> CrossValidationResult:
    """Compare `prior` with refitted constants, by cross-validation over subjects."""
    trials_by_subject = list(group_by_subject(trials).values())
    forgery_kind = "skilled" if has_skilled_forgeries(trials) else "random"
    prior = replace(prior, per_user={})
    subject_metrics = []  # (subject, prior or refitted, Cllr or false accept rate)
    for fold in range(min(_FOLD_COUNT, len(trials_by_subject))):
        training_trials = [
            trial
            for index, subject_trials in enumerate(trials_by_subject)
            if index % _FOLD_COUNT != fold
            for trial in subject_trials
        ]
        refitted = _refit_method(method, training_trials, prior)
        for subject_trials in trials_by_subject[fold::_FOLD_COUNT]:
            before = _measure_subject(method, prior, subject_trials, forgery_kind)
            after = _measure_subject(method, refitted, subject_trials, forgery_kind)
            if before and after:
                subject_metrics.append([before, after])
    uninformative_metrics = [[(1.0, 0.0), (1.0, 0.0)]]
    cllr, false_accept_rates = np.array(subject_metrics or uninformative_metrics).transpose(2, 1, 0)
    max_false_accept_rate = max(false_accept_rates[0].mean(), _MAX_FALSE_ACCEPT_RATE)
    is_safe = false_accept_rates[1].mean() <= max_false_accept_rate
    is_adopted = bool(_is_significant(cllr[0] - cllr[1]) and is_safe)
    cllr_before, cllr_after = cllr.mean(1).round(4).tolist()
    return CrossValidationResult(method, has_pressure, cllr_before, cllr_after, is_adopted)


def _measure_subject(
    method: str,
    calibration: MethodCalibration,
    trials: Sequence[EvaluationTrial],
    forgery_kind: str,
) -> tuple[float, float] | None:
    """Return Cllr and the false accept rate, or None if one of the two classes has no trial."""
    results = _evaluate_calibration(method, calibration, trials)
    distribution = results.compute_distribution(forgery_kind)
    if distribution is None:
        return None
    false_accept_rate = results.is_accepted[results.trial_kinds == forgery_kind].mean()
    return distribution.compute_cllr(), float(false_accept_rate)


def _is_significant(gains: Float64Array) -> bool:
    if len(gains) < 2:
        return False
    standard_error = gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > _MIN_GAIN_STANDARD_ERRORS * standard_error)


def _add_subject_thresholds(
    calibration: MethodCalibration, trials: Sequence[EvaluationTrial]
) -> MethodCalibration:
    """Add each subject's own thresholds, if two-fold cross-validation shows a higher accuracy."""
    trials = [trial for trial in trials if trial.kind != "random"]
    halves = (trials[::2], trials[1::2])
    if not all(map(has_skilled_forgeries, halves)):
        return calibration

    def compute_accuracy(
        per_user: dict[str, MethodParameters], test_trials: Sequence[EvaluationTrial]
    ) -> float:
        candidate = replace(calibration, per_user=per_user)
        results = _evaluate_calibration("two-stage", candidate, test_trials)
        return results.compute_metrics()["accuracy"] or 0.0

    accuracy_gain = 0.0
    for training_trials, test_trials in (halves, halves[::-1]):
        accuracy_gain += compute_accuracy(tune_two_stage_per_subject(training_trials), test_trials)
        accuracy_gain -= compute_accuracy({}, test_trials)
    if accuracy_gain <= 0:
        return calibration
    return replace(calibration, per_user=calibration.per_user | tune_two_stage_per_subject(trials))


def is_asf_selection_better(
    candidate_results: Sequence[CrossValidationResult],
    current_results: Sequence[CrossValidationResult],
) -> bool:
    """Return whether the candidate improves the ASF forest and degrades no method."""
    gains = [
        (candidate.method, current.effective_cllr - candidate.effective_cllr)
        for candidate, current in zip(candidate_results, current_results, strict=True)
    ]
    improves_asf = all(gain > _ASF_TOLERANCE_BITS for method, gain in gains if method == "asf")
    return improves_asf and all(gain > -_ASF_TOLERANCE_BITS for _, gain in gains)


def format_validation_table(results: Sequence[CrossValidationResult]) -> str:
    headers = ["method", "pressure", "Cllr in use", "Cllr refitted", ""]
    rows = [
        [
            result.method,
            "yes" if result.pressure else "no",
            result.before,
            result.after,
            "adopted" if result.adopted else "",
        ]
        for result in results
    ]
    return tabulate(rows, headers, floatfmt=".3f")


def has_skilled_forgeries(trials: Sequence[EvaluationTrial]) -> bool:
    return any(trial.kind == "skilled" for trial in trials)


def _refit_method(
    method: str, trials: Sequence[EvaluationTrial], prior: MethodCalibration
) -> MethodCalibration:
    if has_skilled_forgeries(trials):
        return fit_method(method, [trials], prior=prior)
    # Random forgeries are much easier than skilled ones, so a fit to them would accept too many.
    # They can show only that a method is too lenient, and so the offset may only decrease.
    distribution = _evaluate_calibration(method, prior, trials).compute_distribution("random")
    if distribution is None:
        return prior
    reduction = min(
        _OFFSET_REDUCTIONS, key=lambda value: distribution.add_offset(-value).compute_cllr()
    )
    if not reduction:
        return prior
    return replace(prior, offset=round(prior.offset - float(reduction), 4))


def _evaluate_calibration(
    method: str, method_calibration: MethodCalibration, trials: Sequence[EvaluationTrial]
) -> EvaluationResults:
    calibration = Calibration("", (), {method: method_calibration}, {method: method_calibration})
    return EvaluationResults(trials, FleetSettings(method, custom_calibration=calibration))
