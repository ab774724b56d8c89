"""Regenerate the tables of docs/accuracy.md and, with --refit, the default calibration."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import msgspec
from tabulate import tabulate

import edge.verification
from benchmarks import error_tables, terminal_tables
from benchmarks.study import LARGE_CORPORA, AccuracyStudy, TableRows
from edge.verification.calibration import DEFAULT_CALIBRATION_FILE, load_default_calibration

DOCUMENT_PATH = Path(__file__).parents[1] / "docs" / "accuracy.md"
# A key is the table's name on the command line and in its marker, `<!-- name -->`.
TABLES: dict[str, Callable[[AccuracyStudy], TableRows]] = {
    "headline": error_tables.tabulate_summary,
    "policies": error_tables.tabulate_policies,
    "evidence": error_tables.tabulate_term_ablation,
    "references": error_tables.tabulate_reference_counts,
    "other_pads": error_tables.tabulate_pad_distortions,
    "methods": error_tables.tabulate_methods,
    "pressure": error_tables.tabulate_pressure_effect,
    "enrolment": terminal_tables.tabulate_enrolment_checks,
    "strength": terminal_tables.tabulate_quality_grades,
    "replay": terminal_tables.tabulate_replay_detection,
    "drift": terminal_tables.tabulate_template_adaptation,
    "pads": terminal_tables.tabulate_driver_agreement,
}


def _refit_default_calibration(study: AccuracyStudy) -> None:
    calibration_json = msgspec.json.encode(study.get_calibration(LARGE_CORPORA))
    path = Path(edge.verification.__file__).with_name(DEFAULT_CALIBRATION_FILE)
    path.write_bytes(msgspec.json.format(calibration_json) + b"\n")
    load_default_calibration.cache_clear()


def _format_table(rows: TableRows) -> str:
    """Return a Markdown table without padding."""
    header, *body_rows = rows
    table = tabulate(body_rows, list(map(str, header)), "github", disable_numparse=True)
    table = re.sub(r" {2,}", " ", table)
    return re.sub(r"-{4,}", "---", table)


def _replace_table(table_name: str, table: str) -> None:
    before, marker, after = DOCUMENT_PATH.read_text("utf-8").partition(f"<!-- {table_name} -->\n")
    if not marker:
        raise click.ClickException(f"{DOCUMENT_PATH} has no marker line <!-- {table_name} -->")
    after_old_table = re.sub(r"\A(\|.*\n)*", "", after)
    DOCUMENT_PATH.write_text(f"{before}{marker}{table}\n{after_old_table}", "utf-8")


@click.command()
@click.argument(
    "data_directory", metavar="DATA", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--refit", is_flag=True, help="First fit the default calibration again.")
@click.option(
    "--keep",
    "cache_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Cache the trials in this directory. Empty it when a feature or a model changes.",
)
def main(
    data_directory: Path, tables: tuple[str, ...], refit: bool, cache_directory: Path | None
) -> None:
    """Evaluate on the three corpora in DATA, and regenerate TABLES (default: all)."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        study = AccuracyStudy(data_directory, cache_directory or Path(temporary_directory))
        if refit:
            _refit_default_calibration(study)
        for table_name in tables or TABLES:
            table = _format_table(TABLES[table_name](study))
            click.echo(f"\n{table}")
            _replace_table(table_name, table)


if __name__ == "__main__":
    main()
