"""Format the metrics of an evaluation for the command line or a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from edge.plain_text import Lines

METRIC_LABELS = {
    "eer_skilled": "EER, skilled forgeries (%)",
    "eer_random": "EER, random forgeries (%)",
    "eer_per_writer": "EER with a threshold per writer (%)",
    "cllr": "Cllr (bits)",
    "cllr_min": "Cllr_min (bits)",
    "frr": "genuine rejected (%)",
    "far_skilled": "skilled accepted (%)",
    "far_random": "random accepted (%)",
    "accuracy": "accuracy (%)",
}
EvaluationSummary = Mapping[str, Any]


def format_metric(summary: EvaluationSummary, name: str, *, interval: bool = True) -> str:
    """With `interval`, append the 95 % confidence interval in brackets."""
    if summary[name] is None:
        return "-"
    digits = 3 if name.startswith("cllr") else 2
    text = f"{summary[name]:.{digits}f}"
    if interval and name in summary["intervals_95"]:
        low, high = summary["intervals_95"][name]
        text += f" ({low:.{digits}f}-{high:.{digits}f})"
    return text


def format_caption(summary: EvaluationSummary) -> str:
    trials = ", ".join(f"{count:,} {kind}" for kind, count in summary["trials"].items())
    references = f", {summary['references']} references" if summary["references"] else ""
    return Lines(
        f"{summary['corpus']}: {summary['writers']} writers; trials: {trials}.",
        f"Protocol {summary['protocol']}{references}, policy {summary['policy']}, "
        f"constants from {summary['calibrated_on']}.",
        f"Cllr and accuracy are against {summary['cllr_against']} forgeries.",
    )


def format_summary_table(summaries: Sequence[EvaluationSummary]) -> str:
    first_summary = summaries[0]
    if len(summaries) == 1:
        headers = [first_summary["method"], "figure (95 % interval over writers)"]
        rows = [
            [label, format_metric(first_summary, name)] for name, label in METRIC_LABELS.items()
        ]
    else:
        headers = ["method", *METRIC_LABELS]
        rows = [
            [
                summary["method"],
                *(format_metric(summary, name, interval=False) for name in METRIC_LABELS),
            ]
            for summary in summaries
        ]
    table = tabulate(rows, headers, disable_numparse=True)
    return Lines(format_caption(first_summary), "", *table.splitlines())
