"""Fit the Mahalanobis pre-classifier."""

import numpy as np

from edge.scoring.mahalanobis import MahalanobisPreclassifier
from edge.signature import Float64Array

SHRINKAGE = 0.8  # towards the diagonal: five references span at most four dimensions


def fit_preclassifier(
    rows: Float64Array, floor_sd: Float64Array | float
) -> MahalanobisPreclassifier:
    """Fit the covariance (1 - SHRINKAGE) S + SHRINKAGE diag(S) + floor_sd².

    S is the sample covariance of `rows`, shape (n, d).
    """
    mean = rows.mean(0)
    scale = np.sqrt(SHRINKAGE * rows.var(0, ddof=1) + np.square(floor_sd))
    max_rank = len(rows) - 1
    factor = (rows - mean) / scale * np.sqrt((1 - SHRINKAGE) / max_rank)
    _, singular_values, axes = np.linalg.svd(factor, full_matrices=False)
    # The inverse of I + V' L² V is I - V' (L² / (1 + L²)) V.
    axes *= (singular_values / np.sqrt(1 + singular_values**2))[:, None]
    return MahalanobisPreclassifier(
        mean.astype(np.float32), scale.astype(np.float32), axes[:max_rank].astype(np.float16)
    )
