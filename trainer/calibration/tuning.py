"""Calibrate on a corpus: without a prior, or from the current constants with validation."""

from collections.abc import Sequence
from copy import replace

from edge.features.feature_sets import ASF_PRESETS
from edge.methods import METHODS
from edge.verification.calibration import Calibration, MethodCalibration
from trainer.calibration.selection import select_asf_functions
from trainer.calibration.validation import (
    CrossValidationResult,
    TrialsByPressure,
    has_skilled_forgeries,
    is_asf_selection_better,
    refit_calibration,
)
from trainer.calibration.weights import fit_method
from trainer.evaluation.corpus import CorpusSubject
from trainer.evaluation.errors import UnsuitableCorpusError
from trainer.evaluation.protocols import EvaluationProtocol, create_splits
from trainer.evaluation.trials import run_trials, strip_pressure, transform_signatures

MIN_SUBJECT_COUNT = 4  # for cross-validation


def run_trials_by_pressure(
    subjects: Sequence[CorpusSubject], protocol: EvaluationProtocol, asf: tuple[str, ...]
) -> TrialsByPressure:
    """Return the trials with pressure, if the corpus has any, and the trials without it."""
    trials = run_trials(create_splits(subjects, protocol), asf)
    trials_with_pressure = [trial for trial in trials if trial.scores["pressure"]]
    if not trials_with_pressure:
        return {False: trials}
    stripped_splits = create_splits(transform_signatures(subjects, strip_pressure), protocol)
    trials_without_pressure = run_trials(stripped_splits, asf, "scoring without pressure")
    return {True: trials_with_pressure, False: trials_without_pressure}


def fit_calibration(
    corpora: Sequence[TrialsByPressure], asf: tuple[str, ...], population: str
) -> Calibration:
    """Fit without a prior. If no corpus has trials with pressure, that half stays empty."""

    def fit_methods(*, has_pressure: bool) -> dict[str, MethodCalibration]:
        trials_by_corpus = [corpus[has_pressure] for corpus in corpora if has_pressure in corpus]
        if not trials_by_corpus:
            return {}
        if not any(map(has_skilled_forgeries, trials_by_corpus)):
            raise UnsuitableCorpusError(
                f"{population} has no forgeries to calibrate on", "name another corpus"
            )
        return {method: fit_method(method, trials_by_corpus) for method in METHODS}

    return Calibration(
        population, asf, fit_methods(has_pressure=True), fit_methods(has_pressure=False)
    )


def calibrate_on_disjoint_corpus(
    subjects: Sequence[CorpusSubject],
    corpus_name: str,
    test_subjects: Sequence[CorpusSubject],
    protocol: EvaluationProtocol,
) -> Calibration:
    """Fit a calibration to `subjects`, for an evaluation on `test_subjects`."""
    training_samples = [sample for subject in subjects for sample in subject.genuine]
    test_samples = [
        sample for subject in test_subjects for sample in (*subject.genuine, *subject.forgeries)
    ]
    training_points = {sample.signature.xy.tobytes() for sample in training_samples}
    for sample in test_samples:
        if sample.signature.xy.tobytes() in training_points:
            raise UnsuitableCorpusError(
                f"{sample.file} is in both corpora", "calibrate on writers who are not tested"
            )
    if not any(sample.signature.has_pressure for sample in test_samples):
        subjects = transform_signatures(subjects, strip_pressure)
    elif not any(sample.signature.has_pressure for sample in training_samples):
        raise UnsuitableCorpusError(
            f"{corpus_name} has no pressure to calibrate on", "add --without-pressure"
        )
    splits = create_splits(subjects, protocol)
    asf = select_asf_functions(splits)
    if all(sample.signature.has_pressure for sample in test_samples):
        trials = {True: run_trials(splits, asf)}
    else:
        trials = run_trials_by_pressure(subjects, protocol, asf)
    return fit_calibration([trials], asf, corpus_name)


def calibrate_with_validation(
    current: Calibration,
    subjects: Sequence[CorpusSubject],
    corpus_name: str,
    protocol: EvaluationProtocol,
    asf_choice: str,
) -> tuple[Calibration, list[CrossValidationResult]]:
    """Return a calibration that is no worse than `current`. An ASF preset is not validated."""
    splits = create_splits(subjects, protocol)
    if len(splits) < MIN_SUBJECT_COUNT:
        raise UnsuitableCorpusError(
            f"{corpus_name} has {len(splits)} writers with over {protocol.reference_count} genuine "
            "signatures",
            f"calibration needs {MIN_SUBJECT_COUNT}, and gains little below 20",
        )

    def refit_with_asf(asf: tuple[str, ...]) -> tuple[Calibration, list[CrossValidationResult]]:
        trials = run_trials_by_pressure(subjects, protocol, asf)
        return refit_calibration(replace(current, asf=asf), trials)

    calibration, results = refit_with_asf(ASF_PRESETS.get(asf_choice, current.asf))
    if asf_choice == "auto":
        selected_asf = select_asf_functions(splits)
        if set(selected_asf) != set(current.asf):
            candidate, candidate_results = refit_with_asf(selected_asf)
            if is_asf_selection_better(candidate_results, results):
                calibration = candidate
                results = candidate_results
    if calibration != current:
        calibration = replace(calibration, population=corpus_name)
    return calibration, results
