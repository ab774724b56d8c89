"""Device discovery, device selection and connection errors, on a fake USB bus."""

import os
import sys

import pytest

from firmware_bridge.connection import connect_pad
from firmware_bridge.discovery import list_attached_devices
from firmware_bridge.driver import PenState
from firmware_bridge.emulation import playback
from firmware_bridge.errors import (
    DeviceNodeMissingError,
    PadBusyError,
    PadPermissionError,
    UnsupportedDeviceError,
)
from firmware_bridge.pads.epad import EpadEmulator
from firmware_bridge.pads.hid_pen import HidPenEmulator
from firmware_bridge.pads.stu import StuEmulator
from firmware_bridge.spec import parse_spec
from tests.helpers.pads import (
    RELATIVE_MOUSE_DESCRIPTOR,
    TEST_POINT_COUNT,
    TEST_RATE_HZ,
    add_timestamps,
    capture_signature,
    generate_test_poses,
    get_connection_problem,
    open_emulator_host,
    open_reader,
)


def test_pad_without_hidraw_node_is_read_through_libusb(usb_bus):
    emulator = StuEmulator()
    device = usb_bus.attach_without_node("056a:00a5", emulator)

    def send_signature():
        poses = generate_test_poses(emulator)
        poses += playback.generate_tap_poses(emulator.get_ok_button(), TEST_RATE_HZ)
        for t_ms, pose in add_timestamps(10, poses):
            device.send_reports(emulator.encode(PenState(t_ms, *pose)))

    with open_reader("auto") as reader:
        assert capture_signature(reader, send_signature).point_count == TEST_POINT_COUNT


def test_pad_unreachable_through_libusb_is_named_in_problem(usb_bus):
    usb_bus.attach_without_node("056a:00a5")

    problem = get_connection_problem("auto")

    assert "STU-530 is on the USB bus" in problem
    assert "kernel driver" in problem


def test_unopenable_device_with_access_raises_busy(usb_bus):
    usb_bus.attach_hid_device("056a:00a8", StuEmulator()).is_openable = False

    with pytest.raises(PadBusyError):
        connect_pad(parse_spec("auto"))


def test_hidraw_device_without_access_raises_with_udev_rule(usb_bus, monkeypatch):
    device = usb_bus.attach_hid_device("056a:00a8", StuEmulator())
    monkeypatch.setattr(os, "access", lambda *_: False)

    with pytest.raises(PadPermissionError) as raised:
        connect_pad(parse_spec("auto"))

    assert device.path in raised.value.cause
    assert '"hidraw", ATTRS{idVendor}=="056a", ATTRS{idProduct}=="00a8"' in raised.value.remedy


def test_libusb_device_without_access_raises_with_udev_rule(usb_bus, monkeypatch):
    usb_bus.attach_without_node("056a:00a5", StuEmulator())
    monkeypatch.setattr(os, "access", lambda *_: False)

    with pytest.raises(PadPermissionError) as raised:
        connect_pad(parse_spec("auto"))

    assert "bus/usb/001/007 (libusb backend)" in raised.value.cause
    assert 'SUBSYSTEM=="usb", ATTR{idVendor}=="056a"' in raised.value.remedy


def test_deleted_device_node_raises_node_missing(usb_bus):
    usb_bus.attach_hid_device("056a:00a8", StuEmulator())
    (usb_bus.root / "dev/hidraw0").unlink()

    with pytest.raises(DeviceNodeMissingError):
        connect_pad(parse_spec("auto"))


def test_decimal_usb_id_lists_attached_devices(usb_bus):
    usb_bus.attach_hid_device("056a:00a8", StuEmulator())

    problem = get_connection_problem("stu:1386:168")

    assert "hexadecimal). Attached: 056a:00a8 Wacom STU-540" in problem


def test_usb_id_without_padding_in_any_case_connects(usb_bus):
    usb_bus.attach_hid_device("056a:00a8", StuEmulator())

    assert get_connection_problem("stu:56A:a8") is None


def test_path_is_opened_only_by_backend_that_listed_it(usb_bus):
    libusb_device = usb_bus.attach_without_node("056a:00a8", StuEmulator())
    hidraw_device = usb_bus.attach_hid_device("056a:00a8", StuEmulator())

    assert [device.backend for device in list_attached_devices()] == ["hidraw"]
    with open_reader(f"stu:{hidraw_device.path}"):
        assert hidraw_device.handle_count == 1
        assert libusb_device.handle_count == 0


def test_hidraw_backend_installed_as_module_hid_connects(usb_bus, monkeypatch):
    usb_bus.attach_hid_device("056a:00a8", StuEmulator())
    monkeypatch.setitem(sys.modules, "hid", sys.modules["hidraw"])
    monkeypatch.setitem(sys.modules, "hidraw", None)

    assert get_connection_problem("auto") is None


def test_auto_never_opens_unknown_devices(usb_bus):
    mouse_emulator = HidPenEmulator()
    mouse_emulator.descriptor = RELATIVE_MOUSE_DESCRIPTOR
    mouse = usb_bus.attach_hid_device("f000:0002", mouse_emulator)
    with open_emulator_host("topaz") as modem:
        usb_bus.attach_serial_port(modem.spec.device, "A50285BI")

        with open_reader("auto") as reader, open_reader(modem.spec) as modem_reader:
            assert "Attached: 0403:6001 FT232R, f000:0002 Acme device" in reader.status.problem
            assert mouse.handle_count == 0
            assert modem_reader.status.connected


def test_auto_prefers_supported_pad_to_hid_pen_and_unsupported_pad(usb_bus):
    usb_bus.attach_hid_device("f000:0001", HidPenEmulator())
    usb_bus.attach_hid_device("2133:0001", HidPenEmulator())
    usb_bus.attach_hid_device("04df:0012", EpadEmulator())

    with open_reader("auto") as reader:
        assert reader.status.model == "ePadLink ePad"


@pytest.mark.parametrize(
    ("usb_id", "model"),
    [
        ("056a:00a9", "STU-541"),
        ("056a:00ac", "unknown Wacom STU"),
        ("2133:0018", "signotec"),
        ("22c9:0601", "StepOver"),
        ("1690:2001", "StepOver"),
        ("06a8:0042", "Topaz"),
        ("04df:0030", "ePad with an LCD"),
    ],
)
def test_unsupported_pad_is_rejected_with_model_and_alternatives(usb_bus, usb_id, model):
    device = usb_bus.attach_hid_device(usb_id, HidPenEmulator())

    for spec in ("auto", f"hid:{usb_id}"):
        with open_reader(spec) as reader, pytest.raises(UnsupportedDeviceError) as raised:
            capture_signature(reader)
        assert model in raised.value.cause
        assert "Wacom STU-430" in raised.value.remedy
    assert device.handle_count == 0
