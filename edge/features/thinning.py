"""Restore the samples that a browser library dropped because the pen had barely moved."""

from copy import replace

import numpy as np

from edge.signature import Signature

_MIN_PERIOD_MS = 12.0  # a browser's frame; pads are faster, and their timestamps only jitter
_MAX_GAP_MS = 310.0
_MAX_SAMPLE_COUNT = 20_000
_MIN_STEP_COUNT = 10


def interpolate_dropped_points(signature: Signature) -> Signature:
    """Return a thinned `signature` at a constant rate, and any other unchanged.

    A signature is thinned if many steps last several periods and hardly any moves only slightly.
    """
    if signature.t_ms is None:
        return signature
    steps_ms = np.diff(signature.t_ms)
    is_pen_down = np.diff(signature.stroke) == 0
    sorted_steps_ms = np.sort(steps_ms[is_pen_down])
    step_count = len(sorted_steps_ms)
    if step_count < _MIN_STEP_COUNT:
        return signature
    period_ms = sorted_steps_ms[step_count // 5]
    if period_ms < _MIN_PERIOD_MS:
        return signature
    sorted_distances = np.sort(np.hypot(*np.diff(signature.xy, axis=0)[is_pen_down].T))
    has_constant_rate = sorted_steps_ms[-1 - step_count // 20] < 1.7 * period_ms
    has_short_moves = sorted_distances[step_count // 40] < sorted_distances[step_count // 2] / 5
    if has_constant_rate or has_short_moves:
        return signature

    is_single_period = (sorted_steps_ms > period_ms / 2) & (sorted_steps_ms < 1.5 * period_ms)
    period_ms = sorted_steps_ms[is_single_period].mean()
    period_counts = np.rint(steps_ms.clip(period_ms, _MAX_GAP_MS) / period_ms)
    period_counts = np.where(is_pen_down, period_counts, 1)
    if period_counts.sum() > _MAX_SAMPLE_COUNT:
        return signature
    known_indices = np.r_[0, period_counts.cumsum()]
    known_t_ms = np.r_[0, np.where(is_pen_down, period_counts * period_ms, steps_ms).cumsum()]
    indices = np.arange(known_indices[-1] + 1)
    pressure = signature.pressure if signature.has_pressure else None
    return replace(
        signature,
        xy=np.column_stack([np.interp(indices, known_indices, axis) for axis in signature.xy.T]),
        stroke=signature.stroke[np.searchsorted(known_indices, indices)],
        t_ms=np.interp(indices, known_indices, known_t_ms),
        pressure=None if pressure is None else np.interp(indices, known_indices, pressure),
    )
