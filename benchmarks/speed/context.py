"""The subjects that all measurements share. Their files and models are created once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.deployment import REFERENCE_COUNT
from benchmarks.errors import BenchmarkError
from benchmarks.study import CORPUS_DIRECTORIES
from edge.formats import write_signature
from edge.signature import Signature
from edge.verification.calibration import load_default_calibration
from trainer.evaluation.corpus import CorpusSubject, read_corpus
from trainer.synthetic import SyntheticSubject
from trainer.training.cohort import COHORT_USER_COUNT
from trainer.training.model import fit_model

_SYNTHETIC_CORPUS = "synthetic"
_FIRST_SEED = 770_000  # no test, demo or tuning uses these seeds
_PROBES_PER_TYPE = 3  # genuine and forged


@dataclass(frozen=True, eq=False)
class BenchmarkSubject:
    name: str
    references: list[Signature]
    cohort_references: list[list[Signature]]  # the negative class of the forests
    genuine_paths: list[Path]
    forgery_paths: list[Path]

    @cached_property
    def model(self) -> bytes:
        asf = load_default_calibration().asf
        return fit_model(self.references, self.cohort_references, asf).to_bytes()


@dataclass(frozen=True, eq=False)
class BenchmarkContext:
    data_directory: Path | None  # contains the public corpora
    temporary_directory: Path
    subject_count: int  # from each corpus
    user_count: int = 2000  # of the large deployment

    @cached_property
    def synthetic_subjects(self) -> list[BenchmarkSubject]:
        return [self._generate_subject(_FIRST_SEED + index) for index in range(self.subject_count)]

    @cached_property
    def subjects_by_corpus(self) -> dict[str, list[BenchmarkSubject]]:
        subjects_by_corpus = {}
        if self.data_directory is not None:
            for corpus, directory_name in CORPUS_DIRECTORIES.items():
                corpus_directory = self.data_directory / directory_name
                if corpus_directory.is_dir():
                    subjects_by_corpus[corpus] = self._select_subjects(corpus_directory)
            if not subjects_by_corpus:
                expected_names = ", ".join(CORPUS_DIRECTORIES.values())
                raise BenchmarkError(f"{self.data_directory} contains none of: {expected_names}")
        subjects_by_corpus[_SYNTHETIC_CORPUS] = self.synthetic_subjects
        return subjects_by_corpus

    def _select_subjects(self, corpus_directory: Path) -> list[BenchmarkSubject]:
        """Select subjects at evenly spaced ranks, from the shortest signature to the longest."""
        all_subjects = read_corpus(corpus_directory)
        ranked_subjects = sorted(all_subjects, key=_count_reference_points)
        ranks = np.linspace(0, len(ranked_subjects) - 1, self.subject_count).round().astype(int)
        selected_subjects = []
        for rank in np.unique(ranks):
            subject = ranked_subjects[rank]
            cohort = [_get_references(other) for other in all_subjects if other is not subject]
            genuine_samples = subject.genuine[REFERENCE_COUNT:][:_PROBES_PER_TYPE]
            forged_samples = subject.forgeries[:_PROBES_PER_TYPE]
            selected_subjects.append(
                BenchmarkSubject(
                    name=subject.name,
                    references=_get_references(subject),
                    cohort_references=cohort[:COHORT_USER_COUNT],
                    genuine_paths=[corpus_directory / sample.file for sample in genuine_samples],
                    forgery_paths=[corpus_directory / sample.file for sample in forged_samples],
                )
            )
        return selected_subjects

    def _generate_subject(self, seed: int) -> BenchmarkSubject:
        def write_probe(name: str, probe: Signature) -> Path:
            path = self.temporary_directory / f"{seed}-{name}.csv"
            write_signature(path, probe)
            return path

        subject = SyntheticSubject(seed)
        return BenchmarkSubject(
            name=f"subject-{seed}",
            references=[subject.generate_genuine(index) for index in range(REFERENCE_COUNT)],
            cohort_references=[],
            genuine_paths=[
                write_probe(f"genuine-{index}", subject.generate_genuine(REFERENCE_COUNT + index))
                for index in range(_PROBES_PER_TYPE)
            ],
            forgery_paths=[
                write_probe(f"forgery-{index}", subject.generate_forgery(index))
                for index in range(_PROBES_PER_TYPE)
            ],
        )


def _get_references(subject: CorpusSubject) -> list[Signature]:
    return [sample.signature for sample in subject.genuine[:REFERENCE_COUNT]]


def _count_reference_points(subject: CorpusSubject) -> int:
    return sum(reference.point_count for reference in _get_references(subject))
