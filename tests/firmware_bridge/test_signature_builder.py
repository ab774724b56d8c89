"""Stroke segmentation and regular timestamps, with simulated arrival times."""

import numpy as np
import pytest

from firmware_bridge.events import Loss, PenSample
from tests.helpers.pads import (
    add_timestamps,
    capture_chunks,
    capture_events,
    create_hover_samples,
    create_line,
    encode_stroke,
)


def test_lost_report_leaves_time_gap_without_interpolated_sample():
    timed_events = add_timestamps(10, create_line(100))
    timed_events[40] = (400, Loss())

    signature = capture_events(timed_events)

    assert signature.point_count == 99
    assert signature.stroke_count == 1
    assert signature.t_ms[39:42].tolist() == pytest.approx([390, 410, 420])


@pytest.mark.parametrize("stall_start_ms", [400, 970])
def test_reader_stall_changes_neither_strokes_nor_timestamps(stall_start_ms):
    line = create_line(100, step_mm=2)
    timed_events = add_timestamps(10, line + create_hover_samples(30) + line)
    stall_end_ms = stall_start_ms + 250
    delayed_events = [
        (stall_end_ms if stall_start_ms <= t_ms < stall_end_ms else t_ms, event)
        for t_ms, event in timed_events
    ]

    signature = capture_events(delayed_events)

    assert signature.stroke_count == 2
    assert signature.t_ms == pytest.approx(capture_events(timed_events).t_ms, abs=1)


def test_arrival_jitter_gives_regular_timestamps():
    arrivals_ms = 7.5 * np.arange(300) + np.random.default_rng(0).uniform(0, 6, 300)

    signature = capture_events(zip(arrivals_ms, create_line(300), strict=True))

    assert np.diff(signature.t_ms) == pytest.approx(7.5, rel=0.005)


def test_packets_split_across_bursts_are_all_kept_and_evenly_timed():
    data = b"".join(encode_stroke("topaz", 200))
    bursts = [data[max(0, offset - 2) : offset + 18] for offset in range(0, len(data) + 1, 20)]

    signature = capture_chunks("topaz", add_timestamps(16, bursts))

    assert signature.point_count == 200
    assert np.diff(signature.t_ms) == pytest.approx(4, rel=0.02)


def test_gap_without_movement_continues_stroke():
    before_gap = add_timestamps(5, create_line(30))
    after_gap = add_timestamps(5, create_line(30, x_mm=25), start_ms=645)

    signature = capture_events(before_gap + after_gap)

    assert signature.stroke_count == 1
    assert signature.t_ms[-1] == pytest.approx(790)


@pytest.mark.parametrize("driver_name", ["hid", "topaz", "epad"])
def test_gap_with_movement_ends_stroke_without_pen_up_sample(driver_name):
    before_gap = add_timestamps(5, encode_stroke(driver_name, 30))
    after_gap = add_timestamps(5, encode_stroke(driver_name, 30, y_mm=50), start_ms=645)

    signature = capture_chunks(driver_name, before_gap + after_gap)

    assert np.bincount(signature.stroke).tolist() == [30, 30]
    assert capture_chunks(driver_name, before_gap).point_count == 30


def test_pad_clock_overrides_arrival_time():
    samples = [PenSample(index, 0, True, step_ms=7 if index % 3 else 6) for index in range(91)]

    signature = capture_events(add_timestamps(0, samples))

    assert np.diff(signature.t_ms) == pytest.approx(20 / 3, rel=0.001)
