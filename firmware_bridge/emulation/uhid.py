"""Runs a HID pad's emulator as a Linux kernel device, which udev and hidapi treat as real.

The event types and layouts are those of linux/uhid.h.
"""

import os
import struct
from errno import EIO
from pathlib import Path

from firmware_bridge.driver import Driver
from firmware_bridge.emulation.hosts import EmulatorHost
from firmware_bridge.errors import EmulationError
from firmware_bridge.ports.framed import GET_REPORT_ID, SUCCESS_REPLY
from firmware_bridge.spec import PadSpec

UHID_DEVICE = Path("/dev/uhid")
_UHID_GET_REPORT = 9
_UHID_GET_REPORT_REPLY = 10
_UHID_CREATE2 = 11
_UHID_INPUT2 = 12
_UHID_SET_REPORT = 13
_UHID_SET_REPORT_REPLY = 14
_EVENT_BYTES = 4380
_BUS_USB = 3
# event type, name, descriptor length, bus, vendor id, product id
_CREATE_HEADER = struct.Struct("=I128s64x64xHHII8x")
# event type, request id, report id, report length (for _UHID_SET_REPORT)
_REQUEST_HEADER = struct.Struct("=IIBxH")

# This id is reserved for tests. With its real id, an STU would be claimed by the kernel's wacom
# driver, which rejects a device that is not on a real USB bus.
_TEST_USB_ID = "1209:0001"
# Declares reports of plain bytes on a vendor-defined usage page.
_VENDOR_DESCRIPTOR_TEMPLATE = "0600ff 0901 a101 1500 26ff00 7508 {} c0"
# For each driver: the USB id, and the template's input items if the emulator has no descriptor.
_DEVICES_BY_DRIVER = {
    "hid": (_TEST_USB_ID, ""),
    "stu": (_TEST_USB_ID, "8501 9506 0901 8102 8534 950a 0901 8102"),
    "topaz-hid": ("06a8:0043", "9508 0901 8102"),
    "epad": ("04df:0012", "9506 0901 8102"),
}


class UhidEmulatorHost(EmulatorHost):
    """It is always paced, because the kernel drops reports that are not read in time."""

    def __init__(self, driver: Driver, *, rate_hz: float) -> None:
        if driver.name not in _DEVICES_BY_DRIVER:
            raise EmulationError(
                f"{driver.name} is a serial pad",
                f"with --uhid use --driver {', '.join(_DEVICES_BY_DRIVER)}",
            )
        super().__init__(driver, paced=True, rate_hz=rate_hz)
        usb_id, input_items = _DEVICES_BY_DRIVER[driver.name]
        self.spec = PadSpec(driver.name, usb_id)
        vendor_descriptor = bytes.fromhex(_VENDOR_DESCRIPTOR_TEMPLATE.format(input_items))
        descriptor = self.emulator.descriptor or vendor_descriptor
        name = f"Emulated {driver.model}".encode()
        vendor_id, product_id = (int(number, 16) for number in usb_id.split(":"))
        header = _CREATE_HEADER.pack(
            _UHID_CREATE2, name, len(descriptor), _BUS_USB, vendor_id, product_id
        )
        self._uhid_fd = open_uhid()
        self._write_event(header + descriptor)
        self._start_command_thread(self._uhid_fd)

    def send_reports(self, reports: list[bytes]) -> None:
        self._check_open()
        for report in reports:
            self._write_event(struct.pack("=IH", _UHID_INPUT2, len(report)) + report)

    def _write_event(self, event: bytes) -> None:
        os.write(self._uhid_fd, event)

    def _handle_input(self) -> None:
        event = os.read(self._uhid_fd, _EVENT_BYTES)
        event_type, request_id, report_id, report_length = _REQUEST_HEADER.unpack_from(event)
        if event_type == _UHID_GET_REPORT:
            reply = self.emulator.handle_command(bytes([GET_REPORT_ID, report_id]))
            error_code = 0 if reply[:1] == bytes([report_id]) else EIO
            header = struct.pack(
                "=IIHH", _UHID_GET_REPORT_REPLY, request_id, error_code, len(reply)
            )
            self._write_event(header + reply)
        elif event_type == _UHID_SET_REPORT:
            reply = self.emulator.handle_command(event[_REQUEST_HEADER.size :][:report_length])
            error_code = 0 if reply == SUCCESS_REPLY else EIO
            self._write_event(struct.pack("=IIH", _UHID_SET_REPORT_REPLY, request_id, error_code))

    def _close_descriptors(self) -> None:
        os.close(self._uhid_fd)


def open_uhid() -> int:
    try:
        return os.open(UHID_DEVICE, os.O_RDWR)
    except OSError as error:
        raise EmulationError(
            f"cannot open {UHID_DEVICE} ({error.strerror})",
            "--uhid needs Linux, root and the kernel's uhid module (`modprobe uhid`)",
        ) from None
