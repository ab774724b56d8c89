import numpy as np

from edge.features.segments import extract_segment_features, remove_skew
from tests.helpers.traces import create_trace


def test_skew_removal_makes_sloping_line_horizontal():
    trace = create_trace(np.arange(50), 0.4 * np.arange(50))

    np.testing.assert_allclose(remove_skew(trace.xy, trace)[:, 1], 0, atol=1e-9)


def test_figure_of_eight_has_one_stroke_and_one_crossing():
    angle = np.linspace(0.4, 2 * np.pi - 0.4, 200)
    trace = create_trace(3 * np.sin(angle + 1.5), np.sin(2 * angle + 3))

    features = np.exp(extract_segment_features(trace).global_features)

    stroke_count = round(features[3]) - 1
    crossing_count = round(features[4]) - 5
    assert stroke_count == 1
    assert crossing_count == 1
