"""The registry of drivers, and the table that maps USB ids to them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from firmware_bridge.driver import Driver
from firmware_bridge.errors import InvalidSpecError, UnsupportedDeviceError
from firmware_bridge.pads.epad import EPAD
from firmware_bridge.pads.hid_pen import HID_PEN
from firmware_bridge.pads.isdv4 import ISDV4
from firmware_bridge.pads.line import LINE
from firmware_bridge.pads.stu import STU, STU_SERIAL
from firmware_bridge.pads.topaz import TOPAZ, TOPAZ_HID
from firmware_bridge.spec import AUTO, REPLAY, PadSpec, parse_spec

DRIVERS = {
    driver.name: driver
    for driver in (TOPAZ, TOPAZ_HID, STU, STU_SERIAL, EPAD, HID_PEN, ISDV4, LINE)
}

_COMMON_OPTION_NAMES = ("pause", "wait", "rate", "pressure")
_SERIAL_OPTION_NAMES = ("baud", "frame")

_CLOSED_PROTOCOL = "its protocol is closed"
_UNKNOWN_PROTOCOL = "its protocol is not known"
_ENCRYPTED_DATA = "it encrypts its pen data"


@dataclass(frozen=True, slots=True)
class DeviceMatch:
    usb_id: str  # an fnmatch pattern
    model: str
    driver: Driver | str  # a str is the reason why the model is unsupported
    serial_number: str = "*"  # an fnmatch pattern
    settings: tuple[str, ...] = ()  # defaults for PadSpec.settings

    def require_driver(self) -> Driver:
        if isinstance(self.driver, str):
            raise UnsupportedDeviceError(
                f"the {self.model} is not supported: {self.driver}",
                "use a Wacom STU-430, -530 or -540, a Topaz pad or a standard HID pen instead",
            )
        return self.driver


MATCHES = (
    DeviceMatch("056a:00a1", "Wacom STU-500", STU),
    DeviceMatch("056a:00a2", "Wacom STU-300", STU),
    DeviceMatch("056a:00a3", "Wacom STU-520A", STU),
    DeviceMatch("056a:00a4", "Wacom STU-430", STU),
    DeviceMatch("056a:00a5", "Wacom STU-530", STU),
    DeviceMatch("056a:00a6", "Wacom STU-430V", STU),
    DeviceMatch("056a:00a7", "Wacom STU-530V", STU),
    DeviceMatch("056a:00a8", "Wacom STU-540", STU),
    DeviceMatch("056a:00a9", "Wacom STU-541", "it communicates only over TLS"),
    DeviceMatch("056a:00a[a-f]", "unknown Wacom STU", _UNKNOWN_PROTOCOL),
    DeviceMatch("0403:6001", "Topaz", TOPAZ, "TOPAZ*"),
    DeviceMatch("0403:*", "Topaz", TOPAZ, "eSign*", ("baud=115200", "frame=8N1")),
    DeviceMatch("06a8:0043", "Topaz HID", TOPAZ_HID),
    DeviceMatch("06a8:0042", "older Topaz SignatureGem 1x5", _UNKNOWN_PROTOCOL),
    DeviceMatch("04df:0012", "ePadLink ePad", EPAD),
    DeviceMatch("04df:0030", "ePadLink ePad with an LCD", _UNKNOWN_PROTOCOL),
    DeviceMatch("2133:*", "signotec pad", _CLOSED_PROTOCOL),
    DeviceMatch("22c9:*", "StepOver pad", _ENCRYPTED_DATA),
    DeviceMatch("1690:200[01]", "StepOver naturaSign pad", _ENCRYPTED_DATA),
    DeviceMatch("268e:*", "StepOver pad sold by Xyzmo", _ENCRYPTED_DATA),
)


def find_match(usb_id: str, serial_number: str = "") -> DeviceMatch | None:
    for match in MATCHES:
        if fnmatchcase(usb_id, match.usb_id) and fnmatchcase(serial_number, match.serial_number):
            return match
    return None


def find_driver(name: str) -> Driver:
    if name not in DRIVERS:
        raise InvalidSpecError(f"unknown pad driver {name!r}", f"use one of {', '.join(DRIVERS)}")
    return DRIVERS[name]


def parse_validated_spec(text: str) -> PadSpec:
    """Parse a pad spec, and reject an unknown driver or an option that the driver cannot use."""
    spec = parse_spec(text)
    options = spec.options
    if spec.driver == REPLAY or spec.driver == spec.device == AUTO:
        return spec
    driver = find_driver(spec.driver)
    option_names = _COMMON_OPTION_NAMES + driver.option_names
    if driver.serial_configs:
        option_names += _SERIAL_OPTION_NAMES
    for setting in spec.settings:
        if setting.partition("=")[0] not in option_names:
            raise InvalidSpecError(
                f"the driver {driver.name} does not accept {setting}",
                f"use one of {', '.join(option_names)}",
            )
    if options.mouse and not options.size_mm:
        raise InvalidSpecError(
            "mouse=on requires the option size", "add size=WIDTHxHEIGHT in millimetres"
        )
    return spec
