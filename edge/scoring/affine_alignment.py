"""Remove rotation, unequal axis scales and slant, by mapping a trace linearly onto a template."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.features.channels import compute_direction
from edge.features.preprocessing import Trace
from edge.features.signal import (
    EPSILON,
    compute_cross_product,
    compute_derivative,
    compute_mean,
    compute_norm,
    compute_signed_root,
    concatenate_columns,
    smooth_signal,
    standardise_channels,
)
from edge.scoring.dtw import STEP_PENALTY, compute_warping_paths
from edge.signature import Float64Array

# A larger correction means that the signatures differ, and it must not make them more similar.
_MAX_ROTATION_RAD = 0.6
_MAX_CONDITION_NUMBER = 3.0


@dataclass(frozen=True, slots=True, eq=False)
class CoarseFeatures:
    """The few features of a trace that a first alignment needs."""

    alignment_features: Float64Array  # shape (n, 9)
    # Shape (n, 2): the velocity, scaled so that its norm is about the square root of the speed.
    compressed_velocity: Float64Array
    down: NDArray[np.bool_]


def extract_coarse_features(trace: Trace, stride: int) -> CoarseFeatures:
    velocity = compute_derivative(smooth_signal(trace.xy, 1))
    speed = compute_norm(velocity)
    mean_speed = compute_mean(speed) + EPSILON
    direction = compute_direction(velocity, mean_speed)
    turn = compute_cross_product(direction, compute_derivative(direction))
    roots = compute_signed_root(
        concatenate_columns(velocity, speed, turn, compute_derivative(velocity))
    )
    alignment_features = standardise_channels(concatenate_columns(trace.xy[:, 0], direction, roots))
    compressed_velocity = velocity / np.sqrt((speed + 0.1 * mean_speed) * mean_speed)[:, None]
    return CoarseFeatures(
        alignment_features[::stride], compressed_velocity[::stride], trace.down[::stride]
    )


def find_medoid_index(coarse_features: list[CoarseFeatures]) -> int:
    """Return the index of the element with the lowest total DTW cost to all elements."""
    sequences = [features.alignment_features for features in coarse_features]
    total_costs = [
        sum(path.cost for path in compute_warping_paths(sequence, sequences, STEP_PENALTY))
        for sequence in sequences
    ]
    return int(np.argmin(total_costs))


def apply_affine_alignment(trace: Trace, features: CoarseFeatures, target: CoarseFeatures) -> Trace:
    """Return `trace` under the linear map that best fits its `features` to `target`.

    The map preserves `trace.size` and never reflects.
    """
    (path,) = compute_warping_paths(
        features.alignment_features, [target.alignment_features], STEP_PENALTY
    )
    is_pen_down = features.down[path.probe_indices] & target.down[path.reference_indices]
    velocities = features.compressed_velocity.take(path.probe_indices[is_pen_down], axis=0)
    target_velocities = target.compressed_velocity.take(path.reference_indices[is_pen_down], axis=0)
    # Least squares would shrink the axis that agrees less. Instead, whiten both, find the rotation
    # between them, and apply the target's second moments. The scale is set last.
    whitening = _compute_adjugate(_compute_moment_root(velocities))
    colouring = _compute_moment_root(target_velocities)
    cross_moments = whitening @ (velocities.T @ target_velocities) @ _compute_adjugate(colouring)
    angle = _compute_rotation_rad(cross_moments)
    rotation = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    linear_map = whitening @ rotation @ colouring
    if (
        abs(_compute_rotation_rad(linear_map)) > _MAX_ROTATION_RAD
        or _compute_condition_number(linear_map) > _MAX_CONDITION_NUMBER
    ):
        return trace
    xy = (linear_map.T @ trace.xy.T).T / linear_map.trace()
    xy *= trace.size / Trace(xy, None, trace.down).size
    return Trace(xy, trace.pressure, trace.down)


def _compute_moment_root(vectors: Float64Array) -> Float64Array:
    """Return a multiple of the matrix square root of the regularised second moments."""
    (xx, xy), (_, yy) = (vectors.T @ vectors).tolist()
    ridge = 0.02 * (xx + yy) + EPSILON
    diagonal_offset = ridge + math.sqrt((xx + ridge) * (yy + ridge) - xy**2)
    return np.array([[xx + diagonal_offset, xy], [xy, yy + diagonal_offset]])


def _compute_adjugate(matrix: Float64Array) -> Float64Array:
    """Return the inverse of a 2 x 2 `matrix`, times its determinant."""
    (a, b), (c, d) = matrix.tolist()
    return np.array([[d, -b], [-c, a]])


def _compute_rotation_rad(matrix: Float64Array) -> float:
    """Return the angle of the rotation that is nearest to a 2 x 2 `matrix`."""
    (a, b), (c, d) = matrix.tolist()
    return math.atan2(b - c, a + d)


def _compute_condition_number(matrix: Float64Array) -> float:
    """Return the ratio of the singular values of a 2 x 2 `matrix` that does not reflect."""
    (a, b), (c, d) = matrix.tolist()
    rotation_norm = math.hypot(a + d, b - c)
    reflection_norm = math.hypot(a - d, b + c)
    return (rotation_norm + reflection_norm) / (rotation_norm - reflection_norm)
