"""Wan, Wan and Lin's features: 13 of the whole signature, and a row for each segment."""

import math
from dataclasses import dataclass

import numpy as np

from edge.features.polygon import find_polygon_corners
from edge.features.preprocessing import Trace
from edge.features.signal import (
    EPSILON,
    compute_cross_product,
    compute_dot_product,
    compute_mean,
    compute_norm,
    concatenate_columns,
)
from edge.signature import Float64Array, Int64Array

_RELATIVE_TOLERANCE = 0.005  # of the polygonal approximation, as a fraction of the trace's size
_MAX_CROSSING_SEGMENTS = 400  # counting crossings is quadratic; a signature has far fewer


@dataclass(frozen=True, slots=True, eq=False)
class SegmentFeatures:
    global_features: Float64Array  # shape (13,), or (11,) without pressure; logarithms
    segments: Float64Array  # shape (n_segments, 10), or (n_segments, 8) without pressure


def extract_segment_features(trace: Trace) -> SegmentFeatures:
    down = trace.down
    size = trace.size
    pen_down_centre = down @ trace.xy / np.count_nonzero(down)
    xy = remove_skew(trace.xy - pen_down_centre, trace)
    padded_down = np.concatenate(([False], down, [False]))
    stroke_bounds = (padded_down[1:] != padded_down[:-1]).nonzero()[0].reshape(-1, 2)
    first_indices, last_indices = _find_segments(xy, stroke_bounds, _RELATIVE_TOLERANCE * size)
    start_xy = xy.T.take(first_indices, axis=1).T
    end_xy = xy.T.take(last_indices, axis=1).T
    chords = end_xy - start_xy
    lengths = compute_norm(chords)
    directions = chords / (lengths[:, None] + EPSILON)
    turns_rad = np.zeros(len(chords))
    turns_rad[1:] = np.arctan2(
        compute_cross_product(directions[:-1], directions[1:]),
        compute_dot_product(directions[:-1], directions[1:]),
    )
    speeds = np.concatenate((compute_norm(xy[1:] - xy[:-1])[down[1:] & down[:-1]], [EPSILON]))
    pen_down_columns = xy.T.compress(down, axis=1)
    stroke_count = np.count_nonzero(down[1:] != down[:-1]) // 2 + 1
    # The constants added to the counts keep their logarithms stable near zero.
    global_features = [
        *(pen_down_columns.max(1) - pen_down_columns.min(1)),
        speeds.sum(),
        stroke_count + 1,
        _count_crossings(start_xy, end_xy) + 5,
        len(first_indices),
        np.abs(turns_rad).sum() + 1,
        compute_mean(speeds),
        speeds.max(),
        len(xy),
        pen_down_columns.shape[1] / len(xy),
    ]
    # The rate is constant, so a sample count is a duration.
    sample_counts = last_indices - first_indices + 1
    counts_with_pen_up = last_indices - np.concatenate(([0], last_indices[:-1])) + 1
    segment_columns = [
        np.log(sample_counts),
        np.log(counts_with_pen_up),
        np.sqrt(lengths / size),
        directions,
        (start_xy + end_xy) / (2 * size),
        turns_rad,
    ]
    if trace.pressure is not None:
        pressure = trace.pressure
        mean_pressure = trace.mean_pressure
        pressure_steps = np.concatenate((np.abs(pressure[1:] - pressure[:-1]), [0.0]))
        cumulative = pressure.cumsum()
        sums = cumulative[last_indices] - cumulative[first_indices] + pressure[first_indices]
        interleaved_bounds = np.array([first_indices, last_indices]).ravel("F")
        max_steps = np.maximum.reduceat(pressure_steps, interleaved_bounds)[::2]
        global_features += [mean_pressure, pressure_steps.max()]
        segment_columns += [sums / (sample_counts * mean_pressure), max_steps / mean_pressure]
    return SegmentFeatures(
        np.log(np.array(global_features) + 1e-3), concatenate_columns(*segment_columns)
    )


def remove_skew(xy: Float64Array, trace: Trace) -> Float64Array:
    """Rotate centred `xy` by the mean angle of its principal axis and its regression line."""
    (sum_xx, sum_xy), (_, sum_yy) = (xy.T * trace.down @ xy).tolist()
    principal_angle = math.atan2(2 * sum_xy, sum_xx - sum_yy) / 2
    regression_angle = math.atan2(sum_xy, sum_xx)
    angle = (principal_angle + regression_angle) / 2
    cosine = math.cos(angle)
    sine = math.sin(angle)
    return (np.array([[cosine, sine], [-sine, cosine]]) @ xy.T).T


def _find_segments(
    xy: Float64Array, stroke_bounds: Int64Array, tolerance: float
) -> tuple[Int64Array, Int64Array]:
    """Return the first and the last sample index of each side of each stroke's polygon."""
    first_indices = []
    last_indices = []
    for start, stop in stroke_bounds.tolist():
        corners = [start + index for index in find_polygon_corners(xy[start:stop], tolerance)]
        first_indices += corners[:-1] or corners  # a dot is one segment
        last_indices += corners[1:] or corners
    return np.array(first_indices), np.array(last_indices)


def _count_crossings(start_xy: Float64Array, end_xy: Float64Array) -> int:
    """Two segments cross if the ends of each are on opposite sides of the other's line."""
    start_xy = start_xy[:_MAX_CROSSING_SEGMENTS]
    end_xy = end_xy[:_MAX_CROSSING_SEGMENTS]
    chords = end_xy - start_xy
    ones = np.ones(len(start_xy))
    lines = concatenate_columns(
        -chords[:, 1], chords[:, 0], compute_cross_product(start_xy, chords)
    )
    side_products = lines @ concatenate_columns(start_xy, ones).T
    side_products *= lines @ concatenate_columns(end_xy, ones).T
    straddles = side_products < -1e-13  # segments that only touch give zero, except for rounding
    return int(np.count_nonzero(straddles & straddles.T)) // 2
