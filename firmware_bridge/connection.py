"""Resolves a pad spec to a device, opens the device and performs its handshake."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial

from firmware_bridge import discovery
from firmware_bridge.catalogue import find_driver
from firmware_bridge.discovery import DeviceInfo
from firmware_bridge.driver import (
    Decoder,
    Driver,
    HandshakeResult,
    PadScreen,
    Port,
    ReportPort,
    SerialConfig,
)
from firmware_bridge.errors import CommandRejectedError, PadError, PadNotFoundError
from firmware_bridge.ports.framed import TUNNEL_PREFIX, FramedPort, TunnelPort
from firmware_bridge.ports.hid_port import HidAddress, HidPort
from firmware_bridge.ports.serial_port import SerialPort
from firmware_bridge.spec import AUTO, PadSpec

_USB_ID_PATTERN = re.compile(r"([0-9a-f]{1,5}):([0-9a-f]{1,5})", re.IGNORECASE)
_TUNNEL_SERIAL_CONFIG = SerialConfig(115200)


@dataclass(frozen=True, slots=True)
class PadConnection:
    spec: PadSpec  # with the resolved driver and device
    model: str
    port: Port
    descriptor: bytes
    decoder: Decoder
    screen: PadScreen | None
    declares_pressure: bool

    def close(self) -> None:
        with closing(self.port), suppress(PadError):
            if self.screen:
                self.screen.restore_defaults()


def connect_pad(spec: PadSpec) -> PadConnection:
    """Open the first working device that matches `spec`, or raise the first device's error."""
    errors: list[PadError] = []
    for open_candidate in _generate_candidates(spec):
        try:
            return open_candidate()
        except PadError as error:
            errors.append(error)
    raise errors[0]


def _generate_candidates(spec: PadSpec) -> Iterator[Callable[[], PadConnection]]:
    """Yield a function that opens the device, for each device that matches `spec`."""
    driver = None if spec.driver == AUTO else find_driver(spec.driver)
    is_path = spec.device != AUTO and not _USB_ID_PATTERN.fullmatch(spec.device)
    if driver and is_path and (driver.serial_configs or spec.device.startswith(TUNNEL_PREFIX)):
        yield partial(_open_address, spec, driver, spec.device, driver.model)
        return
    for device in _find_matching_devices(spec, driver):
        yield partial(_open_attached_device, spec, driver, device)


def _find_matching_devices(spec: PadSpec, driver: Driver | None) -> list[DeviceInfo]:
    """Return at least one device, or raise PadNotFoundError."""
    devices = discovery.list_attached_devices()
    usb_id_match = _USB_ID_PATTERN.fullmatch(spec.device)
    if usb_id_match:
        target = f"{usb_id_match[1]:0>4}:{usb_id_match[2]:0>4}".lower()
        candidates = [device for device in devices if device.usb_id == target]
    elif spec.device != AUTO:
        target = spec.device
        paths = (target, os.path.realpath(target))
        candidates = [device for device in devices if device.path in paths]
    else:
        target = f"the driver {spec.driver}"
        candidates = [
            device for device in devices if device.match and driver in (None, device.match.driver)
        ]
    if driver:
        is_serial_driver = bool(driver.serial_configs)
        candidates = [
            device
            for device in candidates
            if not device.address or (device.backend == "serial") == is_serial_driver
        ]
    if candidates:
        return candidates

    device_names = dict.fromkeys(f"{device.usb_id} {device.name}" for device in devices)
    id_hint = " (ids are hexadecimal)" if usb_id_match else ""
    raise PadNotFoundError(
        "no pad found" if spec.driver == AUTO else f"no pad found for {target}",
        f"plug one in, or name it with --pad DRIVER:DEVICE{id_hint}. "
        f"Attached: {', '.join(device_names) or 'nothing'}",
    )


def _open_attached_device(
    spec: PadSpec, driver: Driver | None, device: DeviceInfo
) -> PadConnection:
    if device.match or driver is None:
        # This raises for an unsupported model, even if `spec` names a driver.
        matched_driver = device.require_driver()
        driver = driver or matched_driver
    assert device.address is not None  # otherwise require_driver has raised
    resolved_spec = PadSpec(driver.name, device.path or "", device.settings + spec.settings)
    return _open_address(resolved_spec, driver, device.address, device.name)


def _open_address(
    spec: PadSpec, driver: Driver, address: HidAddress | str, model: str
) -> PadConnection:
    if isinstance(address, HidAddress):
        hid_port = HidPort(address)
        return _perform_handshake(spec, driver, model, hid_port, hid_port)
    if driver.serial_configs:
        return _open_serial_pad(spec, driver, address, model)
    tunnel_port = TunnelPort(SerialPort(address.removeprefix(TUNNEL_PREFIX), _TUNNEL_SERIAL_CONFIG))
    return _perform_handshake(spec, driver, model, tunnel_port, tunnel_port)


def _open_serial_pad(spec: PadSpec, driver: Driver, path: str, model: str) -> PadConnection:
    """Try the driver's serial configurations in order, until a handshake succeeds."""
    options = spec.options
    configs = [
        SerialConfig(options.baud or config.baud, options.frame or config.frame)
        for config in driver.serial_configs
    ]
    errors = []
    for config in dict.fromkeys(configs):
        serial_port = SerialPort(path, config)
        framed_port = FramedPort(serial_port) if driver.is_framed else None
        if framed_port:
            serial_port.clear_dtr()  # an STU is known to work only with DTR low
        try:
            return _perform_handshake(spec, driver, model, framed_port or serial_port, framed_port)
        except CommandRejectedError as error:
            errors.append(error)
    raise errors[0]


def _perform_handshake(
    spec: PadSpec, driver: Driver, model: str, port: Port, report_port: ReportPort | None
) -> PadConnection:
    """`report_port` is `port` if that carries HID reports. The port is closed on failure."""
    with ExitStack() as cleanup:
        cleanup.callback(port.close)
        descriptor = b""
        if report_port and driver.needs_descriptor:
            descriptor = report_port.read_descriptor()
        if report_port and driver.hid_handshake:
            handshake = driver.hid_handshake(report_port)
        elif driver.serial_handshake:
            handshake = driver.serial_handshake(port)
        else:
            decoder = driver.decoder_factory(descriptor, spec.options)
            declares_pressure = driver.declares_pressure(descriptor, spec.options)
            handshake = HandshakeResult(model, decoder, declares_pressure=declares_pressure)
        cleanup.pop_all()
    return PadConnection(
        spec,
        handshake.model,
        port,
        descriptor,
        handshake.decoder,
        handshake.screen,
        handshake.declares_pressure,
    )
