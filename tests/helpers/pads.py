"""Test signatures, and helpers that pass them through a decoder, a capture session or a reader."""

import time
from contextlib import closing, contextmanager
from itertools import pairwise

import numpy as np
import pytest

from firmware_bridge.capture import CaptureLimits, CaptureSession
from firmware_bridge.catalogue import DRIVERS, parse_validated_spec
from firmware_bridge.driver import PenState
from firmware_bridge.emulation import playback
from firmware_bridge.emulation.hosts import PtyEmulatorHost
from firmware_bridge.errors import InvalidCaptureError
from firmware_bridge.events import PenSample
from firmware_bridge.reader import CaptureListener, PadReader
from firmware_bridge.recording import replay_recording
from firmware_bridge.signature import Signature
from firmware_bridge.signature_builder import build_signature
from firmware_bridge.spec import PadOptions
from firmware_bridge.timing import SampleTimestamper

TEST_POINT_COUNT = 122
TEST_RATE_HZ = 100
# Report 2 is a three-button mouse with relative X and Y.
RELATIVE_MOUSE_DESCRIPTOR = bytes.fromhex(
    "0501 0902 a101 8502 0509 1901 2903 1500 2501 7501 9503 8102 9505 8101"
    "0501 0930 0931 1581 257f 7508 9502 8106 c0"
)


def create_test_signature():
    """Return two loops and, 1.5 s later, a dot, at 100 Hz and in millimetres."""
    angles = np.linspace(0, 4 * np.pi, 120)
    loops = np.c_[3 * angles + 6 * np.cos(angles), 10 * np.sin(angles)]
    xy = np.vstack([loops, [(20, -14), (20.2, -14)]])
    stroke = np.repeat([0, 1, 2], [70, 50, 2])
    indices = np.arange(TEST_POINT_COUNT)
    t_ms = 10.0 * indices + np.array([0, 120, 1610])[stroke]
    pressure = np.round(70 + 40 * np.sin(indices / 9))
    return Signature(xy, stroke, t_ms, pressure, in_mm=True)


def generate_test_poses(emulator):
    return list(playback.generate_signature_poses(create_test_signature(), emulator, TEST_RATE_HZ))


def create_line(point_count, y_mm=10.0, x_mm=10.0, step_mm=0.5):
    return [PenSample(x_mm + step_mm * index, y_mm, True) for index in range(point_count)]


def create_hover_samples(sample_count):
    return [PenSample(0, 0, False)] * sample_count


def encode_stroke(driver_name, point_count, y_mm=10.0):
    """Return the reports of a horizontal line, without a pen-up."""
    emulator = DRIVERS[driver_name].emulator_factory()
    pens = [PenState(0, 10 + index / 2, y_mm, True) for index in range(point_count)]
    return [report for pen in pens for report in emulator.encode(pen)]


def create_decoder(driver_name, **options):
    driver = DRIVERS[driver_name]
    return driver.decoder_factory(driver.emulator_factory().descriptor, PadOptions(**options))


def decode_chunks(decoder, chunks):
    return [event for chunk in chunks for event in decoder.feed(chunk)]


def decode_hex(driver_name, *hex_chunks, **options):
    return decode_chunks(create_decoder(driver_name, **options), map(bytes.fromhex, hex_chunks))


def decode_timed_chunks(decoder, timed_chunks):
    return [(t_ms, event) for t_ms, chunk in timed_chunks for event in decoder.feed(chunk)]


def split_bytes(data, offsets):
    return [data[start:end] for start, end in pairwise([0, *sorted(offsets), len(data)])]


def filter_samples(events):
    return [event for event in events if isinstance(event, PenSample)]


def add_timestamps(period_ms, items, start_ms=0):
    return [(start_ms + period_ms * index, item) for index, item in enumerate(items)]


def run_session(timed_events, **session_options):
    """Feed (arrival_ms, event) pairs to a CaptureSession, then advance the time until it ends."""
    session = CaptureSession(CaptureLimits(), 0, **session_options)
    timestamper = SampleTimestamper(None)
    t_ms = 0
    for t_ms, event in timed_events:
        session.check_timeouts(t_ms)
        if not session.end_key:
            session.feed_event(timestamper.add_timestamp(event, t_ms), t_ms)
    while not session.end_key:
        t_ms += 25
        session.check_timeouts(t_ms)
    return session


def capture_events(timed_events, **session_options):
    session = run_session(timed_events, **session_options)
    return build_signature(session.get_validated_samples(), "test pad")


def capture_chunks(driver_name, timed_chunks):
    return capture_events(decode_timed_chunks(create_decoder(driver_name), timed_chunks))


@contextmanager
def assert_capture_fails(expected_code):
    with pytest.raises(InvalidCaptureError) as raised:
        yield
    assert raised.value.code == expected_code, raised.value


def open_emulator_host(driver_name, paced=False):
    return closing(PtyEmulatorHost(DRIVERS[driver_name], paced=paced, rate_hz=TEST_RATE_HZ))


@contextmanager
def open_reader(spec):
    with closing(PadReader(parse_validated_spec(str(spec)))) as reader:
        reader.start()
        yield reader


def get_connection_problem(spec):
    with open_reader(spec) as reader:
        return reader.status.problem


def capture_signature(reader, on_ready=None, prompt="", cancel=None, recorder=None):
    return reader.capture(prompt, cancel, CaptureListener(on_ready), recorder).signature


def capture_test_signature(reader, host):
    return capture_signature(reader, lambda: host.play(create_test_signature()))


def wait_until(predicate, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not predicate():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


def write_recording(path, descriptor, timed_reports, usb_id="f000 0001"):
    lines = [f"R: {len(descriptor)} {descriptor.hex(' ')}", "N: Test pen", f"I: 3 {usb_id}"]
    for t_ms, report in timed_reports:
        lines.append(f"E: {t_ms / 1000:.6f} {len(report)} {report.hex(' ')}")
    path.write_text("\n".join(lines))
    return path


def replay_file(path, options=""):
    return replay_recording(parse_validated_spec(f"replay:{path}{options}"))
