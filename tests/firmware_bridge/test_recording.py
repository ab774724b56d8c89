"""Recording and replaying, including recordings and descriptors of real devices."""

import json

import numpy as np
import pytest

from firmware_bridge.catalogue import DRIVERS
from firmware_bridge.errors import CaptureFailure, InvalidRecordingError, UnsupportedDeviceError
from firmware_bridge.pads import hid_pen
from firmware_bridge.recording import ReportRecorder, parse_recording
from tests.helpers.pads import (
    add_timestamps,
    assert_capture_fails,
    capture_signature,
    create_test_signature,
    open_emulator_host,
    open_reader,
    replay_file,
    write_recording,
)

USAGES_BY_NAME = {
    "x": hid_pen.USAGE_X,
    "y": hid_pen.USAGE_Y,
    "tip": hid_pen.USAGE_TIP,
    "pressure": hid_pen.USAGE_PRESSURE,
    "in_range": hid_pen.USAGE_IN_RANGE,
    "invert": hid_pen.USAGE_INVERT,
    "eraser": hid_pen.USAGE_ERASER,
    "scan_time": hid_pen.USAGE_SCAN_TIME,
}
EPAD_REPORTS = add_timestamps(19, [bytes.fromhex("20 2c01 f401 4d")] * 3)


def read_expectations(directory):
    """Return the path and the expected values of each file in `directory`."""
    expectations = json.loads((directory / "expected.json").read_text())
    assert expectations
    return [(directory / name, expected) for name, expected in expectations.items()]


def encode_corner_reports(pen):
    """Return pen-down reports at the minimum and the maximum position of an expected `pen`."""
    reports = []
    for x, y in zip(pen["x"], pen["y"], strict=True):
        values = {"x": x, "y": y, "tip": 1, "in_range": 1}
        fields = sum(value << pen["bits"][name][0] for name, value in values.items())
        reports.append((pen["report_id"] + fields).to_bytes(pen["report_bytes"], "little"))
    return reports


@pytest.mark.parametrize("driver_name", sorted(set(DRIVERS) - {"stu", "stu-serial"}))
def test_recorded_capture_replays_as_same_signature(driver_name, tmp_path):
    recorder = ReportRecorder()
    with open_emulator_host(driver_name) as host, open_reader(host.spec) as reader:
        captured = capture_signature(
            reader, lambda: host.play(create_test_signature()), recorder=recorder
        )
    path = tmp_path / "a,b.hid"
    path.write_text(recorder.format_text())

    replayed = replay_file(path)

    assert replayed.source == captured.source
    assert replayed.xy.tolist() == captured.xy.tolist()
    assert replayed.t_ms == pytest.approx(captured.t_ms)


def test_usb_id_in_recording_selects_driver(tmp_path):
    signature = replay_file(write_recording(tmp_path / "a.hid", b"", EPAD_REPORTS, "04DF 0012"))

    assert signature.source == "ePadLink ePad"
    assert signature.t_ms.tolist() == pytest.approx([0, 19, 38])


def test_unsupported_usb_id_in_recording_raises(tmp_path):
    path = write_recording(tmp_path / "a.hid", b"", EPAD_REPORTS, "2133 0001")

    with pytest.raises(UnsupportedDeviceError, match="signotec"):
        replay_file(path)


def test_parser_ignores_other_devices_and_free_text():
    text = "R: 1 aa\nD: 1\nR: 1 bb\nNow draw: a line\nE: 0.5 1 01\nD:0\n# note\nE: 1.0 1 02\n"

    assert parse_recording(text).reports == ((1000, b"\x02"),)
    assert parse_recording(text, device=1).descriptor == b"\xbb"


@pytest.mark.parametrize("line", ["E: 0.1 3 01 02", "E: nan 1 01", "E: 0.1 1 zz", "E:", "I: 3"])
def test_invalid_line_raises_with_line_number(line):
    with pytest.raises(InvalidRecordingError, match="line 2 "):
        parse_recording(f"R: 0\n{line}")


@pytest.mark.parametrize(
    ("file_name", "expected_cause"),
    [("a.csv", "no R: line"), ("oversized", "over 32 MiB"), ("absent", "no file")],
)
def test_file_that_is_not_recording_raises(tmp_path, file_name, expected_cause):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    with (tmp_path / "oversized").open("wb") as oversized_file:
        oversized_file.truncate(40 << 20)

    with pytest.raises(InvalidRecordingError, match=expected_cause):
        replay_file(tmp_path / file_name)


def test_real_recordings_give_expected_signatures(shared):
    for path, expected in read_expectations(shared / "pads/recordings"):
        if expected["kind"] == "pen_no_ink":
            with assert_capture_fails(CaptureFailure.EMPTY_RECORDING):
                replay_file(path)
        elif expected["kind"] != "pen":
            with pytest.raises(UnsupportedDeviceError, match="no pen is declared"):
                replay_file(path)
        else:
            signature = replay_file(path)
            counts_per_mm = [
                expected["x"][1] / expected["width_mm"],
                expected["y"][1] / expected["height_mm"],
            ]
            end_points = np.c_[signature.xy * counts_per_mm, signature.pressure][[0, -1]]
            expected_end_points = np.array([expected["first_tip_down"], expected["last_tip_down"]])
            assert np.bincount(signature.stroke).tolist() == expected["stroke_lengths"]
            assert end_points == pytest.approx(expected_end_points)


def test_real_absolute_mouse_with_size_option_is_read_as_pen(shared):
    path = shared / "pads/recordings/posiflex-0d3a-a000-absolute-mouse.hid"

    signature = replay_file(path, ",mouse=on,size=409.5x409.5")

    assert signature.point_count == 453
    assert signature.stroke_count == 4
    assert signature.xy[0] == pytest.approx([194.2, 210.4])


def test_real_descriptors_give_expected_layouts(shared):
    for path, expected in read_expectations(shared / "pads/descriptors"):
        layouts = hid_pen.find_pointer_layouts(bytes.fromhex(path.read_text())).pens

        assert list(layouts) == [pen["report_id"] for pen in expected["pens"]], path.name
        for pen in expected["pens"]:
            layout = layouts[pen["report_id"]]
            bit_ranges = {
                name: [layout[usage].first_bit, layout[usage].bit_count]
                for name, usage in USAGES_BY_NAME.items()
                if usage in layout
            }
            assert bit_ranges == pen["bits"], path.name


def test_real_descriptors_give_expected_sizes(shared, tmp_path):
    for path, expected in read_expectations(shared / "pads/descriptors"):
        descriptor = bytes.fromhex(path.read_text())
        for pen in expected["pens"]:
            reports = add_timestamps(5, encode_corner_reports(pen))

            signature = replay_file(write_recording(tmp_path / "a.hid", descriptor, reports))

            expected_size = [pen["width_mm"] or pen["x"][1], pen["height_mm"] or pen["y"][1]]
            assert np.ptp(signature.xy, axis=0) == pytest.approx(expected_size, abs=0.001), (
                path.name
            )
            assert signature.in_mm == (pen["width_mm"] is not None)
