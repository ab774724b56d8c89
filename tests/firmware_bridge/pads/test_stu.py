"""The Wacom STU decoder, handshake and screen."""

import numpy as np
import pytest

from firmware_bridge.emulation import playback
from firmware_bridge.errors import PadCancelledError
from firmware_bridge.events import Key, Loss, PenSample
from firmware_bridge.pads import screen
from firmware_bridge.pads.stu import StuReportId, decode_capability
from tests.helpers.pads import (
    TEST_POINT_COUNT,
    TEST_RATE_HZ,
    add_timestamps,
    capture_chunks,
    capture_signature,
    capture_test_signature,
    create_test_signature,
    decode_hex,
    encode_stroke,
    generate_test_poses,
    get_connection_problem,
    open_emulator_host,
    open_reader,
    wait_until,
)

BUTTONS_BY_KEY = {button.key: button for button in screen.create_buttons((96, 60))}


def send_button_tap(host, key):
    host.move_pen(playback.generate_tap_poses(BUTTONS_BY_KEY[key], TEST_RATE_HZ))


def test_clock_and_sequence_number_wrap_without_loss():
    events = decode_hex("stu", "34 9264 03e8 07d0 fffd ffff", "34 9040 03e8 07d0 0003 0000")

    assert events == [PenSample(10, 20, True, 612), PenSample(10, 20, True, 64, step_ms=6)]


def test_skipped_sequence_numbers_give_loss():
    events = decode_hex("stu", "34 9264 03e8 07d0 0000 0001", "34 9264 03e8 07d0 0019 0006")

    assert Loss(4) in events


def test_encrypted_reports_are_ignored():
    assert decode_hex("stu", "10" + "92" * 16, "31" + "92" * 20, "33" + "92" * 16) == []


def test_pressure_without_tip_flag_is_pen_up():
    pen_up_report = b"\x01\x80" + bytes(5)
    pressure_only_report = bytes.fromhex("01 03ff 0000 0000")
    reports = [
        *encode_stroke("stu", 20),
        pen_up_report,
        pressure_only_report,
        *encode_stroke("stu", 20, y_mm=20),
    ]

    signature = capture_chunks("stu", add_timestamps(5, reports))

    assert np.bincount(signature.stroke).tolist() == [20, 20]
    assert signature.xy.min(axis=0).tolist() == [10, 10]


def test_short_capability_report_defaults_to_100_counts_per_mm():
    capability = decode_capability(bytes.fromhex("09 2710 1388 01ff 0280 01e0"))

    assert capability.size_mm == (100, 50)
    assert capability.size_px == (640, 480)
    assert not capability.supports_zlib


@pytest.mark.parametrize("driver_name", ["stu", "stu-serial"])
def test_screen_shows_prompt_during_capture_and_is_cleared_afterwards(driver_name):
    with open_emulator_host(driver_name) as host, open_reader(host.spec) as reader:

        def send_signature():
            assert host.emulator.image == screen.render_prompt("Rental 12", (320, 200))
            assert host.emulator.is_inking
            host.play(create_test_signature())

        signature = capture_signature(reader, send_signature, prompt="Rental 12")

        assert signature.source == "Wacom STU-430"
        wait_until(lambda: host.emulator.image is None and not host.emulator.is_inking)


def test_clear_button_redraws_screen_and_discards_points():
    with open_emulator_host("stu") as host, open_reader(host.spec) as reader:

        def send_signatures():
            host.move_pen(generate_test_poses(host.emulator))
            host.emulator.image = None
            send_button_tap(host, Key.CLEAR)
            wait_until(lambda: host.emulator.image)
            host.play(create_test_signature())

        assert capture_signature(reader, send_signatures).point_count == TEST_POINT_COUNT


def test_cancel_button_cancels_capture_and_clears_screen():
    with open_emulator_host("stu") as host, open_reader(host.spec) as reader:
        with pytest.raises(PadCancelledError, match="pressed Cancel"):
            capture_signature(reader, lambda: send_button_tap(host, Key.CANCEL))

        wait_until(lambda: host.emulator.image is None)


@pytest.mark.parametrize(
    "rejected_id", [StuReportId.OPTION_MODE, StuReportId.START_IMAGE, StuReportId.IMAGE_BLOCK]
)
def test_pad_without_clock_or_image_support_still_captures(rejected_id):
    with open_emulator_host("stu-serial") as host:
        original_handler = host.emulator.handle_command

        def handle_command(command):
            return b"\x81\x01" if command[0] == rejected_id else original_handler(command)

        host.emulator.handle_command = handle_command
        with open_reader(f"{host.spec},rate=100") as reader:
            assert capture_test_signature(reader, host).point_count == TEST_POINT_COUNT


def test_handshake_recovers_from_interrupted_image_upload():
    with open_emulator_host("stu") as host:
        host.emulator.handle_command(bytes([StuReportId.START_IMAGE, 0]))

        assert get_connection_problem(host.spec) is None


@pytest.mark.parametrize("prompt", ["", "José € 山田", "word " * 500, "x" * 500, "\0\n\t"])
def test_any_prompt_leaves_signing_area_blank(prompt):
    rows = np.frombuffer(screen.render_prompt(prompt, (396, 100)), np.uint8).reshape(100, 50)

    assert (rows[40:66] == 0xFF).all()
    assert (rows[85:] != 0xFF).any()
