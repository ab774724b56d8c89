"""The commands that list, read and emulate pads."""

import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click

from edge.cli.base import force_option
from edge.cli.output import print_diagnostic, print_result
from edge.errors import AcquisitionError, InvalidArgumentError
from edge.plain_text import Lines

_DEFAULT_INTERVAL_S = 5.0
_FILE_TYPE = click.Path(dir_okay=False, path_type=Path)


@click.command("capture")
@click.option("--pad", "spec", default="auto", metavar="PAD", help="The pad.  [default: auto]")
@click.option(
    "-o", "--output", "output_path", type=_FILE_TYPE, help="Save the signature here, as CSV."
)
@click.option(
    "--record",
    "recording_path",
    type=_FILE_TYPE,
    help="Save the pad's raw bytes here, for a bug report.",
)
@click.option("--prompt", default="", help="Text for a pad that has a screen.")
@force_option
@click.option("--json", "as_json", is_flag=True, help="Describe the signature as JSON.")
def run_capture_command(
    spec: str,
    output_path: Path | None,
    recording_path: Path | None,
    prompt: str,
    force: bool,
    as_json: bool,
) -> None:
    """Capture one signature from a pad.

    PAD is auto, DRIVER:DEVICE[,option=value...] or replay:FILE for a recording.
    Exit status: 0 captured, 3 no usable signature, 2 any error.

    \b
    Examples:
      padsign-edge capture -o alice-1.csv
      padsign-edge capture --pad topaz:/dev/ttyUSB0,baud=38400 --record trouble.hid
      padsign-edge capture --pad replay:trouble.hid --json
    """
    from edge.common.output_files import OutputFile, check_distinct_outputs
    from edge.formats.writing import render_for_path
    from edge.pad import Pad
    from firmware_bridge.recording import ReportRecorder
    from firmware_bridge.spec import parse_spec

    pad = Pad(spec)
    if recording_path and pad.is_recording:
        raise InvalidArgumentError("a replay is already a recording", "omit --record")
    check_distinct_outputs(output_path, recording_path)
    input_paths = [Path(parse_spec(spec).device)] if pad.is_recording else []
    signature_file = None
    if output_path:
        signature_file = OutputFile(output_path, input_paths=input_paths, force=force)
    recording_file = OutputFile(recording_path, force=force) if recording_path else None

    def print_ready_prompt() -> None:
        if not pad.is_recording:
            print_diagnostic(f"Sign on the {pad.get_status().model} now.")

    recorder = ReportRecorder() if recording_path else None
    try:
        with pad:
            signature = pad.capture(prompt=prompt, on_ready=print_ready_prompt, recorder=recorder)
    except AcquisitionError as error:
        if as_json:
            print_result(
                {"decision": "retry", "reasons": [str(error)], "code": error.code}, as_json
            )
        raise
    finally:  # A bug report needs the recording of a failed capture.
        if recording_file and recorder and (text := recorder.format_text()):
            recording_file.write(text.encode())
    if signature_file:
        signature_file.write(render_for_path(signature, signature_file.path))

    record = signature.to_summary("hid-recorder" if pad.is_recording else "pad")
    size_text = f", {record['width_mm']} x {record['height_mm']} mm" if signature.in_mm else ""
    output_text = f"saved to {output_path}" if output_path else "not saved (use -o FILE)"
    summary = (
        f"{signature.source}: {signature.point_count} points, {signature.stroke_count} stroke(s), "
        f"{record['duration_s']} s{size_text}; {output_text}"
    )
    print_result(record, as_json, summary)


@click.command("pads")
@click.option("--all", "include_all", is_flag=True, help="Also list HID devices that are not pads.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per device.")
def run_pads_command(include_all: bool, as_json: bool) -> None:
    """List the attached pads, and why any cannot be used.

    No device is opened, so this is safe while the daemon runs.

    \b
    Examples:
      padsign-edge pads
      padsign-edge pads --all --json
    """
    from firmware_bridge.discovery import list_attached_devices
    from firmware_bridge.errors import PadError
    from firmware_bridge.spec import PadSpec

    devices = [
        device
        for device in list_attached_devices()
        if include_all or device.match or device.backend == "serial"
    ]
    for device in devices:
        spec = None
        problem = None
        try:
            driver = device.require_driver()
            spec = str(PadSpec(driver.name, device.path or "", device.settings))
        except PadError as error:
            problem = str(error)
        record = {
            "model": device.name,
            "usb_id": device.usb_id,
            "device": device.path,
            "backend": device.backend,
            "pad": spec,
            "problem": problem,
        }
        location = f", {device.path} through {device.backend}" if device.path else ""
        text = Lines(
            f"{device.name} ({device.usb_id}{location})", f"  {problem or f'--pad {spec}'}"
        )
        print_result(record, as_json, text)
    if not devices:
        click.echo(
            "No pad found. Plug one in; a pad on a built-in serial port must be named, "
            "as in --pad topaz:/dev/ttyS0.",
            err=as_json,
        )


@click.command("emulate")
@click.argument("paths", metavar="FILES...", nargs=-1, required=True, type=_FILE_TYPE)
@click.option(
    "--driver",
    default="topaz",
    show_default=True,
    help="topaz, topaz-hid, stu, stu-serial, epad, hid, isdv4 or line.",
)
@click.option(
    "--every",
    "interval_s",
    type=click.FloatRange(0, 3600),
    metavar="SECONDS",
    help="Play a file at this interval, without waiting for Enter.",
)
@click.option(
    "--uhid",
    is_flag=True,
    help="Create a Linux kernel HID device, which the installed service can open. Needs root.",
)
def run_emulate_command(
    paths: tuple[Path, ...], driver: str, interval_s: float | None, uhid: bool
) -> None:
    """Emulate a pad that plays FILES in turn, repeatedly.

    The first line printed is the value for --pad. Each Enter plays the next file; if there
    is no input to read, one is played every 5 seconds. Stop with Ctrl-C.

    \b
    Examples:
      padsign-edge emulate genuine.csv forgery.csv
      padsign-edge emulate --driver stu --every 10 genuine.csv
      sudo padsign-edge emulate --uhid --driver hid genuine.csv
    """
    from edge.formats import read_signature
    from edge.pad import EmulatedPad, estimate_signature_rate_hz

    signatures = [(path, read_signature(path)) for path in paths]
    rate_hz = estimate_signature_rate_hz(signatures[0][1])
    with EmulatedPad(driver, rate_hz=rate_hz, uhid=uhid) as pad:
        click.echo(pad.spec)
        for _, (path, signature) in zip(_iter_triggers(interval_s), itertools.cycle(signatures)):
            pad.play(signature)
            print_diagnostic(f"Played {path}.")


def _iter_triggers(interval_s: float | None) -> Iterator[None]:
    """Yield whenever the next signature is due."""
    if interval_s is None:
        click.echo("Give that to --pad, then press Enter here to sign.", err=True)
        if sys.stdin.readline():
            yield
            yield from (None for _ in sys.stdin)
            return
        interval_s = _DEFAULT_INTERVAL_S
    while True:
        time.sleep(interval_s)
        yield
