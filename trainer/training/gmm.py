"""Fit the two-component GMM: the best partition of the references, then EM."""

import numpy as np
from numpy.typing import NDArray

from edge.scoring.gmm import Gmm
from edge.signature import Float64Array

_EM_STEP_COUNT = 10
# With two or three references, a component's variances would collapse. So the variance of all
# references is added to each, and also the square of this (the features are logarithms).
_FLOOR_SD = 0.1


def fit_gmm(rows: Float64Array) -> Gmm:
    variance_floor = rows.var(0) + _FLOOR_SD**2
    is_second_class = find_best_partition(rows / np.sqrt(variance_floor))
    responsibilities = np.c_[~is_second_class, is_second_class].astype(np.float64)
    gmm = _run_m_step(rows, responsibilities, variance_floor)
    for _ in range(_EM_STEP_COUNT):
        gmm = run_em_step(gmm, rows, variance_floor)
    return gmm


def find_best_partition(rows: Float64Array) -> NDArray[np.bool_]:
    """Return the mask of one class, in the bipartition of `rows` with minimum within-class scatter.

    The search is exhaustive, and maximises the between-class scatter, which is equivalent.
    """
    centred = rows - rows.mean(0)
    gram = centred @ centred.T
    row_count = len(rows)
    # Element s describes the subset with bit mask s. Each row doubles the arrays.
    subset_sizes = np.zeros(1)
    squared_sums = np.zeros(1)
    for row_index in range(row_count - 1):
        cross_terms = np.zeros(1)
        for previous_index in range(row_index):
            cross_terms = np.r_[cross_terms, cross_terms + gram[row_index, previous_index]]
        subset_sizes = np.r_[subset_sizes, subset_sizes + 1]
        sums_with_row = squared_sums + 2 * cross_terms + gram[row_index, row_index]
        squared_sums = np.r_[squared_sums, sums_with_row]
    between_scatter = squared_sums[1:] / (subset_sizes * (row_count - subset_sizes))[1:]
    best_bit_mask = int(np.argmax(between_scatter)) + 1
    return (best_bit_mask >> np.arange(row_count)) & 1 == 1


def run_em_step(gmm: Gmm, rows: Float64Array, variance_floor: Float64Array) -> Gmm:
    log_responsibilities = gmm.compute_log_joint(rows) - gmm.compute_log_likelihood(rows)[:, None]
    return _run_m_step(rows, np.exp(log_responsibilities), variance_floor)


def _run_m_step(
    rows: Float64Array, responsibilities: Float64Array, variance_floor: Float64Array
) -> Gmm:
    counts = responsibilities.sum(0) + 1e-12
    means = responsibilities.T @ rows / counts[:, None]
    squared_deviations = np.einsum("nk,nkd->kd", responsibilities, (rows[:, None] - means) ** 2)
    return Gmm(counts / counts.sum(), means, squared_deviations / counts[:, None] + variance_floor)
