from itertools import product

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from edge.scoring.gmm import Gmm
from trainer.training.gmm import find_best_partition, fit_gmm, run_em_step


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_and_log_likelihood_match_scikit_learn():
    rng = np.random.default_rng(0)
    rows = np.r_[rng.normal(0, 1, (30, 4)), rng.normal(1.5, 0.5, (20, 4))]
    gmm = Gmm(np.array([0.3, 0.7]), rows[[0, -1]], np.ones((2, 4)))
    expected = GaussianMixture(
        2,
        covariance_type="diag",
        reg_covar=0.01,
        max_iter=7,
        tol=0,
        weights_init=gmm.weights,
        means_init=gmm.means,
        precisions_init=1 / gmm.variances,
    ).fit(rows)

    for _ in range(7):
        gmm = run_em_step(gmm, rows, np.full(4, 0.01))

    np.testing.assert_allclose(gmm.means, expected.means_, atol=1e-8)
    np.testing.assert_allclose(gmm.variances, expected.covariances_, atol=1e-8)
    np.testing.assert_allclose(
        gmm.compute_log_likelihood(rows * 3), expected.score_samples(rows * 3), rtol=1e-7
    )


def test_best_partition_has_minimum_within_class_scatter():
    rows = np.random.default_rng(0).normal(size=(7, 3))
    masks = [np.array(flags) for flags in product([False, True], repeat=7) if 0 < sum(flags) < 7]

    def compute_scatter(mask):
        return sum(members.var(0).sum() * len(members) for members in (rows[mask], rows[~mask]))

    min_scatter = min(map(compute_scatter, masks))
    assert compute_scatter(find_best_partition(rows)) == pytest.approx(min_scatter)


def test_identical_rows_do_not_collapse_variances():
    assert fit_gmm(np.ones((5, 3))).variances.min() >= 0.01
