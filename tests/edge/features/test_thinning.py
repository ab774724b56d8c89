from copy import replace

import numpy as np

from edge.features.preprocessing import preprocess_signature
from edge.features.thinning import interpolate_dropped_points
from edge.signature import Signature


def create_line(x, t_ms):
    return Signature(np.c_[x, x], np.zeros(len(x), dtype=np.int64), t_ms, None)


def test_thinned_slow_movement_keeps_its_duration():
    x = np.cumsum(np.repeat([6.0, 2.0, 6.0], 30))
    t_ms = 16.0 * np.arange(90)
    is_kept = x % 6 == 0
    expected_trace = preprocess_signature(create_line(x, t_ms))

    trace = preprocess_signature(create_line(x[is_kept], t_ms[is_kept]))

    np.testing.assert_allclose(trace.xy, expected_trace.xy, atol=1e-9)


def test_constant_rate_is_not_interpolated(subject):
    signature = subject.generate_genuine(0)

    assert interpolate_dropped_points(signature) is signature


def test_coarse_timestamps_are_not_interpolated(subject):
    signature = subject.generate_genuine(0)
    signature = replace(signature, t_ms=np.round(signature.t_ms / 15.6) * 15.6)

    assert interpolate_dropped_points(signature) is signature


def test_long_steps_with_short_moves_are_not_interpolated():
    signature = create_line(np.arange(60.0) ** 3, np.cumsum(np.tile([16.0, 16.0, 48.0], 20)))

    assert interpolate_dropped_points(signature) is signature
