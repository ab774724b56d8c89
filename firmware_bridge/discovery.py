"""Lists the attached devices from the operating system's listings, without opening any."""

import os
import sys
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from serial.tools import list_ports

from firmware_bridge.catalogue import DeviceMatch, find_match
from firmware_bridge.driver import Driver
from firmware_bridge.errors import PadError, PortOpenError, UnsupportedDeviceError
from firmware_bridge.pads.hid_pen import HID_PEN, PEN_APPLICATIONS, find_pointer_layouts
from firmware_bridge.ports.hid_port import HIDRAW, LIBUSB, NATIVE, HidAddress, HidBackend
from firmware_bridge.ports.serial_port import create_permission_error

SYSFS_ROOT = Path("/sys")
DEV_ROOT = Path("/dev")

_HidapiEntry = dict[str, Any]  # one item of hidapi's enumerate()


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    usb_id: str  # such as 056a:00a8
    name: str
    match: DeviceMatch | None  # None if the device is not known to be a pad
    address: HidAddress | str | None  # a str is a serial port's path; None if it cannot be opened

    @property
    def path(self) -> str | None:
        return self.address.path if isinstance(self.address, HidAddress) else self.address

    @property
    def backend(self) -> str | None:
        if isinstance(self.address, HidAddress):
            return self.address.backend.name
        return "serial" if self.address else None

    @property
    def settings(self) -> tuple[str, ...]:
        return self.match.settings if self.match else ()

    def require_driver(self) -> Driver:
        """Return the device's driver, or raise the PadError that prevents its use."""
        if self.match is None:
            raise UnsupportedDeviceError(
                "not known to be a pad, so it is not opened",
                f"if it is one, name it with --pad DRIVER:{self.path}",
            )
        driver = self.match.require_driver()
        if self.address is None:
            raise PortOpenError(
                f"the {self.name} is on the USB bus but has no device node: a kernel driver is "
                "missing or has claimed it, or the Python package hidapi is not installed",
                "see `dmesg`, and for a Wacom pad try `modprobe -r wacom`",
            )
        if isinstance(self.address, HidAddress):
            if error := self.address.get_access_error():
                raise error
        elif Path(self.address).exists() and not os.access(self.address, os.R_OK | os.W_OK):
            raise create_permission_error(self.address)
        return driver


def list_attached_devices() -> list[DeviceInfo]:
    """List HID devices and USB serial ports: signature pads, then HID pens, then the rest."""
    devices = [*_find_serial_ports(), *_find_hid_devices()]
    devices += _find_pads_without_node({device.usb_id for device in devices})
    return sorted(devices, key=_get_preference_rank)


def _get_preference_rank(device: DeviceInfo) -> int:
    if device.match is None:
        return 2
    return 1 if device.match.driver is HID_PEN else 0


def _find_serial_ports() -> Iterator[DeviceInfo]:
    for port in list_ports.comports():
        if port.vid is None or port.pid is None:
            continue
        usb_id = _format_usb_id(port.vid, port.pid)
        match = find_match(usb_id, port.serial_number or "")
        if match and isinstance(match.driver, Driver) and not match.driver.serial_configs:
            match = None  # a HID pad in serial mode needs an explicit spec
        name = match.model if match else port.product or "serial port"
        yield DeviceInfo(usb_id, name, match, port.device)


def _find_hid_devices() -> Iterator[DeviceInfo]:
    backend = HIDRAW if sys.platform == "linux" else NATIVE
    if backend is HIDRAW and not HIDRAW.load_module():
        backend = replace(HIDRAW, module_name="hid")  # some distributions build hidapi this way
    entries_by_path: dict[str, list[_HidapiEntry]] = {}  # hidapi lists each collection separately
    for entry in _enumerate_entries(backend):
        path = os.fsdecode(entry["path"])
        if backend is NATIVE or Path(path).name.startswith("hidraw"):
            entries_by_path.setdefault(path, []).append(entry)
    for path, entries in entries_by_path.items():
        usb_id = _format_usb_id(entries[0]["vendor_id"], entries[0]["product_id"])
        name = entries[0]["product_string"] or f"HID device {usb_id}"
        match = find_match(usb_id)
        if match is None and _is_pen_declared(path, entries):
            match = DeviceMatch(usb_id, name, HID_PEN)
        node = None if backend is NATIVE else Path(path)
        address = HidAddress(backend, path, node, usb_id)
        yield DeviceInfo(usb_id, match.model if match else name, match, address)


def _is_pen_declared(path: str, entries: list[_HidapiEntry]) -> bool:
    descriptor_path = SYSFS_ROOT / "class/hidraw" / Path(path).name / "device/report_descriptor"
    try:
        return bool(find_pointer_layouts(descriptor_path.read_bytes()).pens)
    except PadError:
        return False
    except OSError:
        applications = (entry["usage_page"] << 16 | entry["usage"] for entry in entries)
        return any(application in PEN_APPLICATIONS for application in applications)


def _find_pads_without_node(listed_usb_ids: set[str]) -> Iterator[DeviceInfo]:
    """Find pads that a kernel driver claimed but failed to probe. libusb may still open them."""
    for directory in sorted((SYSFS_ROOT / "bus/usb/devices").glob("*")):
        try:
            vendor_id, product_id, bus_number, device_number = (
                (directory / name).read_text().strip()
                for name in ("idVendor", "idProduct", "busnum", "devnum")
            )
        except OSError:  # it is an interface, or the device was just unplugged
            continue
        usb_id = f"{vendor_id}:{product_id}"
        match = find_match(usb_id)
        if usb_id in listed_usb_ids or not match:
            continue
        address = None
        if entries := _enumerate_entries(LIBUSB, int(vendor_id, 16), int(product_id, 16)):
            node = DEV_ROOT / f"bus/usb/{int(bus_number):03}/{int(device_number):03}"
            address = HidAddress(LIBUSB, os.fsdecode(entries[0]["path"]), node, usb_id)
        yield DeviceInfo(usb_id, match.model, match, address)


def _enumerate_entries(
    backend: HidBackend, vendor_id: int = 0, product_id: int = 0
) -> list[_HidapiEntry]:
    """An id of 0 matches any device."""
    module = backend.load_module()
    return list(module.enumerate(vendor_id, product_id)) if module else []


def _format_usb_id(vendor_id: int, product_id: int) -> str:
    return f"{vendor_id:04x}:{product_id:04x}"
