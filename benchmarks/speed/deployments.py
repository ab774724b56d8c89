"""The deployments that the measurements share. Each is created once."""

from functools import cache
from typing import NamedTuple

from benchmarks.deployment import BenchmarkDeployment
from benchmarks.processes import ResourceUsage
from benchmarks.speed.context import BenchmarkContext

SMALL_USER_COUNT = 100
_USERS_PER_SUBJECT = 500
_MIN_SUBJECT_COUNT = 4


class MeasuredDeployment(NamedTuple):
    """A deployment, with the cost of writing and of applying its first, full update."""

    deployment: BenchmarkDeployment
    push_usage: ResourceUsage
    update_usage: ResourceUsage


@cache
def get_measured_deployment(context: BenchmarkContext, user_count: int) -> MeasuredDeployment:
    subject_count = max(context.user_count // _USERS_PER_SUBJECT, _MIN_SUBJECT_COUNT)
    directory = context.temporary_directory / str(user_count)
    deployment = BenchmarkDeployment(directory, user_count, subject_count)
    deployment.initialise_fleet()
    push_usage, update_usage = deployment.measure_sync()
    deployment.sync_terminal()  # collects the receipt, and removes the full update from the drive
    return MeasuredDeployment(deployment, push_usage, update_usage)


def get_small_deployment(context: BenchmarkContext) -> BenchmarkDeployment:
    return get_measured_deployment(context, SMALL_USER_COUNT).deployment


def get_large_deployment(context: BenchmarkContext) -> BenchmarkDeployment:
    return get_measured_deployment(context, context.user_count).deployment
