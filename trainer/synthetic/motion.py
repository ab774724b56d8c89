"""The motor parameters with which a trajectory plan is executed: timing and pressure by arc."""

from copy import replace
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from edge.signature import Float64Array
from trainer.synthetic.plan import TrajectoryPlan


@dataclass(frozen=True, slots=True, eq=False)
class MotorParameters:
    """Every array has one value for each arc of the corresponding plan."""

    duration_s: Float64Array
    overlap: Float64Array  # the width of the arc's speed profile, as a fraction of its duration
    lag_s: Float64Array  # of the fingers (y) behind the wrist (x), which opens or closes loops
    pressure_logit: Float64Array
    lognormal_sigma: float  # of the speed profiles
    pressure_rise_s: float  # the time constant of the pressure at the start of a stroke
    tremor_mm: float
    pressure_tremor: float  # on the logit scale


def generate_motor_parameters(plan: TrajectoryPlan, rng: np.random.Generator) -> MotorParameters:
    """Return the parameters of a new subject who writes `plan` fluently."""
    arc_count = len(plan)
    relative_length = plan.length_mm / np.median(plan.length_mm)
    # Handwriting is nearly isochronous: a longer arc is mostly written faster, not for longer.
    duration_s = rng.uniform(0.065, 0.105) * (relative_length + 0.15) ** rng.uniform(0.25, 0.45)
    duration_s *= (1 + 0.12 * np.abs(plan.turn_rad)) * np.exp(rng.normal(0, 0.2, arc_count))
    duration_s += ~plan.is_pen_down * rng.uniform(0.02, 0.1) * rng.lognormal(0, 0.5, arc_count)
    direction = plan.chord_mm / np.abs(plan.chord_mm)
    pressure_logit = (
        rng.normal(0.5, 0.45)
        + rng.normal(0.4, 0.4) * np.linspace(-1, 1, arc_count)
        - rng.normal(0.25, 0.15) * direction.imag  # most writers press harder on downstrokes
        + rng.normal(0, 0.12) * direction.real
        + rng.normal(0, 0.24, arc_count)
        + 0.25 * generate_smooth_noise(rng, arc_count, 2)
    )
    return MotorParameters(
        duration_s=duration_s,
        overlap=rng.uniform(0.29, 0.39) * np.exp(rng.normal(0, 0.14, arc_count)),
        lag_s=rng.normal(0, 0.002) + 0.004 * generate_smooth_noise(rng, arc_count, 1),
        pressure_logit=pressure_logit,
        lognormal_sigma=rng.uniform(0.12, 0.35),
        pressure_rise_s=rng.uniform(0.015, 0.05),
        tremor_mm=rng.uniform(0.015, 0.05),
        pressure_tremor=rng.uniform(0.03, 0.1),
    )


def distort_motor_parameters(
    motion: MotorParameters, plan: TrajectoryPlan, rng: np.random.Generator, magnitude: float
) -> MotorParameters:
    """Add random variation. A `magnitude` of 1 is a typical subject's own variation."""
    arc_count = len(plan)

    def generate_noise(offset_sd: float, drift_sd: float, arc_sd: float) -> Float64Array:
        drift = drift_sd * generate_smooth_noise(rng, arc_count, 3)
        return magnitude * (rng.normal(0, offset_sd) + drift + rng.normal(0, arc_sd, arc_count))

    log_duration_noise = generate_noise(0.045, 0.04, 0.07)
    log_duration_noise += ~plan.is_pen_down * generate_noise(0.08, 0, 0.18)
    return replace(
        motion,
        duration_s=motion.duration_s * np.exp(log_duration_noise),
        overlap=motion.overlap * np.exp(generate_noise(0.025, 0.02, 0.07)),
        lag_s=motion.lag_s + generate_noise(0, 0.001, 0.002),
        pressure_logit=motion.pressure_logit + generate_noise(0.17, 0.15, 0.12),
        pressure_rise_s=motion.pressure_rise_s * float(np.exp(rng.normal(0, 0.15 * magnitude))),
    )


def generate_smooth_noise(
    rng: np.random.Generator, sample_count: int, sigma_samples: float
) -> Float64Array:
    """Return Gaussian-filtered white noise of unit variance, shape (sample_count,)."""
    margin = int(4 * sigma_samples) + 1
    white_noise = rng.normal(size=sample_count + 2 * margin)
    filtered: Float64Array = gaussian_filter1d(white_noise, sigma_samples)
    return np.asarray(filtered[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * sigma_samples))
