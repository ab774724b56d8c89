"""The three public corpora and their trials. Each set of trials runs once for all tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec

from edge.verification.calibration import Calibration, load_default_calibration
from trainer.calibration.tuning import fit_calibration
from trainer.evaluation.corpus import CorpusSubject, read_corpus
from trainer.evaluation.protocols import EvaluationProtocol, EvaluationSplit, create_splits
from trainer.evaluation.trials import (
    EvaluationTrial,
    run_trials,
    strip_pressure,
    transform_signatures,
)

type TableRows = Iterator[Sequence[object]]  # the header first

SVC = "SVC2004"
SUSIG = "SUSIG"
DUTCH = "Dutch"
CORPUS_DIRECTORIES = {
    SVC: "svc2004-task2",
    SUSIG: "susig-visual",
    DUTCH: "sigcomp2011-dutch-sample",
}
LARGE_CORPORA = (SVC, SUSIG)
FIELD_PROTOCOL = EvaluationProtocol()
_FIRST_SESSION_SAMPLE_COUNT = 10


class AccuracyStudy:
    def __init__(self, data_directory: Path, cache_directory: Path) -> None:
        self._data_directory = data_directory
        self._cache_directory = cache_directory
        self.asf = load_default_calibration().asf
        self.get_subjects = cache(self._read_subjects)
        self.get_trials = cache(self._load_trials)
        self.get_calibration = cache(self._fit_calibration)

    def _read_subjects(self, corpus: str) -> list[CorpusSubject]:
        return read_corpus(self._data_directory / CORPUS_DIRECTORIES[corpus])

    def create_splits(
        self, corpus: str, has_pressure: bool = True, protocol: EvaluationProtocol = FIELD_PROTOCOL
    ) -> list[EvaluationSplit]:
        subjects = self.get_subjects(corpus)
        if not has_pressure:
            subjects = transform_signatures(subjects, strip_pressure)
        return create_splits(subjects, protocol)

    def load_cached_trials(
        self, cache_key: str, compute_trials: Callable[[], list[EvaluationTrial]]
    ) -> list[EvaluationTrial]:
        """Read the trials from the cache directory. Call `compute_trials` if they are absent."""
        path = self._cache_directory / f"{cache_key}.msgpack"
        if not path.exists():
            path.write_bytes(msgspec.msgpack.encode(compute_trials()))
        return msgspec.msgpack.decode(path.read_bytes(), type=list[EvaluationTrial])

    def _load_trials(
        self, corpus: str, has_pressure: bool = True, protocol: EvaluationProtocol = FIELD_PROTOCOL
    ) -> list[EvaluationTrial]:
        suffix = "" if has_pressure else "-no-pressure"
        cache_key = f"{corpus}-{protocol.name}-{protocol.reference_count}{suffix}"

        def compute_trials() -> list[EvaluationTrial]:
            splits = self.create_splits(corpus, has_pressure, protocol)
            return run_trials(splits, self.asf, cache_key)

        return self.load_cached_trials(cache_key, compute_trials)

    def _fit_calibration(
        self, corpora: tuple[str, ...], protocol: EvaluationProtocol = FIELD_PROTOCOL
    ) -> Calibration:
        trials = [
            {
                has_pressure: self.get_trials(corpus, has_pressure, protocol)
                for has_pressure in (True, False)
            }
            for corpus in corpora
        ]
        return fit_calibration(trials, self.asf, " and ".join(corpora))

    def get_held_out_calibration(
        self, corpus: str, protocol: EvaluationProtocol = FIELD_PROTOCOL
    ) -> Calibration:
        """Return the calibration fitted on the large corpora other than `corpus`."""
        other_corpora = tuple(other for other in LARGE_CORPORA if other != corpus)
        return self.get_calibration(other_corpora, protocol)

    def get_second_session_files(self, corpus: str) -> set[str]:
        """Return the files of a large corpus's genuine signatures from the later day."""
        return {
            sample.file
            for subject in self.get_subjects(corpus)
            for sample in subject.genuine[_FIRST_SESSION_SAMPLE_COUNT:]
        }
