import numpy as np
from numpy.testing import assert_allclose

from edge.features.time_functions import TIME_FUNCTIONS, compute_time_functions
from tests.helpers.traces import create_trace

INTERIOR = slice(6, -6)  # clear of the one-sided differences at both ends


def compute_functions_by_name(trace):
    return dict(zip(TIME_FUNCTIONS, compute_time_functions(trace)[INTERIOR].T, strict=True))


def test_time_functions_of_circle_match_closed_form():
    step = 2 * np.pi / 400
    angle = step * np.arange(800)
    trace = create_trace(7 * np.cos(angle), 7 * np.sin(angle), 3 + np.sin(angle))

    functions = compute_functions_by_name(trace)

    angle = angle[INTERIOR]
    assert_allclose(functions["v"], step, rtol=1e-3)
    assert_allclose(functions["a"], step**2, rtol=1e-3)
    assert_allclose(functions["rho"], 0, atol=1e-3)
    assert_allclose(np.exp(1j * functions["theta"]), 1j * np.exp(1j * angle), atol=1e-9)
    assert_allclose(functions["dtheta"], step, rtol=1e-9)  # no jump where theta wraps
    assert_allclose(functions["ddx"], -(step**2) * np.cos(angle), atol=1e-7)
    assert_allclose(functions["dp"], step * np.cos(angle), atol=1e-5)


def test_time_functions_of_parabola_match_closed_form():
    x = np.linspace(-1, 1, 201)
    trace = create_trace(x, x**2)

    functions = compute_functions_by_name(trace)

    x = x[INTERIOR]
    radius = (1 + 4 * x**2) ** 1.5 / 2
    assert_allclose(functions["v"] * trace.size, 0.01 * np.sqrt(1 + 4 * x**2), rtol=1e-6)
    assert_allclose(functions["theta"], np.arctan(2 * x), atol=1e-9)
    assert_allclose(functions["rho"], np.log(radius / trace.size), atol=1e-2)


def test_log_radius_is_clipped_on_straight_line_and_at_stop():
    trace = create_trace(np.r_[np.arange(50), np.full(50, 50)], np.zeros(100))

    log_radius = compute_functions_by_name(trace)["rho"]

    assert log_radius[10] == 5
    assert log_radius[-10] == -5
