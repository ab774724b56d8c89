import numpy as np
import pytest

from trainer.training.mahalanobis import SHRINKAGE, fit_preclassifier


@pytest.mark.parametrize("column_count", [3, 40])
def test_distance_matches_explicit_shrunk_covariance(column_count):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5, column_count))
    features = rng.normal(size=column_count)
    floor_sd = 0.2
    sample_covariance = np.cov(rows.T)
    diagonal = SHRINKAGE * np.diag(sample_covariance) + floor_sd**2
    covariance = (1 - SHRINKAGE) * sample_covariance + np.diag(diagonal)
    offset = features - rows.mean(0)

    squared_distance = fit_preclassifier(rows, floor_sd).compute_squared_distance(features)

    assert squared_distance == pytest.approx(offset @ np.linalg.solve(covariance, offset), rel=1e-3)
