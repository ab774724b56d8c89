"""Replay detection: recognise a copy of an earlier signature, even if transformed or trimmed.

Two genuine signatures never agree as closely as a copy agrees with its original.
A crop is one hypothesis of how much was cut from, or added to, each end of the copy.
"""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from edge.features.preprocessing import Trace
from edge.features.signal import (
    EPSILON,
    Float32Array,
    compute_derivative,
    compute_mean,
    concatenate_columns,
    resample_signal,
    smooth_signal,
)
from edge.signature import Float64Array, Int64Array

REPLAY_DESCRIPTOR_POINTS = 128
# Relative to the RMS size of the original. docs/accuracy.md has the rates on each side of it.
REPLAY_DISTANCE_THRESHOLD = 0.021
_CANDIDATE_COUNT = 3
# Of the time warp, in each iteration: first only the two ends, then the interior too.
_WARP_KNOT_COUNTS = (2, 2, 2, 12, 12, 12, 2)
_SCREENING_BATCH_SIZE = 128  # bounds the memory
_LAST_INDEX = REPLAY_DESCRIPTOR_POINTS - 1


def _create_crop_positions() -> Float64Array:
    """Return the position in the copy of each point of the original, shape (crops, points).

    A position outside 0 to _LAST_INDEX means that the point was cut off.
    """
    shifts = np.arange(-6, 9) * 0.04  # of either end, as a fraction; positive is a cut
    crops = np.array(
        [(start, end) for start in shifts for end in shifts if abs(start) + abs(end) < 0.33]
    )
    shifted_indices = np.arange(REPLAY_DESCRIPTOR_POINTS) - _LAST_INDEX * crops[:, :1]
    return np.asarray(shifted_indices / (1 - crops.sum(1, keepdims=True)))


def _split_positions(positions: Float64Array) -> tuple[Int64Array, Float64Array]:
    """Clip `positions` to the descriptor, and return their integer and fractional parts."""
    positions = np.minimum(np.maximum(positions, 0), _LAST_INDEX - EPSILON)
    indices = positions.astype(np.int64)
    return indices, positions - indices


_CROP_POSITIONS = _create_crop_positions()
_CROP_MASKS = ((_CROP_POSITIONS > -1e-6) & (_CROP_POSITIONS < _LAST_INDEX + 1e-6)).astype(
    np.float32
)
_CROP_POINT_COUNTS = _CROP_MASKS.sum(1, keepdims=True)
_CROP_INDICES = _split_positions(_CROP_POSITIONS)[0]
_CROP_FRACTIONS = _split_positions(_CROP_POSITIONS)[1].astype(np.float32)
# Many crops cover the same span of the original, so its variance is computed once for each span.
_, _CROP_BY_SPAN, _SPAN_BY_CROP = np.unique(
    _CROP_MASKS.argmax(1) * REPLAY_DESCRIPTOR_POINTS + _CROP_POINT_COUNTS[:, 0],
    return_index=True,
    return_inverse=True,
)


def compute_replay_descriptor(trace: Trace) -> Float64Array:
    """Return the whitened pen-down trajectory, shape (REPLAY_DESCRIPTOR_POINTS, 2).

    It does not depend on position, size, slant or overall speed.
    """
    pen_down_xy = trace.xy.T.compress(trace.down, axis=1).T
    sigma_samples = max(len(pen_down_xy) / REPLAY_DESCRIPTOR_POINTS, 1.0)
    trajectory = resample_signal(
        smooth_signal(pen_down_xy, sigma_samples), REPLAY_DESCRIPTOR_POINTS
    )
    return np.linalg.svd(trajectory - compute_mean(trajectory), full_matrices=False)[0]


def encode_replay_descriptors(descriptors: Sequence[Float64Array]) -> bytes:
    return np.array(descriptors, "<f2").tobytes()


def decode_replay_descriptors(data: bytes) -> list[Float64Array]:
    values = np.frombuffer(data, "<f2").astype(np.float64)
    return list(values.reshape(-1, REPLAY_DESCRIPTOR_POINTS, 2))


def is_replay(descriptor: Float64Array, previous_descriptors: Sequence[Float64Array]) -> bool:
    if len(previous_descriptors) == 0:
        return False
    return compute_replay_distance(descriptor, previous_descriptors) < REPLAY_DISTANCE_THRESHOLD


def compute_replay_distance(
    descriptor: Float64Array, previous_descriptors: Sequence[Float64Array]
) -> float:
    """Screen all `previous_descriptors` in every crop, then fit the best few precisely."""
    bases = _compute_crop_bases(descriptor)
    best_fits = []
    best_crops = []
    for batch in batched(previous_descriptors, _SCREENING_BATCH_SIZE, strict=False):
        explained_variance = _compute_explained_variance(bases, np.array(batch, np.float32))
        best_fits.append(explained_variance.max(0))
        best_crops.append(explained_variance.argmax(0))
    candidate_indices = np.argsort(-np.concatenate(best_fits))[:_CANDIDATE_COUNT]
    originals = np.array([previous_descriptors[index].T for index in candidate_indices])
    crop_indices = np.concatenate(best_crops)[candidate_indices]
    return float(_compute_warped_distances(originals, descriptor, crop_indices).min())


