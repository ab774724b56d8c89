"""Each fault scenario of the soak test runs once, and each of its checks can fail."""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.deployment import BenchmarkDeployment
from benchmarks.errors import BenchmarkError
from benchmarks.line_pad import ReconnectablePad
from benchmarks.soak.fault_scenarios import FAULT_SCENARIOS
from benchmarks.soak.runner import (
    ResourceSample,
    check_audit_log,
    check_daemon_log,
    check_resource_growth,
)
from benchmarks.soak.traffic import TrafficGenerator


@pytest.fixture(scope="module")
def traffic():
    """The traffic of one run of all fault scenarios."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    with tempfile.TemporaryDirectory() as directory:  # short enough for a Unix socket
        deployment = BenchmarkDeployment(Path(directory), user_count=20, subject_count=1)
        deployment.initialise_fleet()
        deployment.sync_terminal()
        with ReconnectablePad(deployment.directory) as pad, deployment.monitor_daemon(pad):
            traffic = TrafficGenerator(deployment, pad)
            for run_scenario in FAULT_SCENARIOS:
                run_scenario(traffic)
        yield traffic


def test_fault_scenarios_produce_expected_verdicts(traffic):
    assert len(traffic.verdicts) == 5
    assert traffic.outcome_counts["genuine: accept"] == 1
    assert traffic.outcome_counts["replay: reject"] == 1


def test_fault_scenarios_log_no_error(traffic):
    check_daemon_log(traffic.deployment)


def test_audit_check_passes_only_after_collection(traffic):
    deployment = traffic.deployment
    with pytest.raises(BenchmarkError, match="was not collected"):
        check_audit_log(deployment, traffic.verdicts)

    deployment.sync_terminal()
    deployment.collect_uploads()

    assert check_audit_log(deployment, traffic.verdicts) > len(traffic.verdicts)


@pytest.mark.parametrize(
    "line", ["ERROR edge.daemon: failed", "Traceback (most recent call last):"]
)
def test_log_check_fails_on_error_output(tmp_path, line):
    log_path = tmp_path / "daemon.log"
    log_path.write_text(f"WARNING edge.pad: disconnected\n{line}\n")

    with pytest.raises(BenchmarkError) as error_info:
        check_daemon_log(SimpleNamespace(log_path=log_path))

    assert error_info.value.details == (line,)


def test_growth_check_allows_warm_up():
    samples = [ResourceSample(index, 100 + 5 * min(index, 2), 60, 25, 3) for index in range(20)]

    check_resource_growth(samples)


@pytest.mark.parametrize(
    ("field_name", "create_sample"),
    [
        ("memory_mb", lambda index: ResourceSample(index, 100 + index / 4, 60, 25, 3)),
        ("heap_mb", lambda index: ResourceSample(index, 100, 60 + index / 4, 25, 3)),
        ("descriptor_count", lambda index: ResourceSample(index, 100, 60, 25 + index, 3)),
        ("thread_count", lambda index: ResourceSample(index, 100, 60, 25, 3 + index // 19)),
    ],
)
def test_growth_check_fails_on_leak(field_name, create_sample):
    with pytest.raises(BenchmarkError, match=field_name):
        check_resource_growth(list(map(create_sample, range(20))))
