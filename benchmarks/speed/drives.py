"""The cost of delivering all users, and one new user, to a terminal on a USB drive."""

import shutil
from collections.abc import Iterator

import numpy as np

from benchmarks.deployment import REFERENCE_COUNT, BenchmarkDeployment
from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.deployments import (
    SMALL_USER_COUNT,
    get_large_deployment,
    get_measured_deployment,
    get_small_deployment,
)
from benchmarks.speed.measurement import Measurement
from trainer.deployment.runners import TRAINER_PROGRAM

_ROUND_COUNT = 3
_MAX_SCALING_RATIO = 1.25  # time must grow linearly with the user count, and memory not at all


def measure_full_update(context: BenchmarkContext) -> Iterator[Measurement]:
    """Subtract the small deployment's time, because start-up would favour the large one."""
    large_count = context.user_count
    medium_count = large_count // 5
    small = get_measured_deployment(context, SMALL_USER_COUNT)
    medium = get_measured_deployment(context, medium_count)
    shutil.rmtree(medium.deployment.directory)
    large = get_measured_deployment(context, large_count)
    baseline_name = f"of {medium_count:,}"
    for operation, small_usage, medium_usage, large_usage in (
        ("writing", small.push_usage, medium.push_usage, large.push_usage),
        ("applying", small.update_usage, medium.update_usage, large.update_usage),
    ):
        label = f"{operation} an update of {large_count:,} users"
        yield Measurement(label, large_usage.cpu_s, "s")
        large_ms = 1000 * (large_usage.cpu_s - small_usage.cpu_s)
        medium_ms = 1000 * (medium_usage.cpu_s - small_usage.cpu_s)
        yield Measurement(
            f"{label}, per user",
            large_ms / (large_count - SMALL_USER_COUNT),
            "ms",
            medium_ms / (medium_count - SMALL_USER_COUNT),
            baseline_name,
            _MAX_SCALING_RATIO,
        )
        yield Measurement(
            f"{label}, peak memory",
            large_usage.peak_mb,
            "MB",
            medium_usage.peak_mb,
            baseline_name,
            _MAX_SCALING_RATIO,
        )


def measure_incremental_update(context: BenchmarkContext) -> Iterator[Measurement]:
    deployments = (get_large_deployment(context), get_small_deployment(context))
    times_s = [
        [_measure_new_user(deployment, round_index) for deployment in deployments]
        for round_index in range(_ROUND_COUNT)
    ]
    large_times_s, small_times_s = np.median(times_s, axis=0).tolist()
    steps = ("enrolling", "training", "pushing", "applying")
    for step, large_s, small_s in zip(steps, large_times_s, small_times_s, strict=True):
        label = f"{step} one user among {context.user_count:,}"
        yield Measurement(label, large_s, "s", small_s, f"{SMALL_USER_COUNT}", 2.0)


def _measure_new_user(deployment: BenchmarkDeployment, user_index: int) -> list[float]:
    """Return the CPU seconds of enrolment, training, push and update."""
    subject = deployment.get_subject(user_index)
    references = [subject.generate_genuine(index) for index in range(REFERENCE_COUNT)]
    paths = deployment.write_signatures("references", references)
    usages = (
        deployment.measure_command(TRAINER_PROGRAM, "enroll", f"new-{user_index}", *paths),
        deployment.measure_command(TRAINER_PROGRAM, "train"),
        *deployment.measure_sync(),
    )
    return [usage.cpu_s for usage in usages]
