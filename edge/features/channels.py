"""The channels that the DTW comparator aligns on, and those that it compares once aligned.

A forger can copy the shape. The third and fourth derivatives of position are neither visible nor
under conscious control, so they still separate a forgery from a genuine signature.
The string keys in this module are stored in models.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.features.preprocessing import Trace
from edge.features.signal import (
    EPSILON,
    Float32Array,
    compute_cross_product,
    compute_derivative,
    compute_dot_product,
    compute_mean,
    compute_norm,
    compute_signed_root,
    concatenate_columns,
    smooth_signal,
    standardise_channels,
)
from edge.signature import Float64Array

_CONTEXT_OFFSETS = np.array([-4, 4])  # in samples
# The RMS norm of an alignment row, with or without pressure, so that one step penalty suits both.
_ALIGNMENT_ROW_NORM = math.sqrt(12.0)
_MINOR_CHANNEL_WEIGHT = 0.7
# The pressure channels of these lists are skipped for a trace without pressure.
_MAJOR_CHANNELS = ("direction", "velocity", "acceleration", "speed", "turn", "pressure_slope")
_MINOR_CHANNELS = ("position", "turning", "jerk", "pressure", "pressure_pulse")
_COMPARED_CHANNELS = (
    *("acceleration", "jerk", "snap", "pen_jerk", "turn", "turn_change", "speed_change"),
    *("pressure_change", "pressure_pulse", "pressure_swell"),
)


@dataclass(frozen=True, slots=True, eq=False)
class ChannelFeatures:
    alignment_features: Float32Array  # shape (n, a)
    comparison_features: Float32Array  # shape (n, c): the columns of all groups
    group_columns: dict[str, slice]  # into `comparison_features`
    down: NDArray[np.bool_]  # shape (n,)
    global_measures: dict[str, float]  # logarithms of measures of the whole signature


def compute_direction(velocity: Float64Array, mean_speed: float) -> Float64Array:
    """Return the direction's cosine and sine, shape (n, 2), damped where the pen is slow."""
    return velocity / (compute_norm(velocity) + 0.1 * mean_speed)[:, None]


def extract_channels(trace: Trace, stride: int, **extra_groups: Float32Array) -> ChannelFeatures:
    """Compute at 100 Hz, and keep every `stride`-th sample. `extra_groups` are also compared."""
    down = trace.down
    velocity = compute_derivative(trace.xy)
    acceleration = compute_derivative(velocity)
    jerk = compute_derivative(acceleration)
    speed = compute_norm(velocity)
    pen_down_speed = speed[down]
    mean_speed = compute_mean(pen_down_speed) + EPSILON
    direction = compute_direction(velocity, mean_speed)
    turning = compute_derivative(direction)

    unscaled_groups: dict[str, NDArray[Any]] = {"direction": direction}
    light_tailed = {
        "direction": direction,
        "position": trace.xy,
        "speed_change": compute_derivative(np.log(speed + 0.1 * mean_speed)),
    }
    heavy_tailed = {
        "velocity": velocity,
        "acceleration": acceleration,
        "jerk": jerk,
        "snap": compute_derivative(jerk),
        "pen_jerk": concatenate_columns(
            compute_dot_product(direction, jerk), compute_cross_product(direction, jerk)
        ),
        "speed": speed,
        "turn": compute_cross_product(direction, turning),
        "turning": turning,
        "turn_change": compute_derivative(turning),
    }
    size = trace.size
    global_measures = {
        "duration": len(down),
        "pace": mean_speed / size,
        "agility": compute_mean(compute_norm(acceleration)[down]) / mean_speed,
        "length": pen_down_speed.sum() / size,
        "size": size,
    }
    if trace.pressure is not None:
        global_measures["force"] = trace.mean_pressure
        pressure = trace.pressure / global_measures["force"]
        slope = compute_derivative(pressure)
        second_derivative = compute_derivative(slope)
        unscaled_groups["pressure"] = _standardise_pressure(pressure, down)[:, None]
        light_tailed["pressure"] = pressure
        light_tailed["pressure_change"] = _normalise_local_rms(slope)
        heavy_tailed["pressure_slope"] = slope
        heavy_tailed["pressure_pulse"] = second_derivative
        heavy_tailed["pressure_swell"] = smooth_signal(second_derivative[:, None], 2)

    z_scores = _compute_z_scores(light_tailed, heavy_tailed)
    alignment_rows = _create_alignment_rows(z_scores)
    context_indices = np.arange(0, len(down), stride)[:, None] + _CONTEXT_OFFSETS
    frame_count = len(context_indices)
    context = alignment_rows.take(context_indices, axis=0, mode="clip").reshape(frame_count, -1)
    context *= math.sqrt(0.5)

    scaled_groups = {name: z_scores[name] for name in _COMPARED_CHANNELS if name in z_scores}
    groups: dict[str, NDArray[Any]] = {"shape": context}
    for name, values in (unscaled_groups | scaled_groups | extra_groups).items():
        groups[name] = values[::stride]
    column_count = sum(values.shape[1] for values in groups.values())
    comparison_features = np.empty((frame_count, column_count), np.float32)
    np.concatenate(list(groups.values()), axis=1, out=comparison_features)
    return ChannelFeatures(
        alignment_features=alignment_rows[::stride].copy(),
        comparison_features=comparison_features,
        group_columns=_compute_column_slices(groups),
        down=down[::stride],
        global_measures={name: math.log(value + 1e-4) for name, value in global_measures.items()},
    )


