"""Render the report on a case as one self-contained HTML page."""

import hashlib
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from importlib.metadata import version

import jinja2
import msgspec

from edge.common.serialisation import deserialise_value, serialise_value
from edge.enrolment.templates import normalise_references
from edge.errors import CorruptModelError, PadsignError
from edge.features.preprocessing import MAX_PEN_UP_MS, Trace, preprocess_signature
from edge.features.replay_detection import compute_replay_descriptor, is_replay
from edge.methods import METHODS
from edge.scoring.model import UserModel
from edge.scoring.scorer import ComparisonScores, PrecomputedScorer, Scorer
from edge.signature import Float64Array
from edge.verification.decision import select_method
from edge.verification.policy import compute_threshold
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from trainer.common.plotting import to_data_uri
from trainer.report import contributions, deviation, figures, strength
from trainer.report.case import ForensicCase
from trainer.report.measurements import MeasurementUnits, compute_measurements
from trainer.report.reproduction import is_method_available


class ErasedForestsError(PadsignError):
    code = "method_needs_erased_forests"

    def __init__(self, method: str) -> None:
        super().__init__(
            f"the method {method} needs forests that were deleted when another user was erased",
            "leave out --method, or choose a method without forests, such as aligned",
        )


@dataclass(frozen=True, slots=True)
class ForensicReport:
    html: str
    log10_lr: float | None = None  # None if there is no finding.
    method: str | None = None
    copy_of: str | None = None  # If it is set, the probe is a replay and `log10_lr` does not apply.


@dataclass(frozen=True, slots=True, eq=False)
class _NormalisedReferences:
    traces: Sequence[Trace]  # They have pressure only if the comparison used it.
    replay_descriptors: Sequence[Float64Array]
    medoid_index: int
    units: MeasurementUnits


def create_report(
    case: ForensicCase, current_settings: FleetSettings, method: str | None = None
) -> ForensicReport:
    """Return the page and its finding. The same arguments give the same page.

    `method` replaces the fleet's method for a file, and the logged method for an audit entry.
    Raise the scorer's PadsignError if `case.probe` cannot be scored.
    """
    if case.no_finding_reason:
        (probe_image,) = figures.plot_signatures([case.probe], [1.0])
        html = _load_template("no_finding.html").render(case=case, probe_image=probe_image)
        return ForensicReport(html, copy_of=case.replay_source)

    reproduction = case.reproduction
    model = UserModel.from_bytes(case.model)
    scores = reproduction.scores if reproduction else Scorer(model).compute_scores(case.probe)
    settings = _select_settings(case, scores, current_settings, method)
    is_reanalysis = bool(reproduction and settings.method != reproduction.settings.method)
    logged_comparison = reproduction.comparison if reproduction and not is_reanalysis else None
    failure_count = logged_comparison.failure_count if logged_comparison else 0
    calibration = logged_comparison.calibration if logged_comparison else settings.calibration
    references = _normalise_case_references(case, model, scores)

    result = verify_probe(
        PrecomputedScorer(scores),
        settings,
        case.user,
        case.probe,
        failure_count=failure_count,
        replay_descriptors=[*references.replay_descriptors, *model.retired_replay_descriptors],
    )
    replay_source = case.replay_source
    if result.is_replay:
        replay_source = _describe_replayed_reference(scores.replay_descriptor, references)

    terms = contributions.compute_term_contributions(scores, settings, case.user)
    html = _load_template("page.html").render(
        case=case,
        reproduction=reproduction,
        is_reanalysis=is_reanalysis,
        settings=settings,
        failure_count=failure_count,
        threshold=_compute_decision_threshold(scores, settings, case.user, failure_count),
        score_decision=result.verdict.decision,
        strength=strength.EvidenceStrength.from_decision(result.verdict),
        population=strength.describe_population(settings.calibration),
        replay_source=replay_source,
        has_pressure=bool(scores["pressure"]),
        terms=terms,
        reasons=contributions.select_reasons(terms),
        methods=contributions.compute_strength_by_method(
            scores, settings, current_settings, case.user
        ),
        digests=_compute_input_digests(case, msgspec.json.encode(calibration)),
        **_create_comparison_context(case, scores.trace, references),
    )
    return ForensicReport(html, result.verdict.log10_lr, settings.method, replay_source)


def _select_settings(
    case: ForensicCase,
    scores: ComparisonScores,
    current_settings: FleetSettings,
    method: str | None,
) -> FleetSettings:
    """Return the settings of the finding: those of a logged decision, unless `method` differs."""
    settings = replace(current_settings, method=method or current_settings.method)
    settings = replace(settings, method=select_method(scores, settings))
    if case.reproduction is None:
        return settings
    if method is None or settings.method == case.reproduction.settings.method:
        return case.reproduction.settings
    if not is_method_available(scores, settings, case.user):
        raise ErasedForestsError(method)
    return settings


