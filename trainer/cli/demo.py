"""`padsign demo`: runs the whole workflow on synthetic data."""

import os
from pathlib import Path

import click

from edge.cli.base import json_option
from edge.cli.output import print_result
from edge.plain_text import Lines
from trainer.cli.errors import DemoDecisionError, DemoPlatformError

_EXPECTED_DECISIONS = {"genuine": "accept", "forgery": "reject"}


@click.command("demo")
@json_option
def run_demo_command(as_json: bool) -> None:
    """Enrol, train, update a terminal and verify at a pad, all in a temporary directory.

    The signatures are synthetic and the pad is emulated. Everything else is the production code.
    """
    if os.name != "posix":
        raise DemoPlatformError
    import tempfile

    from trainer.deployment.demo import run_demo

    with tempfile.TemporaryDirectory(prefix="padsign-demo-") as directory:
        decisions = run_demo(Path(directory), lambda line: click.echo(line, err=as_json))
    text = Lines(
        "", f"genuine signature: {decisions['genuine']}", f"forgery: {decisions['forgery']}"
    )
    print_result(decisions, as_json, text)
    if decisions != _EXPECTED_DECISIONS:
        raise DemoDecisionError
