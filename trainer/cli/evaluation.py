"""Commands on a corpus: evaluate, calibrate."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.base import PATH_TYPE, json_option
from edge.cli.output import print_diagnostic, print_result
from edge.methods import DEFAULT_METHOD, METHODS
from edge.plain_text import Lines
from edge.verification.policy import DEFAULT_POLICY, POLICY_THRESHOLDS
from trainer.cli.options import scheduler_option, workspace_option

if TYPE_CHECKING:
    from trainer.evaluation.corpus import CorpusSubject

_corpus_argument = click.argument("corpus_path", metavar="CORPUS", type=PATH_TYPE)
_references_option = click.option(
    "--references",
    "reference_count",
    type=click.IntRange(3, 20),
    default=5,
    show_default=True,
    help="The number of reference signatures for each writer.",
)
_seed_option = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="The seed of the random number generator.",
)


def _read_usable_subjects(corpus_path: Path) -> list[CorpusSubject]:
    from trainer.evaluation.corpus import read_corpus
    from trainer.evaluation.trials import filter_usable_samples

    subjects, exclusion_notes = filter_usable_samples(read_corpus(corpus_path))
    for note in exclusion_notes:
        print_diagnostic(f"warning: left out {note}")
    return subjects


def _parse_method_names(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    names = [name.strip() for value in values for name in value.lower().split(",")]
    if unknown_names := set(names) - {"all", *METHODS}:
        raise click.BadParameter(f"{min(unknown_names)!r} is not one of: all, {', '.join(METHODS)}")
    return list(METHODS) if "all" in names else list(dict.fromkeys(names))


@click.command("evaluate")
@_corpus_argument
@click.option(
    "--method",
    "method_names",
    multiple=True,
    default=[DEFAULT_METHOD],
    show_default=True,
    callback=_parse_method_names,
    help=f"Any of {', '.join(METHODS)}; or all. May be repeated.",
)
@click.option(
    "--protocol",
    "protocol_name",
    type=click.Choice(["field", "random", "cv"], case_sensitive=False),
    default="field",
    show_default=True,
    help="The reference signatures are the first ones (field), ten random draws (random), or "
    "four of five folds (cv).",
)
@_references_option
@click.option(
    "--policy",
    type=click.Choice(list(POLICY_THRESHOLDS)),
    default=DEFAULT_POLICY,
    show_default=True,
    help="The decision threshold.",
)
@click.option("--without-pressure", is_flag=True, help="Simulate a pad with no pressure sensor.")
@click.option(
    "--calibrate-on",
    "calibration_corpus_path",
    type=PATH_TYPE,
    help="First fit the calibration to this other corpus.",
)
@click.option("--scores", "scores_path", type=PATH_TYPE, help="Write every trial to this CSV file.")
@click.option(
    "--report", "report_path", type=PATH_TYPE, help="Write plots and tables to this HTML file."
)
@_seed_option
@scheduler_option
@json_option
def evaluate_corpus(
    corpus_path: Path,
    method_names: list[str],
    protocol_name: str,
    reference_count: int,
    policy: str,
    without_pressure: bool,
    calibration_corpus_path: Path | None,
    scores_path: Path | None,
    report_path: Path | None,
    seed: int,
    scheduler_address: str | None,
    as_json: bool,
) -> None:
    """Measure error rates on CORPUS, with the same models that a terminal would run.

    CORPUS is a directory or a zip file with USER/genuine/* and USER/forgery/*, or SVC2004, SUSIG
    or SigComp as published. No workspace is needed.

    \b
      padsign evaluate svc2004-task2
      padsign evaluate susig-visual --method all --report report.html
      padsign evaluate susig-visual --calibrate-on svc2004-task2 --json
    """
    from edge.verification.settings import FleetSettings
    from trainer.calibration.tuning import calibrate_on_disjoint_corpus
    from trainer.common.parallel import connect_cluster
    from trainer.evaluation.output_files import check_output_files
    from trainer.evaluation.protocols import EvaluationProtocol, create_splits
    from trainer.evaluation.results import EvaluationResults, format_scores_csv
    from trainer.evaluation.text import format_summary_table
    from trainer.evaluation.trials import run_trials, strip_pressure, transform_signatures

    scores_file, report_file = check_output_files(scores_path, report_path)
    protocol = EvaluationProtocol(protocol_name, reference_count, seed)
    subjects = _read_usable_subjects(corpus_path)
    if without_pressure:
        subjects = transform_signatures(subjects, strip_pressure)
    splits = create_splits(subjects, protocol)
    evaluated_names = {split.subject_name for split in splits}
    for name in sorted({subject.name for subject in subjects} - evaluated_names):
        print_diagnostic(f"warning: left out {name}: too few genuine signatures")

    calibration = FleetSettings().calibration
    with connect_cluster(scheduler_address):
        if calibration_corpus_path:
            calibration_subjects = _read_usable_subjects(calibration_corpus_path)
            calibration = calibrate_on_disjoint_corpus(
                calibration_subjects, calibration_corpus_path.name, subjects, protocol
            )
        trials = run_trials(splits, calibration.asf)
    results_by_method = {
        name: EvaluationResults(trials, FleetSettings(name, policy, custom_calibration=calibration))
        for name in method_names
    }
    parameters = {
        "corpus": corpus_path.resolve().name,
        "protocol": protocol_name,
        "references": None if protocol_name == "cv" else reference_count,
        "policy": policy,
        "calibrated_on": calibration.population,
    }
    summaries = [
        {"method": name, **results.compute_summary(seed), **parameters}
        for name, results in results_by_method.items()
    ]

    if scores_file:
        scores_file.write(format_scores_csv(results_by_method).encode())
    if report_file:
        from trainer.evaluation.report import render_evaluation_report

        html = render_evaluation_report(results_by_method, summaries, subjects)
        report_file.write(html.encode())
    if as_json:
        for summary in summaries:
            print_result(summary, as_json)
    else:
        print_result({}, as_json, format_summary_table(summaries))


@click.command("calibrate")
@_corpus_argument
@_references_option
@click.option(
    "--asf",
    "asf_selection",
    type=click.Choice(["auto", "dutch", "chinese", "keep"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="The time functions of the ASF forest: selected by importance (auto), one of the paper's "
    "sets (dutch, chinese), or the current ones (keep).",
)
@_seed_option
@workspace_option
@json_option
def calibrate_methods(
    corpus_path: Path,
    reference_count: int,
    asf_selection: str,
    seed: int,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Fit the methods' weights and thresholds to your own CORPUS, with or without forgeries.

    New parameters are saved only where cross-validation over writers shows that they are better
    than the current ones. A terminal receives them with its next update.

    \b
      padsign calibrate our-signatures/
      padsign calibrate our-signatures.zip --asf chinese
    """
    from dataclasses import asdict

    from trainer.calibration.tuning import calibrate_with_validation
    from trainer.calibration.validation import format_validation_table
    from trainer.evaluation.protocols import EvaluationProtocol
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        previous_calibration = workspace.get_settings().calibration
        protocol = EvaluationProtocol("field", reference_count, seed)
        subjects = _read_usable_subjects(corpus_path)
        calibration, validation_results = calibrate_with_validation(
            previous_calibration, subjects, corpus_path.resolve().name, protocol, asf_selection
        )
        has_changed = calibration != previous_calibration
        if has_changed:
            workspace.update_settings(custom_calibration=calibration)

    if not has_changed:
        conclusion = "Nothing was better; nothing changed."
    elif calibration.asf != previous_calibration.asf:
        conclusion = "Saved. Next: `padsign train` and `padsign push`."
    else:
        conclusion = "Saved. Next: `padsign push`."
    record = {
        "saved": has_changed,
        "asf": calibration.asf,
        "checks": [asdict(result) for result in validation_results],
    }
    table_lines = format_validation_table(validation_results).splitlines()
    text = Lines(*table_lines, f"ASF: {', '.join(calibration.asf)}", conclusion)
    print_result(record, as_json, text)
