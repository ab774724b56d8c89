"""The reader thread with emulated pads, including faults that users of real pads have reported."""

import errno
import logging
import threading
from copy import replace

import numpy as np
import pytest
import serial

from firmware_bridge.catalogue import DRIVERS
from firmware_bridge.emulation import playback
from firmware_bridge.errors import (
    CaptureFailure,
    CaptureInProgressError,
    PadBusyError,
    PadCancelledError,
    PadDisconnectedError,
    PadNotFoundError,
    ProtocolMismatchError,
)
from firmware_bridge.pads.hid_pen import HidPenEmulator
from firmware_bridge.pads.line import encode_line
from firmware_bridge.pads.stu import StuEmulator
from firmware_bridge.ports.hid_port import HIDRAW
from tests.helpers.pads import (
    TEST_POINT_COUNT,
    TEST_RATE_HZ,
    assert_capture_fails,
    capture_signature,
    capture_test_signature,
    create_test_signature,
    encode_stroke,
    generate_test_poses,
    open_emulator_host,
    open_reader,
    wait_until,
)

FOREIGN_DATA = bytes.fromhex("e0 33 39 00 17 1e 40") * 20


def assert_same_shape(actual, expected):
    assert actual.xy - actual.xy[0] == pytest.approx(expected.xy - expected.xy[0], abs=0.1)


@pytest.mark.parametrize("driver_name", DRIVERS)
def test_played_signature_is_captured_unchanged_by_successive_readers(driver_name):
    expected = create_test_signature()
    with open_emulator_host(driver_name) as host:
        for _ in range(2):
            with open_reader(host.spec) as reader:
                signature = capture_test_signature(reader, host)

            assert signature.in_mm
            assert_same_shape(signature, expected)
            assert signature.t_ms == pytest.approx(expected.t_ms)
            assert signature.stroke.tolist() == expected.stroke.tolist()
            assert signature.pressure.tolist() == expected.pressure.tolist()


def test_paced_signature_without_further_reports_ends_after_pause():
    expected = replace(create_test_signature(), t_ms=10.0 * np.arange(TEST_POINT_COUNT))
    with open_emulator_host("topaz", paced=True) as host, open_reader(host.spec) as reader:
        poses = playback.generate_signature_poses(expected, host.emulator, TEST_RATE_HZ)

        signature = capture_signature(reader, lambda: host.move_pen(poses))

    assert_same_shape(signature, expected)
    assert (np.diff(signature.t_ms) > 0).all()


@pytest.mark.parametrize("driver_name", ["topaz", "stu", "hid"])
def test_samples_from_before_request_are_discarded(driver_name):
    stale_signature = replace(create_test_signature(), pressure=np.full(TEST_POINT_COUNT, 5.0))
    with open_emulator_host(driver_name) as host, open_reader(host.spec) as reader:
        for _ in range(5):
            host.play(stale_signature)

        assert capture_test_signature(reader, host).pressure.min() == 30


def test_partial_first_packet_and_brief_noise_lose_no_points():
    with open_emulator_host("topaz") as host, open_reader(host.spec) as reader:
        poses = generate_test_poses(host.emulator)

        def send_signature():
            host.write(b"\x0b\x04")
            host.move_pen(poses[:40])
            host.write(b"\xff\x13\x80")
            host.move_pen(poses[40:] + playback.generate_hover_poses(2100, TEST_RATE_HZ))

        assert capture_signature(reader, send_signature).point_count == TEST_POINT_COUNT


def test_capture_without_input_times_out():
    with (
        open_emulator_host("topaz") as host,
        open_reader(f"{host.spec},wait=0.1") as reader,
        assert_capture_fails(CaptureFailure.TIMEOUT),
    ):
        capture_signature(reader)


def test_cancelled_capture_leaves_reader_usable():
    cancel = threading.Event()
    with open_emulator_host("topaz") as host, open_reader(host.spec) as reader:
        with pytest.raises(PadCancelledError):
            capture_signature(reader, cancel.set, cancel=cancel)

        assert capture_test_signature(reader, host).point_count == TEST_POINT_COUNT


def test_concurrent_capture_raises_in_progress():
    with (
        open_emulator_host("topaz") as host,
        open_reader(host.spec) as reader,
        pytest.raises(CaptureInProgressError),
    ):
        capture_signature(reader, lambda: capture_signature(reader))


def test_clear_then_ok_key_returns_only_second_signature():
    with open_emulator_host("line") as host, open_reader(host.spec) as reader:

        def send_signatures():
            for key_name in ("CLEAR", "OK"):
                host.move_pen(generate_test_poses(host.emulator))
                host.write(encode_line(key_name))

        assert capture_signature(reader, send_signatures).point_count == TEST_POINT_COUNT


def test_reader_started_without_pad_connects_when_one_is_attached(usb_bus):
    with open_reader("auto") as reader:
        with pytest.raises(PadNotFoundError):
            capture_signature(reader)

        usb_bus.attach_hid_device("f000:0001", HidPenEmulator())

        wait_until(lambda: reader.status.connected)
        assert reader.status.model == "Acme device"


