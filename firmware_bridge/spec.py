"""Parses a pad spec: `auto`, `DRIVER:DEVICE[,option=value...]` or `replay:FILE`."""

import re
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from typing import Any

from firmware_bridge.errors import InvalidSpecError

AUTO = "auto"
REPLAY = "replay"


@dataclass(frozen=True, slots=True)
class PadOptions:
    baud: int | None = None
    frame: str | None = None  # data bits, parity and stop bits, such as 8O1
    dpi: float | None = None
    size_mm: tuple[float, float] | None = None
    mouse: bool = False  # read an absolute mouse as a pen
    pressure: bool | None = None  # whether the pad measures pressure; None means detect it
    rate_hz: float | None = None  # derive time from the sample count instead of measuring it
    pause_s: float | None = None
    wait_s: float | None = None
    device: int = 0  # the device number, in a recording of several devices


@dataclass(frozen=True, slots=True)
class PadSpec:
    driver: str
    device: str
    settings: tuple[str, ...] = ()  # `option=value` strings; the last value of an option applies

    def __str__(self) -> str:
        return ",".join((f"{self.driver}:{self.device}", *self.settings))

    @property
    def options(self) -> PadOptions:
        """The parsed `settings`. Raises InvalidSpecError."""
        options = PadOptions()
        for setting in self.settings:
            name, _, value_text = setting.partition("=")
            if name not in _OPTION_PARSERS:
                raise InvalidSpecError(
                    f"unknown pad option {name!r}", f"use one of {', '.join(_OPTION_PARSERS)}"
                )
            parser = _OPTION_PARSERS[name]
            try:
                value = parser.parse_value(value_text)
            except ValueError, KeyError:
                raise InvalidSpecError(
                    f"invalid pad option {setting!r}", f"give {name} as {parser.expected_format}"
                ) from None
            options = replace(options, **{parser.field_name: value})
        return options


def parse_spec(text: str) -> PadSpec:
    """A comma that is not followed by `option=` is part of the device path."""
    target, *settings = re.split(r",(?=\w+=)", text)
    if target == AUTO:
        target = f"{AUTO}:{AUTO}"
    driver, _, device = target.partition(":")
    if not driver or not device or "\0" in text:
        raise InvalidSpecError(
            f"cannot read the pad {text!r}",
            "give auto, DRIVER:DEVICE (such as topaz:/dev/ttyUSB0) or replay:FILE",
        )
    return PadSpec(driver, device, tuple(settings))


def _create_range_parser(
    minimum: float, maximum: float, value_type: type[float] = float
) -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        value = value_type(text)
        if not minimum <= value <= maximum:
            raise ValueError(text)
        return value

    return parse_number


def _parse_size_mm(text: str) -> tuple[float, float]:
    width_mm, height_mm = map(_create_range_parser(5, 2000), text.lower().split("x"))
    return width_mm, height_mm


def _parse_frame(text: str) -> str:
    if not re.fullmatch("[78][NEO][12]", text.upper()):
        raise ValueError(text)
    return text.upper()


def _parse_switch(text: str) -> bool:
    return {"on": True, "off": False}[text]


@dataclass(frozen=True, slots=True)
class _OptionParser:
    field_name: str  # in PadOptions
    parse_value: Callable[[str], Any]  # raises ValueError or KeyError
    expected_format: str


_OPTION_PARSERS = {
    "baud": _OptionParser(
        "baud", _create_range_parser(300, 4_000_000, int), "bits per second, such as 19200"
    ),
    "frame": _OptionParser("frame", _parse_frame, "data bits, parity and stop bits, such as 8O1"),
    "dpi": _OptionParser("dpi", _create_range_parser(10, 20_000), "counts per inch, such as 410"),
    "size": _OptionParser(
        "size_mm", _parse_size_mm, "WIDTHxHEIGHT in millimetres, such as 256x144"
    ),
    "mouse": _OptionParser("mouse", _parse_switch, "on or off"),
    "pressure": _OptionParser("pressure", _parse_switch, "on or off"),
    "rate": _OptionParser(
        "rate_hz", _create_range_parser(10, 1000), "samples per second, from 10 to 1000"
    ),
    "pause": _OptionParser("pause_s", _create_range_parser(0.1, 30), "seconds, from 0.1 to 30"),
    "wait": _OptionParser("wait_s", _create_range_parser(0.1, 600), "seconds, from 0.1 to 600"),
    "device": _OptionParser(
        "device", _create_range_parser(0, 255, int), "the number on a recording's D: line"
    ),
}
