"""Builds a `Signature` from a pad's samples: segments strokes and regularises timestamps."""

import numpy as np

from firmware_bridge.events import PenSample, estimate_mm_per_unit
from firmware_bridge.signature import Float64Array, Signature
from firmware_bridge.timing import TimestampedSample, compute_regular_times

# A pen that is lifted quickly may send no pen-up sample, and a stationary pen may send no samples
# at all. A gap in time therefore starts a stroke only if the pen also moved by this distance.
MIN_STROKE_JUMP_MM = 1.0


def build_signature(samples: list[TimestampedSample], model: str) -> Signature:
    """`samples` includes the hover samples, and must hold at least one pen-down sample."""
    t_ms, follows_gap = compute_regular_times(samples)
    is_down = np.array([timestamped.sample.down for timestamped in samples])
    points = [timestamped.sample for timestamped in samples if timestamped.sample.down]
    xy = np.array([(point.x, point.y) for point in points], dtype=np.float64)
    in_mm = all(point.in_mm for point in points)

    follows_pen_up = np.diff(np.flatnonzero(is_down)) > 1
    step_lengths_mm = np.hypot(*np.diff(xy, axis=0).T) * estimate_mm_per_unit(in_mm)
    follows_jump = follows_gap[1:] & (step_lengths_mm > MIN_STROKE_JUMP_MM)
    stroke = np.cumsum(np.append(False, follows_pen_up | follows_jump), dtype=np.int64)
    return Signature(xy, stroke, t_ms, _extract_pressure(points), in_mm, model)


def _extract_pressure(points: list[PenSample]) -> Float64Array | None:
    first_level = next((point.pressure for point in points if point.pressure is not None), None)
    if first_level is None:
        return None
    # A Topaz may send its first points before its first pressure packet.
    levels = [first_level if point.pressure is None else point.pressure for point in points]
    return np.array(levels, dtype=np.float64)
