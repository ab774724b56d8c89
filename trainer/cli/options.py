"""Options and output that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edge.cli.base import create_directory_option
from edge.methods import METHODS

METHOD_CHOICE = click.Choice(list(METHODS), case_sensitive=False)
PUSH_HINT = "Next: padsign push DRIVE"

workspace_option = create_directory_option(
    "workspace",
    Path(click.get_app_dir("padsign")) / "workspace",
    "The directory that holds the desktop's database and keys.",
    parameter_name="workspace_directory",
)
scheduler_option = click.option(
    "--scheduler",
    "scheduler_address",
    metavar="ADDRESS",
    help="Train on this Dask cluster instead of locally. The signatures are sent to it.",
)


def create_group_option(help_text: str) -> Callable[[Any], Any]:
    return click.option("--group", "groups", multiple=True, metavar="GROUP", help=help_text)
