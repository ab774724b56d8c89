"""Fit the codebook and the HMM."""

from collections.abc import Sequence

import numpy as np

from edge.scoring.hmm import Codebook, Hmm
from edge.signature import Float64Array, Int64Array

SYMBOL_COUNT = 16
STATE_COUNT = 6
PSEUDO_COUNT = 0.01  # added to each count, or one unseen symbol would make the likelihood zero
_KMEANS_STEP_COUNT = 20
_SEGMENTAL_STEP_COUNT = 3
_BAUM_WELCH_STEP_COUNT = 5


def fit_codebook(rows: Float64Array) -> Codebook:
    """Paliwal and Ramasubramanian's k-means, with an over-relaxation that decays at each step."""
    scale = rows.std(0) + 1e-3
    points = rows / scale
    centres = points[np.linspace(0, len(rows) - 1, SYMBOL_COUNT).astype(int)]
    for step in range(1, _KMEANS_STEP_COUNT + 1):
        memberships = np.eye(SYMBOL_COUNT)[Codebook(scale, centres).quantise_rows(rows)]
        counts = memberships.sum(0)[:, None]
        centroids = np.where(counts > 0, memberships.T @ points / np.maximum(counts, 1), centres)
        centres = centres + (1 + 0.8**step) * (centroids - centres)
    return Codebook(scale, centres)


def fit_hmm(sequences: Sequence[Int64Array]) -> Hmm:
    """Run segmental k-means from a uniform segmentation, then Baum-Welch."""
    paths = [
        np.arange(len(symbols)) * min(STATE_COUNT, len(symbols)) // len(symbols)
        for symbols in sequences
    ]
    hmm = _estimate_from_paths(sequences, paths)
    for _ in range(_SEGMENTAL_STEP_COUNT):
        paths = [compute_viterbi_path(hmm, symbols) for symbols in sequences]
        hmm = _estimate_from_paths(sequences, paths)
    for _ in range(_BAUM_WELCH_STEP_COUNT):
        hmm = run_baum_welch_step(hmm, sequences)
    return hmm


def compute_viterbi_path(hmm: Hmm, symbols: Int64Array) -> Int64Array:
    """Return the most likely sequence of states."""
    table = hmm.compute_forward_table(symbols, np.maximum)
    reversed_path = [int(table[-1].argmax())]
    for previous_row in table[-2::-1]:
        state = reversed_path[-1]
        log_stay = previous_row[state] + hmm.log_stay[state]
        has_advanced = state > 0 and previous_row[state - 1] + hmm.log_advance[state - 1] > log_stay
        reversed_path.append(state - int(has_advanced))
    return np.array(reversed_path[::-1])


def run_baum_welch_step(hmm: Hmm, sequences: Sequence[Int64Array]) -> Hmm:
    counts = _EventCounts()
    for symbols in sequences:
        log_alpha = hmm.compute_forward_table(symbols)
        log_beta = _compute_backward_table(hmm, symbols)
        log_alpha -= np.logaddexp.reduce(log_alpha[-1])
        log_future = (hmm.log_emission.T[symbols] + log_beta)[1:]
        counts.stays += np.exp(log_alpha[:-1] + hmm.log_stay + log_future).sum(0)
        counts.advances += np.exp(log_alpha[:-1, :-1] + hmm.log_advance + log_future[:, 1:]).sum(0)
        np.add.at(counts.emissions.T, symbols, np.exp(log_alpha + log_beta))
    return counts.to_hmm()


def _compute_backward_table(hmm: Hmm, symbols: Int64Array) -> Float64Array:
    """Return log beta, that is log p(symbols after t | state at t), shape (n, states)."""
    log_emissions = hmm.log_emission.T[symbols]
    log_beta = np.zeros(log_emissions.shape)
    for t in range(len(symbols) - 2, -1, -1):
        log_future = log_emissions[t + 1] + log_beta[t + 1]
        log_beta[t] = hmm.log_stay + log_future
        log_beta[t, :-1] = np.logaddexp(log_beta[t, :-1], hmm.log_advance + log_future[1:])
    return log_beta


def _estimate_from_paths(sequences: Sequence[Int64Array], paths: Sequence[Int64Array]) -> Hmm:
    counts = _EventCounts()
    for symbols, path in zip(sequences, paths, strict=True):
        has_advanced = np.diff(path) > 0
        np.add.at(counts.stays, path[:-1][~has_advanced], 1)
        np.add.at(counts.advances, path[:-1][has_advanced], 1)
        np.add.at(counts.emissions, (path, symbols), 1)
    return counts.to_hmm()


class _EventCounts:
    """The observed or expected number of transitions and emissions, by state."""

    def __init__(self) -> None:
        self.stays = np.zeros(STATE_COUNT)
        self.advances = np.zeros(STATE_COUNT - 1)
        self.emissions = np.zeros((STATE_COUNT, SYMBOL_COUNT))

    def to_hmm(self) -> Hmm:
        stays = self.stays[:-1] + PSEUDO_COUNT
        advances = self.advances + PSEUDO_COUNT
        emissions = self.emissions + PSEUDO_COUNT
        return Hmm(
            log_stay=np.r_[np.log(stays / (stays + advances)), 0.0],
            log_advance=np.log(advances / (stays + advances)),
            log_emission=np.log(emissions / emissions.sum(1, keepdims=True)),
        )
