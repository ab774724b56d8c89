"""Jobs on a real Dask cluster of worker processes, on the loopback interface."""

import os
import shutil
import socket
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

from trainer.common import cluster
from trainer.common.errors import (
    ClusterCertificateError,
    ClusterVersionError,
    NoClusterWorkerError,
    SchedulerUnreachableError,
)
from trainer.common.parallel import connect_cluster, run_jobs
from trainer.synthetic import SyntheticSubject
from trainer.training.runner import train_pending_users
from trainer.workspace.database import Workspace

USER_NAMES = ["a", "b", "c"]


def create_local_cluster(worker_count):
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.fixture(scope="module")
def scheduler_address():
    with create_local_cluster(2) as local_cluster:
        yield local_cluster.scheduler_address


@pytest.fixture
def unreachable_address():
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unlistening_socket.getsockname()[1]}"


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(cluster, "SCHEDULER_TIMEOUT_S", 1.0)


def read_models(workspace_directory):
    with Workspace(workspace_directory) as workspace:
        return [workspace.get_model(name) for name in USER_NAMES]


def run_trivial_job(scheduler_address):
    with connect_cluster(scheduler_address):
        return list(run_jobs(abs, [-1], 1, "test"))


def test_training_with_killed_worker_gives_same_models_as_local_run(
    scheduler_address, empty_deployment, monkeypatch
):
    empty_deployment.run_trainer("init")
    for seed, name in enumerate(USER_NAMES):
        empty_deployment.enrol_user(name, seed)
    # The path is relative, so that the workers cannot open the workspace themselves.
    monkeypatch.chdir(empty_deployment.directory)
    workspace_copy = Path(shutil.copytree(empty_deployment.workspace_directory, "copy"))
    killed_pids = []

    def kill_busy_worker(_label, completed_count, _total_count):
        if completed_count != 1:
            return
        with Client(scheduler_address, set_as_default=False) as client:
            pids_by_worker = client.run(os.getpid)
            # If no job is running, a worker still holds a result that has not been fetched.
            jobs_by_worker = [*client.processing().items(), *client.has_what().items()]
            busy_worker = next(worker for worker, jobs in jobs_by_worker if jobs)
            killed_pids.append(pids_by_worker[busy_worker])
            psutil.Process(pids_by_worker[busy_worker]).kill()

    with Workspace(workspace_copy) as workspace, connect_cluster(scheduler_address):
        result = train_pending_users(workspace, kill_busy_worker)
    empty_deployment.run_trainer("train")

    assert len(killed_pids) == 1
    assert result.trained == USER_NAMES
    assert result.failed == {}
    assert read_models(workspace_copy) == read_models(empty_deployment.workspace_directory)


def test_evaluate_on_cluster_gives_local_results_without_local_fitting(
    scheduler_address, empty_deployment, monkeypatch
):
    for seed in (20, 21):
        subject = SyntheticSubject(seed)
        genuine_signatures = [subject.generate_genuine(index) for index in range(7)]
        forgeries = [subject.generate_forgery(index) for index in range(2)]
        empty_deployment.write_signatures(f"corpus/{seed}/genuine", genuine_signatures)
        empty_deployment.write_signatures(f"corpus/{seed}/forgery", forgeries)
    arguments = ("evaluate", empty_deployment.directory / "corpus", "--json")
    expected_records = empty_deployment.run_trainer(*arguments).records
    monkeypatch.delattr("trainer.training.model.fit_forest")

    result = empty_deployment.run_trainer(*arguments, "--scheduler", scheduler_address)

    assert result.records == expected_records


def test_train_on_cluster_does_no_local_fitting(scheduler_address, deployment, monkeypatch):
    monkeypatch.delattr("trainer.training.model.fit_forest")

    result = deployment.run_trainer("train", "--all", "--scheduler", scheduler_address, "--json")

    assert result.records[0]["trained"] == ["ada-lovelace"]


@pytest.mark.usefixtures("short_timeout")
def test_unreachable_scheduler_raises_with_address(unreachable_address):
    with pytest.raises(SchedulerUnreachableError, match=unreachable_address):
        run_trivial_job(unreachable_address)


def test_tls_address_without_certificates_raises(unreachable_address):
    with pytest.raises(ClusterCertificateError):
        run_trivial_job(f"tls://{unreachable_address}")


@pytest.mark.usefixtures("short_timeout")
def test_cluster_without_workers_raises_with_worker_command():
    with create_local_cluster(0) as empty_cluster:
        address = empty_cluster.scheduler_address
        with pytest.raises(NoClusterWorkerError) as raised:
            run_trivial_job(address)

    assert f"`dask worker {address}`" in raised.value.remedy


def test_cluster_with_other_version_raises(scheduler_address, monkeypatch):
    monkeypatch.setattr(cluster, "LOCAL_VERSION", "99.0")

    with pytest.raises(ClusterVersionError, match=r"install padsign 99\.0"):
        run_trivial_job(scheduler_address)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("tcp://scheduler.example:8786", True),
        ("scheduler.example:8786", True),
        ("tls://scheduler.example:8786", False),
        ("127.0.0.1:8786", False),
        ("tcp://[::1]:8786", False),
    ],
)
def test_address_is_unencrypted_remote_unless_tls_or_loopback(address, expected):
    assert cluster.is_unencrypted_remote_address(address) is expected
