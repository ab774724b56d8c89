"""Runs jobs on a Dask cluster. Each job contains all its data, so workers need no shared files."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Self
from urllib.parse import urlsplit
from uuid import uuid4

from edge.cli.output import print_diagnostic
from trainer.common.errors import (
    ClusterCertificateError,
    ClusterFailedError,
    ClusterVersionError,
    DaskNotInstalledError,
    NoClusterWorkerError,
    SchedulerUnreachableError,
)

try:
    import distributed
except ModuleNotFoundError:
    raise DaskNotInstalledError from None

logger = logging.getLogger(__name__)

LOCAL_VERSION = version("padsign")
SCHEDULER_TIMEOUT_S = 30.0  # for the scheduler to reply, and for a worker to connect
_MAX_PENDING_JOBS_PER_THREAD = 3  # more would only use the scheduler's memory
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class DaskCluster:
    """A context manager for the connection to a Dask scheduler."""

    def __init__(self, address: str) -> None:
        self._address = address
        # Dask also raises the errors that it logs, and its log would add their tracebacks.
        for logger_name in ("distributed", "distributed.client"):
            logging.getLogger(logger_name).setLevel(logging.CRITICAL)
        try:
            _check_certificates(address)
            if is_unencrypted_remote_address(address):
                print_diagnostic(
                    f"warning: signatures are sent to {address} unencrypted; prefer tls://"
                )
            self._client = distributed.Client(
                address, timeout=SCHEDULER_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise SchedulerUnreachableError(address, error) from None
        logger.info("connected to the Dask scheduler")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def map_jobs[Job, Result](
        self, run_job: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[Result]:
        """Yield the results in order. The scheduler reassigns the jobs of a worker that fails."""
        futures: deque[Any] = deque()
        try:
            self._wait_for_worker()
            self._check_versions()
            for job in jobs:
                # If `job` were an argument of `submit`, Dask would search it for task keys.
                task = partial(run_job, job)
                futures.append(self._client.submit(task, key=f"padsign-{uuid4()}"))
                while futures and len(futures) >= self._get_max_pending_count():
                    yield self._wait_for_result(futures.popleft())
            while futures:
                yield self._wait_for_result(futures.popleft())
        except (
            CancelledError,
            OSError,
            distributed.KilledWorker,
            distributed.client.ClosedClientError,
        ) as error:
            raise ClusterFailedError(self._address, error) from None

    def _get_max_pending_count(self) -> int:
        thread_count: int = sum(self._client.nthreads().values())
        return _MAX_PENDING_JOBS_PER_THREAD * thread_count

    def _wait_for_result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(SCHEDULER_TIMEOUT_S)
            except TimeoutError:
                if future.status == "error":  # the job itself raised TimeoutError
                    raise
                self._wait_for_worker()

    def _wait_for_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, SCHEDULER_TIMEOUT_S)
        except TimeoutError:
            raise NoClusterWorkerError(self._address) from None

    def _check_versions(self) -> None:
        """Require LOCAL_VERSION everywhere, because another version could fit different models."""
        get_version = partial(version, "padsign")
        try:
            scheduler_version = self._client.run_on_scheduler(get_version)
            worker_versions = self._client.run(get_version).values()
        except PackageNotFoundError:
            raise ClusterVersionError(LOCAL_VERSION) from None
        if {scheduler_version, *worker_versions} != {LOCAL_VERSION}:
            raise ClusterVersionError(LOCAL_VERSION)


def _check_certificates(address: str) -> None:
    if address.startswith(("tls://", "wss://")) and not distributed.Security().tls_client_cert:
        raise ClusterCertificateError(address)


def is_unencrypted_remote_address(address: str) -> bool:
    url = urlsplit(address if "://" in address else f"tcp://{address}")
    return url.scheme not in ("tls", "wss") and url.hostname not in _LOOPBACK_HOSTS
