"""Evaluation protocols: which signatures a model is fitted on, and which ones are its probes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from edge.enrolment.quality import MAX_REFERENCES
from edge.signature import Int64Array, Signature
from trainer.evaluation.corpus import CorpusSample, CorpusSubject
from trainer.evaluation.errors import UnsuitableCorpusError
from trainer.training.cohort import COHORT_USER_COUNT

TrialKind = Literal["genuine", "skilled", "random"]
RANDOM_DRAW_COUNT = 10
FOLD_COUNT = 5
RANDOM_FORGERY_COUNT = 40  # for each model


class IndexPartition(NamedTuple):
    """Indices into one subject's genuine samples."""

    reference_indices: Int64Array
    probe_indices: Int64Array


@dataclass(frozen=True, slots=True)
class EvaluationProtocol:
    name: str = "field"  # or "random" or "cv"
    reference_count: int = 5  # "cv" takes four fifths of the genuine signatures instead
    seed: int = 0

    def split_indices(self, genuine_count: int, subject_index: int) -> list[IndexPartition]:
        """Return one partition for each draw or fold."""
        rng = np.random.default_rng([self.seed, subject_index])
        if self.name == "cv":
            sample_folds = rng.permutation(genuine_count) % FOLD_COUNT
            return [
                IndexPartition(
                    np.flatnonzero(sample_folds != fold)[:MAX_REFERENCES],
                    np.flatnonzero(sample_folds == fold),
                )
                for fold in range(FOLD_COUNT)
            ]
        orders = [np.arange(genuine_count)]
        if self.name == "random":
            orders = [rng.permutation(genuine_count) for _ in range(RANDOM_DRAW_COUNT)]
        return [
            IndexPartition(
                np.sort(order[: self.reference_count]), np.sort(order[self.reference_count :])
            )
            for order in orders
        ]

    @property
    def min_genuine_count(self) -> int:
        return FOLD_COUNT if self.name == "cv" else self.reference_count + 1


@dataclass(frozen=True, slots=True)
class EvaluationSplit:
    """One model to fit, and its probes."""

    subject_name: str
    draw_index: int  # Metrics are means over draws. The folds of "cv" together are one draw.
    references: list[Signature]
    cohort_references: list[list[Signature]]  # the forests' negative class
    probes: list[tuple[TrialKind, CorpusSample]]


def create_splits(
    subjects: Sequence[CorpusSubject], protocol: EvaluationProtocol
) -> list[EvaluationSplit]:
    """Return the splits of every subject who has enough genuine signatures for `protocol`."""
    subjects = [
        subject for subject in subjects if len(subject.genuine) >= protocol.min_genuine_count
    ]
    if not subjects:
        raise UnsuitableCorpusError(
            f"no writer has the {protocol.min_genuine_count} usable genuine signatures that this "
            "protocol needs",
            "add signatures, or lower --references",
        )
    partitions = [
        protocol.split_indices(len(subject.genuine), subject_index)
        for subject_index, subject in enumerate(subjects)
    ]

    def get_references(subject_index: int, partition_index: int) -> list[Signature]:
        indices = partitions[subject_index][partition_index].reference_indices
        return [subjects[subject_index].genuine[index].signature for index in indices]

    splits = []
    for subject_index, subject in enumerate(subjects):
        cohort_indices, random_forgeries = _draw_other_subjects(subjects, subject_index, protocol)
        for partition_index, partition in enumerate(partitions[subject_index]):
            references = get_references(subject_index, partition_index)
            probes = _list_subject_probes(subject, partition.probe_indices, references)
            if protocol.name != "cv" or partition_index == 0:
                probes += [("random", sample) for sample in random_forgeries]
            split = EvaluationSplit(
                subject_name=subject.name,
                draw_index=partition_index if protocol.name == "random" else 0,
                references=references,
                cohort_references=[
                    get_references(index, partition_index) for index in cohort_indices
                ],
                probes=probes,
            )
            splits.append(split)
    return splits


def _draw_other_subjects(
    subjects: Sequence[CorpusSubject], subject_index: int, protocol: EvaluationProtocol
) -> tuple[list[int], list[CorpusSample]]:
    """Return the indices of the cohort, and random forgeries by subjects outside that cohort."""
    rng = np.random.default_rng([protocol.seed, subject_index, 1])
    other_count = len(subjects) - 1
    draw_count = min(COHORT_USER_COUNT + RANDOM_FORGERY_COUNT, other_count)
    offsets = rng.choice(other_count, draw_count, replace=False)
    other_indices = ((offsets + subject_index + 1) % len(subjects)).tolist()
    cohort_size = min(COHORT_USER_COUNT, draw_count // 2)
    impostor_samples = [
        rng.permutation(np.array(subjects[index].genuine, object))
        for index in other_indices[cohort_size:]
    ]
    # Round robin, so that as many different impostors as possible contribute.
    random_forgeries = [
        samples[rank]
        for rank in range(RANDOM_FORGERY_COUNT)
        for samples in impostor_samples
        if rank < len(samples)
    ]
    return other_indices[:cohort_size], random_forgeries[:RANDOM_FORGERY_COUNT]


def _list_subject_probes(
    subject: CorpusSubject, probe_indices: Int64Array, references: Sequence[Signature]
) -> list[tuple[TrialKind, CorpusSample]]:
    """Return the genuine probes and the skilled forgeries. SUSIG repeats some reference files."""
    reference_points = {reference.xy.tobytes() for reference in references}
    genuine_samples = [subject.genuine[index] for index in probe_indices]
    probes: list[tuple[TrialKind, CorpusSample]] = [
        ("genuine", sample)
        for sample in genuine_samples
        if sample.signature.xy.tobytes() not in reference_points
    ]
    probes += [("skilled", sample) for sample in subject.forgeries]
    return probes
