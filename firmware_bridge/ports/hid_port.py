"""Accesses a HID device through hidapi."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from firmware_bridge.driver import READ_TIMEOUT_S
from firmware_bridge.errors import (
    DeviceNodeMissingError,
    PadBusyError,
    PadDisconnectedError,
    PadError,
    PadPermissionError,
    ReportQueueOverflowError,
    ReportRejectedError,
)

_MAX_REPORT_BYTES = 4096


@dataclass(frozen=True, slots=True)
class HidBackend:
    name: str
    module_name: str
    queue_capacity: int  # the number of unread reports beyond which it silently drops some
    udev_match_template: str  # takes the vendor id and the product id

    def load_module(self) -> ModuleType | None:
        try:
            module = importlib.import_module(self.module_name)
        except ImportError:
            return None
        # An unrelated package is also named hid.
        return module if hasattr(module, "device") else None


HIDRAW = HidBackend(
    "hidraw", "hidraw", 63, 'SUBSYSTEM=="hidraw", ATTRS{idVendor}=="%s", ATTRS{idProduct}=="%s"'
)
LIBUSB = HidBackend(
    "libusb", "hid", 30, 'SUBSYSTEM=="usb", ATTR{idVendor}=="%s", ATTR{idProduct}=="%s"'
)
NATIVE = HidBackend("native", "hid", 30, "")  # on Windows and macOS


@dataclass(frozen=True, slots=True)
class HidAddress:
    """A device path and the backend that listed it, which is the only one that can open it."""

    backend: HidBackend
    path: str
    node: Path | None  # the device node whose permissions control access
    usb_id: str  # such as 056a:00a8

    def get_access_error(self) -> PadError | None:
        """Return the error that prevents opening the device. hidapi does not report the cause."""
        if self.node is None or os.access(self.node, os.R_OK | os.W_OK):
            return None
        if not self.node.exists():
            return DeviceNodeMissingError(str(self.node))
        udev_match = self.backend.udev_match_template % tuple(self.usb_id.split(":"))
        return PadPermissionError(
            f"no permission to open {self.node} ({self.backend.name} backend)",
            "put this user in the group plugdev, add the udev rule "
            f'`{udev_match}, GROUP="plugdev", MODE="0660"` and plug the pad in again',
        )


class HidPort:
    def __init__(self, address: HidAddress) -> None:
        self.name = f"{address.path} ({address.backend.name} backend)"
        self._queue_capacity = address.backend.queue_capacity
        module = address.backend.load_module()
        assert module is not None  # the module listed this address
        self._device = module.device()
        try:
            self._device.open_path(os.fsencode(address.path))
        except OSError as error:
            raise address.get_access_error() or PadBusyError(self.name) from error
        self._device.set_nonblocking(1)  # otherwise a read without a timeout blocks indefinitely

    def read(self) -> list[bytes]:
        reports: list[bytes] = []
        try:
            report = self._device.read(_MAX_REPORT_BYTES, round(READ_TIMEOUT_S * 1000))
            while report:
                reports.append(bytes(report))
                if len(reports) >= self._queue_capacity:
                    raise ReportQueueOverflowError(reports)
                report = self._device.read(_MAX_REPORT_BYTES)
        except OSError as error:
            raise PadDisconnectedError(self.name) from error
        return reports

    def write(self, data: bytes) -> None:
        if self._device.send_feature_report(data) < 0:
            raise self._create_report_error(data[0])

    def get_feature_report(self, report_id: int, length: int) -> bytes:
        try:
            return bytes(self._device.get_feature_report(report_id, length))
        except OSError as error:
            raise self._create_report_error(report_id) from error

    def read_descriptor(self) -> bytes:
        try:
            return bytes(self._device.get_report_descriptor())
        except OSError as error:
            raise PadDisconnectedError(self.name) from error

    def close(self) -> None:
        self._device.close()

    def _create_report_error(self, report_id: int) -> PadError:
        """hidapi reports a rejection and a disconnection alike, so distinguish them by reading."""
        try:
            self._device.read(_MAX_REPORT_BYTES)
        except OSError:
            return PadDisconnectedError(self.name)
        return ReportRejectedError(self.name, report_id)
