"""Converts a signature to the pen poses of an emulated pad, one per tick. It does no I/O."""

from collections.abc import Iterator

import numpy as np

from firmware_bridge.driver import Emulator
from firmware_bridge.errors import EmulationError
from firmware_bridge.events import Button
from firmware_bridge.signature import Float64Array, Signature

PenPose = tuple[float, float, bool, int | None]  # x_mm, y_mm, down, pressure

DEFAULT_RATE_HZ = 100.0
_FILL_FRACTION = 0.9  # of the pad's width or height, for a signature that must be scaled
_DEFAULT_PEN_UP_MS = 150.0  # for a signature without timestamps
_MAX_PEN_UP_MS = 30_000.0
_MAX_VALID_STEP_MS = 110.0
_RATE_TOLERANCE = 0.03  # a smaller relative difference between rates is timestamp jitter
_INITIAL_HOVER_MS = 50.0
_TAP_MS = 50.0
_TAP_HOVER_MS = 400.0  # before and after a tap
_TAP_PRESSURE = 100


def estimate_sample_rate_hz(signature: Signature) -> float:
    if signature.t_ms is not None:
        steps_ms = np.diff(signature.t_ms)[np.diff(signature.stroke) == 0]
        steps_ms = steps_ms[np.abs(steps_ms) < _MAX_VALID_STEP_MS]
        if steps_ms.sum() > 0:
            return float(np.clip(1000 / steps_ms.mean(), 10, 1000))
    return DEFAULT_RATE_HZ


def generate_signature_poses(
    signature: Signature, emulator: Emulator, rate_hz: float
) -> Iterator[PenPose]:
    """Yield one pose per tick, from the initial hover to the last pen-up.

    At the signature's own rate each sample becomes one pose. At another rate the strokes are
    resampled.
    """
    xy_mm = _fit_to_area(signature, emulator)
    points = np.column_stack([xy_mm, _scale_pressure(signature, emulator.max_pressure)])
    if not np.isfinite(points).all():
        raise EmulationError("the signature has values that are not numbers", "give another file")
    samples_per_tick = estimate_sample_rate_hz(signature) / rate_hz
    if abs(samples_per_tick - 1) < _RATE_TOLERANCE:
        samples_per_tick = 1.0
    stroke_starts = np.flatnonzero(np.diff(signature.stroke, prepend=-1)).tolist()
    stroke_ends = [*stroke_starts[1:], len(points)]
    max_values = [*emulator.area_mm, emulator.max_pressure]
    position = points[0, :2]
    for start, end in zip(stroke_starts, stroke_ends, strict=True):
        hover_count = max(1, _count_ticks(_get_pen_up_ms(signature, start), rate_hz) - 1)
        for x_mm, y_mm in np.linspace(position, points[start, :2], hover_count).tolist():
            yield x_mm, y_mm, False, None
        tick_count = round((end - start - 1) / samples_per_tick) + 1
        stroke = _resample_stroke(points[start:end], tick_count)
        for x_mm, y_mm, pressure in stroke.clip(0, max_values).tolist():
            yield x_mm, y_mm, True, None if signature.pressure is None else round(pressure)
        position = points[end - 1, :2]
    yield float(position[0]), float(position[1]), False, None


def generate_tap_poses(button: Button, rate_hz: float) -> list[PenPose]:
    x_mm = (button.left_mm + button.right_mm) / 2
    y_mm = (button.top_mm + button.bottom_mm) / 2
    tap_poses: list[PenPose] = [(x_mm, y_mm, True, _TAP_PRESSURE)] * _count_ticks(_TAP_MS, rate_hz)
    hover_poses = generate_hover_poses(_TAP_HOVER_MS, rate_hz)
    return hover_poses + tap_poses + hover_poses


def generate_hover_poses(duration_ms: float, rate_hz: float) -> list[PenPose]:
    return [(0.0, 0.0, False, None)] * _count_ticks(duration_ms, rate_hz)


def _resample_stroke(points: Float64Array, output_count: int) -> Float64Array:
    """Use a cubic Hermite spline: linear interpolation would flatten features that are scored."""
    if output_count == len(points):
        return points
    positions = np.linspace(0, len(points) - 1, output_count)
    indices = np.minimum(positions.astype(int), len(points) - 2)
    fractions = (positions - indices)[:, None]
    slopes = np.gradient(points, axis=0)
    chords = points[indices + 1] - points[indices]
    start_terms = (1 - fractions) * (slopes[indices] - chords)
    end_terms = fractions * (slopes[indices + 1] - chords)
    corrections = fractions * (1 - fractions) * (start_terms - end_terms)
    resampled: Float64Array = points[indices] + fractions * chords + corrections
    return resampled


def _count_ticks(duration_ms: float, rate_hz: float) -> int:
    return max(1, round(duration_ms * rate_hz / 1000))


def _get_pen_up_ms(signature: Signature, stroke_start: int) -> float:
    """Return the duration of the pen-up before the sample at index `stroke_start`."""
    if stroke_start == 0:
        return _INITIAL_HOVER_MS
    if signature.t_ms is None:
        return _DEFAULT_PEN_UP_MS
    pen_up_ms = signature.t_ms[stroke_start] - signature.t_ms[stroke_start - 1]
    return float(min(_MAX_PEN_UP_MS, pen_up_ms))


def _fit_to_area(signature: Signature, emulator: Emulator) -> Float64Array:
    """Return xy in mm, centred. It is scaled unless it is already in mm and fits the pad."""
    area_mm = np.array(emulator.area_mm)
    extent = np.ptp(signature.xy, axis=0)
    size_ratio = float((extent / area_mm).max())
    keeps_scale = size_ratio == 0 or (signature.in_mm and size_ratio <= 1)
    scale = 1.0 if keeps_scale else _FILL_FRACTION / size_ratio
    offsets = signature.xy - signature.xy.min(axis=0) - extent / 2
    centred_mm: Float64Array = offsets * scale + area_mm / 2
    return np.maximum(centred_mm, 0)


def _scale_pressure(signature: Signature, max_pressure: int) -> Float64Array:
    """Scale fractions up to `max_pressure`, and larger ranges down. Keep other levels unchanged."""
    if signature.pressure is None:
        return np.zeros(signature.point_count)
    levels: Float64Array = np.maximum(signature.pressure, 0)
    max_level = float(levels.max())
    scale = max_pressure if max_level <= 1 else min(1.0, max_pressure / max_level)
    return levels * scale
