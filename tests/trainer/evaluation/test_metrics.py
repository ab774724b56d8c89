import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

from trainer.evaluation.metrics import ScoreDistribution


def create_distribution(genuine_scores, forgery_scores):
    log10_lr = np.r_[genuine_scores, forgery_scores].astype(float)
    is_genuine = np.arange(len(log10_lr)) < len(genuine_scores)
    return ScoreDistribution.from_scores(log10_lr, is_genuine, ~is_genuine)


@pytest.mark.parametrize("decimal_count", [0, 6], ids=["many ties", "no ties"])
def test_metrics_of_normal_scores_agree_with_llreval(decimal_count):
    rng = np.random.default_rng(0)
    genuine_scores = rng.normal(1, 1, 20_000).round(decimal_count)
    forgery_scores = rng.normal(-2, 1.5, 30_000).round(decimal_count)
    expected_eer, expected_cllr, expected_cllr_min = tarnon_2_eer_cllr_mincllr(
        genuine_scores * np.log(10), forgery_scores * np.log(10)
    )

    distribution = create_distribution(genuine_scores, forgery_scores)

    assert distribution.compute_cllr() == pytest.approx(expected_cllr, abs=1e-9)
    assert distribution.compute_cllr_min() == pytest.approx(expected_cllr_min, abs=1e-6)
    # llreval takes the EER on the convex hull of the error curve, so its value is a lower bound.
    assert expected_eer - 1e-6 <= distribution.compute_eer() <= expected_eer + 1e-3


@pytest.mark.parametrize(
    ("genuine_scores", "forgery_scores", "expected_eer"),
    [([1, 2], [-1, 0], 0), ([0, 0], [0, 0, 0], 0.5), ([1, 3, 4, 5], [-1, 0, 0.5, 2], 0.25)],
)
def test_eer_of_small_example_equals_worked_value(genuine_scores, forgery_scores, expected_eer):
    assert create_distribution(genuine_scores, forgery_scores).compute_eer() == expected_eer


def test_cllr_of_uninformative_scores_is_one_bit():
    assert create_distribution([0], [0]).compute_cllr() == pytest.approx(1)
