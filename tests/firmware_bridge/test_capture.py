"""End detection, buttons and validation in CaptureSession, with simulated time."""

import numpy as np
import pytest

from firmware_bridge.errors import CaptureFailure, InvalidCaptureError, PadCancelledError
from firmware_bridge.events import Button, Fault, Key, Loss, PenSample
from firmware_bridge.timing import TimestampedSample
from tests.helpers.pads import (
    add_timestamps,
    assert_capture_fails,
    capture_events,
    create_hover_samples,
    create_line,
    run_session,
)

BUTTONS = tuple(Button(key, 30 * index, 50, 30 * index + 28, 60) for index, key in enumerate(Key))
LINE_END_MM = 34.5  # of create_line(50)


def create_tap(key):
    x_mm = 30 * list(Key).index(key) + 10
    return create_line(4, y_mm=55, x_mm=x_mm) + create_hover_samples(1)


def create_stroke(point_count):
    return create_line(point_count) + create_hover_samples(1)


def test_dot_before_pause_ends_belongs_to_signature():
    events = add_timestamps(10, create_stroke(50)) + add_timestamps(10, create_stroke(2), 2390)

    signature = capture_events(events)

    assert np.bincount(signature.stroke).tolist() == [50, 2]
    assert signature.t_ms[50] - signature.t_ms[49] == pytest.approx(1900)


def test_hovering_longer_than_pause_ends_signature():
    events = create_line(50) + create_hover_samples(250) + create_line(50)

    assert capture_events(add_timestamps(10, events)).point_count == 50


@pytest.mark.parametrize(
    ("events", "expected_code", "expected_message"),
    [
        (create_hover_samples(100), CaptureFailure.TIMEOUT, "nobody signed within 30 s; ask"),
        (create_line(3), CaptureFailure.DOT_ONLY, "only a dot; sign in full"),
        (create_line(60, step_mm=0.01), CaptureFailure.DOT_ONLY, "only a dot"),
        (create_line(50) + create_line(400, step_mm=0), CaptureFailure.PEN_RESTING, "resting"),
        (create_line(50) * 130, CaptureFailure.TOO_LONG, "over the limit"),
        (
            [*create_line(200), Loss(4), *create_line(200)],
            CaptureFailure.REPORTS_LOST,
            "^4 reports",
        ),
        ([*create_line(10), Loss()] * 10, CaptureFailure.REPORTS_LOST, "^10 reports"),
        (
            [*create_hover_samples(5), Loss(20), *create_line(200)],
            CaptureFailure.REPORTS_LOST,
            "lost",
        ),
    ],
)
def test_incomplete_signature_fails_with_code_and_cause(events, expected_code, expected_message):
    with pytest.raises(InvalidCaptureError, match=expected_message) as raised:
        capture_events(add_timestamps(10, events))

    assert raised.value.code == expected_code


def test_point_count_over_limit_fails_at_any_duration():
    with assert_capture_fails(CaptureFailure.TOO_LONG):
        capture_events(add_timestamps(0, create_line(20_001)))


def test_noise_before_first_point_is_discarded():
    noise = [Loss(), Loss(), PenSample(200, 200, True), Loss(), Fault("noise"), *[Loss()] * 9]

    signature = capture_events(
        add_timestamps(10, noise + create_hover_samples(10) + create_line(50))
    )

    assert signature.point_count == 50
    assert signature.xy.max() == LINE_END_MM


def test_sample_invalidated_by_loss_is_dropped():
    corrupt_events = [PenSample(200, 200, True), Loss(invalidates_previous=True)]
    events = create_line(50) + corrupt_events + create_line(50)

    assert capture_events(add_timestamps(10, events)).xy.max() == LINE_END_MM


@pytest.mark.parametrize("pen_up_ms", [10, 350, 900])
def test_signature_started_before_request_fails(pen_up_ms):
    previous_point = TimestampedSample(PenSample(9, 10, True), 0, -pen_up_ms, -pen_up_ms)

    with assert_capture_fails(CaptureFailure.STARTED_EARLY):
        capture_events(add_timestamps(10, create_line(50)), previous_point=previous_point)


def test_ok_tap_ends_signature_and_is_excluded():
    events = create_line(50) + create_hover_samples(300) + create_tap(Key.OK) + create_line(9)

    assert capture_events(add_timestamps(10, events), buttons=BUTTONS).point_count == 50


def test_ok_tap_before_first_point_is_ignored():
    events = create_tap(Key.OK) + create_line(50)

    assert capture_events(add_timestamps(10, events), buttons=BUTTONS).point_count == 50


def test_clear_tap_ends_session():
    events = create_stroke(50) + create_tap(Key.CLEAR)

    assert run_session(add_timestamps(10, events), buttons=BUTTONS).end_key is Key.CLEAR


def test_cancel_tap_raises_cancelled():
    events = create_stroke(50) + create_tap(Key.CANCEL)

    with pytest.raises(PadCancelledError):
        run_session(add_timestamps(10, events), buttons=BUTTONS)


def test_stroke_crossing_button_is_kept():
    events = [PenSample(10, 55 - index, True) for index in range(30)] + create_hover_samples(1)

    assert capture_events(add_timestamps(10, events), buttons=BUTTONS).point_count == 30
