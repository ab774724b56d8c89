"""The tables of docs/accuracy.md on enrolment, replay detection, adaptation and pad drivers."""

import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.study import CORPUS_DIRECTORIES, LARGE_CORPORA, AccuracyStudy, TableRows
from edge.common.crypto import generate_id
from edge.enrolment.quality import assess_quality
from edge.features.preprocessing import preprocess_signature
from edge.features.replay_detection import (
    REPLAY_DISTANCE_THRESHOLD,
    compute_replay_descriptor,
    compute_replay_distance,
    is_replay,
)
from edge.protocol.payloads import TerminalRules, UserRecord
from edge.service.verification import VerificationService
from edge.signature import Float64Array, Signature
from edge.storage.state import TerminalState
from edge.verification.settings import FleetSettings
from firmware_bridge.catalogue import DRIVERS
from trainer.common.parallel import run_jobs
from trainer.deployment.demo import DemoDeployment
from trainer.deployment.pad_playback import compare_decisions
from trainer.evaluation.corpus import CorpusSample
from trainer.evaluation.protocols import EvaluationSplit
from trainer.evaluation.results import EvaluationResults
from trainer.evaluation.trials import strip_pressure
from trainer.synthetic.distortions import REPLAY_DISTORTIONS, Distortion
from trainer.training.model import fit_model

_REFERENCE_COUNT = 5
_PLAYBACK_STRIDE = 8  # one probe in this many is played on the pads


class _SimulatedAttempt(NamedTuple):
    adaptation_enabled: bool
    file: str
    is_accepted: bool


def tabulate_enrolment_checks(study: AccuracyStudy) -> TableRows:
    yield [
        "corpus",
        "writers",
        "turned away",
        "asked for one again",
        "a stranger's among them caught",
        "a skilled forgery caught",
    ]
    for corpus in CORPUS_DIRECTORIES:
        subjects = study.get_subjects(corpus)
        reference_sets = [
            [sample.signature for sample in subject.genuine[:_REFERENCE_COUNT]]
            for subject in subjects
        ]
        assessments = list(map(assess_quality, reference_sets))
        is_random_forgery_detected = [
            _is_substitute_detected(references, reference_sets[subject_index - 1][0])
            for subject_index, references in enumerate(reference_sets)
        ]
        is_skilled_forgery_detected = [
            _is_substitute_detected(references, subject.forgeries[0].signature)
            for references, subject in zip(reference_sets, subjects, strict=True)
        ]
        yield [
            corpus,
            len(subjects),
            sum(assessment.quality_grade is None for assessment in assessments),
            sum(bool(assessment.rejection_reasons) for assessment in assessments),
            sum(is_random_forgery_detected),
            sum(is_skilled_forgery_detected),
        ]


def _is_substitute_detected(references: list[Signature], substitute: Signature) -> bool:
    """Return whether enrolment rejects `substitute` when it replaces the last reference."""
    last_index = _REFERENCE_COUNT - 1
    return last_index in assess_quality([*references[:last_index], substitute]).rejection_reasons


def tabulate_quality_grades(study: AccuracyStudy) -> TableRows:
    yield ["strength", *LARGE_CORPORA]
    columns = []
    for corpus in LARGE_CORPORA:
        grade_by_subject = {
            split.subject_name: assess_quality(split.references).quality_grade
            for split in study.create_splits(corpus)
        }
        results = EvaluationResults(study.get_trials(corpus), FleetSettings())
        grades = np.array([grade_by_subject[name] for name in results.subject_names])
        columns.append((results, grades))
    for grade in ("strong", "fair", "weak"):
        cells = []
        for results, grades in columns:
            has_grade = grades == grade
            cllr = results.compute_metrics(has_grade.astype(np.float64))["cllr"]
            cells.append("none" if cllr is None else f"{has_grade.sum()} / {cllr:.3f}")
        yield [grade, *cells]


def tabulate_replay_detection(study: AccuracyStudy) -> TableRows:
    yield ["", *CORPUS_DIRECTORIES]
    corpora = [
        [[sample.signature for sample in subject.genuine] for subject in study.get_subjects(corpus)]
        for corpus in CORPUS_DIRECTORIES
    ]
    for label, distort in REPLAY_DISTORTIONS.items():
        cells = [_format_detected_replays(signature_sets, distort) for signature_sets in corpora]
        yield [f"copies caught, {label}", *cells]
    yield ["genuine ones taken for a copy of any other", *map(_format_false_replays, corpora)]


def _compute_descriptor(signature: Signature) -> Float64Array:
    return compute_replay_descriptor(preprocess_signature(signature))


def _format_detected_replays(signature_sets: list[list[Signature]], distort: Distortion) -> str:
    is_detected = [
        is_replay(_compute_descriptor(distort(signature)), [_compute_descriptor(signature)])
        for signatures in signature_sets
        for signature in signatures
    ]
    return f"{sum(is_detected)} of {len(is_detected)}"


