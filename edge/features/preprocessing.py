"""Resample a signature to 100 Hz and interpolate its pen-ups. Every feature starts from this."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.errors import AcquisitionError, ExcessiveDurationError, InsufficientInkError, PadsignError
from edge.features.signal import (
    EPSILON,
    compute_mean,
    compute_quantile,
    concatenate_columns,
    resample_signal,
    smooth_signal,
)
from edge.features.thinning import interpolate_dropped_points
from edge.signature import Float64Array, Int64Array, Signature

PERIOD_MS = 10.0
MAX_PEN_UP_MS = 310.0  # a longer pause says nothing about the writer, and is clipped to this
MIN_PEN_DOWN_MS = 250.0
MIN_DISTINCT_POINTS = 10
MIN_SIZE_MM = 3.0
MAX_DURATION_MS = 120_000.0
_SMOOTHING_SIGMA_MS = 10.0
_MIN_PERIOD_MS = 0.5
_MAX_PERIOD_MS = 60.0
_NOMINAL_PERIOD_TOLERANCE = 0.03  # relative
_INK_REMEDY = "sign again, in full"


class MissingTimingError(PadsignError):
    """Not an AcquisitionError: signing again would give another file without timestamps."""

    code = "missing_timing"

    def __init__(self) -> None:
        super().__init__("the signature has no timing", "capture or export it with its times")


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    """A preprocessed signature. The field names are stored in adapted templates."""

    xy: Float64Array  # shape (n, 2), centred, in the signature's units
    pressure: Float64Array | None  # shape (n,); falls to zero in a pen-up
    down: NDArray[np.bool_]  # shape (n,); false for the samples interpolated in a pen-up

    @property
    def size(self) -> float:
        """The root-mean-square distance from the centre."""
        coordinates = self.xy.ravel("K")
        return math.sqrt(coordinates.dot(coordinates) / len(self.xy)) + EPSILON

    @property
    def mean_pressure(self) -> float:
        """The mean over the pen-down samples, or 1.0 without pressure."""
        if self.pressure is None:
            return 1.0
        return abs(float(compute_mean(self.pressure[self.down]))) + EPSILON

    def drop_pressure(self) -> Trace:
        return Trace(self.xy, None, self.down)


class _SampleTiming(NamedTuple):
    period_ms: float
    stroke_starts: Int64Array  # the first sample of each stroke after the first
    pen_ups_ms: Float64Array  # the duration of the pen-up before each of those


def preprocess_signature(signature: Signature) -> Trace:
    """Raise AcquisitionError or MissingTimingError if `signature` cannot be compared.

    Pads sample at a constant rate, but timestamps jitter, repeat and run backwards. So `t_ms`
    gives only the rate and the pen-up durations, and a sample's index gives its time.
    """
    _validate_samples(signature)
    signature = interpolate_dropped_points(signature)
    if signature.t_ms is None:
        raise MissingTimingError
    timing = _estimate_timing(signature.t_ms, signature.stroke)
    period_ms = timing.period_ms
    pen_down_ms = signature.point_count * period_ms
    if pen_down_ms < MIN_PEN_DOWN_MS:
        raise InsufficientInkError("too little ink", _INK_REMEDY)
    if pen_down_ms + timing.pen_ups_ms.sum() > MAX_DURATION_MS:
        raise ExcessiveDurationError(
            f"more than {MAX_DURATION_MS / 1000:.0f} s of writing", "give one signature"
        )

    pressure = signature.pressure if signature.has_pressure else None
    ones = np.ones(signature.point_count)
    # The columns are x, y, pressure and a pen-down indicator.
    rows = concatenate_columns(signature.xy, ones if pressure is None else pressure, ones)
    rows[:, :2] -= signature.xy[0]
    pen_up_counts = np.rint(timing.pen_ups_ms / period_ms).astype(int) - 1
    rows = _interpolate_pen_ups(rows, timing.stroke_starts, pen_up_counts)

    sample_count = round((len(rows) - 1) * period_ms / PERIOD_MS) + 1
    smoothed = smooth_signal(rows[:, :3], _SMOOTHING_SIGMA_MS / period_ms)
    resampled = resample_signal(smoothed, sample_count)
    down = resample_signal(rows[:, 3:], sample_count)[:, 0] >= 0.5
    if np.count_nonzero(down) < MIN_DISTINCT_POINTS:
        raise InsufficientInkError("the ink is only dots", _INK_REMEDY)
    xy = resampled[:, :2] - compute_mean(resampled[:, :2])
    return Trace(xy, None if pressure is None else resampled[:, 2], down)


def _validate_samples(signature: Signature) -> None:
    channels = (signature.xy, signature.t_ms, signature.pressure)
    if not all(np.isfinite(values).all() for values in channels if values is not None):
        raise AcquisitionError("the capture holds values that are not numbers", "sign again")
    x, y = signature.xy.T
    move_count = np.count_nonzero((x[1:] != x[:-1]) | (y[1:] != y[:-1]))
    if move_count < MIN_DISTINCT_POINTS or (
        signature.in_mm and max(np.ptp(x), np.ptp(y)) < MIN_SIZE_MM
    ):
        raise InsufficientInkError("too little ink (a dot or a tap)", _INK_REMEDY)


def _estimate_timing(t_ms: Float64Array, stroke: Int64Array) -> _SampleTiming:
    """Regress `t_ms` on the sample index, with one slope and an intercept for each run.

    A run of samples ends at a pen-up or at a jump of the clock.
    """
    t_ms = t_ms - t_ms[0]
    steps_ms = t_ms[1:] - t_ms[:-1]
    is_pen_up = stroke[1:] != stroke[:-1]
    pen_down_steps_ms = steps_ms[~is_pen_up]
    long_step_ms = compute_quantile(pen_down_steps_ms, 0.9) if len(pen_down_steps_ms) else 0.0
    is_jump = np.abs(steps_ms) > max(5 * long_step_ms, 50.0)

    run_starts = (is_pen_up | is_jump).nonzero()[0] + 1
    run_bounds = np.concatenate(([0], run_starts, [len(t_ms)]))
    run_lengths = run_bounds[1:] - run_bounds[:-1]
    mean_indices = run_bounds[:-1] + (run_lengths - 1) / 2
    mean_times_ms = np.add.reduceat(t_ms, run_bounds[:-1]) / run_lengths
    index_offsets = np.arange(len(t_ms)) - mean_indices.repeat(run_lengths)
    time_offsets_ms = t_ms - mean_times_ms.repeat(run_lengths)
    period_ms = float(index_offsets @ time_offsets_ms / max(index_offsets @ index_offsets, 1.0))
    if not _MIN_PERIOD_MS <= period_ms <= _MAX_PERIOD_MS:
        raise AcquisitionError(
            "the timing is not a pad's (17 to 2000 samples a second)",
            "check that t_ms is in milliseconds, or sign again",
        )
    # Most pads sample at a multiple of 100 Hz. Snapping to it removes all effect of jitter.
    nominal_period_ms = PERIOD_MS / max(round(PERIOD_MS / period_ms), 1)
    if abs(period_ms / nominal_period_ms - 1) < _NOMINAL_PERIOD_TOLERANCE:
        period_ms = nominal_period_ms

    intercepts_ms = mean_times_ms - mean_indices * period_ms
    gaps_ms = intercepts_ms[1:] - intercepts_ms[:-1] + period_ms
    starts_stroke = is_pen_up[run_starts - 1]  # a jump within a stroke is a clock fault
    pen_ups_ms = gaps_ms[starts_stroke].clip(period_ms, MAX_PEN_UP_MS)
    return _SampleTiming(period_ms, run_starts[starts_stroke], pen_ups_ms)


def _interpolate_pen_ups(
    rows: Float64Array, stroke_starts: Int64Array, row_counts: Int64Array
) -> Float64Array:
    """Insert `row_counts[i]` rows before `stroke_starts[i]`.

    In the new rows, x and y follow a minimum-jerk trajectory, and the other columns are zero.
    """
    # Each of these arrays has one element for each new row.
    pen_up_indices = np.arange(len(stroke_starts)).repeat(row_counts)
    next_row_indices = stroke_starts[pen_up_indices]
    ordinals = np.arange(len(pen_up_indices))
    step_numbers = ordinals - (row_counts.cumsum() - row_counts - 1)[pen_up_indices]
    progress = step_numbers / (row_counts + 1)[pen_up_indices]
    new_row_indices = next_row_indices + ordinals

    repeat_counts = np.ones(len(rows), int)
    repeat_counts[stroke_starts - 1] += row_counts
    columns = rows.T.repeat(repeat_counts, axis=1)
    start_xy = columns[:2, new_row_indices]
    end_xy = rows.T[:2, next_row_indices]
    distance_fractions = progress**3 * (10 - 15 * progress + 6 * progress**2)
    columns[:2, new_row_indices] = start_xy + (end_xy - start_xy) * distance_fractions
    columns[2:, new_row_indices] = 0
    return columns.T
