"""Parodi and Gómez's 21 time functions."""

import numpy as np

from edge.features.preprocessing import Trace
from edge.features.signal import (
    EPSILON,
    compute_cross_product,
    compute_derivative,
    compute_mean,
    compute_norm,
    concatenate_columns,
)
from edge.signature import Float64Array

# Position, pressure, speed, direction, acceleration, and the log of the radius of curvature.
_BASE_FUNCTIONS = ("x", "y", "p", "v", "theta", "a", "rho")
TIME_FUNCTIONS = tuple(prefix + name for prefix in ("", "d", "dd") for name in _BASE_FUNCTIONS)
PRESSURE_FUNCTIONS = frozenset({"p", "dp", "ddp"})
_MAX_LOG_RADIUS = 5.0  # the radius is infinite on a straight line, and zero at a stop


def compute_time_functions(trace: Trace) -> Float64Array:
    """Return shape (n, 21), in the order of TIME_FUNCTIONS.

    Lengths are in units of `trace.size`, and time in samples. Without pressure, p is 0.
    Worked example: on a circle, rho is 0 (the radius is the size) and a is v squared.
    """
    xy = (trace.xy - compute_mean(trace.xy)) / trace.size
    velocity = compute_derivative(xy)
    acceleration = compute_derivative(velocity)
    speed = compute_norm(velocity)
    theta = np.arctan2(velocity[:, 1], velocity[:, 0])
    cross_product = np.abs(compute_cross_product(velocity, acceleration))
    radius = (speed * speed * speed + EPSILON**2) / (cross_product + EPSILON)
    rho = np.log(radius).clip(-_MAX_LOG_RADIUS, _MAX_LOG_RADIUS)
    pressure = np.zeros(len(speed)) if trace.pressure is None else trace.pressure
    unwrapped_theta = theta.copy()
    unwrapped_theta[1:] -= 2 * np.pi * np.rint((theta[1:] - theta[:-1]) / (2 * np.pi)).cumsum()
    base_functions = concatenate_columns(
        xy, pressure, speed, unwrapped_theta, compute_norm(acceleration), rho
    )
    derivatives = compute_derivative(base_functions)
    # Only the derivatives use the unwrapped angle: one cusp taken for a loop would offset all
    # later values by a full turn.
    base_functions[:, _BASE_FUNCTIONS.index("theta")] = theta
    return concatenate_columns(base_functions, derivatives, compute_derivative(derivatives))