def _standardise_pressure(pressure: Float64Array, down: NDArray[np.bool_]) -> Float64Array:
    """Return z-scores over the pen-down samples, and 0 elsewhere. `pressure` has mean 1."""
    centred = pressure[down] - compute_mean(pressure[down])
    standard_deviation = math.sqrt(compute_mean(centred**2))
    return (pressure - 1) * down / (standard_deviation + EPSILON)


def _normalise_local_rms(values: Float64Array) -> Float64Array:
    power = values * values
    power_floor = 0.05 * compute_mean(power) + EPSILON
    local_power = smooth_signal(power[:, None], 5)[:, 0] + power_floor
    return np.asarray(values / np.sqrt(local_power))


def _compute_z_scores(
    light_tailed: dict[str, Float64Array], heavy_tailed: dict[str, Float64Array]
) -> dict[str, Float32Array]:
    """Standardise all channels at once. A signed root first compresses `heavy_tailed` peaks."""
    channels = light_tailed | heavy_tailed
    table = concatenate_columns(*channels.values(), dtype=np.float32)
    column_slices = _compute_column_slices(channels)
    first_heavy_column = column_slices[next(iter(heavy_tailed))].start
    table[:, first_heavy_column:] = compute_signed_root(table[:, first_heavy_column:])
    z_scores: NDArray[Any] = standardise_channels(table)
    return {name: z_scores[:, columns] for name, columns in column_slices.items()}


def _create_alignment_rows(z_scores: dict[str, Float32Array]) -> Float32Array:
    major = [z_scores[name] for name in _MAJOR_CHANNELS if name in z_scores]
    minor = [z_scores[name] for name in _MINOR_CHANNELS if name in z_scores]
    rows = concatenate_columns(*major, *minor, dtype=np.float32)
    major_column_count = sum(channel.shape[1] for channel in major)
    rows[:, major_column_count:] *= _MINOR_CHANNEL_WEIGHT
    elements = rows.ravel("K")
    rows *= _ALIGNMENT_ROW_NORM / (math.sqrt(elements.dot(elements) / len(rows)) + EPSILON)
    return np.ascontiguousarray(rows)


def _compute_column_slices(arrays: Mapping[str, NDArray[Any]]) -> dict[str, slice]:
    """Return the columns of each of `arrays` in their concatenation."""
    column_slices = {}
    start = 0
    for name, array in arrays.items():
        stop = start + array.size // len(array)
        column_slices[name] = slice(start, stop)
        start = stop
    return column_slices
