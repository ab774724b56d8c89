import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from edge.features.signal import compute_quantile, smooth_signal


@given(st.integers(1, 60), st.floats(0.3, 9))
def test_smoothing_matches_scipy(sample_count, sigma):
    values = np.random.default_rng(sample_count).normal(size=(sample_count, 3))
    expected = gaussian_filter1d(values, sigma, axis=0, mode="nearest", radius=round(4 * sigma))

    np.testing.assert_allclose(smooth_signal(values, sigma), expected, atol=1e-12)


@given(st.integers(1, 60), st.floats(0, 1))
def test_quantile_matches_numpy(sample_count, fraction):
    values = np.random.default_rng(sample_count).normal(size=sample_count)

    assert compute_quantile(values, fraction) == pytest.approx(np.quantile(values, fraction))
