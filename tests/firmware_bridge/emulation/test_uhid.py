"""A socket pair replaces /dev/uhid here. tools/vm runs the same emulator on a real kernel."""

import errno
import socket
import struct
from contextlib import closing

import pytest

from firmware_bridge.catalogue import DRIVERS
from firmware_bridge.descriptor import parse_descriptor
from firmware_bridge.emulation import uhid
from firmware_bridge.errors import EmulationError

UHID_GET_REPORT = 9
UHID_CREATE2 = 11
UHID_INPUT2 = 12
UHID_SET_REPORT = 13
REQUEST_ID = 77
UNKNOWN_REPORT_ID = 0x55


@pytest.fixture
def kernel_socket(monkeypatch):
    kernel_socket, pad_socket = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    kernel_socket.settimeout(20)
    monkeypatch.setattr(uhid, "open_uhid", pad_socket.detach)
    with kernel_socket:
        yield kernel_socket


@pytest.fixture
def stu_host(kernel_socket):
    with open_uhid_host("stu") as host:
        kernel_socket.recv(8192)  # UHID_CREATE2
        yield host


def open_uhid_host(driver_name):
    return closing(uhid.UhidEmulatorHost(DRIVERS[driver_name], rate_hz=100))


def send_request(kernel_socket, event_type, report_id, report=b""):
    """Return the reply's error code and report."""
    header = struct.pack("=IIBBH", event_type, REQUEST_ID, report_id, 0, len(report))
    kernel_socket.send(header + report + bytes(99))
    reply = kernel_socket.recv(8192)
    reply_type, request_id, error_code = struct.unpack_from("=IIH", reply)
    assert reply_type == event_type + 1
    assert request_id == REQUEST_ID
    return error_code, reply[12:]


def test_create_event_has_usb_id_and_descriptor(kernel_socket):
    with open_uhid_host("epad"):
        event = kernel_socket.recv(8192)

    descriptor_length, bus, vendor_id, product_id = struct.unpack_from("=HHII", event, 260)
    assert (event[0], bus, vendor_id, product_id) == (UHID_CREATE2, 3, 0x04DF, 0x0012)
    assert len(event) == 280 + descriptor_length
    assert {field.report_id for field in parse_descriptor(event[280:])} == {0}


def test_pen_movement_sends_input_event(kernel_socket):
    expected_event = struct.pack("=IH", UHID_INPUT2, 6) + bytes.fromhex("20 0000 0000 05")
    with open_uhid_host("epad") as host:
        kernel_socket.recv(8192)

        host.move_pen([(0.0, 0.0, True, 5)])

        assert kernel_socket.recv(8192) == expected_event


def test_get_report_returns_emulator_reply(kernel_socket, stu_host):
    expected_report = b"\x08" + b"STU-430".ljust(16, b"\0")

    assert send_request(kernel_socket, UHID_GET_REPORT, 0x08) == (0, expected_report)


def test_set_report_reaches_emulator(kernel_socket, stu_host):
    error_code, _ = send_request(kernel_socket, UHID_SET_REPORT, 0x21, b"\x21\x01")

    assert error_code == 0
    assert stu_host.emulator.is_inking


@pytest.mark.parametrize("event_type", [UHID_GET_REPORT, UHID_SET_REPORT])
def test_unknown_report_returns_io_error(kernel_socket, stu_host, event_type):
    report = bytes([UNKNOWN_REPORT_ID, 1])

    error_code, _ = send_request(kernel_socket, event_type, UNKNOWN_REPORT_ID, report)

    assert error_code == errno.EIO


@pytest.mark.parametrize(
    ("driver_name", "expected_remedy"), [("topaz", "use --driver hid"), ("hid", "modprobe uhid")]
)
def test_serial_driver_or_missing_uhid_raises_with_remedy(
    monkeypatch, tmp_path, driver_name, expected_remedy
):
    monkeypatch.setattr(uhid, "UHID_DEVICE", tmp_path / "uhid")

    with pytest.raises(EmulationError, match=expected_remedy):
        open_uhid_host(driver_name)
