"""Pad and EmulatedPad: round trips of signatures, and the translation of errors."""

import threading
from copy import replace

import numpy as np
import pytest

from edge.errors import AcquisitionError
from edge.formats import read_signature
from edge.pad import (
    CaptureCancelledError,
    DotOnlyError,
    EmulatedPad,
    Pad,
    PadUnavailableError,
    estimate_signature_rate_hz,
)
from edge.signature import Signature
from firmware_bridge.catalogue import DRIVERS
from firmware_bridge.errors import CaptureFailure, InvalidCaptureError


def create_sine_wave(period_ms=10.0, point_count=100):
    """Return one stroke in device units, much larger than any pad."""
    indices = np.arange(point_count)
    xy = np.c_[80.0 * indices, 900 * np.sin(indices / 5)]
    return Signature(xy, np.zeros(point_count, dtype=np.int64), period_ms * indices, None)


def round_trip_signature(signature, driver_name="topaz", **options):
    with EmulatedPad(driver_name, paced=False, **options) as emulated, Pad(emulated.spec) as pad:
        return pad.capture(on_ready=lambda: emulated.play(signature))


def normalise_shape(signature):
    return (signature.xy - signature.xy.mean(axis=0)) / np.ptp(signature.xy[:, 0])


def test_device_units_are_scaled_uniformly_to_fit_pad():
    captured = round_trip_signature(create_sine_wave())

    assert captured.in_mm
    assert captured.source == "Topaz"
    assert not captured.has_pressure
    assert normalise_shape(captured) == pytest.approx(normalise_shape(create_sine_wave()), abs=1e-3)


def test_pad_at_other_rate_keeps_duration():
    captured = round_trip_signature(create_sine_wave(period_ms=5, point_count=201))

    assert captured.point_count == 101
    assert captured.t_ms[-1] == pytest.approx(1000)


def test_pad_at_estimated_rate_keeps_every_sample():
    signature = create_sine_wave(period_ms=5, point_count=201)

    captured = round_trip_signature(signature, rate_hz=estimate_signature_rate_hz(signature))

    assert captured.point_count == 201
    assert captured.t_ms[-1] == pytest.approx(1000)


def test_signature_without_time_and_with_fractional_pressure_is_playable():
    signature = replace(create_sine_wave(), t_ms=None, pressure=np.linspace(0, 1, 100))

    captured = round_trip_signature(signature)

    assert captured.t_ms[-1] == pytest.approx(990)
    assert captured.pressure[-1] == 1023


@pytest.mark.parametrize("driver_name", DRIVERS)
def test_consecutive_captures_need_no_delay(driver_name):
    signature = replace(create_sine_wave(), pressure=np.linspace(0.1, 1, 100))
    with EmulatedPad(driver_name, paced=False) as emulated, Pad(emulated.spec) as pad:
        for _ in range(3):
            assert pad.capture(on_ready=lambda: emulated.play(signature)).point_count == 100


def test_invalid_spec_raises_unavailable():
    with pytest.raises(PadUnavailableError, match="DRIVER:DEVICE"):
        Pad("topaz")


def test_absent_device_raises_unavailable(tmp_path):
    with Pad(f"topaz:{tmp_path}/absent") as pad:
        assert "plug it in" in pad.get_status().problem
        with pytest.raises(PadUnavailableError, match="no pad at"):
            pad.capture()


def test_single_point_raises_dot_only():
    with pytest.raises(DotOnlyError):
        round_trip_signature(create_sine_wave(point_count=1))


def test_cancel_event_raises_cancelled():
    cancel = threading.Event()

    with EmulatedPad() as emulated, Pad(emulated.spec) as pad, pytest.raises(CaptureCancelledError):
        pad.capture(cancel=cancel, on_ready=cancel.set)


@pytest.mark.parametrize("failure", CaptureFailure)
def test_capture_failure_becomes_acquisition_error_with_same_code(monkeypatch, failure):
    def raise_failure(spec):
        raise InvalidCaptureError(failure, "cause", "remedy")

    monkeypatch.setattr("edge.pad.replay_recording", raise_failure)

    with pytest.raises(AcquisitionError, match=r"^cause; remedy$") as raised:
        Pad("replay:unused").capture()

    assert raised.value.code == failure


@pytest.mark.parametrize("driver_name", DRIVERS)
def test_real_signatures_keep_shape_strokes_timing_and_pressure(shared, driver_name):
    for file_name in ("U1S1.TXT", "U7S25.TXT", "U30S12.TXT"):
        expected = read_signature(shared / "data/svc2004-task2" / file_name)

        captured = round_trip_signature(expected, driver_name)

        assert captured.stroke.tolist() == expected.stroke.tolist()
        assert normalise_shape(captured) == pytest.approx(normalise_shape(expected), abs=0.003)
        assert np.diff(captured.t_ms) == pytest.approx(np.diff(expected.t_ms), abs=11)
        assert np.corrcoef(captured.pressure, expected.pressure)[0, 1] > 0.999