def test_wrong_protocol_is_reported_with_serial_settings(caplog):
    with open_emulator_host("topaz") as host, open_reader(host.spec) as reader:
        with pytest.raises(ProtocolMismatchError, match="at 19200 8O1: data is arriving"):
            capture_signature(reader, lambda: host.write(FOREIGN_DATA))

        wait_until(lambda: reader.status.problem)
        assert "not the Topaz protocol" in reader.status.problem
    assert caplog.messages == ["pad fault: protocol_mismatch"]


def test_each_connection_state_is_logged_once(usb_bus, caplog):
    caplog.set_level(logging.INFO, "firmware_bridge")

    with open_reader("auto") as reader:
        for _ in range(3):  # each request causes a connection attempt
            with pytest.raises(PadNotFoundError):
                capture_signature(reader)
        device = usb_bus.attach_hid_device("f000:0001", HidPenEmulator())
        with pytest.raises(PadDisconnectedError):
            capture_signature(reader, lambda: setattr(device, "is_plugged", False))

    assert caplog.messages[:3] == [
        "pad unavailable: pad_not_found",
        "pad connected: Acme device",
        "pad unavailable: pad_disconnected",
    ]
    assert caplog.messages.count("pad unavailable: pad_disconnected") == 1


def test_second_reader_of_serial_port_raises_busy(monkeypatch):
    monkeypatch.setattr("firmware_bridge.reader.BUSY_TIMEOUT_S", 0.3)
    with (
        open_emulator_host("topaz") as host,
        open_reader(host.spec) as first_reader,
        open_reader(host.spec) as second_reader,
    ):
        with pytest.raises(PadBusyError):
            capture_signature(second_reader)

        assert capture_test_signature(first_reader, host).point_count == TEST_POINT_COUNT


def test_capture_waits_for_temporarily_busy_port(monkeypatch):
    pending_errnos = [errno.EBUSY] * 3
    original_open = serial.Serial.open

    def open_busy_port(port):
        if pending_errnos:
            raise serial.SerialException(pending_errnos.pop(), "could not open port")
        original_open(port)

    monkeypatch.setattr(serial.Serial, "open", open_busy_port)
    with open_emulator_host("topaz") as host, open_reader(host.spec) as reader:
        assert capture_test_signature(reader, host).point_count == TEST_POINT_COUNT


def test_serial_pad_unplugged_during_stroke_fails_capture_and_reconnects(usb_bus):
    with open_emulator_host("topaz") as first_host, open_emulator_host("topaz") as second_host:
        usb_bus.attach_serial_port(first_host.spec.device, "TOPAZBSB")

        def disconnect_during_stroke():
            # The padding exceeds the pty's buffer, so the stroke has been read when this returns.
            first_host.write(b"".join(encode_stroke("topaz", 50)) + b"\xcc\0\0\0\0" * 20_000)
            usb_bus.serial_ports.clear()
            first_host.close()

        with open_reader("auto,rate=100") as reader:
            with assert_capture_fails(CaptureFailure.UNPLUGGED):
                capture_signature(reader, disconnect_during_stroke)
            assert not reader.status.connected

            usb_bus.attach_serial_port(second_host.spec.device, "TOPAZBSB")
            assert capture_test_signature(reader, second_host).point_count == TEST_POINT_COUNT


def test_hid_pad_unplugged_during_stroke_is_closed_and_reconnects(usb_bus):
    device = usb_bus.attach_hid_device("056a:00a4", StuEmulator())

    def disconnect_during_stroke():
        device.send_reports(encode_stroke("stu", 30))
        wait_until(device.report_queue.empty)
        device.is_plugged = False

    with open_reader("auto") as reader:
        with assert_capture_fails(CaptureFailure.UNPLUGGED):
            capture_signature(reader, disconnect_during_stroke)
        wait_until(lambda: device.handle_count == 0)

        usb_bus.attach_hid_device("056a:00a4", StuEmulator())
        wait_until(lambda: reader.status.connected)


def test_full_kernel_queue_fails_with_reports_lost(usb_bus):
    device = usb_bus.attach_hid_device("f000:0001", HidPenEmulator())
    reports = encode_stroke("hid", HIDRAW.queue_capacity)

    with open_reader("auto") as reader, assert_capture_fails(CaptureFailure.REPORTS_LOST):
        capture_signature(reader, lambda: device.report_queue.queue.extend(reports))


def test_early_start_is_detected_despite_full_kernel_queue(usb_bus):
    device = usb_bus.attach_hid_device("f000:0001", HidPenEmulator())
    with open_reader("auto,pause=0.3") as reader:
        device.report_queue.queue.extend(encode_stroke("hid", HIDRAW.queue_capacity))

        with assert_capture_fails(CaptureFailure.STARTED_EARLY):
            capture_signature(reader, lambda: device.send_reports(encode_stroke("hid", 50)))
