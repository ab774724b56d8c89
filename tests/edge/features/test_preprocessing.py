from copy import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import AcquisitionError, ExcessiveDurationError, InsufficientInkError
from edge.features.feature_sets import extract_feature_sets
from edge.features.preprocessing import MissingTimingError, preprocess_signature
from edge.features.segments import extract_segment_features
from edge.features.time_functions import TIME_FUNCTIONS
from edge.signature import Signature
from trainer.synthetic import SyntheticSubject

OFFSETS = st.integers(-(10**4), 10**4)
CLOCK_FAULTS = {
    "jitter": lambda t_ms: t_ms + np.random.default_rng(0).uniform(-6, 6, 100),
    "bursts": lambda t_ms: np.ceil(t_ms / 32) * 32,
    "one step backwards": lambda t_ms: np.where(t_ms == 400, -10, t_ms),
    "wraparound": lambda t_ms: np.where(t_ms > 400, t_ms - 65536, t_ms),
    "epoch offset": lambda t_ms: t_ms + 1.7e12,
}


def create_parabola(t_ms, stroke=None):
    x = np.arange(len(t_ms), dtype=float)
    if stroke is None:
        stroke = np.zeros(len(t_ms), int)
    return Signature(np.c_[x, x**2 / 50], stroke, np.array(t_ms, float), None)


def extract_all_features(signature):
    trace = preprocess_signature(signature)
    segment_features = extract_segment_features(trace)
    feature_sets = extract_feature_sets(trace, TIME_FUNCTIONS).values()
    return np.concatenate(
        [*feature_sets, segment_features.global_features, segment_features.segments.ravel()]
    )


@given(st.integers(0, 50), OFFSETS, OFFSETS)
def test_translation_changes_no_feature(seed, x_offset, y_offset):
    signature = SyntheticSubject(seed).generate_genuine(0)
    original = replace(signature, xy=np.round(signature.xy * 100))
    translated = replace(original, xy=np.add(original.xy, [x_offset, y_offset]))

    np.testing.assert_allclose(
        extract_all_features(translated), extract_all_features(original), atol=1e-9
    )


@pytest.mark.parametrize("fault", CLOCK_FAULTS)
def test_clock_fault_does_not_change_trace(fault):
    t_ms = np.arange(100) * 10.0
    expected_trace = preprocess_signature(create_parabola(t_ms))

    trace = preprocess_signature(create_parabola(CLOCK_FAULTS[fault](t_ms)))

    np.testing.assert_allclose(trace.xy, expected_trace.xy)


@pytest.mark.parametrize(("pen_up_ms", "expected_count"), [(10, 0), (110, 10), (60_000, 30)])
def test_pen_up_is_interpolated_for_its_clipped_duration(pen_up_ms, expected_count):
    stroke = np.repeat([0, 1], 50)
    t_ms = np.arange(100) * 10 + stroke * (pen_up_ms - 10)

    trace = preprocess_signature(create_parabola(t_ms, stroke))

    assert trace.down.tolist() == [True] * 50 + [False] * expected_count + [True] * 50


@pytest.mark.parametrize("sample_count", [0, 1, 20])
def test_too_few_samples_raise_insufficient_ink(sample_count):
    with pytest.raises(InsufficientInkError):
        preprocess_signature(create_parabola(np.arange(sample_count) * 10))


def test_signature_over_120_s_raises_excessive_duration():
    with pytest.raises(ExcessiveDurationError, match="more than 120 s"):
        preprocess_signature(create_parabola(np.arange(13_000) * 10))


@pytest.mark.parametrize(
    ("t_ms", "stroke"),
    [(np.zeros(100), None), (np.arange(100) / 100, None), (np.arange(100) * 10, np.arange(100))],
    ids=["constant time", "time in seconds", "one sample in each stroke"],
)
def test_implausible_timing_raises_acquisition_error(t_ms, stroke):
    with pytest.raises(AcquisitionError, match="timing"):
        preprocess_signature(create_parabola(t_ms, stroke))


def test_nan_timestamp_raises_acquisition_error():
    with pytest.raises(AcquisitionError, match="not numbers"):
        preprocess_signature(create_parabola(np.r_[np.arange(99) * 10, np.nan]))


def test_signature_without_timestamps_raises_missing_timing(subject):
    with pytest.raises(MissingTimingError):
        preprocess_signature(replace(subject.generate_genuine(0), t_ms=None))
