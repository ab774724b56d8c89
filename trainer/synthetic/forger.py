"""Simulate how a forger's trajectory plan and motor parameters differ from the subject's."""

from copy import replace

import numpy as np

from trainer.synthetic.motion import MotorParameters, generate_motor_parameters
from trainer.synthetic.plan import TrajectoryPlan, distort_trajectory_plan


def simulate_forger(
    plan: TrajectoryPlan, motion: MotorParameters, rng: np.random.Generator
) -> tuple[TrajectoryPlan, MotorParameters]:
    """Return one forger's version. A more skilled forger also imitates timing and pressure."""
    skill = rng.uniform(0, 1)
    plan = distort_trajectory_plan(plan, rng, 2.3 - 0.6 * skill)
    natural = generate_motor_parameters(plan, rng)  # how the forger would write it fluently
    imitation = 0.4 * skill  # the weight of `motion` against `natural`
    slowdown = float(np.exp(rng.normal(0.7 * (1 - skill), 0.12)))
    duration_s = motion.duration_s**imitation * natural.duration_s ** (1 - imitation)
    duration_s *= motion.duration_s.sum() / duration_s.sum() * slowdown
    # Unlike fluent writing, copying takes longer for a longer arc, and pauses in pen-ups.
    duration_s *= (plan.length_mm / np.median(plan.length_mm) + 0.15) ** (0.15 * (1 - skill))
    duration_s += ~plan.is_pen_down * rng.exponential(0.02 + 0.15 * (1 - skill), len(plan))
    pressure_difference = motion.pressure_logit - natural.pressure_logit
    forged_motion = replace(
        natural,
        duration_s=duration_s,
        overlap=natural.overlap + imitation * (motion.overlap - natural.overlap),
        pressure_logit=natural.pressure_logit + imitation * pressure_difference,
        tremor_mm=natural.tremor_mm * slowdown,
    )
    return _split_slow_arcs(plan, forged_motion, rng)


def _split_slow_arcs(
    plan: TrajectoryPlan, motion: MotorParameters, rng: np.random.Generator
) -> tuple[TrajectoryPlan, MotorParameters]:
    """Split each pen-down arc that is too slow to be one movement into up to four sub-arcs."""
    max_duration_s = rng.uniform(0.13, 0.22, len(plan))
    sub_arc_counts = np.clip(np.round(motion.duration_s / max_duration_s), 1, 4)
    sub_arc_counts = np.where(plan.is_pen_down, sub_arc_counts, 1)
    # From here on, each array has one element for each sub-arc.
    arc_indices = np.repeat(np.arange(len(plan)), sub_arc_counts.astype(int))
    weights = rng.uniform(0.6, 1.4, len(arc_indices))
    fractions = weights / np.bincount(arc_indices, weights)[arc_indices]
    midpoints = np.cumsum(fractions) - arc_indices - fractions / 2  # 0 to 1 along the parent arc
    turn_rad = plan.turn_rad[arc_indices]
    chord_mm = plan.length_mm[arc_indices] * fractions * np.sinc(turn_rad * fractions / (2 * np.pi))
    heading_rad = np.angle(plan.chord_mm)[arc_indices] + turn_rad * (midpoints - 0.5)
    split_plan = TrajectoryPlan(
        chord_mm * np.exp(1j * heading_rad), turn_rad * fractions, plan.is_pen_down[arc_indices]
    )
    split_motion = replace(
        motion,
        duration_s=(motion.duration_s / sub_arc_counts)[arc_indices],
        overlap=(motion.overlap * np.where(sub_arc_counts > 1, 1.3, 1))[arc_indices],
        lag_s=motion.lag_s[arc_indices],
        pressure_logit=motion.pressure_logit[arc_indices],
    )
    return split_plan, split_motion
