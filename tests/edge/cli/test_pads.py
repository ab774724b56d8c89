import json
import subprocess
import sys

import pytest

from edge.formats import read_signature
from edge.pad import EmulatedPad
from firmware_bridge import discovery
from firmware_bridge.catalogue import find_match
from firmware_bridge.discovery import DeviceInfo


def start_edge_process(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "edge", *arguments], text=True, **pipes)


@pytest.fixture
def attached_devices(monkeypatch):
    devices = [
        DeviceInfo("0403:6001", "Topaz", find_match("0403:6001", "eSign1"), "COM3"),
        DeviceInfo("22c9:0601", "StepOver pad", find_match("22c9:0601"), None),
        DeviceInfo("0403:6001", "FT232R", None, "COM4"),
    ]
    monkeypatch.setattr(discovery, "list_attached_devices", lambda: devices)
    return devices


def test_capture_from_emulator_saves_signature_and_replayable_recording(empty_deployment, tmp_path):
    input_path = tmp_path / "input.csv"
    output_path = tmp_path / "output.csv"
    recording_path = tmp_path / "recording.hid"
    rows = (f"{index / 2},{index % 9},{5 * index},{100 + index}\n" for index in range(81))
    input_path.write_text("x_mm,y_mm,t_ms,pressure\n" + "".join(rows))
    capture_options = ("-o", output_path, "--record", recording_path, "--json")

    with start_edge_process("emulate", "--driver", "stu", input_path) as emulator:
        spec = emulator.stdout.readline().strip()
        with start_edge_process("capture", "--pad", spec, *capture_options) as capture:
            assert capture.stderr.readline() == "Sign on the Wacom STU-430 now.\n"
            print(file=emulator.stdin, flush=True)
            record = json.loads(capture.communicate()[0])
        assert "Played" in emulator.communicate()[1]

    assert (emulator.returncode, capture.returncode) == (0, 0)
    assert (record["points"], record["duration_s"], record["width_mm"]) == (81, 0.4, 40)
    assert read_signature(output_path).point_count == 81
    replay = empty_deployment.run_edge("capture", "--pad", f"replay:{recording_path}", "--json")
    assert replay.records[0]["strokes"] == 2  # The second is the tap on OK.


def test_capture_timeout_prints_retry_record(empty_deployment):
    with EmulatedPad() as pad:
        spec = f"{pad.spec},wait=0.1"
        (record,) = empty_deployment.run_edge("capture", "--pad", spec, "--json", status=3).records

    assert (record["decision"], record["code"]) == ("retry", "capture_timeout")
    assert record["reasons"] == ["nobody signed within 0.1 s; ask again"]


def test_capture_to_unwritable_path_fails_before_opening_pad(empty_deployment, tmp_path):
    options = ("--pad", f"topaz:{tmp_path}/pad", "-o", tmp_path / "absent/a.csv")

    assert "cannot write" in empty_deployment.run_edge("capture", *options, status=2).stderr


@pytest.mark.usefixtures("attached_devices")
def test_pads_prints_spec_or_problem_of_each_device(empty_deployment):
    topaz, unsupported, unknown = empty_deployment.run_edge("pads", "--json").records

    assert (topaz["pad"], topaz["problem"]) == ("topaz:COM3,baud=115200,frame=8N1", None)
    assert "encrypts" in unsupported["problem"]
    assert "--pad DRIVER:COM4" in unknown["problem"]
    assert "--pad topaz:COM3" in empty_deployment.run_edge("pads").stdout


def test_pads_without_devices_prints_hint(empty_deployment, attached_devices):
    attached_devices.clear()

    assert "No pad found" in empty_deployment.run_edge("pads").stdout
