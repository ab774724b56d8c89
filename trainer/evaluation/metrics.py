"""Error rates and costs of log likelihood ratios. A higher ratio favours a genuine signature."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from edge.signature import Float64Array

BoolArray = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, eq=False)
class ScoreDistribution:
    """The probability mass of two classes at each distinct score, in ascending order."""

    log10_lr: Float64Array
    genuine_mass: Float64Array  # sums to 1
    forgery_mass: Float64Array  # sums to 1

    @classmethod
    def from_scores(
        cls,
        log10_lr: Float64Array,
        genuine_weights: Float64Array | BoolArray,
        forgery_weights: Float64Array | BoolArray,
    ) -> ScoreDistribution:
        """All three have shape (n_trials,). A trial outside a class has the weight 0 in it."""
        is_included = (genuine_weights > 0) | (forgery_weights > 0)
        distinct_scores, score_indices = np.unique(log10_lr[is_included], return_inverse=True)

        def compute_mass(weights: Float64Array | BoolArray) -> Float64Array:
            return np.bincount(score_indices, weights[is_included]) / weights.sum()

        return cls(distinct_scores, compute_mass(genuine_weights), compute_mass(forgery_weights))

    def add_offset(self, offset: float) -> ScoreDistribution:
        return ScoreDistribution(self.log10_lr + offset, self.genuine_mass, self.forgery_mass)

    def compute_error_curve(self) -> tuple[Float64Array, Float64Array]:
        """Return the false reject and false accept rates as the threshold passes each score."""
        false_reject_rates = np.r_[0, np.cumsum(self.genuine_mass)]
        false_accept_rates = np.r_[np.cumsum(self.forgery_mass[::-1])[::-1], 0]
        return false_reject_rates, false_accept_rates

    def compute_eer(self) -> float:
        """Return the equal error rate of the linearly interpolated error curve."""
        false_reject_rates, false_accept_rates = self.compute_error_curve()
        return float(np.interp(0, false_reject_rates - false_accept_rates, false_reject_rates))

    def compute_cllr(self) -> float:
        """Return the cost in bits. It is 0 for a perfect system, and 1 for an uninformative one."""
        log_lr = self.log10_lr * np.log(10)
        genuine_cost = self.genuine_mass @ np.logaddexp(0, -log_lr)
        forgery_cost = self.forgery_mass @ np.logaddexp(0, log_lr)
        return float((genuine_cost + forgery_cost) / (2 * np.log(2)))

    def compute_isotonic_posterior(self) -> Float64Array:
        """Return P(genuine) at each score, after the best monotonic recalibration."""
        total_mass = self.genuine_mass + self.forgery_mass
        return isotonic_regression(self.genuine_mass / total_mass, weights=total_mass).x

    def compute_cllr_min(self) -> float:
        posterior = np.clip(self.compute_isotonic_posterior(), 1e-300, 1 - 1e-16)
        genuine_term = self.genuine_mass @ np.log2(posterior)
        forgery_term = self.forgery_mass @ np.log2(1 - posterior)
        return float(-(genuine_term + forgery_term) / 2)
