"""`padsign bundle`: prepares a terminal's offline installation."""

from pathlib import Path

import click

from edge.cli.base import PATH_TYPE, json_option
from edge.cli.output import print_result


@click.command("bundle")
@click.argument("output_directory", metavar="DIR", type=PATH_TYPE)
@click.option(
    "--arch",
    "architecture",
    type=click.Choice(["aarch64", "x86_64"]),
    default="aarch64",
    show_default=True,
    help="The terminal's processor architecture. A Raspberry Pi is aarch64.",
)
@json_option
def create_bundle(output_directory: Path, architecture: str, as_json: bool) -> None:
    """Write to DIR everything that a terminal needs to install padsign offline.

    The bundle includes the Python runtime. Creating it needs a network connection.
    On the terminal: sudo python3 DIR/install.py

    \b
      padsign bundle /media/usb/setup
      padsign bundle setup --arch x86_64
    """
    from trainer.deployment.bundle import build_bundle
    from trainer.deployment.bundle_wheels import TargetPlatform

    target = TargetPlatform(architecture)
    size_bytes = build_bundle(output_directory, target, lambda step: click.echo(step, err=True))
    record = {"folder": str(output_directory), "targets": [str(target)], "bytes": size_bytes}
    text = (
        f"{size_bytes / 1e6:.0f} MB in {output_directory}. "
        "On the terminal: sudo python3 DIR/install.py"
    )
    print_result(record, as_json, text)
