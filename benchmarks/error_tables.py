"""The tables of docs/accuracy.md that report error rates, computed from cached trials."""

from collections.abc import Sequence
from copy import replace
from functools import partial

import numpy as np

from benchmarks.study import (
    CORPUS_DIRECTORIES,
    DUTCH,
    FIELD_PROTOCOL,
    LARGE_CORPORA,
    SUSIG,
    SVC,
    AccuracyStudy,
    TableRows,
)
from edge.methods import METHODS
from edge.methods.base import MethodScores, ScoreMap
from edge.verification.calibration import Calibration
from edge.verification.policy import POLICY_THRESHOLDS, compute_threshold
from edge.verification.settings import FleetSettings
from trainer.calibration.weights import fit_method
from trainer.evaluation.corpus import CorpusSample
from trainer.evaluation.protocols import EvaluationProtocol
from trainer.evaluation.results import EvaluationResults
from trainer.evaluation.text import format_metric
from trainer.evaluation.trials import EvaluationTrial, run_trials
from trainer.synthetic.distortions import PAD_DISTORTIONS

_CV_PROTOCOL = EvaluationProtocol("cv")
_RANDOM_PROTOCOL = EvaluationProtocol("random")
_ATTEMPTS_PER_REQUEST = 3
# The EERs of plain DTW and of DsDTW, by corpus and protocol.
_BASELINE_EERS_PERCENT = {
    (SVC, "field"): (11.65, 10.5),
    (SVC, "random"): (6.86, 4.98),
    (SUSIG, "field"): (4.8, 2.46),
    (SUSIG, "random"): (3.06, 1.6),
    (DUTCH, "field"): (4.96, 0.0),
}
_PUBLISHED_RESULTS = {
    "asf": "6.58 / 0.205; 7.455 / 0.248",
    "dlf": "6.95 / 0.228; 7.31 / 0.218",
    "pc-gf": "3.55 / 0.133; 5.1 / 0.162",
    "two-stage": "accuracy only",
}
_TERM_GROUPS = {
    "shape, direction and rhythm": ("shape", "direction", "rhythm"),
    "speed and length": ("slower", "faster", "length"),
    "fine movement and turning": ("fine_movement", "turning"),
    "the encoder": ("learnt",),
    "pressure pattern and rhythm": ("pressure_pattern", "pressure_rhythm"),
    "absolute size and pressure": (
        "larger",
        "smaller",
        "heavier",
        "lighter",
        "size_unknown",
        "force_unknown",
    ),
    "the forests": ("forests",),
    "the GMM and HMM": ("stages",),
}
_ABLATION_METHOD = "partial"


def _format_metrics(
    trials: Sequence[EvaluationTrial], settings: FleetSettings, *metric_names: str
) -> str:
    metrics = EvaluationResults(trials, settings).compute_metrics()
    return " / ".join(format_metric(metrics, name, interval=False) for name in metric_names)


def _format_error_rates(trials: Sequence[EvaluationTrial]) -> str:
    return _format_metrics(trials, FleetSettings(), "eer_skilled", "frr", "far_skilled")


def _format_corpus_label(corpus: str, has_pressure: bool) -> str:
    return corpus if has_pressure else f"{corpus}, no pressure"


def tabulate_summary(study: AccuracyStudy) -> TableRows:
    yield [
        "corpus",
        "protocol",
        "plain DTW",
        "DsDTW",
        "`fused` (95 % interval)",
        "corpus left out",
        "random forgeries",
        "Cllr / Cllr_min",
        "Cllr, left out",
    ]
    for has_pressure in (True, False):
        for corpus in CORPUS_DIRECTORIES:
            yield _create_summary_row(study, corpus, has_pressure, FIELD_PROTOCOL)
            if has_pressure and corpus in LARGE_CORPORA:
                yield _create_summary_row(study, corpus, has_pressure, _RANDOM_PROTOCOL)


