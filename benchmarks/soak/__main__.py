"""The command line of the soak test."""

import tempfile
import traceback
from pathlib import Path

import click
import msgspec
from tabulate import tabulate

from benchmarks.deployment import BenchmarkDeployment
from benchmarks.soak.runner import run_soak_test
from edge.cli.base import json_option
from edge.cli.output import print_result
from edge.errors import PadsignError
from edge.plain_text import Lines

_VERDICTS_PER_USER = 10
_SUBJECT_COUNT = 8


@click.command()
@click.option(
    "--verdicts", "verdict_count", type=click.IntRange(200), default=20_000, show_default=True
)
@click.option("--sticks", "update_count", type=click.IntRange(4), default=20, show_default=True)
@json_option
def main(verdict_count: int, update_count: int, as_json: bool) -> None:
    """Verify through a real daemon and an emulated pad, with updates and faults in between.

    The test fails on any unexpected error, on a verdict that is not in the collected audit log,
    and on growth of the daemon's memory, file descriptors or threads.

    \b
      python -m benchmarks.soak
      python -m benchmarks.soak --verdicts 1000 --sticks 4
    """
    user_count = verdict_count // _VERDICTS_PER_USER
    with tempfile.TemporaryDirectory() as directory:
        deployment = BenchmarkDeployment(Path(directory), user_count, _SUBJECT_COUNT)
        try:
            deployment.initialise_fleet()
            deployment.sync_terminal()
            report = run_soak_test(deployment, verdict_count, update_count)
        except PadsignError as error:
            message_with_notes = "".join(traceback.format_exception_only(error))
            raise click.ClickException(message_with_notes) from None
    record = msgspec.to_builtins(report)
    text = Lines(
        *tabulate(record["outcomes"].items(), ("outcome", "times")).splitlines(),
        "",
        *tabulate(record["readings"], "keys").splitlines(),
        "",
        f"passed: {report.verdict_count:,} verdicts, all among the {report.audit_entry_count:,} "
        f"collected entries; {report.update_count} updates; peak memory {report.peak_mb:.0f} MB",
    )
    print_result(record, as_json, text)


if __name__ == "__main__":
    main()
