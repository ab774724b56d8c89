"""Transformations that simulate another pad, or an altered copy of a captured signature."""

from collections.abc import Callable
from copy import replace
from functools import partial

import numpy as np

from edge.features.signal import resample_signal
from edge.signature import Float64Array, Signature

type Distortion = Callable[[Signature], Signature]


def double_sample_rate(signature: Signature) -> Signature:
    assert signature.t_ms is not None
    point_count = signature.point_count
    pressure = np.zeros(point_count) if signature.pressure is None else signature.pressure
    rows: Float64Array = np.c_[signature.xy, signature.t_ms, pressure, signature.stroke]
    rows = resample_signal(rows, 2 * point_count - 1)
    rows = rows[rows[:, 4] % 1 == 0]  # drop the samples interpolated between two strokes
    return replace(
        signature,
        xy=rows[:, :2],
        t_ms=rows[:, 2],
        pressure=rows[:, 3],
        stroke=rows[:, 4].astype(int),
    )


def reduce_sample_rate(signature: Signature) -> Signature:
    """Resample at three quarters of the rate, and drop the pressure."""
    assert signature.t_ms is not None
    rows: Float64Array = np.c_[signature.xy, signature.t_ms, signature.stroke]
    rows = resample_signal(rows, round(0.75 * signature.point_count))
    return Signature(rows[:, :2], rows[:, 3].round().astype(int), rows[:, 2], None)


def add_timestamp_jitter(signature: Signature) -> Signature:
    assert signature.t_ms is not None
    rng = np.random.default_rng(signature.point_count)
    return replace(signature, t_ms=signature.t_ms + rng.uniform(-4, 4, signature.point_count))


def quantise_timestamps(signature: Signature) -> Signature:
    """Simulate a pad without a clock: samples are timestamped on arrival, every 16 ms."""
    assert signature.t_ms is not None
    return replace(signature, t_ms=np.ceil(signature.t_ms / 16) * 16)


def quantise_positions(signature: Signature) -> Signature:
    """Round to 500 steps across the signature: 8 per mm, half the resolution of a Topaz pad."""
    extent = np.ptp(signature.xy, axis=0).max()
    return replace(signature, xy=np.round(signature.xy / extent * 500))


def scale_y_axis(signature: Signature) -> Signature:
    return replace(signature, xy=signature.xy * [1, 1.5])


def rotate_signature(signature: Signature) -> Signature:
    """Rotate by 15 degrees about the origin."""
    positions = signature.xy @ [1, 1j] * np.exp(1j * np.radians(15))
    return replace(signature, xy=np.c_[positions.real, positions.imag])


def apply_affine_transform(signature: Signature) -> Signature:
    return rotate_signature(replace(signature, xy=signature.xy * [1.3, 0.8] + 500))


def apply_pressure_curve(signature: Signature, exponent: float) -> Signature:
    pressure = None if signature.pressure is None else signature.pressure**exponent
    return replace(signature, pressure=pressure)


def add_position_noise(signature: Signature) -> Signature:
    noise = np.random.default_rng(signature.point_count).normal(0, 0.005, signature.xy.shape)
    return replace(signature, xy=signature.xy + noise * np.ptp(signature.xy, axis=0))


def add_outlier_point(signature: Signature) -> Signature:
    """Move the middle sample to the origin."""
    is_middle = np.arange(signature.point_count)[:, None] == signature.point_count // 2
    return replace(signature, xy=np.where(is_middle, 0, signature.xy))


def trim_signature(signature: Signature, start_fraction: float, end_fraction: float) -> Signature:
    """Drop the first `start_fraction` and the last `end_fraction` of the samples."""
    assert signature.t_ms is not None
    assert signature.pressure is not None
    point_count = signature.point_count
    kept = slice(int(start_fraction * point_count), point_count - int(end_fraction * point_count))
    return replace(
        signature,
        xy=signature.xy[kept],
        stroke=signature.stroke[kept] - signature.stroke[kept][0],
        t_ms=signature.t_ms[kept],
        pressure=signature.pressure[kept],
    )


def _simulate_other_model(distort: Distortion) -> Distortion:
    """Return `distort`, extended to set a `source` that differs from the references'."""
    return lambda signature: replace(distort(signature), source="another pad")


# The keys of both tables are row labels in docs/accuracy.md.
PAD_DISTORTIONS: dict[str, Distortion] = {
    "the same pad": lambda signature: signature,
    "the same pad, timestamps jittered by 4 ms": add_timestamp_jitter,
    "the same pad at 200 Hz": double_sample_rate,
    "the same pad, turned by 15°": rotate_signature,
    "another model of pad": _simulate_other_model(lambda signature: signature),
    "another, at 200 Hz": _simulate_other_model(double_sample_rate),
    "another, with no clock": _simulate_other_model(quantise_timestamps),
    "another, of low resolution": _simulate_other_model(quantise_positions),
    "another, with axes of 1 : 1.5": _simulate_other_model(scale_y_axis),
    "another, turned by 15°": _simulate_other_model(rotate_signature),
    "another, pressure to the power 0.6": _simulate_other_model(
        partial(apply_pressure_curve, exponent=0.6)
    ),
    "another, pressure to the power 1.6": _simulate_other_model(
        partial(apply_pressure_curve, exponent=1.6)
    ),
    "another, with no pressure": _simulate_other_model(partial(replace, pressure=None)),
}
REPLAY_DISTORTIONS: dict[str, Distortion] = {
    "shifted, scaled and turned": apply_affine_transform,
    "at twice the rate": double_sample_rate,
    "at three quarters of the rate": reduce_sample_rate,
    "with noise of 0.5 % of its size": add_position_noise,
    "with a stray point": add_outlier_point,
    "less its first 5 % and last 10 %": partial(
        trim_signature, start_fraction=0.05, end_fraction=0.1
    ),
}
