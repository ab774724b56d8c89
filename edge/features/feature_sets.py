"""Parodi and Gómez's three feature sets.

GF is the global features, ASF the automatically selected time functions, and FHE the time
functions that forensic handwriting examiners use.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pywt
from numpy.typing import NDArray

from edge.features.preprocessing import Trace
from edge.features.signal import compute_derivative, resample_signal
from edge.features.time_functions import PRESSURE_FUNCTIONS, TIME_FUNCTIONS, compute_time_functions
from edge.signature import Float64Array

FEATURE_SETS = ("gf", "asf", "fhe")
ASF_PRESETS = {
    "dutch": ("x", "a", "y", "v", "p", "dp", "rho", "dx", "theta", "dy", "ddx", "ddy", "dv"),
    "chinese": (
        *("y", "x", "p", "v", "a", "dy", "dx", "ddy", "theta"),
        *("rho", "dp", "ddx", "dtheta", "ddp", "dv", "drho", "ddtheta"),
    ),
}
FHE_FUNCTIONS = ("v", "theta", "rho", "dp")
_RESAMPLED_POINT_COUNT = 256
_GF_PRESSURE_MASK = np.array([False, False, False, True, True, True])


def extract_feature_sets(trace: Trace, asf: Sequence[str]) -> dict[str, Float64Array]:
    """Return the feature vector of each of FEATURE_SETS. `asf` names the ASF time functions."""
    time_functions = resample_signal(compute_time_functions(trace), _RESAMPLED_POINT_COUNT)
    return {
        "gf": extract_global_features(trace),
        "asf": _compute_wavelet_approximation(time_functions, asf, level=3),
        "fhe": _compute_wavelet_approximation(time_functions, FHE_FUNCTIONS, level=2),
    }


def extract_global_features(trace: Trace) -> Float64Array:
    """Return duration, pen-down duration, time moving right, mean and peak pressure, peak time.

    The first five are logarithms, because they vary multiplicatively. The last is a fraction.
    """
    sample_count = len(trace.down)
    pen_down_count = np.count_nonzero(trace.down)
    rightward_count = np.count_nonzero(compute_derivative(trace.xy[:, 0]) > 0)
    features = np.zeros(len(_GF_PRESSURE_MASK))
    features[:3] = np.log(np.array([sample_count, pen_down_count, rightward_count + 1]))
    if trace.pressure is not None:
        features[3:5] = np.log([trace.mean_pressure, np.abs(trace.pressure).max()])
        features[5] = trace.pressure.argmax() / sample_count
    return features


def get_pressure_column_mask(
    feature_set: str, asf: Sequence[str], column_count: int
) -> NDArray[np.bool_]:
    """Return which of the `column_count` columns of `feature_set` depend on pressure."""
    if feature_set == "gf":
        return _GF_PRESSURE_MASK
    function_names = asf if feature_set == "asf" else FHE_FUNCTIONS
    needs_pressure = [name in PRESSURE_FUNCTIONS for name in function_names]
    return np.repeat(needs_pressure, column_count // len(function_names))


def _compute_wavelet_approximation(
    time_functions: Float64Array, function_names: Sequence[str], level: int
) -> Float64Array:
    """Return the concatenated db4 approximation coefficients of `function_names`."""
    selected = time_functions.T[[TIME_FUNCTIONS.index(name) for name in function_names]]
    return (selected @ _create_wavelet_matrix(level)).ravel()


@cache
def _create_wavelet_matrix(level: int) -> Float64Array:
    """The transform is linear, so its impulse responses form a matrix that applies it."""
    return pywt.wavedec(np.eye(_RESAMPLED_POINT_COUNT), "db4", level=level)[0]
