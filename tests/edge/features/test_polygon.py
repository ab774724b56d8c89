from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.features.polygon import find_polygon_corners

STEP_LISTS = st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=2, max_size=80)
RAMP = np.arange(11.0)


@given(STEP_LISTS, st.floats(0.1, 20))
def test_every_point_is_within_tolerance_of_its_side(steps, tolerance):
    xy = np.cumsum(steps, axis=0).astype(float)

    corner_indices = find_polygon_corners(xy, tolerance)

    assert corner_indices[0] == 0
    assert corner_indices[-1] == len(xy) - 1
    for start, end in pairwise(corner_indices):
        side = xy[end] - xy[start]
        points = xy[start : end + 1] - xy[start]
        fractions = np.clip(points @ side / max(side @ side, 1e-12), 0, 1)
        distances = np.linalg.norm(points - fractions[:, None] * side, axis=1)
        assert distances.max() <= tolerance + 1e-9


def test_right_angle_is_a_corner():
    horizontal = np.c_[RAMP, np.zeros(11)]
    vertical = np.c_[np.full(11, 10), RAMP]

    assert find_polygon_corners(np.r_[horizontal, vertical[1:]], 0.1) == [0, 10, 20]


def test_reversal_along_a_line_is_a_corner():
    x = np.r_[RAMP, RAMP[-2::-1]]

    assert find_polygon_corners(np.c_[x, np.zeros(21)], 0.1) == [0, 10, 20]
