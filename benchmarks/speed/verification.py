"""The time of one verification, with the user's model already loaded."""

from collections.abc import Iterator
from copy import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.deployment import REFERENCE_COUNT
from benchmarks.speed.context import BenchmarkContext, BenchmarkSubject
from benchmarks.speed.dtw_baseline import DtwBaselineVerifier
from benchmarks.speed.library_baseline import LibraryBaseline
from benchmarks.speed.library_baseline_fit import save_library_baseline
from benchmarks.speed.measurement import Measurement, Workload, measure_cpu_ms
from edge.features.preprocessing import MAX_DURATION_MS, PERIOD_MS, preprocess_signature
from edge.features.replay_detection import (
    compute_replay_descriptor,
    decode_replay_descriptors,
    encode_replay_descriptors,
    is_replay,
)
from edge.formats import read_signature
from edge.scoring.model import UserModel
from edge.scoring.scorer import ComparisonScores, Scorer
from edge.signature import Signature
from edge.verification.decision import ComparisonDecision
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from trainer.synthetic import SyntheticSubject

_MAX_HISTORY_LENGTH = 1100
_LONG_REPEAT_COUNT = 10


def create_scorer(model: bytes) -> Scorer:
    return Scorer(UserModel.from_bytes(model))


def compute_decision(scorer: Scorer, probe: Signature) -> ComparisonDecision:
    return verify_probe(scorer, FleetSettings(), "user", probe).verdict


def _compute_file_decision(scorer: Scorer, probe_path: Path) -> ComparisonDecision:
    return compute_decision(scorer, read_signature(probe_path))


def measure_verification(context: BenchmarkContext) -> Iterator[Measurement]:
    baseline_path = context.temporary_directory / "library-baseline.joblib"
    for corpus, subjects in context.subjects_by_corpus.items():
        library_cases: list[list[Workload]] = []
        dtw_file_cases: list[list[Workload]] = []
        dtw_sample_cases: list[list[Workload]] = []
        for subject in subjects:
            save_library_baseline(subject, baseline_path)
            scorer = create_scorer(subject.model)
            library_baseline = LibraryBaseline.from_file(baseline_path)
            dtw_baseline = DtwBaselineVerifier(subject.references)
            for path in subject.genuine_paths + subject.forgery_paths:
                probe = read_signature(path)
                verify_file = partial(_compute_file_decision, scorer, path)
                verify_samples = partial(compute_decision, scorer, probe)
                library_cases.append([verify_file, partial(library_baseline.verify_file, path)])
                dtw_file_cases.append([verify_file, partial(dtw_baseline.verify_file, path)])
                dtw_sample_cases.append(
                    [verify_samples, partial(dtw_baseline.verify_signature, probe)]
                )
        for label, cases, round_count, baseline_name, target in (
            ("file to decision", library_cases, 5, "library baseline", 0.1),
            ("file to decision", dtw_file_cases, 15, "DTW baseline", 2.0),
            ("samples to decision", dtw_sample_cases, 15, "DTW baseline", 2.0),
        ):
            time_ms, baseline_ms = measure_cpu_ms(cases, round_count)
            corpus_label = f"{label}, {corpus}"
            yield Measurement(corpus_label, time_ms, "ms", baseline_ms, baseline_name, target)


def measure_replay_detection(context: BenchmarkContext) -> Iterator[Measurement]:
    """Time what a terminal adds to each accept: decoding and comparing the stored descriptors."""
    subject = SyntheticSubject(0)
    history = [subject.generate_genuine(index) for index in range(_MAX_HISTORY_LENGTH)]
    model = replace(context.synthetic_subjects[0], references=history[:REFERENCE_COUNT]).model
    scorer = create_scorer(model)
    descriptors = [compute_replay_descriptor(preprocess_signature(probe)) for probe in history]
    probes = [subject.generate_genuine(index, session=1) for index in range(10)]

    def detect_replay(scores: ComparisonScores, encoded_descriptors: bytes) -> bool:
        descriptor = compute_replay_descriptor(scores.trace)
        return is_replay(descriptor, decode_replay_descriptors(encoded_descriptors))

    for descriptor_count in (REFERENCE_COUNT, _MAX_HISTORY_LENGTH):
        encoded_descriptors = encode_replay_descriptors(descriptors[:descriptor_count])
        cases: list[list[Workload]] = [
            [
                partial(
                    detect_replay, scorer.compute_scores(probe, sources=()), encoded_descriptors
                ),
                partial(compute_decision, scorer, probe),
            ]
            for probe in probes
        ]
        time_ms, baseline_ms = measure_cpu_ms(cases)
        label = f"replay detection with {descriptor_count:,} descriptors"
        yield Measurement(label, time_ms, "ms", baseline_ms, "the verdict")


def measure_long_signatures(context: BenchmarkContext) -> Iterator[Measurement]:
    """Repeat each subject's signature ten times, and then up to the maximum duration."""
    long_cases: list[list[Workload]] = []
    max_duration_cases: list[list[Workload]] = []
    for subject in context.synthetic_subjects:
        probe = read_signature(subject.genuine_paths[0])
        verify_typical = partial(compute_decision, create_scorer(subject.model), probe)
        verify_long = partial(compute_decision, create_scorer(create_long_subject(subject).model))
        long_probe = tile_signature(probe, _LONG_REPEAT_COUNT)
        long_cases.append([partial(verify_long, long_probe), verify_typical])
        longest_probe = extend_to_max_duration(probe)
        max_duration_cases.append([partial(verify_long, longest_probe), verify_typical])
    for label, cases in (
        ("ten times as long, references too", long_cases),
        (f"{MAX_DURATION_MS / 1000:.0f} s, against such references", max_duration_cases),
    ):
        time_ms, baseline_ms = measure_cpu_ms(cases)
        yield Measurement(label, time_ms, "ms", baseline_ms, "a typical signature", 20.0)


def create_long_subject(subject: BenchmarkSubject) -> BenchmarkSubject:
    references = [tile_signature(reference, _LONG_REPEAT_COUNT) for reference in subject.references]
    return replace(subject, references=references)


def tile_signature(signature: Signature, repeat_count: int) -> Signature:
    """Concatenate `repeat_count` copies of `signature`, each shifted further to the right."""
    assert signature.t_ms is not None
    assert signature.pressure is not None
    copy_indices = np.repeat(np.arange(repeat_count), signature.point_count)
    width = np.ptp(signature.xy[:, 0])
    duration_ms = np.ptp(signature.t_ms) + PERIOD_MS
    return replace(
        signature,
        xy=np.tile(signature.xy, (repeat_count, 1)) + copy_indices[:, None] * [width / 10, 0],
        stroke=np.tile(signature.stroke, repeat_count) + copy_indices * signature.stroke_count,
        t_ms=np.tile(signature.t_ms, repeat_count) + copy_indices * duration_ms,
        pressure=np.tile(signature.pressure, repeat_count),
    )


def extend_to_max_duration(signature: Signature) -> Signature:
    period_count = len(preprocess_signature(signature).down) + signature.stroke_count + 1
    return tile_signature(signature, int(MAX_DURATION_MS / (PERIOD_MS * period_count)))