def _create_summary_row(
    study: AccuracyStudy, corpus: str, has_pressure: bool, protocol: EvaluationProtocol
) -> list[str]:
    trials = study.get_trials(corpus, has_pressure, protocol)
    default_metrics = EvaluationResults(trials, FleetSettings()).compute_summary(seed=0)
    held_out_settings = FleetSettings(custom_calibration=study.get_held_out_calibration(corpus))
    baseline_cells = ["", ""]
    if has_pressure:
        baseline_cells = [f"{eer:.2f}" for eer in _BASELINE_EERS_PERCENT[corpus, protocol.name]]
    return [
        _format_corpus_label(corpus, has_pressure),
        protocol.name,
        *baseline_cells,
        format_metric(default_metrics, "eer_skilled"),
        _format_metrics(trials, held_out_settings, "eer_skilled"),
        format_metric(default_metrics, "eer_random", interval=False),
        _format_metrics(trials, FleetSettings(), "cllr", "cllr_min"),
        _format_metrics(trials, held_out_settings, "cllr"),
    ]


def tabulate_policies(study: AccuracyStudy) -> TableRows:
    yield [
        "policy",
        "corpus",
        "genuine rejected",
        "skilled accepted",
        "random accepted",
        "genuine requests failed",
        "forgers' requests passed",
    ]
    for policy in POLICY_THRESHOLDS:
        corpora = CORPUS_DIRECTORIES if policy == "balanced" else LARGE_CORPORA
        for has_pressure in (True, False):
            for corpus in corpora:
                yield _create_policy_row(study, policy, corpus, has_pressure)


def _create_policy_row(
    study: AccuracyStudy, policy: str, corpus: str, has_pressure: bool
) -> list[str]:
    trials = study.get_trials(corpus, has_pressure)
    results = EvaluationResults(trials, FleetSettings(policy=policy))
    metrics = results.compute_metrics()
    thresholds = [
        compute_threshold(
            policy,
            pressure=has_pressure,
            reference_count=FIELD_PROTOCOL.reference_count,
            failure_count=failure_count,
        )
        for failure_count in range(_ATTEMPTS_PER_REQUEST)
    ]
    return [
        f"`{policy}`",
        _format_corpus_label(corpus, has_pressure),
        format_metric(metrics, "frr", interval=False),
        format_metric(metrics, "far_skilled", interval=False),
        format_metric(metrics, "far_random", interval=False),
        f"{100 - _compute_request_accept_percent(results, 'genuine', thresholds):.2f}",
        f"{_compute_request_accept_percent(results, 'skilled', thresholds):.2f}",
    ]


def _compute_request_accept_percent(
    results: EvaluationResults, trial_type: str, thresholds: list[float]
) -> float:
    """Simulate one request for each probe of `trial_type`, with one attempt for each threshold.

    The later attempts of a request use the next probes of the same subject and type.
    """
    is_request_accepted = []
    for subject_index in range(len(results.subject_names)):
        is_subject = results.subject_indices == subject_index
        scores = results.log10_lr[is_subject & (results.trial_kinds == trial_type)]
        is_attempt_accepted = [
            np.roll(scores, -attempt_index) >= threshold
            for attempt_index, threshold in enumerate(thresholds)
        ]
        is_request_accepted += list(np.any(is_attempt_accepted, 0))
    return 100 * float(np.mean(is_request_accepted))


def tabulate_methods(study: AccuracyStudy) -> TableRows:
    columns = [
        (corpus, protocol)
        for protocol in (FIELD_PROTOCOL, _CV_PROTOCOL)
        for corpus in CORPUS_DIRECTORIES
    ]
    headings = [f"{corpus}, {protocol.name}" for corpus, protocol in columns]
    yield ["method", *headings, "published (Dutch; Chinese)"]
    for method in METHODS:
        cells = []
        for corpus, protocol in columns:
            trials = study.get_trials(corpus, True, protocol)
            calibration = study.get_held_out_calibration(corpus, protocol)
            settings = FleetSettings(method, custom_calibration=calibration)
            cells.append(_format_metrics(trials, settings, "eer_skilled", "cllr_min"))
        yield [f"`{method}`", *cells, _PUBLISHED_RESULTS.get(method, "")]


