"""Spec validation, and the consistency of MATCHES with the udev rules and the manual."""

import pytest

from firmware_bridge.catalogue import DRIVERS, MATCHES, parse_validated_spec
from firmware_bridge.driver import Driver
from firmware_bridge.errors import InvalidSpecError


@pytest.mark.parametrize(
    ("spec", "expected_remedy"),
    [
        ("", "give auto"),
        ("/dev/ttyUSB0", "DRIVER:DEVICE"),
        ("topaz:", "DRIVER:DEVICE"),
        ("topas:/dev/x", "use one of topaz"),
        ("topaz:/dev/x,speed=1", "use one of baud"),
        ("topaz:/dev/x,baud=fast", "such as 19200"),
        ("topaz:/dev/x,rate=nan", "from 10 to 1000"),
        ("hid:/dev/x,size=100", "WIDTHxHEIGHT"),
        ("hid:/dev/x,baud=9600", "use one of pause"),
        ("hid:/dev/x,mouse=on", "add size="),
    ],
)
def test_invalid_spec_raises_with_remedy(spec, expected_remedy):
    with pytest.raises(InvalidSpecError) as raised:
        parse_validated_spec(spec)

    assert expected_remedy in raised.value.remedy


def test_manual_lists_every_driver(request):
    manual = (request.config.rootpath / "docs/pads.md").read_text()

    assert [name for name in DRIVERS if f"`{name}`" not in manual] == []


def test_udev_rules_cover_every_supported_vendor(request):
    rules = (request.config.rootpath / "systemd/70-padsign-pads.rules").read_text().lower()

    for match in MATCHES:
        if isinstance(match.driver, Driver):
            assert match.usb_id[:4] in rules