def _compute_crop_bases(descriptor: Float64Array) -> Float32Array:
    """Return x and y, centred and orthonormal within each crop: shape (2, crops, points)."""
    trajectory = descriptor.T.astype(np.float32)
    bases = np.diff(trajectory).take(_CROP_INDICES, axis=1)
    bases *= _CROP_FRACTIONS
    bases += trajectory.take(_CROP_INDICES, axis=1)
    bases -= np.vecdot(bases, _CROP_MASKS)[..., None] / _CROP_POINT_COUNTS
    bases *= _CROP_MASKS
    first, second = bases  # Gram-Schmidt, in place
    first /= np.sqrt(np.vecdot(first, first))[:, None] + EPSILON
    second -= first * np.vecdot(first, second)[:, None]
    second /= np.sqrt(np.vecdot(second, second))[:, None] + EPSILON
    return bases


def _compute_explained_variance(bases: Float32Array, descriptors: Float32Array) -> Float32Array:
    """Return the R² of a linear map from `bases` to `descriptors`, shape (crops, descriptors)."""
    trajectories = np.ascontiguousarray(descriptors.T)  # shape (2, points, descriptors)
    masks = _CROP_MASKS[_CROP_BY_SPAN]
    point_counts = _CROP_POINT_COUNTS[_CROP_BY_SPAN]
    raw_squares = masks @ (trajectories**2).sum(0)
    total_squares = raw_squares - ((masks @ trajectories) ** 2).sum(0) / point_counts
    projections = bases.reshape(-1, REPLAY_DESCRIPTOR_POINTS) @ trajectories
    projections = projections.reshape(4, len(_CROP_POSITIONS), -1)
    explained_squares = np.einsum("aoi,aoi->oi", projections, projections)
    return np.asarray(explained_squares / (total_squares + EPSILON)[_SPAN_BY_CROP])


def _compute_warped_distances(
    originals: Float64Array, descriptor: Float64Array, crop_indices: Int64Array
) -> Float64Array:
    """Return the median residual of each original, relative to its size, shape (k,).

    `descriptor` is fitted by a linear map and a slight time warp, such as resampling causes.
    originals: shape (k, 2, points). crop_indices: shape (k,), the initial warp of each.
    """
    masks = _CROP_MASKS[crop_indices].astype(np.float64)
    positions = _CROP_POSITIONS[crop_indices]
    point_counts = masks.sum(1, keepdims=True)
    progress = (masks.cumsum(1) - 1) / (point_counts - 1)
    median_columns = (point_counts.astype(np.int64) - [1, 0]) // 2
    median_indices = (np.arange(len(point_counts))[:, None], median_columns)
    sort_offsets = np.where(masks, 0, np.inf)  # sorts the points outside the crop last
    hat_bases = {count: _compute_hat_basis(progress, count) for count in set(_WARP_KNOT_COUNTS)}

    # The inputs of the linear map, then the velocity. The acceleration absorbs a difference in
    # smoothing.
    velocity = compute_derivative(descriptor)
    acceleration = compute_derivative(velocity)
    channels = concatenate_columns(descriptor, acceleration, np.ones(len(descriptor)), velocity).T
    channel_steps = np.diff(channels)
    weights = masks  # of squared residuals; they fall at outliers and at jumps between strokes
    for knot_count in _WARP_KNOT_COUNTS:  # Gauss-Newton; the last iteration only measures
        indices, fractions = _split_positions(positions)
        warped = channels.take(indices, axis=1) + channel_steps.take(indices, axis=1) * fractions
        warped = warped.swapaxes(0, 1)
        design = warped[:, :-2]
        weighted_design = design * weights[:, None]
        linear_map = _solve_ridge(
            weighted_design @ design.mT, weighted_design @ originals.mT, ridge=1e-12
        ).mT
        residuals = originals - linear_map @ design
        residual_norms = np.sqrt((residuals * residuals).sum(1))
        middle_norms = np.sort(residual_norms + sort_offsets)[median_indices]
        median_norms = middle_norms.sum(1, keepdims=True) / 2 + EPSILON
        weights = masks / np.maximum(residual_norms / (3 * median_norms), 1) ** 2

        tangents = linear_map[..., :2] @ warped[:, -2:]
        hat_basis = hat_bases[knot_count]
        hessian = hat_basis * (weights * (tangents * tangents).sum(1))[:, None] @ hat_basis.mT
        gradient = hat_basis @ (weights * (tangents * residuals).sum(1))[..., None]
        positions = positions + (_solve_ridge(hessian, gradient, ridge=1e-6).mT @ hat_basis)[:, 0]

    centred = originals - (originals @ masks[..., None]) / point_counts[..., None]
    sizes = np.sqrt(np.vecdot((centred * centred).sum(1), masks) / point_counts[:, 0])
    return median_norms[:, 0] / (sizes + EPSILON)


def _compute_hat_basis(progress: Float64Array, knot_count: int) -> Float64Array:
    """Return the weight of each equally spaced knot at each point: shape (k, knots, points)."""
    knot_distances = np.abs(progress[:, None] * (knot_count - 1) - np.arange(knot_count)[:, None])
    return np.maximum(1 - knot_distances, 0)


def _solve_ridge(matrix: Float64Array, right_side: Float64Array, ridge: float) -> Float64Array:
    regularised = matrix + ridge * np.eye(matrix.shape[-1])
    return np.linalg.solve(regularised, right_side).astype(np.float64, copy=False)
