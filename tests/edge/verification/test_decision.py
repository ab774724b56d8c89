from copy import replace

import pytest

from edge.scoring.scorer import load_scorer
from edge.verification.calibration import load_default_calibration
from edge.verification.decision import make_decision
from edge.verification.settings import FleetSettings


@pytest.fixture(scope="module")
def scorer(model):
    return load_scorer(model)


def create_constant_settings(log10_lr):
    """Return settings under which every probe with pressure scores `log10_lr`."""
    default = load_default_calibration()
    fused = default.with_pressure["fused"]
    constant = replace(fused, weights=dict.fromkeys(fused.weights, 0.0), offset=log10_lr)
    return FleetSettings(custom_calibration=replace(default, with_pressure={"fused": constant}))


@pytest.mark.parametrize(
    ("key", "worsen_score"),
    [
        ("match.jerk", lambda score: score + 1),
        ("match.learnt", lambda score: score + 1),
        ("forest.asf", lambda _: 0),
        ("gmm.margin", lambda _: -900),
        ("hmm.margin", lambda _: -900),
    ],
)
@pytest.mark.parametrize("has_pressure", [True, False])
def test_worse_score_of_any_source_lowers_fused_ratio(
    subject, scorer, key, worsen_score, has_pressure
):
    probe = subject.generate_genuine(5)
    scores = scorer.compute_scores(probe if has_pressure else replace(probe, pressure=None))
    worse_scores = scores | {key: worsen_score(scores[key])}

    verdict = make_decision(scores, FleetSettings(), "ada")
    worse_verdict = make_decision(worse_scores, FleetSettings(), "ada")

    assert worse_verdict.log10_lr < verdict.log10_lr


@pytest.mark.parametrize(
    ("reference_count", "failure_count", "expected_decision"),
    [(5, 0, "accept"), (5, 1, "accept"), (5, 2, "reject"), (3, 1, "reject")],
)
def test_non_matches_and_missing_references_raise_threshold(
    subject, scorer, reference_count, failure_count, expected_decision
):
    scores = scorer.compute_scores(subject.generate_genuine(5)) | {"references": reference_count}

    verdict = make_decision(scores, create_constant_settings(0.9), "ada", failure_count)

    assert verdict.decision == expected_decision
