"""Convert the browser's pointer events, from a pen, a finger or a mouse, to a Signature.

Feature extraction assumes a uniform sampling rate. A browser sends events at a varying rate, and
none while the pointer is stationary, so every stroke must be resampled here.
"""

from typing import Annotated, Literal

import msgspec
import numpy as np
from scipy.interpolate import PchipInterpolator

from edge.errors import AcquisitionError
from edge.features.preprocessing import MAX_DURATION_MS
from edge.formats.limits import MAX_POINTS
from edge.formats.timing import VALID_STEP_RANGE_MS, compute_median_step
from edge.signature import Float64Array, Signature

_RESAMPLING_PERIOD_MS = 5.0

_BoundedFloat = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
# t_ms, x and y in CSS pixels, and pressure.
_PointerSample = tuple[_BoundedFloat, _BoundedFloat, _BoundedFloat, _BoundedFloat]


class PointerSource(msgspec.Struct, tag="pointer"):
    pointer_type: Literal["pen", "touch", "mouse"]
    strokes: list[Annotated[list[_PointerSample], msgspec.Meta(min_length=1)]]

    def to_signature(self) -> Signature:
        """The result has no `source`, so its size is not compared: a pixel's size is unknown."""
        if not self.strokes:
            raise AcquisitionError("there is no ink", "sign first")
        strokes = [np.array(stroke) for stroke in self.strokes]
        samples = np.concatenate(strokes)
        pen_down_ms = sum(np.ptp(stroke[:, 0]) for stroke in strokes)
        if len(samples) > MAX_POINTS or pen_down_ms > MAX_DURATION_MS:
            raise AcquisitionError(
                f"more than {MAX_DURATION_MS / 1000:.0f} s of writing or {MAX_POINTS:,} points",
                "give one signature",
            )
        raw_signature = _join_strokes(strokes, has_pressure=True)
        # Taps have no usable timing, and preprocessing rejects them with a better reason.
        is_only_taps = raw_signature.point_count <= 2 * raw_signature.stroke_count + 10
        if not is_only_taps:
            step_ms = compute_median_step(samples[:, 0], raw_signature.stroke)
            if step_ms is None or step_ms > VALID_STEP_RANGE_MS[1]:
                raise AcquisitionError(
                    "the browser's timing is too coarse",
                    "sign at your usual speed, or turn off its fingerprinting protection for "
                    "this page",
                )
        # A touch screen reports the contact area of the fingertip as pressure.
        has_pressure = self.pointer_type == "pen" and raw_signature.has_pressure
        resampled_strokes = [_resample_stroke(stroke) for stroke in strokes]
        return _join_strokes(resampled_strokes, has_pressure=has_pressure)


def _resample_stroke(stroke: Float64Array) -> Float64Array:
    """`stroke` has shape (sample_count, 4). PCHIP does not overshoot, so it preserves pauses."""
    # A coarse clock repeats its timestamps, so average the samples that share one.
    t_ms, time_indices = np.unique(stroke[:, 0], return_inverse=True)
    repeat_counts = np.bincount(time_indices)
    values = np.column_stack(
        [np.bincount(time_indices, column) / repeat_counts for column in stroke.T[1:]]
    )
    if len(t_ms) == 1:
        return np.column_stack([t_ms, values])
    sample_count = (t_ms[-1] - t_ms[0]) // _RESAMPLING_PERIOD_MS + 1
    uniform_t_ms = t_ms[0] + _RESAMPLING_PERIOD_MS * np.arange(sample_count)
    return np.column_stack([uniform_t_ms, PchipInterpolator(t_ms, values)(uniform_t_ms)])


def _join_strokes(strokes: list[Float64Array], *, has_pressure: bool) -> Signature:
    samples = np.concatenate(strokes)
    stroke_lengths = [len(stroke) for stroke in strokes]
    return Signature(
        xy=samples[:, 1:3].copy(),
        stroke=np.repeat(np.arange(len(strokes), dtype=np.int64), stroke_lengths),
        t_ms=samples[:, 0] - samples[0, 0],
        pressure=samples[:, 3].copy() if has_pressure else None,
    )
