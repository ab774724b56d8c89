"""Inference from timestamps: their unit, unmarked pen-ups, and the order of writing.

In this module `xy` has shape (n, 2), and `times`, `t_ms` and `stroke` have shape (n,).
`times` may be in any unit. `stroke` is the stroke index of each sample.
"""

import numpy as np
from numpy.typing import NDArray

from edge.errors import FormatError
from edge.formats.units import MS_PER_UNIT
from edge.signature import Float64Array, Int64Array

VALID_STEP_RANGE_MS = (0.5, 60.0)
_MIN_TESTED_STEP_COUNT = 50
_MAX_INFERRED_STEP_MS = 250.0  # units differ by 1000, so only one gives 0.25 to 250 ms
_MIN_BACKWARD_STEP_COUNT = 5  # fewer are treated as clock glitches
_MAX_PEN_UP_MS = 10_000  # a longer gap between reordered strokes indicates a wrapped counter


def compute_median_step(times: Float64Array, stroke: Int64Array) -> float | None:
    """Return the median positive time step within strokes, or None if there is none."""
    steps = times[1:] - times[:-1]
    steps = np.sort(steps[(steps > 0) & (stroke[1:] == stroke[:-1])])
    return float(steps[(len(steps) - 1) // 2]) if len(steps) else None


def is_time_advancing(times: Float64Array, stroke: Int64Array) -> bool:
    """Return False if `times` appear to be whole seconds, or intervals instead of timestamps."""
    steps = np.diff(times)[np.diff(stroke) == 0]
    if len(steps) < _MIN_TESTED_STEP_COUNT:
        return True
    forward_count = np.count_nonzero(steps > 0)
    backward_count = np.count_nonzero(steps < 0)
    return bool(forward_count > max(0.03 * len(steps), 1.5 * backward_count))


def infer_time_unit(times: Float64Array, stroke: Int64Array) -> str:
    """Return the key of MS_PER_UNIT that gives `times` the sampling period of a pad."""
    median_step = compute_median_step(times, stroke) or 1.0
    for unit, ms_per_unit in MS_PER_UNIT.items():
        if median_step * ms_per_unit <= _MAX_INFERRED_STEP_MS:
            return unit
    return "ns"


def detect_unmarked_pen_ups(xy: Float64Array, t_ms: Float64Array) -> NDArray[np.bool_]:
    """Flag each sample that follows a jump in both time and position.

    A clock glitch is not flagged, because the position does not jump.
    """
    is_stroke_start = np.zeros(len(xy), dtype=bool)
    if len(xy) > 1:
        steps_ms = np.diff(t_ms)
        distances = _compute_step_distances(xy)
        neighbour_distances = np.convolve(distances, [0.5, 0, 0.5])[1:-1]
        typical_step_ms = np.sort(steps_ms)[int(0.85 * (len(steps_ms) - 1))]
        is_time_jump = (typical_step_ms > 0) & (steps_ms > 2.2 * typical_step_ms)
        is_stroke_start[1:] = is_time_jump & (distances > 1.5 * neighbour_distances)
    return is_stroke_start


def infer_row_order(xy: Float64Array, times: Float64Array) -> Int64Array | None:
    """Return the indices that restore the order of writing, or None if the rows are in order.

    Backward steps may also come from a faulty clock. Sorting by such a clock does not shorten
    the path, so the rows are reordered only if the path becomes clearly shorter.
    """
    steps = np.diff(times)
    backward_count = np.count_nonzero(steps < 0)
    if backward_count < _MIN_BACKWARD_STEP_COUNT:
        return None
    if backward_count > 0.9 * np.count_nonzero(steps):
        return np.arange(len(times))[::-1]
    order = np.argsort(times, kind="stable")
    sorted_distances = _compute_step_distances(xy[order])
    if sorted_distances.sum() > 0.8 * _compute_step_distances(xy).sum():
        return None
    if np.any((np.diff(times[order]) == 0) & (sorted_distances > 0)):
        raise FormatError(
            "the rows are not in the order of writing, and some have the same time",
            "use the file as it was before it was sorted",
        )
    return order


def infer_stroke_order(stroke: Int64Array, t_ms: Float64Array) -> Int64Array | None:
    """Return the sample indices that sort whole strokes by time, or None to keep the order."""
    stroke_starts_ms = t_ms[np.searchsorted(stroke, stroke)]
    order = np.argsort(stroke_starts_ms, kind="stable")
    pen_ups_ms = np.diff(t_ms[order])[np.diff(stroke[order]) != 0]
    is_plausible = np.all((pen_ups_ms >= 0) & (pen_ups_ms < _MAX_PEN_UP_MS))
    return order if is_plausible and np.any(np.diff(order) < 0) else None


def _compute_step_distances(xy: Float64Array) -> Float64Array:
    return np.hypot(*np.diff(xy, axis=0).T)
