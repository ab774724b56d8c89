"""The preview points of a capture, and keys that are pressed outside the pad."""

import threading

import numpy as np
import pytest

from edge.pad import CaptureTimeoutError, Pad
from firmware_bridge.catalogue import DRIVERS
from firmware_bridge.emulation import playback
from firmware_bridge.events import Key
from firmware_bridge.pads import screen
from firmware_bridge.recording import ReportRecorder
from tests.helpers.pads import create_test_signature, open_emulator_host


@pytest.fixture
def cancel_on_timeout():
    """An event that cancels a capture before a pause of 30 s could end it instead of OK."""
    cancel = threading.Event()
    timer = threading.Timer(20, cancel.set)
    timer.start()
    yield cancel
    timer.cancel()


def write_signature(host):
    """Move the pen through a signature, without ending the capture."""
    host.move_pen(playback.generate_signature_poses(create_test_signature(), host.emulator, 100))


def assert_preview_matches(preview_points, signature):
    assert np.array(preview_points)[:, :2] == pytest.approx(signature.xy, abs=0.051)
    assert all(round(x, 1) == x and round(y, 1) == y for x, y, _ in preview_points)
    assert (
        np.cumsum([starts_stroke for *_, starts_stroke in preview_points]) - 1
    ).tolist() == signature.stroke.tolist()


@pytest.mark.parametrize("driver", DRIVERS)
def test_preview_matches_signature_and_omits_tap_on_ok(driver):
    preview_points = []
    with open_emulator_host(driver) as host, Pad(str(host.spec)) as pad:
        signature = pad.capture(
            on_ready=lambda: host.play(create_test_signature()), on_ink=preview_points.extend
        )
    assert_preview_matches(preview_points, signature)


@pytest.mark.parametrize("driver", ["topaz", "stu", "hid"])
def test_external_keys_clear_and_confirm_all_earlier_ink(driver, cancel_on_timeout):
    preview_points = []
    cleared_counts = []
    with open_emulator_host(driver) as host, Pad(f"{host.spec},pause=30") as pad:

        def on_ink(points):
            preview_points.extend(points)
            if len(preview_points) == 122 and not cleared_counts:
                pad.press("clear")

        def write_second_signature():
            cleared_counts.append(len(preview_points))
            preview_points.clear()
            write_signature(host)
            pad.press("ok")

        signature = pad.capture(
            cancel=cancel_on_timeout,
            on_ready=lambda: write_signature(host),
            on_ink=on_ink,
            on_clear=write_second_signature,
        )
    assert cleared_counts == [122]
    assert signature.point_count == 122
    assert_preview_matches(preview_points, signature)


def test_clear_on_pad_is_reported_and_its_tap_is_not_previewed():
    buttons = screen.create_buttons((96, 60))
    (clear_button,) = (button for button in buttons if button.key is Key.CLEAR)
    received = []
    with open_emulator_host("stu") as host, Pad(str(host.spec)) as pad:

        def write_and_clear():
            write_signature(host)
            host.move_pen(playback.generate_tap_poses(clear_button, 100))

        def write_second_signature():
            received.append("cleared")
            write_signature(host)
            pad.press("ok")

        pad.capture(
            on_ready=write_and_clear, on_ink=received.extend, on_clear=write_second_signature
        )
    assert received.index("cleared") == 122
    assert len(received) == 245


def test_key_pressed_before_capture_is_ignored():
    with open_emulator_host("topaz") as host, Pad(f"{host.spec},wait=0.1") as pad:
        pad.press("clear")
        with pytest.raises(CaptureTimeoutError):
            pad.capture(on_clear=lambda: pytest.fail("an old key was pressed"))


def test_replayed_recording_gives_preview(tmp_path):
    preview_points = []
    recorder = ReportRecorder()
    with open_emulator_host("line") as host, Pad(str(host.spec)) as pad:
        pad.capture(on_ready=lambda: host.play(create_test_signature()), recorder=recorder)
    (tmp_path / "a.hid").write_text(recorder.format_text())
    with Pad(f"replay:{tmp_path}/a.hid") as pad:
        pad.press("ok")
        assert_preview_matches(preview_points, pad.capture(on_ink=preview_points.extend))
