"""The sigma-lognormal model: from a trajectory plan and motor parameters to a pad's samples.

The pen's velocity is a sum of components that overlap in time. Each follows a circular arc with a
lognormal speed profile, so its contribution to the position has a closed form.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from edge.signature import Float64Array, Signature
from trainer.synthetic.motion import MotorParameters, generate_smooth_noise
from trainer.synthetic.plan import TrajectoryPlan

_PERIOD_S = 0.01
_MIN_ARC_DURATION_S = 0.03  # so that every dot and every pen-up has samples
_PRESSURE_FALL_S = 0.015
_MARGIN_MM = 5.0


def simulate_signature(
    plan: TrajectoryPlan, motion: MotorParameters, rng: np.random.Generator
) -> Signature:
    """Return the pen-down samples at 100 Hz, with pressure between 0 and 1."""
    duration_s = np.maximum(motion.duration_s, _MIN_ARC_DURATION_S)
    end_s = np.cumsum(duration_s)
    middle_s = end_s - duration_s / 2
    t_s = np.arange(rng.uniform(0, _PERIOD_S), end_s[-1], _PERIOD_S)
    # A long pen-up is a pause and a movement at normal speed, not a slow movement.
    movement_s = np.where(plan.is_pen_down, duration_s, np.minimum(0.8 * duration_s, 0.25))
    position_mm = _compute_position_mm(
        plan, t_s[:, None] - middle_s, movement_s * motion.overlap, motion.lognormal_sigma
    )
    lagged_y_mm = np.interp(t_s - np.interp(t_s, middle_s, motion.lag_s), t_s, position_mm.imag)
    position_mm = position_mm.real + 1j * lagged_y_mm
    position_mm += motion.tremor_mm * generate_smooth_noise(rng, len(t_s), 1.5)
    position_mm += motion.tremor_mm * generate_smooth_noise(rng, len(t_s), 1.5) * 1j
    pressure_logit = np.interp(t_s, middle_s, motion.pressure_logit)
    pressure_logit += motion.pressure_tremor * generate_smooth_noise(rng, len(t_s), 1.5)

    down_indices = np.flatnonzero(plan.is_pen_down[np.searchsorted(end_s, t_s)])
    stroke = np.cumsum(np.diff(down_indices, prepend=-1) > 1, dtype=np.int64)
    t_s = t_s[down_indices]
    since_pen_down_s = t_s - t_s[np.searchsorted(stroke, stroke)] + _PERIOD_S
    until_pen_up_s = t_s[np.searchsorted(stroke, stroke, side="right") - 1] - t_s + _PERIOD_S
    rise = -np.expm1(-since_pen_down_s / motion.pressure_rise_s)
    fall = -np.expm1(-until_pen_up_s / _PRESSURE_FALL_S)
    pressure = expit(pressure_logit[down_indices]) * (rise * fall)
    xy = np.c_[position_mm.real, -position_mm.imag][down_indices]
    return Signature(
        xy=np.round(xy - xy.min(axis=0) + _MARGIN_MM, 2),
        stroke=stroke,
        t_ms=down_indices.astype(np.float64) * (1000 * _PERIOD_S),
        pressure=np.maximum(np.round(pressure, 3), 0.01),
        in_mm=True,
        source="synthetic",
    )


def _compute_position_mm(
    plan: TrajectoryPlan, since_middle_s: Float64Array, width_s: Float64Array, sigma: float
) -> NDArray[np.complex128]:
    """Return x + iy, shape (n_samples,).

    since_middle_s: shape (n_samples, n_arcs). width_s: shape (n_arcs,), of the speed profiles.
    """
    # The time since each arc's onset, divided by its median. Before the onset it is the floor.
    relative_time = np.maximum(1 + sigma * since_middle_s / width_s, 1e-9)
    progress = ndtr(np.log(relative_time) / sigma)
    chord_mm = plan.length_mm * progress * np.sinc(plan.turn_rad * progress / (2 * np.pi))
    heading_rad = np.angle(plan.chord_mm) + plan.turn_rad * (progress - 1) / 2
    return np.asarray((chord_mm * np.exp(1j * heading_rad)).sum(axis=1))
