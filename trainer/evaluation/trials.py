"""Fit each model once, and compute all of its comparison scores for each probe."""

from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass
from functools import partial

from edge.errors import PadsignError
from edge.features.preprocessing import preprocess_signature
from edge.scoring.model import UserModel
from edge.scoring.scorer import Scorer
from edge.signature import Signature
from trainer.common.parallel import run_jobs
from trainer.evaluation.corpus import CorpusSample, CorpusSubject
from trainer.evaluation.protocols import EvaluationSplit, TrialKind
from trainer.training.model import fit_model


@dataclass(frozen=True, slots=True)
class EvaluationTrial:
    subject_name: str
    file: str
    kind: TrialKind
    draw_index: int
    scores: dict[str, float]


def group_by_subject(trials: Sequence[EvaluationTrial]) -> dict[str, list[EvaluationTrial]]:
    trials_by_subject: dict[str, list[EvaluationTrial]] = {}
    for trial in trials:
        trials_by_subject.setdefault(trial.subject_name, []).append(trial)
    return trials_by_subject


def run_trials(
    splits: Sequence[EvaluationSplit], asf: tuple[str, ...], label: str = "scoring"
) -> list[EvaluationTrial]:
    """`asf` names the ASF forest's time functions, and `label` the progress bar."""
    trials_by_split = run_jobs(partial(_run_split, asf=asf), splits, len(splits), label)
    return [trial for trials in trials_by_split for trial in trials]


def _run_split(split: EvaluationSplit, asf: tuple[str, ...]) -> list[EvaluationTrial]:
    # Serialising rounds the templates, as it does for a terminal.
    model_bytes = fit_model(split.references, split.cohort_references, asf).to_bytes()
    scorer = Scorer(UserModel.from_bytes(model_bytes))
    return [
        EvaluationTrial(
            subject_name=split.subject_name,
            file=sample.file,
            kind=kind,
            draw_index=split.draw_index,
            scores=dict(scorer.compute_scores(sample.signature)),
        )
        for kind, sample in split.probes
    ]


def filter_usable_samples(
    subjects: Sequence[CorpusSubject],
) -> tuple[list[CorpusSubject], list[str]]:
    """Return `subjects` without the samples that would get `retry`, and a message for each one."""
    messages = []

    def is_usable(sample: CorpusSample) -> bool:
        try:
            preprocess_signature(sample.signature)
        except PadsignError as error:
            messages.append(f"{sample.file}: {error}")
            return False
        return True

    filtered_subjects = [
        CorpusSubject(
            subject.name,
            genuine=tuple(filter(is_usable, subject.genuine)),
            forgeries=tuple(filter(is_usable, subject.forgeries)),
        )
        for subject in subjects
    ]
    return filtered_subjects, messages


def transform_signatures(
    subjects: Sequence[CorpusSubject], transform: Callable[[Signature], Signature]
) -> list[CorpusSubject]:
    def transform_samples(samples: tuple[CorpusSample, ...]) -> tuple[CorpusSample, ...]:
        return tuple(CorpusSample(sample.file, transform(sample.signature)) for sample in samples)

    return [
        CorpusSubject(
            subject.name,
            genuine=transform_samples(subject.genuine),
            forgeries=transform_samples(subject.forgeries),
        )
        for subject in subjects
    ]


def strip_pressure(signature: Signature) -> Signature:
    return replace(signature, pressure=None)
