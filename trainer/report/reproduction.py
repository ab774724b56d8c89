"""Recompute a logged decision from the inputs that it used, and check the logged score."""

import math
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass

from edge.errors import PadsignError
from edge.methods import DEFAULT_METHOD, METHODS
from edge.protocol.audit import AuditDetail, ComparisonRecord
from edge.scoring.scorer import ComparisonScores, PrecomputedScorer, load_scorer
from edge.signature import Signature
from edge.verification.calibration import load_default_calibration
from edge.verification.decision import make_decision, select_method
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from trainer.report.decision_inputs import (
    DecisionModel,
    IrreproducibleDecisionError,
    SerialisedTemplates,
)

LOG10_LR_TOLERANCE = 0.01  # NumPy and onnxruntime round differently on each processor.


@dataclass(frozen=True, slots=True, eq=False)
class Reproduction:
    scores: ComparisonScores
    settings: FleetSettings  # Has the method and the calibration that reproduce the score.
    templates: SerialisedTemplates
    log10_lr: float
    comparison: ComparisonRecord | None  # Format 1 has none, so its `settings` are inferred.
    are_forests_erased: bool


def reproduce_decision(
    detail: AuditDetail,
    probe: Signature,
    decision_model: DecisionModel,
    template_candidates: Sequence[SerialisedTemplates],
    current_settings: FleetSettings,
) -> Reproduction:
    """Raise IrreproducibleDecisionError unless the recomputed score is `detail.log10_lr`."""
    logged_log10_lr = detail.log10_lr or 0.0
    try:
        candidates = list(
            _score_candidates(detail, probe, decision_model, template_candidates, current_settings)
        )
    except PadsignError as error:
        raise IrreproducibleDecisionError(f"it cannot be recomputed ({error})") from None
    # The tolerance is divided by a candidate's rank, or one of many would match by chance.
    weighted_errors = [
        abs(candidate.log10_lr - logged_log10_lr) * rank
        for rank, candidate in enumerate(candidates, start=1)
    ]
    min_error = min(weighted_errors, default=math.inf)
    if min_error <= LOG10_LR_TOLERANCE:
        return candidates[weighted_errors.index(min_error)]
    if detail.comparison:
        cause = "the recomputed score does not match the logged one"
    elif decision_model.forest_scores == {}:
        cause = (
            "the forests that it used were deleted when another user was erased, and format 1 "
            "did not log their scores"
        )
    else:
        cause = (
            "the recomputed score does not match the logged one; format 1 did not keep the "
            "calibration or the adapted templates that it used"
        )
    raise IrreproducibleDecisionError(cause)


def _score_candidates(
    detail: AuditDetail,
    probe: Signature,
    decision_model: DecisionModel,
    template_candidates: Sequence[SerialisedTemplates],
    current_settings: FleetSettings,
) -> Iterator[Reproduction]:
    """Yield each combination of settings and templates that is possible, most likely first."""
    comparison = detail.comparison
    are_forests_erased = decision_model.forest_scores is not None
    scores_by_templates = {
        templates: _compute_scores(decision_model, templates, probe)
        for templates in template_candidates
    }
    for settings in _list_settings_candidates(comparison, current_settings):
        for templates, scores in scores_by_templates.items():
            if not is_method_available(scores, settings, detail.user):
                continue
            result = verify_probe(PrecomputedScorer(scores), settings, detail.user, probe)
            log10_lr = result.verdict.log10_lr or 0.0
            yield Reproduction(
                scores, settings, templates, log10_lr, comparison, are_forests_erased
            )


def is_method_available(scores: ComparisonScores, settings: FleetSettings, user: str) -> bool:
    """Return False if `settings.method` needs training, or the score of an erased forest."""
    if select_method(scores, settings) != settings.method:
        return False
    try:
        make_decision(scores, settings, user)
    except KeyError:
        return False
    return True


def _compute_scores(
    decision_model: DecisionModel, templates: SerialisedTemplates, probe: Signature
) -> ComparisonScores:
    scores = load_scorer(decision_model.model, templates).compute_scores(probe)
    if decision_model.forest_scores is not None:
        return scores | {"templates_only": 0.0} | decision_model.forest_scores
    return scores


def _list_settings_candidates(
    comparison: ComparisonRecord | None, current_settings: FleetSettings
) -> list[FleetSettings]:
    if comparison:
        return [_create_logged_settings(comparison)]
    calibrations = [current_settings.calibration]
    if current_settings.calibration != load_default_calibration():
        calibrations.append(load_default_calibration())
    methods = dict.fromkeys([current_settings.method, DEFAULT_METHOD, *METHODS])
    return [
        FleetSettings(method, custom_calibration=calibration)
        for method in methods
        for calibration in calibrations
    ]


def _create_logged_settings(comparison: ComparisonRecord) -> FleetSettings:
    """The result's calibration equals the default one exactly if the decision used that one."""
    calibration = replace(load_default_calibration(), population=comparison.population)
    logged_constants = {comparison.method: comparison.calibration}
    if comparison.scores["pressure"]:
        methods = calibration.with_pressure | logged_constants
        calibration = replace(calibration, with_pressure=methods)
    else:
        methods = calibration.without_pressure | logged_constants
        calibration = replace(calibration, without_pressure=methods)
    return FleetSettings(comparison.method, comparison.policy, custom_calibration=calibration)
