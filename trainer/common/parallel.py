"""Runs jobs on all local cores or on a Dask cluster, and reports their progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from joblib import Parallel, delayed

from trainer.common.progress import ProgressCallback, iter_with_progress

if TYPE_CHECKING:
    from trainer.common.cluster import DaskCluster

_MAX_SERIAL_JOB_COUNT = 4  # starting worker processes takes longer than running this many jobs
_active_cluster: ContextVar[DaskCluster | None] = ContextVar("cluster", default=None)


@contextmanager
def connect_cluster(scheduler_address: str | None) -> Iterator[None]:
    """Within this block, `run_jobs` uses the Dask scheduler at `scheduler_address`, if given."""
    if scheduler_address is None:
        yield
        return
    from trainer.common.cluster import DaskCluster

    with DaskCluster(scheduler_address) as cluster:
        token = _active_cluster.set(cluster)
        try:
            yield
        finally:
            _active_cluster.reset(token)


def run_jobs[Job, Result](
    run_job: Callable[[Job], Result],
    jobs: Iterable[Job],
    job_count: int,
    label: str,
    progress: ProgressCallback | None = None,
) -> Iterator[Result]:
    """Yield `run_job(job)` for each job, in order. Another thread may iterate over `jobs`."""
    if cluster := _active_cluster.get():
        results = cluster.map_jobs(run_job, jobs)
    else:
        process_count = -1 if job_count > _MAX_SERIAL_JOB_COUNT else 1  # -1 means all cores
        parallel = Parallel(n_jobs=process_count, return_as="generator")
        results = parallel(delayed(run_job)(job) for job in jobs)
    yield from iter_with_progress(results, job_count, label, "model", progress)
