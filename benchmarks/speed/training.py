"""The time to train and export one user's model, and its scaling with the number of cores."""

import time
from collections.abc import Iterator
from copy import replace
from functools import partial

import joblib
import numpy as np
from skl2onnx import to_onnx

from benchmarks.deployment import REFERENCE_COUNT
from benchmarks.speed.context import BenchmarkContext, BenchmarkSubject
from benchmarks.speed.library_baseline_fit import fit_library_forests
from benchmarks.speed.measurement import Measurement, Workload, measure_cpu_ms
from trainer.synthetic import SyntheticSubject
from trainer.training.runner import train_pending_users
from trainer.workspace.database import Workspace

_USERS_PER_CORE = 16
_MAX_RATIO_TO_LINEAR = 1.25


def _train_model(subject: BenchmarkSubject) -> bytes:
    return replace(subject).model  # the copy has no cached model


def _train_baseline(subject: BenchmarkSubject) -> None:
    """Train and export only the three forests. `_train_model` does the whole model."""
    for forest in fit_library_forests(subject).values():
        example_input = np.zeros((1, forest.n_features_in_), np.float32)
        to_onnx(forest, example_input, options={"zipmap": False}).SerializeToString()


def measure_user_training(context: BenchmarkContext) -> Iterator[Measurement]:
    for corpus, subjects in context.subjects_by_corpus.items():
        subject = subjects[len(subjects) // 2]
        workloads: list[Workload] = [
            partial(_train_model, subject),
            partial(_train_baseline, subject),
        ]
        time_ms, baseline_ms = measure_cpu_ms([workloads], round_count=3)
        label = f"training and export, {corpus}"
        yield Measurement(label, time_ms / 1000, "s", baseline_ms / 1000, "plain scikit-learn", 0.5)


def _measure_retraining(workspace: Workspace, user_count: int) -> tuple[float, float]:
    """Retrain all users. Return wall-clock seconds and this process's CPU seconds, per user."""
    with workspace.open_transaction():
        workspace.mark_untrained()
    start_wall_s = time.perf_counter()
    start_cpu_s = time.process_time()
    train_pending_users(workspace, lambda *_: None)
    wall_s = time.perf_counter() - start_wall_s
    cpu_s = time.process_time() - start_cpu_s
    return wall_s / user_count, cpu_s / user_count


def measure_parallel_training(context: BenchmarkContext) -> Iterator[Measurement]:
    """The first measurement is wall-clock time, so it is valid only on an idle machine."""
    core_count = joblib.cpu_count()
    user_count = _USERS_PER_CORE * core_count
    with Workspace(context.temporary_directory / "cores", create=True) as workspace:
        for seed in range(user_count):
            subject = SyntheticSubject(seed)
            references = [subject.generate_genuine(index) for index in range(REFERENCE_COUNT)]
            workspace.enrol_user(f"user-{seed}", references, replace=False)
        _measure_retraining(workspace, user_count)  # starts the worker processes
        parallel_wall_s, parent_cpu_s = _measure_retraining(workspace, user_count)
        with joblib.parallel_config("sequential"):
            _, sequential_cpu_s = _measure_retraining(workspace, user_count)
    yield Measurement(
        f"training on {core_count} cores, per user",
        parallel_wall_s,
        "s",
        sequential_cpu_s / core_count,
        f"one core's / {core_count}",
        _MAX_RATIO_TO_LINEAR,
    )
    if core_count > 1:
        label = "the part that workers cannot share"
        yield Measurement(label, parent_cpu_s, "s", sequential_cpu_s, "one core's")
