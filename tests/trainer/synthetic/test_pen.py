import numpy as np
import pytest

from trainer.synthetic.motion import MotorParameters
from trainer.synthetic.pen import simulate_signature
from trainer.synthetic.plan import TrajectoryPlan


@pytest.fixture
def semicircle_xy():
    """The samples of one anticlockwise arc of radius 10 mm, without noise."""
    plan = TrajectoryPlan(np.array([20 + 0j]), np.array([np.pi]), np.array([True]))
    motion = MotorParameters(
        duration_s=np.array([2.0]),
        overlap=np.array([0.08]),
        lag_s=np.zeros(1),
        pressure_logit=np.zeros(1),
        lognormal_sigma=0.3,
        pressure_rise_s=0.02,
        tremor_mm=0,
        pressure_tremor=0,
    )
    return simulate_signature(plan, motion, np.random.default_rng(0)).xy


def test_single_arc_follows_its_circle(semicircle_xy):
    centred_xy = semicircle_xy - semicircle_xy[0] - [10, 0]

    assert np.hypot(*centred_xy.T) == pytest.approx(10, abs=0.02)
    assert centred_xy[-1] == pytest.approx([10, 0], abs=0.05)
    assert centred_xy[:, 1].max() == pytest.approx(10, abs=0.05)  # y increases downwards


def test_single_arc_reaches_peak_speed_early(semicircle_xy):
    speed = np.hypot(*np.diff(semicircle_xy, axis=0).T)
    moving_indices = np.flatnonzero(speed > 0.1 * speed.max())

    rise_count = speed.argmax() - moving_indices[0]
    fall_count = moving_indices[-1] - speed.argmax()
    assert rise_count < 0.8 * fall_count
