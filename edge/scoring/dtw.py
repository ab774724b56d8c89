"""Dynamic time warping: the costs are one matrix product, and onnxruntime finds the path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.features.signal import Float32Array
from edge.scoring.runtime import load_packaged_graph, require_finite_values
from edge.signature import Float64Array, Int64Array

STEP_PENALTY = 0.5  # suits rows of about a dozen standardised channels


@dataclass(frozen=True, slots=True, eq=False)
class WarpingPath:
    cost: float  # the total, divided by the sum of the two sequences' lengths
    probe_indices: Int64Array  # one for each cell of the path, in order
    reference_indices: Int64Array


def compute_warping_paths(
    probe: Float64Array | Float32Array,
    references: Sequence[Float64Array | Float32Array],
    penalty: float,
) -> list[WarpingPath]:
    """Align `probe`, shape (n, channels), with each of `references`, shape (m, channels).

    A cell costs the Euclidean distance of its two rows, and a step off the diagonal `penalty`.
    The sums are in single precision, so the channels should be centred. Where two sums tie
    exactly, onnxruntime may take a detour of one cell.
    """
    # |p - r|² is the dot product of (-2p, |p|², 1) and (r, 1, |r|²).
    probe_rows = _append_norm_columns(probe)
    probe_rows[:, :-2] *= -2
    probe_rows[:, -2] = probe_rows[:, -1]
    probe_rows[:, -1] = 1
    reference_rows = _append_norm_columns(np.concatenate(references, dtype=np.float32))
    paths = []
    start = 0
    for length in map(len, references):
        squared_distances = probe_rows @ reference_rows[start : start + length].T
        paths.append(_find_best_path(squared_distances, penalty))
        del squared_distances  # the largest array here; free it before the next is allocated
        start += length
    return paths


def _append_norm_columns(rows: Float64Array | Float32Array) -> Float32Array:
    """Return (r, 1, |r|²) for each row r."""
    augmented = np.ones((len(rows), rows.shape[1] + 2), np.float32)
    augmented[:, :-2] = rows
    augmented[:, -1] = np.einsum("ij,ij->i", rows, rows)
    require_finite_values(augmented[:, -1])
    return augmented


def _find_best_path(squared_distances: Float32Array, penalty: float) -> WarpingPath:
    """This overwrites `squared_distances`."""
    costs = np.abs(squared_distances, out=squared_distances)
    np.sqrt(costs, out=costs)
    # A path of k cells has 2k - n - m steps off the diagonal, so add two penalties to each cell.
    costs += 2 * penalty
    probe_indices, reference_indices = load_packaged_graph("warping.onnx")(costs).astype(np.int64)
    total_cost = float(np.add.reduce(costs[probe_indices, reference_indices]))
    return WarpingPath(total_cost / sum(costs.shape) - penalty, probe_indices, reference_indices)
