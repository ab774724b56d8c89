import numpy as np
import pytest

from edge.errors import AcquisitionError
from edge.features.preprocessing import PERIOD_MS, preprocess_signature
from trainer.admin_ui.pointer import PointerSource


def test_uneven_events_and_pause_keep_their_timing():
    def compute_x_px(t_ms):
        """Move right for 1 s, pause for 0.5 s, and continue at twice the speed."""
        return np.interp(t_ms, [0, 1000, 1500, 2000], [0, 300, 300, 600])

    event_times_ms = np.r_[0:500:4, 500:1001:20, 1500:2001:10].astype(float)
    stroke = [(7e6 + t_ms, compute_x_px(t_ms), 0, 0.5) for t_ms in event_times_ms]

    trace = preprocess_signature(PointerSource("mouse", [stroke]).to_signature())

    expected_x_px = compute_x_px(np.arange(201) * PERIOD_MS)
    assert trace.xy[:, 0] - trace.xy[0, 0] == pytest.approx(expected_x_px, abs=6)


def create_signature(pointer_type, is_pressure_varying):
    """Return a signature that consists of a stroke and a dot."""
    stroke = [
        (7.0 * index, index, index % 9, index / 100 if is_pressure_varying else 0.3)
        for index in range(90)
    ]
    return PointerSource(pointer_type, [stroke, [(900, 5, 5, 0.3)]]).to_signature()


@pytest.mark.parametrize(
    ("pointer_type", "is_pressure_varying", "expected_has_pressure"),
    [("pen", True, True), ("pen", False, False), ("touch", True, False), ("mouse", False, False)],
)
def test_pressure_is_kept_only_for_pen_that_measures_it(
    pointer_type, is_pressure_varying, expected_has_pressure
):
    signature = create_signature(pointer_type, is_pressure_varying)

    assert (signature.pressure is not None) == expected_has_pressure


@pytest.mark.parametrize("pointer_type", ["pen", "touch", "mouse"])
def test_signature_keeps_strokes_and_has_no_unit_or_source(pointer_type):
    signature = create_signature(pointer_type, is_pressure_varying=True)

    assert signature.stroke_count == 2
    assert not signature.in_mm
    assert signature.source is None


@pytest.mark.parametrize(
    ("stroke", "expected_cause"),
    [
        ([(index // 6 * 100, index, index, 0) for index in range(200)], "too coarse"),
        ([(0, index, index, 0) for index in range(200)], "too coarse"),
        ([(0, 0, 0, 0), (1e11, 9, 9, 0)], "more than 120 s"),
        ([(index, index, index, 0) for index in range(50_001)], "50,000 points"),
    ],
)
def test_coarse_or_oversized_stroke_raises_acquisition_error(stroke, expected_cause):
    with pytest.raises(AcquisitionError, match=expected_cause):
        PointerSource("mouse", [stroke]).to_signature()
