"""`padsign desk`: serves the administration UI."""

from pathlib import Path

import click

from edge.cli.base import json_option
from edge.cli.output import print_result
from edge.plain_text import Lines
from trainer.cli.options import workspace_option


@click.command("desk")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port on 127.0.0.1.  [default: a free port]",
)
@click.option(
    "--pad",
    "pad_spec",
    default="auto",
    metavar="PAD",
    help="auto, or DRIVER:DEVICE.  [default: auto]",
)
@click.option("--no-browser", is_flag=True, help="Print the URL without opening a browser.")
@workspace_option
@json_option
def start_admin_ui(
    port: int, pad_spec: str, no_browser: bool, workspace_directory: Path, as_json: bool
) -> None:
    """Open the administration UI in a browser: users, enrolment, terminals and USB drives.

    It is served to this computer only. Its URL contains an access token, so do not share it.

    \b
      padsign desk
      padsign desk --pad topaz:COM3
      padsign desk --no-browser --port 8750
    """
    from trainer.admin_ui.launch import serve_admin_ui

    def print_url(url: str) -> None:
        text = Lines(
            f"The administration UI is at {url}", "Leave this window open; Ctrl+C stops it."
        )
        print_result({"url": url, "workspace": str(workspace_directory)}, as_json, text)

    serve_admin_ui(workspace_directory, port, pad_spec, browser=not no_browser, announce=print_url)
