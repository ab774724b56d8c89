"""A Gaussian mixture with diagonal covariances."""

from dataclasses import dataclass

import numpy as np

from edge.signature import Float64Array


@dataclass(frozen=True, slots=True, eq=False)
class Gmm:
    """The field names are stored in models."""

    weights: Float64Array  # shape (k,)
    means: Float64Array  # shape (k, d)
    variances: Float64Array  # shape (k, d)

    def compute_log_joint(self, rows: Float64Array) -> Float64Array:
        """Return log p(row, component), shape (n, k), for rows of shape (n, d)."""
        squared_z_scores = (rows[:, None] - self.means) ** 2 / self.variances
        log_density = -0.5 * np.sum(squared_z_scores + np.log(2 * np.pi * self.variances), axis=2)
        return np.log(self.weights) + log_density

    def compute_log_likelihood(self, rows: Float64Array) -> Float64Array:
        return np.asarray(np.logaddexp.reduce(self.compute_log_joint(rows), axis=1))
