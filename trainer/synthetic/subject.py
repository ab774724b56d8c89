"""A synthetic subject, who provides genuine signatures and skilled forgeries of them."""

from enum import IntEnum

import numpy as np

from edge.signature import Signature
from trainer.synthetic.forger import simulate_forger
from trainer.synthetic.motion import (
    MotorParameters,
    distort_motor_parameters,
    generate_motor_parameters,
)
from trainer.synthetic.pen import simulate_signature
from trainer.synthetic.plan import TrajectoryPlan, distort_trajectory_plan, generate_trajectory_plan

_SESSION_DRIFT = 0.7  # relative to the variation within a session


class _RandomStream(IntEnum):
    SUBJECT = 0
    SESSION = 1
    GENUINE = 2
    FORGERY = 3


class SyntheticSubject:
    """A signature depends only on `seed` and the arguments, not on earlier calls."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        rng = self._create_rng(_RandomStream.SUBJECT)
        self._plan = generate_trajectory_plan(rng)
        self._motion = generate_motor_parameters(self._plan, rng)
        self._variability = rng.uniform(0.85, 1.35)

    def generate_genuine(self, index: int, session: int = 0) -> Signature:
        """Return signature `index` of `session`. Later sessions drift further from session 0."""
        plan = self._plan
        motion = self._motion
        if session:
            rng = self._create_rng(_RandomStream.SESSION, session)
            plan, motion = _apply_variation(plan, motion, rng, _SESSION_DRIFT * session**0.25)
        rng = self._create_rng(_RandomStream.GENUINE, index, session)
        magnitude = self._variability * rng.lognormal(0, 0.15)
        plan, motion = _apply_variation(plan, motion, rng, magnitude)
        return simulate_signature(plan, motion, rng)

    def generate_forgery(self, index: int) -> Signature:
        """Return a skilled forgery. Each `index` is a different forger, of different skill."""
        rng = self._create_rng(_RandomStream.FORGERY, index)
        plan, motion = simulate_forger(self._plan, self._motion, rng)
        motion = distort_motor_parameters(motion, plan, rng, magnitude=1.0)
        return simulate_signature(plan, motion, rng)

    def _create_rng(self, stream: _RandomStream, *keys: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(stream, *keys)))


def _apply_variation(
    plan: TrajectoryPlan, motion: MotorParameters, rng: np.random.Generator, magnitude: float
) -> tuple[TrajectoryPlan, MotorParameters]:
    distorted_plan = distort_trajectory_plan(plan, rng, magnitude)
    distorted_motion = distort_motor_parameters(motion, plan, rng, magnitude)
    return distorted_plan, distorted_motion