def _normalise_case_references(
    case: ForensicCase, model: UserModel, scores: ComparisonScores
) -> _NormalisedReferences:
    """Raise CorruptModelError unless `model` was fitted to `case.references`."""
    normalisation, traces = normalise_references(case.references)
    if not scores["pressure"]:
        traces = [trace.drop_pressure() for trace in traces]
    descriptors = [compute_replay_descriptor(trace) for trace in traces]
    medoid_descriptor = compute_replay_descriptor(model.templates[0])
    medoid_indices = _find_matching_indices(medoid_descriptor, descriptors)
    if not medoid_indices or len(case.references) != scores["references"]:
        raise CorruptModelError("it was not fitted to these references")
    units = MeasurementUnits(
        is_size_comparable=bool(scores["same_size"]),
        is_same_pad=bool(scores["same_pad"]),
        mm_per_unit=normalisation.size if normalisation.in_mm and case.probe.in_mm else None,
    )
    return _NormalisedReferences(traces, descriptors, medoid_indices[0], units)


def _find_matching_indices(
    descriptor: Float64Array, candidates: Sequence[Float64Array]
) -> list[int]:
    """Return the indices of the replay descriptors that describe the same recording."""
    return [
        index for index, candidate in enumerate(candidates) if is_replay(descriptor, [candidate])
    ]


def _describe_replayed_reference(
    probe_descriptor: Float64Array, references: _NormalisedReferences
) -> str:
    indices = _find_matching_indices(probe_descriptor, references.replay_descriptors)
    if not indices:
        return "an earlier reference, since replaced"
    return "reference " + " and ".join(str(index + 1) for index in indices)


def _create_comparison_context(
    case: ForensicCase, probe_trace: Trace, references: _NormalisedReferences
) -> dict[str, object]:
    """Return the template variables for the figures and the measurements, sections 4 to 6."""
    units = references.units
    analysis = deviation.compute_deviations(
        probe_trace, references.traces, references.medoid_index, units.length_scale
    )
    signatures = [case.probe, *case.references]
    signature_traces = list(zip(signatures, [probe_trace, *references.traces], strict=True))
    scales = [
        preprocess_signature(signature).size / trace.size for signature, trace in signature_traces
    ]
    templates = case.reproduction.templates if case.reproduction else ()
    template_traces = [deserialise_value(template, Trace) for template in templates]
    return {
        "units": units,
        "analysis": analysis,
        "medoid_number": references.medoid_index + 1,
        "signatures": signatures,
        "signature_images": figures.plot_signatures(signatures, scales),
        "template_images": figures.plot_traces(template_traces),
        "overlay_images": figures.plot_deviation_overlays(analysis),
        "time_charts": figures.plot_time_functions(analysis, units.length_unit),
        "measurements": compute_measurements(signature_traces[0], signature_traces[1:], units),
    }


def _compute_decision_threshold(
    scores: ComparisonScores, settings: FleetSettings, user: str, failure_count: int
) -> float | None:
    """Return the minimum log10 LR that is accepted, or None if the method has its own rule."""
    has_pressure = bool(scores["pressure"])
    calibration = settings.calibration.get_method_calibration(settings.method, has_pressure)
    method_scores = METHODS[settings.method].compute_terms(scores, calibration.get_parameters(user))
    if method_scores.is_accepted is not None:
        return None
    return compute_threshold(
        settings.policy,
        pressure=has_pressure,
        reference_count=int(scores["references"]),
        failure_count=failure_count,
    )


def _compute_input_digests(case: ForensicCase, calibration_json: bytes) -> dict[str, str]:
    """Return the SHA-256 of each input of the comparison other than the probe, by label."""
    inputs = {
        "references": serialise_value(tuple(case.references)),
        "model": case.model,
        "calibration": calibration_json,
    }
    if case.reproduction:
        for number, template in enumerate(case.reproduction.templates, start=1):
            inputs[f"template {number}"] = template
    return {label: hashlib.sha256(data).hexdigest() for label, data in inputs.items()}


def _format_signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "\N{MINUS SIGN}")


def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["data_uri"] = to_data_uri
    environment.filters["signed"] = _format_signed
    environment.globals |= {
        "version": version("padsign"),
        "VERBAL_SCALE": strength.VERBAL_SCALE,
        "DEVIATION_THRESHOLDS": deviation.DEVIATION_THRESHOLDS,
        "REFERENCE_PERCENTILE": deviation.REFERENCE_PERCENTILE,
        "SAMPLES_PER_S": deviation.SAMPLES_PER_S,
        "LEVEL_STYLES": figures.LEVEL_STYLES,
        "MAX_PEN_UP_S": MAX_PEN_UP_MS / 1000,
    }
    return environment.get_template(name)
