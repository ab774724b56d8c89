"""A fake USB bus: hidapi's two modules, pyserial's port listing and sysfs."""

import os
import queue
import sys
from types import SimpleNamespace

import pytest
from serial.tools import list_ports

from firmware_bridge import discovery


class FakeHidDevice:
    def __init__(self, path, usb_id, emulator):
        self.path = path
        self.usb_id = usb_id
        self.emulator = emulator
        self.report_queue = queue.Queue()
        self.is_plugged = True
        self.is_openable = True
        self.handle_count = 0

    def send_reports(self, reports):
        """End the read after each report, so that the kernel's queue never appears full."""
        for report in reports:
            self.report_queue.put(report)
            self.report_queue.put(b"")


class FakeHidHandle:
    """Emulates the class `device` of hidapi 0.16."""

    def __init__(self, devices):
        self._devices = devices
        self._device = None
        self._is_blocking = True

    def open_path(self, path):
        matches = (device for device in self._devices if os.fsencode(device.path) == path)
        self._device = next(matches, None)
        if not (self._device and self._device.is_plugged and self._device.is_openable):
            raise OSError("open failed")
        self._device.handle_count += 1

    def set_nonblocking(self, flag):
        self._is_blocking = not flag

    def read(self, max_length, timeout_ms=0):
        assert timeout_ms > 0 or not self._is_blocking, "this read would block indefinitely"
        if not self._device.is_plugged:
            raise OSError("read error")
        try:
            return list(self._device.report_queue.get(timeout=timeout_ms / 1000)[:max_length])
        except queue.Empty:
            return []

    def send_feature_report(self, data):
        if self._device.is_plugged and self._device.emulator.handle_command(data) == b"\x81\x00":
            return len(data)
        return -1

    def get_feature_report(self, report_id, max_length):
        reply = self._device.emulator.handle_command(bytes([0x80, report_id]))
        if not self._device.is_plugged or reply[0] != report_id:
            raise OSError("read error")
        return list(reply[:max_length])

    def get_report_descriptor(self):
        return list(self._device.emulator.descriptor)

    def close(self):
        self._device.handle_count -= 1


def create_hidapi_module(devices):
    def enumerate_devices(*requested_ids):
        entries = []
        for device in devices:
            vendor_id, product_id = (int(number, 16) for number in device.usb_id.split(":"))
            if device.is_plugged and requested_ids in ((0, 0), (vendor_id, product_id)):
                entry = {
                    "path": os.fsencode(device.path),
                    "vendor_id": vendor_id,
                    "product_id": product_id,
                    "product_string": "Acme device",
                    "usage_page": 1,
                    "usage": 2,
                }
                entries.append(entry)
        return entries

    return SimpleNamespace(enumerate=enumerate_devices, device=lambda: FakeHidHandle(devices))


class FakeUsbBus:
    def __init__(self, root):
        self.root = root
        self.hidraw_devices = []
        self.libusb_devices = []
        self.serial_ports = []

    def attach_hid_device(self, usb_id, emulator):
        name = f"hidraw{len(self.hidraw_devices)}"
        self._write_file(f"sys/class/hidraw/{name}/device/report_descriptor", emulator.descriptor)
        node = self._write_file(f"dev/{name}", b"")
        device = FakeHidDevice(str(node), usb_id, emulator)
        self.hidraw_devices.append(device)
        return device

    def attach_without_node(self, usb_id, emulator=None):
        """libusb lists the device only if it has an `emulator`."""
        vendor_id, product_id = usb_id.split(":")
        attributes = {"idVendor": vendor_id, "idProduct": product_id, "busnum": 1, "devnum": 7}
        for name, value in attributes.items():
            self._write_file(f"sys/bus/usb/devices/1-2/{name}", f"{value}\n".encode())
        self._write_file("dev/bus/usb/001/007", b"")
        device = FakeHidDevice("1-2:1.0", usb_id, emulator)
        if emulator:
            self.libusb_devices.append(device)
        return device

    def attach_serial_port(self, path, serial_number):
        port = SimpleNamespace(
            device=path, product="FT232R", vid=0x0403, pid=0x6001, serial_number=serial_number
        )
        self.serial_ports.append(port)

    def _write_file(self, relative_path, content):
        path = self.root / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path


@pytest.fixture
def usb_bus(tmp_path, monkeypatch):
    bus = FakeUsbBus(tmp_path)
    monkeypatch.setitem(sys.modules, "hidraw", create_hidapi_module(bus.hidraw_devices))
    monkeypatch.setitem(sys.modules, "hid", create_hidapi_module(bus.libusb_devices))
    monkeypatch.setattr(list_ports, "comports", lambda: list(bus.serial_ports))
    monkeypatch.setattr(discovery, "SYSFS_ROOT", tmp_path / "sys")
    monkeypatch.setattr(discovery, "DEV_ROOT", tmp_path / "dev")
    return bus
