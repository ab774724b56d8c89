"""Calibration on generated scores, whose true constants are known."""

from collections import defaultdict
from copy import replace

import numpy as np
import pytest

from edge.features.time_functions import PRESSURE_FUNCTIONS
from edge.methods import METHODS
from edge.verification.calibration import Calibration, MethodCalibration
from trainer.calibration import validation
from trainer.calibration.parameters import TUNERS, tune_two_stage_per_subject
from trainer.calibration.selection import select_asf_functions
from trainer.calibration.weights import fit_method
from trainer.evaluation.protocols import EvaluationSplit
from trainer.evaluation.trials import EvaluationTrial

# The exact log10 likelihood ratio of N(0, 1) against N(2, 1).
TRUE_CALIBRATION = MethodCalibration(2 / np.log(10), {"distance": 2 / np.log(10)})


def generate_trials(generate_scores, kinds=("genuine", "skilled"), trial_count=50):
    """Return `trial_count` trials of each kind for each of 20 subjects."""
    rng = np.random.default_rng(0)
    return [
        EvaluationTrial(
            subject_name=str(subject_index),
            file="",
            kind=kind,
            draw_index=0,
            scores=defaultdict(
                float, generate_scores(kind != "genuine", rng, subject_index), references=5
            ),
        )
        for subject_index in range(20)
        for kind in kinds
        for _ in range(trial_count)
    ]


def generate_distance(is_forgery, rng, _):
    return {"pressure": 1, "dtw.distance": rng.normal(2 * is_forgery)}


@pytest.fixture
def refit_dtw(monkeypatch):
    """Return a function that refits only `dtw`, and returns its calibration and its validation."""
    monkeypatch.setattr(validation, "METHODS", ["dtw"])
    monkeypatch.setattr(validation, "_add_subject_thresholds", lambda calibration, _: calibration)

    def refit_method(prior, trials):
        current = Calibration("", (), {"dtw": prior, "two-stage": prior}, {})
        calibration, (result,) = validation.refit_calibration(current, {True: trials})
        return calibration.with_pressure["dtw"], result

    return refit_method


def test_fit_on_normal_scores_recovers_the_true_likelihood_ratio():
    calibration = fit_method("dtw", [generate_trials(generate_distance, trial_count=300)])

    assert calibration.weights == pytest.approx(TRUE_CALIBRATION.weights, rel=0.05)
    assert calibration.offset == pytest.approx(TRUE_CALIBRATION.offset, rel=0.05)


def test_fusion_gives_all_weight_to_the_only_informative_forest():
    def generate_scores(is_forgery, rng, _):
        noise = {"forest.gf": rng.random(), "forest.fhe": rng.random()}
        return noise | {"forest.asf": rng.uniform(0.3, 0.5) - 0.1 * is_forgery}

    assert TUNERS["dlf"](generate_trials(generate_scores)) == {"beta": 0, "gamma": 1}


def test_preclassifier_threshold_is_the_largest_genuine_distance_if_classes_separate():
    def generate_scores(is_forgery, rng, _):
        return {"gate.gf": rng.uniform(0, 10) + 12 * is_forgery}

    trials = generate_trials(generate_scores)

    parameters = TUNERS["pc-gf"](trials)

    genuine_distances = [trial.scores["gate.gf"] for trial in trials if trial.kind == "genuine"]
    assert parameters["alpha_squared"] == max(genuine_distances)
    assert parameters["lambda"] == 1


def test_two_stage_search_separates_forgeries_that_each_fail_one_test():
    def generate_scores(is_forgery, rng, _):
        failed_index = rng.integers(3) if is_forgery else None
        return {
            name: rng.uniform(-1, 1) - 3 * (index == failed_index)
            for index, name in enumerate(("gmm.margin", "hmm.margin", "hmm.length"))
        }

    trials = generate_trials(generate_scores)

    parameters = TUNERS["two-stage"](trials)

    for trial in trials:
        is_accepted = METHODS["two-stage"].compute_terms(trial.scores, parameters).is_accepted
        assert is_accepted == (trial.kind == "genuine")


def test_only_subjects_with_forgeries_get_their_own_thresholds():
    def generate_scores(is_forgery, rng, subject_index):
        return {"gmm.margin": rng.random() + 2 * subject_index - 9 * is_forgery}

    trials = [
        trial
        for trial in generate_trials(generate_scores)
        if trial.subject_name != "3" or trial.kind == "genuine"
    ]

    thresholds = tune_two_stage_per_subject(trials)

    assert "3" not in thresholds
    assert thresholds["10"]["log_c_g"] > thresholds["1"]["log_c_g"]


def test_refit_corrects_a_wrong_offset(refit_dtw):
    prior = replace(TRUE_CALIBRATION, offset=3)

    calibration, result = refit_dtw(prior, generate_trials(generate_distance))

    assert result.after < result.before
    assert calibration.offset == pytest.approx(TRUE_CALIBRATION.offset, abs=0.1)


def test_refit_keeps_correct_constants(refit_dtw):
    calibration, _ = refit_dtw(TRUE_CALIBRATION, generate_trials(generate_distance))

    assert calibration == TRUE_CALIBRATION


def test_refit_that_would_accept_many_more_forgeries_is_not_adopted(refit_dtw):
    strict_prior = replace(TRUE_CALIBRATION, offset=-1)

    calibration, result = refit_dtw(strict_prior, generate_trials(generate_distance))

    assert result.after < result.before
    assert calibration == strict_prior


@pytest.mark.parametrize("subjects_differ", [True, False])
def test_subject_thresholds_are_adopted_only_if_subjects_differ(subjects_differ):
    def generate_scores(is_forgery, rng, subject_index):
        mean = subjects_differ * subject_index - 2 * is_forgery
        return {"pressure": 1, "gmm.margin": rng.normal(mean)}

    trials = generate_trials(generate_scores)

    calibration = validation._add_subject_thresholds(fit_method("two-stage", [trials]), trials)

    assert bool(calibration.per_user) == subjects_differ


def test_random_forgeries_never_make_a_method_more_lenient(refit_dtw):
    def generate_scores(is_forgery, rng, _):
        return {"pressure": 1, "dtw.distance": rng.normal(1 + 9 * is_forgery)}

    trials = generate_trials(generate_scores, ("genuine", "random"))

    calibration, _ = refit_dtw(TRUE_CALIBRATION, trials)

    assert calibration == TRUE_CALIBRATION


def test_random_forgeries_can_make_a_lenient_method_stricter(refit_dtw):
    trials = generate_trials(generate_distance, ("genuine", "random"))

    calibration, _ = refit_dtw(replace(TRUE_CALIBRATION, offset=3), trials)

    assert calibration.offset < 1.2


def test_asf_selection_ranks_pressure_first_if_only_pressure_differs(subject):
    def generate_references(first_index, pressure_curve):
        signatures = map(subject.generate_genuine, range(first_index, first_index + 5))
        return [
            replace(
                signature, pressure=2 + pressure_curve(np.linspace(0, 12, signature.point_count))
            )
            for signature in signatures
        ]

    cohort = [generate_references(5 * index, np.cos) for index in range(1, 21)]
    split = EvaluationSplit("ada", 0, generate_references(0, np.sin), cohort, [])

    functions = select_asf_functions([split])

    assert set(functions[:2]) <= PRESSURE_FUNCTIONS
    assert len(functions) == 13
