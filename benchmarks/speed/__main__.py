"""The command line of the speed benchmark. To add a measurement, list it in MEASUREMENTS."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from tabulate import tabulate

from benchmarks.speed import (
    commands,
    daemon,
    drives,
    models,
    scoring_memory,
    training,
    verification,
)
from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.measurement import TABLE_HEADINGS, Measurement
from edge.cli.base import json_option
from edge.cli.output import print_result

MEASUREMENTS: dict[str, Callable[[BenchmarkContext], Iterable[Measurement]]] = {
    "verdict": verification.measure_verification,
    "replay": verification.measure_replay_detection,
    "longest": verification.measure_long_signatures,
    "model": models.measure_models,
    "scoring-memory": scoring_memory.measure_scoring_memory,
    "training": training.measure_user_training,
    "cores": training.measure_parallel_training,
    "answer": daemon.measure_latency,
    "stick": drives.measure_full_update,
    "change": drives.measure_incremental_update,
    "start": daemon.measure_start_up,
    "memory": daemon.measure_memory,
    "idle": daemon.measure_idle_load,
    "quick": commands.measure_command_start_up,
    "commands": commands.measure_command_scaling,
}


@click.command()
@click.argument(
    "data_directory",
    metavar="[DATA]",
    required=False,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--only",
    "selected_names",
    multiple=True,
    type=click.Choice(list(MEASUREMENTS)),
    help="Run only this measurement. May be repeated.",
)
@click.option(
    "--writers",
    "subject_count",
    type=click.IntRange(1),
    default=6,
    show_default=True,
    help="The number of subjects from each corpus, from its shortest signature to its longest.",
)
@click.option(
    "--users",
    "user_count",
    type=click.IntRange(1000),
    default=BenchmarkContext.user_count,
    show_default=True,
    help="The size of the large deployment. 100,000 users need about 30 GB of temporary files.",
)
@json_option
def main(
    data_directory: Path | None,
    selected_names: tuple[str, ...],
    subject_count: int,
    user_count: int,
    as_json: bool,
) -> None:
    """Measure on synthetic subjects, and on the public corpora in the directory DATA.

    \b
      python -m benchmarks.speed
      python -m benchmarks.speed ../shared/data --only verdict --only model --json
    """
    table_rows = []
    with tempfile.TemporaryDirectory() as directory:
        context = BenchmarkContext(data_directory, Path(directory), subject_count, user_count)
        for name, run_measurement in MEASUREMENTS.items():
            if selected_names and name not in selected_names:
                continue
            click.echo(f"measuring {name}", err=True)
            for measurement in run_measurement(context):
                table_rows.append(measurement.format_cells())
                if as_json:
                    print_result({"measurement": name, **measurement.to_dict()}, as_json)
    if not as_json:
        click.echo(tabulate(table_rows, TABLE_HEADINGS, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
