"""One self-contained HTML page on an evaluation."""

from collections.abc import Mapping, Sequence

import jinja2
import numpy as np

from trainer.common.plotting import to_data_uri
from trainer.evaluation import plots, text
from trainer.evaluation.corpus import CorpusSubject
from trainer.evaluation.results import EvaluationResults

_WORST_SUBJECT_COUNT = 5


def render_evaluation_report(
    results_by_method: Mapping[str, EvaluationResults],
    summaries: Sequence[text.EvaluationSummary],
    subjects: Sequence[CorpusSubject],
) -> str:
    """Return the page. Its worst subjects are those of the first method."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters["image"] = to_data_uri
    first_results = next(iter(results_by_method.values()))
    forgery_kinds = [kind for kind in ("skilled", "random") if kind in first_results.trial_kinds]
    return environment.get_template("report.html").render(
        text=text,
        summaries=summaries,
        det_plots={kind: plots.plot_det_curves(results_by_method, kind) for kind in forgery_kinds},
        method_plots={
            method: (plots.plot_tippett_curves(results), plots.plot_calibration_curve(results))
            for method, results in results_by_method.items()
        },
        worst_subjects=_describe_worst_subjects(first_results, subjects),
    )


def _describe_worst_subjects(
    results: EvaluationResults, subjects: Sequence[CorpusSubject]
) -> list[dict[str, object]]:
    """Return the subjects with the most wrong decisions, and their two most misleading trials."""
    subjects_by_name = {subject.name: subject for subject in subjects}
    signatures_by_file = {
        sample.file: sample.signature
        for subject in subjects
        for sample in (*subject.genuine, *subject.forgeries)
    }
    is_wrong = results.is_accepted != (results.trial_kinds == "genuine")
    error_counts = np.bincount(results.subject_indices, is_wrong)
    extremes = (
        ("genuine", "lowest", np.argmin),
        (results.primary_forgery_kind, "highest", np.argmax),
    )
    rows: list[dict[str, object]] = []
    for subject_index in np.argsort(-error_counts, kind="stable")[:_WORST_SUBJECT_COUNT]:
        subject = subjects_by_name[results.subject_names[subject_index]]
        is_subject_trial = results.subject_indices == subject_index
        panels = [("reference", "first genuine signature", subject.genuine[0].signature)]
        files = [subject.genuine[0].file]
        for kind, label, find_extreme_index in extremes:
            trial_indices = np.flatnonzero(is_subject_trial & (results.trial_kinds == kind))
            if len(trial_indices):
                index = int(trial_indices[find_extreme_index(results.log10_lr[trial_indices])])
                file = results.trials[index].file
                title = f"{label} {kind}: log10 LR {results.log10_lr[index]:+.1f}"
                files.append(file)
                panels.append((kind, title, signatures_by_file[file]))
        rows.append(
            {
                "name": subject.name,
                "files": files,
                "ink": plots.plot_signature_row(panels),
                "error_count": int(error_counts[subject_index]),
                "trial_count": int(is_subject_trial.sum()),
            }
        )
    return rows
