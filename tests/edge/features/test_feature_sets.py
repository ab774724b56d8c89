import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from edge.features.feature_sets import (
    ASF_PRESETS,
    FEATURE_SETS,
    extract_feature_sets,
    extract_global_features,
    get_pressure_column_mask,
)
from edge.features.preprocessing import preprocess_signature
from edge.features.time_functions import TIME_FUNCTIONS, compute_time_functions
from tests.helpers.traces import create_trace

ASF = ASF_PRESETS["dutch"]


@pytest.fixture
def trace(subject):
    return preprocess_signature(subject.generate_genuine(0))


def test_global_features_match_worked_example():
    x = np.r_[np.arange(30), np.arange(28, 8, -1)]
    pressure = np.r_[np.ones(40), 6, np.ones(9)]

    features = extract_global_features(create_trace(x, np.arange(50), pressure))

    assert_allclose(np.exp(features[:5]), [50, 50, 29 + 1, 1.1, 6])
    assert features[5] == 0.8


def test_feature_sets_have_published_sizes(trace):
    sizes = {name: len(features) for name, features in extract_feature_sets(trace, ASF).items()}

    assert sizes == {"gf": 6, "asf": 13 * 38, "fhe": 4 * 69}


@pytest.mark.parametrize("feature_set", FEATURE_SETS)
def test_pressure_mask_flags_exactly_the_columns_that_pressure_changes(trace, feature_set):
    with_pressure = extract_feature_sets(trace, ASF)[feature_set]
    without_pressure = extract_feature_sets(trace.drop_pressure(), ASF)[feature_set]

    mask = get_pressure_column_mask(feature_set, ASF, len(with_pressure))

    assert (mask == (with_pressure != without_pressure)).all()


def test_wavelet_features_match_pywavelets(trace):
    speed = compute_time_functions(trace)[:, TIME_FUNCTIONS.index("v")]
    resampled = np.interp(np.linspace(0, len(speed) - 1, 256), np.arange(len(speed)), speed)

    features = extract_feature_sets(trace, ["v"])

    assert_allclose(features["asf"], pywt.wavedec(resampled, "db4", level=3)[0], atol=1e-12)
    assert_allclose(features["fhe"][:69], pywt.wavedec(resampled, "db4", level=2)[0], atol=1e-12)