def tabulate_pressure_effect(study: AccuracyStudy) -> TableRows:
    """Each cell has a metric with pressure and without it."""
    yield ["figure", *(f"{corpus}, cv" for corpus in CORPUS_DIRECTORIES), "published"]
    for label, method, metric_name, published_result in (
        ("accuracy, tuned on the tested corpus", "two-stage", "accuracy", "93.3 / 89.7"),
        ("accuracy", "two-stage", "accuracy", ""),
        ("EER", "two-stage", "eer_skilled", ""),
        ("EER", "pc-gf", "eer_skilled", ""),
        ("EER", "dlf", "eer_skilled", ""),
        ("EER", "fused", "eer_skilled", ""),
    ):
        cells = []
        for corpus in CORPUS_DIRECTORIES:
            if published_result:  # it was tuned on its test samples, so only this row is too
                calibration = study.get_calibration((corpus,), _CV_PROTOCOL)
            else:
                calibration = study.get_held_out_calibration(corpus, _CV_PROTOCOL)
            settings = FleetSettings(method, custom_calibration=calibration)
            values = []
            for has_pressure in (True, False):
                trials = study.get_trials(corpus, has_pressure, _CV_PROTOCOL)
                values.append(_format_metrics(trials, settings, metric_name))
            cells.append(" / ".join(values))
        yield [f"`{method}`, {label}", *cells, published_result]


def tabulate_term_ablation(study: AccuracyStudy) -> TableRows:
    """Add one group of the terms of `fused` in each row, with weights from the other corpus."""
    yield ["evidence", *LARGE_CORPORA]
    enabled_terms: set[str] = set()

    def compute_enabled_terms(scores: ScoreMap, parameters: ScoreMap) -> MethodScores:
        terms = METHODS["fused"].compute_terms(scores, parameters).terms
        return MethodScores({name: value for name, value in terms.items() if name in enabled_terms})

    METHODS[_ABLATION_METHOD] = METHODS["fused"]._replace(compute_terms=compute_enabled_terms)
    try:
        for group_name, term_names in _TERM_GROUPS.items():
            label = f"+ {group_name}" if enabled_terms else group_name
            enabled_terms.update(term_names)
            cells = []
            for corpus, training_corpus in zip(LARGE_CORPORA, reversed(LARGE_CORPORA), strict=True):
                weights = fit_method(_ABLATION_METHOD, [study.get_trials(training_corpus)])
                calibration = Calibration(training_corpus, (), {_ABLATION_METHOD: weights}, {})
                settings = FleetSettings(_ABLATION_METHOD, custom_calibration=calibration)
                trials = study.get_trials(corpus)
                cells.append(_format_metrics(trials, settings, "eer_skilled", "cllr_min"))
            yield [label, *cells]
    finally:
        del METHODS[_ABLATION_METHOD]


def tabulate_reference_counts(study: AccuracyStudy) -> TableRows:
    """Only second-session genuine probes count, so that all rows have the same probes."""
    yield ["references", *LARGE_CORPORA]
    for reference_count in (3, 5, 10):
        protocol = EvaluationProtocol("field", reference_count)
        cells = []
        for corpus in LARGE_CORPORA:
            second_session_files = study.get_second_session_files(corpus)
            trials = [
                trial
                for trial in study.get_trials(corpus, True, protocol)
                if trial.kind != "genuine" or trial.file in second_session_files
            ]
            cells.append(_format_error_rates(trials))
        yield [reference_count, *cells]


def tabulate_pad_distortions(study: AccuracyStudy) -> TableRows:
    yield ["enrolled on the corpus's pad, verified on", *LARGE_CORPORA]
    trials_by_corpus = [
        study.load_cached_trials(
            f"{corpus}-other-pads", partial(_run_distorted_trials, study, corpus)
        )
        for corpus in LARGE_CORPORA
    ]
    for label in PAD_DISTORTIONS:
        cells = [
            _format_error_rates([trial for trial in trials if trial.file == label])
            for trials in trials_by_corpus
        ]
        yield [label, *cells]


def _run_distorted_trials(study: AccuracyStudy, corpus: str) -> list[EvaluationTrial]:
    """The `file` of each trial is the label of its distortion."""
    splits = []
    for split in study.create_splits(corpus):
        selected_probes = [probe for probe in split.probes if probe[0] != "random"]
        probes = [
            (trial_type, CorpusSample(label, distort(sample.signature)))
            for label, distort in PAD_DISTORTIONS.items()
            for trial_type, sample in selected_probes
        ]
        splits.append(replace(split, probes=probes))
    return run_trials(splits, study.asf, f"{corpus} on other pads")
