"""Records a pad's raw reports in hid-recorder's text format, and replays such a recording."""

import re
import stat
from copy import replace
from dataclasses import dataclass
from pathlib import Path

from firmware_bridge.catalogue import find_driver, find_match
from firmware_bridge.errors import (
    CaptureFailure,
    InvalidCaptureError,
    InvalidRecordingError,
    PadError,
)
from firmware_bridge.events import Fault, Loss
from firmware_bridge.pads.hid_pen import HID_PEN
from firmware_bridge.signature import Signature
from firmware_bridge.signature_builder import build_signature
from firmware_bridge.spec import PadSpec, parse_spec
from firmware_bridge.timing import SampleTimestamper, TimestampedSample

_MAX_FILE_BYTES = 32 * 1024**2
_MAX_REPORT_COUNT = 200_000
_MAX_REPORT_BYTES = 65_535
_MAX_TIMESTAMP_S = 1e10
_SPEC_PREFIX = "# padsign pad:"  # an extension of the format; other readers see a comment
_LINE_PATTERN = re.compile(rf"\s*([DEINR]:|{_SPEC_PREFIX})(.*)")
_SHORTER_RECORDING_REMEDY = "record one signature only"
_NO_TIP_CONTACT = Fault("the pen's tip never touched the pad; fingers and the eraser do not count")


class ReportRecorder:
    """Collects a pad's reports during a capture. The text is as sensitive as the signature."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._start_ms: float | None = None

    def start_recording(self, spec: PadSpec, model: str, descriptor: bytes) -> None:
        self._lines = [f"{_SPEC_PREFIX} {spec}", f"N: {model}", f"R: {_format_bytes(descriptor)}"]

    def add_report(self, now_ms: float, report: bytes) -> None:
        if self._start_ms is None:
            self._start_ms = now_ms
        if len(self._lines) < _MAX_REPORT_COUNT:
            elapsed_s = (now_ms - self._start_ms) / 1000
            self._lines.append(f"E: {elapsed_s:013.6f} {_format_bytes(report)}")

    def format_text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)


@dataclass(frozen=True, slots=True)
class Recording:
    name: str = ""
    usb_id: str = ""
    spec: PadSpec | None = None
    descriptor: bytes | None = None
    reports: tuple[tuple[float, bytes], ...] = ()  # arrival_ms, report


def read_recording(path: Path, device: int = 0) -> Recording:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InvalidRecordingError(f"{path} is not a regular file", "name a recording")
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise InvalidRecordingError(f"there is no file {path}", "check the path") from None
    except OSError as error:
        raise InvalidRecordingError(
            f"cannot read {path}: {error.strerror}", "check its permissions"
        ) from error
    if len(content) > _MAX_FILE_BYTES:
        raise InvalidRecordingError(
            f"{path} is over {_MAX_FILE_BYTES >> 20} MiB", _SHORTER_RECORDING_REMEDY
        )
    try:
        return parse_recording(content.decode("utf-8-sig", "replace"), device)
    except PadError as error:
        raise InvalidRecordingError(f"{path}: {error.cause}", error.remedy) from error


def parse_recording(text: str, device: int = 0) -> Recording:
    """Parse the lines of the device number `device`. Lines without a known prefix are ignored."""
    recording = Recording()
    current_device = 0
    reports: list[tuple[float, bytes]] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        match = _LINE_PATTERN.match(line)
        if not match:
            continue
        prefix = match[1]
        value = match[2].strip()
        try:
            if prefix == "D:":
                current_device = int(value)
            elif current_device != device:
                continue
            elif prefix == "E:":
                reports.append(_parse_report(value))
            elif prefix == "R:":
                recording = replace(recording, descriptor=_parse_bytes(value))
            elif prefix == "I:":
                _, vendor_id, product_id = (int(number, 16) for number in value.split())
                recording = replace(recording, usb_id=f"{vendor_id:04x}:{product_id:04x}")
            elif prefix == "N:":
                recording = replace(recording, name=value)
            else:
                recording = replace(recording, spec=parse_spec(value))
        except ValueError:
            raise InvalidRecordingError(
                f"line {line_number} is damaged or truncated", "record it again"
            ) from None
        if len(reports) > _MAX_REPORT_COUNT:
            raise InvalidRecordingError(
                f"it has over {_MAX_REPORT_COUNT} reports", _SHORTER_RECORDING_REMEDY
            )
    if recording.descriptor is None and not find_match(recording.usb_id):
        raise InvalidRecordingError(
            f"it has no R: line for device {device}",
            "give a UTF-8 text file made by hid-recorder or by `padsign-edge capture --record`",
        )
    return replace(recording, reports=tuple(reports))


def replay_recording(spec: PadSpec) -> Signature:
    """Decode the whole file `spec.device` as one signature. CaptureLimits do not apply."""
    recording = read_recording(Path(spec.device), spec.options.device)
    driver = HID_PEN
    model = recording.name
    if recording.spec:
        driver = find_driver(recording.spec.driver)
        spec = replace(spec, settings=recording.spec.settings + spec.settings)
    elif match := find_match(recording.usb_id):
        driver = match.require_driver()
        model = match.model
    decoder = driver.decoder_factory(recording.descriptor or b"", spec.options)

    timestamper = SampleTimestamper(spec.options.rate_hz)
    samples: list[TimestampedSample] = []
    last_fault = _NO_TIP_CONTACT
    for arrival_ms, report in recording.reports:
        for event in decoder.feed(report):
            timed_event = timestamper.add_timestamp(event, arrival_ms)
            if isinstance(timed_event, TimestampedSample):
                samples.append(timed_event)
            elif isinstance(timed_event, Fault):
                last_fault = timed_event
            elif isinstance(timed_event, Loss) and timed_event.invalidates_previous:
                del samples[-1:]
        if len(samples) > _MAX_REPORT_COUNT:
            raise InvalidRecordingError(
                f"{spec.device} has over {_MAX_REPORT_COUNT} samples", _SHORTER_RECORDING_REMEDY
            )
    if not any(timestamped.sample.down for timestamped in samples):
        raise InvalidCaptureError(
            CaptureFailure.EMPTY_RECORDING,
            f"{spec.device} holds no ink: {last_fault.reason}",
            last_fault.remedy,
        )
    return build_signature(samples, model or driver.model)


def _parse_report(text: str) -> tuple[float, bytes]:
    timestamp_text, bytes_text = text.split(None, 1)
    timestamp_s = float(timestamp_text)
    if not abs(timestamp_s) < _MAX_TIMESTAMP_S:  # also rejects NaN
        raise ValueError(timestamp_text)
    return timestamp_s * 1000, _parse_bytes(bytes_text)


def _format_bytes(data: bytes) -> str:
    """Return the length in decimal, followed by the bytes in hexadecimal."""
    return f"{len(data)} {data.hex(' ')}".rstrip()


def _parse_bytes(text: str) -> bytes:
    length_text, *hex_text = text.split(None, 1)
    data = bytes.fromhex("".join(hex_text))
    if len(data) != int(length_text) or len(data) > _MAX_REPORT_BYTES:
        raise ValueError(text)
    return data
