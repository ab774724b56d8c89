"""One method's decisions on a set of trials, and their metrics."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from edge.signature import Float64Array
from edge.verification.decision import make_decision
from edge.verification.settings import FleetSettings
from trainer.evaluation.metrics import BoolArray, ScoreDistribution
from trainer.evaluation.trials import EvaluationTrial

MetricValues = dict[str, float | None]
_BOOTSTRAP_SAMPLE_COUNT = 200


class EvaluationResults:
    """The arrays have one element for each trial, apart from `subject_names`."""

    def __init__(self, trials: Sequence[EvaluationTrial], settings: FleetSettings) -> None:
        self.trials = trials
        self.decisions = [
            make_decision(trial.scores, settings, trial.subject_name) for trial in trials
        ]
        self.log10_lr = np.array([result.log10_lr for result in self.decisions], np.float64)
        self.is_accepted = np.array([result.decision == "accept" for result in self.decisions])
        self.subject_names, self.subject_indices = np.unique(
            [trial.subject_name for trial in trials], return_inverse=True
        )
        self.trial_kinds = np.array([trial.kind for trial in trials])
        self._draw_indices = np.array([trial.draw_index for trial in trials])

    @property
    def primary_forgery_kind(self) -> str:
        """The kind of forgery against which Cllr and accuracy are measured."""
        return "skilled" if "skilled" in self.trial_kinds else "random"

    def compute_distribution(
        self, forgery_kind: str, trial_weights: Float64Array | BoolArray | float = 1.0
    ) -> ScoreDistribution | None:
        """Return None if the genuine trials or those of `forgery_kind` have no weight."""
        genuine_weights = (self.trial_kinds == "genuine") * trial_weights
        forgery_weights = (self.trial_kinds == forgery_kind) * trial_weights
        if not (genuine_weights.any() and forgery_weights.any()):
            return None
        return ScoreDistribution.from_scores(self.log10_lr, genuine_weights, forgery_weights)

    def compute_metrics(self, subject_weights: Float64Array | None = None) -> MetricValues:
        """Return the means over draws, as percentages or bits. A metric without trials is None."""
        if subject_weights is None:
            subject_weights = np.ones(len(self.subject_names))
        trial_weights = subject_weights[self.subject_indices]
        draws = [
            self._compute_draw_metrics(trial_weights * (self._draw_indices == draw_index))
            for draw_index in np.unique(self._draw_indices)
        ]
        return {name: _compute_mean([draw[name] for draw in draws]) for name in draws[0]}

    def _compute_draw_metrics(self, trial_weights: Float64Array) -> MetricValues:
        def compute_percent(is_counted: BoolArray, trial_kind: str) -> float | None:
            is_of_kind = self.trial_kinds == trial_kind
            total_weight = trial_weights @ is_of_kind
            if not total_weight:
                return None
            return float(100 * trial_weights @ (is_counted & is_of_kind) / total_weight)

        skilled = self.compute_distribution("skilled", trial_weights)
        random = self.compute_distribution("random", trial_weights)
        primary = skilled if self.primary_forgery_kind == "skilled" else random
        frr = compute_percent(~self.is_accepted, "genuine")
        far = compute_percent(self.is_accepted, self.primary_forgery_kind)
        return {
            "eer_skilled": None if skilled is None else 100 * skilled.compute_eer(),
            "eer_random": None if random is None else 100 * random.compute_eer(),
            "cllr": None if primary is None else primary.compute_cllr(),
            "cllr_min": None if primary is None else primary.compute_cllr_min(),
            "frr": frr,
            "far_skilled": compute_percent(self.is_accepted, "skilled"),
            "far_random": compute_percent(self.is_accepted, "random"),
            # Balanced accuracy, because a protocol's ratio of the two classes is arbitrary.
            "accuracy": None if frr is None or far is None else 100 - (frr + far) / 2,
        }

    def compute_eer_per_subject(self) -> dict[str, float]:
        """Return each subject's EER in percent at their own threshold, which no terminal has."""
        indices_by_draw = defaultdict(list)
        for index, trial in enumerate(self.trials):
            indices_by_draw[trial.subject_name, trial.draw_index].append(index)
        forgery_kind = self.primary_forgery_kind
        eers_by_subject = defaultdict(list)
        for (subject_name, _), indices in indices_by_draw.items():
            is_genuine = self.trial_kinds[indices] == "genuine"
            is_forgery = self.trial_kinds[indices] == forgery_kind
            if is_genuine.any() and is_forgery.any():
                log10_lr = self.log10_lr[indices]
                distribution = ScoreDistribution.from_scores(log10_lr, is_genuine, is_forgery)
                eers_by_subject[subject_name].append(100 * distribution.compute_eer())
        return {name: float(np.mean(eers)) for name, eers in eers_by_subject.items()}

    def compute_confidence_intervals(self, seed: int) -> dict[str, tuple[float, float]]:
        """Return 95 % intervals. The bootstrap resamples subjects, whose trials are correlated."""
        subject_count = len(self.subject_names)
        if subject_count < 2:
            return {}
        probabilities = [1 / subject_count] * subject_count
        rng = np.random.default_rng(seed)
        resampled_counts = rng.multinomial(subject_count, probabilities, _BOOTSTRAP_SAMPLE_COUNT)
        samples = [self.compute_metrics(counts.astype(np.float64)) for counts in resampled_counts]
        intervals = {}
        for name in samples[0]:
            values = _drop_missing([metrics[name] for metrics in samples])
            if values:
                low, high = np.percentile(values, [2.5, 97.5]).round(4).tolist()
                intervals[name] = (low, high)
        return intervals

    def compute_summary(self, seed: int) -> dict[str, object]:
        """Return the metrics under the keys of `evaluate --json`."""
        metrics = self.compute_metrics()
        metrics["eer_per_writer"] = _compute_mean(list(self.compute_eer_per_subject().values()))
        trial_counts = {
            kind: int(np.sum(self.trial_kinds == kind)) for kind in ("genuine", "skilled", "random")
        }
        return {
            **{name: None if value is None else round(value, 4) for name, value in metrics.items()},
            "intervals_95": self.compute_confidence_intervals(seed),
            "cllr_against": self.primary_forgery_kind,
            "writers": len(self.subject_names),
            "trials": trial_counts,
        }


def _drop_missing(values: Sequence[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _compute_mean(values: Sequence[float | None]) -> float | None:
    known_values = _drop_missing(values)
    return float(np.mean(known_values)) if known_values else None


def format_scores_csv(results_by_method: Mapping[str, EvaluationResults]) -> str:
    """Return one row for each trial. With several methods, a last column names the method."""
    columns = ["user", "file", "kind", "log10_lr", "decision"]
    if len(results_by_method) > 1:
        columns.append("method")
    output = io.StringIO()
    csv_writer = csv.DictWriter(output, columns, extrasaction="ignore", lineterminator="\n")
    csv_writer.writeheader()
    for method, results in results_by_method.items():
        for trial, result in zip(results.trials, results.decisions, strict=True):
            row = {
                "user": _escape_formula(trial.subject_name),
                "file": _escape_formula(trial.file),
                "kind": trial.kind,
                "log10_lr": f"{result.log10_lr:.6f}",
                "decision": result.decision,
                "method": method,
            }
            csv_writer.writerow(row)
    return output.getvalue()


def _escape_formula(cell: str) -> str:
    """Keep a spreadsheet from evaluating `cell`."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
