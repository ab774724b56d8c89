"""Errors in running jobs on a Dask cluster."""

from edge.errors import PadsignError


class DaskNotInstalledError(PadsignError):
    code = "dask_not_installed"

    def __init__(self) -> None:
        super().__init__(
            "--scheduler needs the dask extra", 'run pip install ".[dask]" in padsign\'s directory'
        )


class SchedulerUnreachableError(PadsignError):
    code = "scheduler_unreachable"

    def __init__(self, address: str, error: Exception) -> None:
        super().__init__(
            f"cannot connect to a Dask scheduler at {address} ({error})",
            "give the address that `dask scheduler` prints",
        )


class ClusterCertificateError(PadsignError):
    code = "cluster_certificate_missing"

    def __init__(self, address: str) -> None:
        super().__init__(
            f"{address} needs certificates",
            "set them under distributed.comm.tls in Dask's configuration",
        )


class NoClusterWorkerError(PadsignError):
    code = "no_cluster_worker"

    def __init__(self, address: str) -> None:
        super().__init__("the cluster has no worker", f"start one with `dask worker {address}`")


class ClusterVersionError(PadsignError):
    code = "cluster_version_mismatch"

    def __init__(self, expected_version: str) -> None:
        super().__init__(
            "the cluster does not run this version of padsign",
            f"install padsign {expected_version} with its dask extra on the scheduler and workers",
        )


class ClusterFailedError(PadsignError):
    code = "cluster_failed"

    def __init__(self, address: str, error: BaseException) -> None:
        super().__init__(
            f"the cluster at {address} failed ({error})", "repair it and run the command again"
        )
