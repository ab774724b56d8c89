"""Run the external programs that the tools use."""

import subprocess
from pathlib import Path

import click

_MAX_OUTPUT_CHARACTERS = 2000  # of each stream, in an error message


def run_program(*argv: str | Path, stdin_text: str = "") -> str:
    """Return the stdout. Raise ClickException if the exit status is not 0."""
    result = subprocess.run(argv, input=stdin_text, capture_output=True, text=True, check=False)
    if result.returncode:
        command_text = " ".join(map(str, argv))
        output = result.stdout[-_MAX_OUTPUT_CHARACTERS:] + result.stderr[-_MAX_OUTPUT_CHARACTERS:]
        raise click.ClickException(f"{command_text}\n{output}")
    return result.stdout