def _format_false_replays(signature_sets: list[list[Signature]]) -> str:
    """Compare each signature with the other signatures of its subject."""
    distances = []
    for signatures in signature_sets:
        # SUSIG contains a duplicate file.
        unique_signatures = {signature.xy.tobytes(): signature for signature in signatures}
        descriptors = list(map(_compute_descriptor, unique_signatures.values()))
        for index, descriptor in enumerate(descriptors):
            other_descriptors = descriptors[:index] + descriptors[index + 1 :]
            distances.append(compute_replay_distance(descriptor, other_descriptors))
    false_replay_count = sum(distance < REPLAY_DISTANCE_THRESHOLD for distance in distances)
    return f"{false_replay_count} of {len(distances)} (nearest {min(distances):.3f})"


def tabulate_template_adaptation(study: AccuracyStudy) -> TableRows:
    yield [
        "corpus",
        "second-sitting signatures",
        "rejected, off",
        "rejected, on",
        "skilled forgeries",
        "accepted, off",
        "accepted, on",
    ]
    for corpus in LARGE_CORPORA:
        splits = study.create_splits(corpus)
        simulate_split = partial(_simulate_attempts, asf=study.asf)
        forgery_files = {
            sample.file for subject in study.get_subjects(corpus) for sample in subject.forgeries
        }
        second_session_files = study.get_second_session_files(corpus)
        false_accept_counts: Counter[bool] = Counter()  # by adaptation_enabled
        false_reject_counts: Counter[bool] = Counter()
        for attempts in run_jobs(simulate_split, splits, len(splits), f"{corpus} in order"):
            for attempt in attempts:
                if attempt.file in forgery_files and attempt.is_accepted:
                    false_accept_counts[attempt.adaptation_enabled] += 1
                elif attempt.file in second_session_files and not attempt.is_accepted:
                    false_reject_counts[attempt.adaptation_enabled] += 1
        yield [
            corpus,
            len(second_session_files),
            false_reject_counts[False],
            false_reject_counts[True],
            len(forgery_files),
            false_accept_counts[False],
            false_accept_counts[True],
        ]


def _sort_probes(split: EvaluationSplit) -> list[CorpusSample]:
    """Return the genuine probes in time order, with the skilled forgeries evenly between them."""
    timed_samples = []
    for selected_type in ("genuine", "skilled"):
        samples = [sample for trial_type, sample in split.probes if trial_type == selected_type]
        for index, sample in enumerate(samples):
            timed_samples.append(((index + 0.5) / len(samples), sample))
    timed_samples.sort(key=lambda timed_sample: timed_sample[0])
    return [sample for _, sample in timed_samples]


def _simulate_attempts(split: EvaluationSplit, asf: tuple[str, ...]) -> list[_SimulatedAttempt]:
    """Verify each probe at a terminal as a first attempt, without and with template adaptation."""
    model = fit_model(split.references, split.cohort_references, asf).to_bytes()
    attempts = []
    for adaptation_enabled in (False, True):
        with (
            tempfile.TemporaryDirectory() as state_directory,
            TerminalState(Path(state_directory), create=True) as state,
        ):
            user = UserRecord(generate_id(), (), split.subject_name, model)
            rules = TerminalRules(FleetSettings(adaptation_enabled=adaptation_enabled))
            with state.store.open_transaction():
                state.store.put_user(split.subject_name, user, runnable=True)
                state.store.set_rules(rules)
            service = VerificationService(state, adaptation_interval_s=0)
            for sample in _sort_probes(split):
                claim = service.load_claim(split.subject_name)
                result = service.evaluate_attempt(claim, sample.signature)
                service.record_attempt(claim, result)
                with state.history.open_transaction():
                    state.history.set_failure_count(user.subject_id, 0)
                is_accepted = result.verdict.decision == "accept"
                attempts.append(_SimulatedAttempt(adaptation_enabled, sample.file, is_accepted))
    return attempts


def tabulate_driver_agreement(study: AccuracyStudy) -> TableRows:
    """Report how often a probe gets the same decision through an emulated pad as from its file."""
    yield ["driver", *LARGE_CORPORA]
    cases = [(f"`{driver_name}`", driver_name, True) for driver_name in DRIVERS]
    cases.append(("`topaz`, without pressure", "topaz", False))
    cells_by_label: dict[str, list[str]] = {label: [] for label, _, _ in cases}
    for corpus in LARGE_CORPORA:
        splits = study.create_splits(corpus)
        all_claims = [
            (split.subject_name, sample.signature)
            for split in splits
            for trial_type, sample in split.probes
            if trial_type != "random"
        ]
        claims = all_claims[::_PLAYBACK_STRIDE]
        stripped_claims = [(user_name, strip_pressure(probe)) for user_name, probe in claims]
        with tempfile.TemporaryDirectory() as directory:
            deployment = DemoDeployment(Path(directory))
            deployment.deploy_users({split.subject_name: split.references for split in splits})
            for label, driver_name, has_pressure in cases:
                case_claims = claims if has_pressure else stripped_claims
                pairs = compare_decisions(deployment, driver_name, case_claims)
                equal_count = sum(pair.from_file == pair.from_pad for pair in pairs)
                agreement_percent = 100 * equal_count / len(claims)
                cells_by_label[label].append(f"{agreement_percent:.1f} % of {len(claims)}")
    for label, cells in cells_by_label.items():
        yield [label, *cells]
