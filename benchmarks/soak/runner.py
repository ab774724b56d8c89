"""The main loop of the soak test, and the conditions that must hold after it."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import msgspec

from benchmarks.deployment import BenchmarkDeployment, format_user_name
from benchmarks.errors import BenchmarkError, require_condition
from benchmarks.line_pad import ReconnectablePad
from benchmarks.processes import ProcessMonitor
from benchmarks.soak.fault_scenarios import FAULT_SCENARIOS
from benchmarks.soak.traffic import FREQUENT_USER_INDEX, TrafficGenerator
from benchmarks.terminal_client import find_free_port, subscribe_to_screen
from edge.daemon.client import JsonEvent
from edge.protocol.signed_decision import verify_signed_decision
from trainer.common.progress import iter_with_progress
from trainer.fleet.audit_logs import find_audit_entry
from trainer.workspace import terminals
from trainer.workspace.audit_entries import count_audit_entries, has_audit_entry
from trainer.workspace.database import Workspace

_FORGERY_FRACTION = 0.1
_FREQUENT_USER_FRACTION = 0.06
_VERDICTS_PER_FAULT = 20
_MIN_GENUINE_ACCEPT_RATE = 0.8  # a daemon that rejects everything skips the code for an accept
_MAX_GROWTH_BY_FIELD = {
    "memory_mb": 2.0,
    "heap_mb": 2.0,
    "descriptor_count": 2,  # a connection may be closing
    "thread_count": 0,
}


class ResourceSample(msgspec.Struct, frozen=True):
    verdict_count: int = msgspec.field(name="verdicts")
    memory_mb: float
    heap_mb: float  # excludes library code, whose eviction by the kernel could hide a leak
    descriptor_count: int = msgspec.field(name="descriptors")
    thread_count: int = msgspec.field(name="threads")


class SoakReport(msgspec.Struct, frozen=True):
    verdict_count: int = msgspec.field(name="verdicts")
    update_count: int = msgspec.field(name="sticks")
    audit_entry_count: int = msgspec.field(name="audit_entries")
    peak_mb: float
    resource_samples: list[ResourceSample] = msgspec.field(name="readings")  # after each update
    outcome_counts: dict[str, int] = msgspec.field(name="outcomes")


def run_soak_test(
    deployment: BenchmarkDeployment, verdict_count: int, update_count: int
) -> SoakReport:
    """Raise a PadsignError at the first check that fails."""
    port = find_free_port()
    samples = []
    with (
        ReconnectablePad(deployment.directory) as pad,
        deployment.monitor_daemon(pad, "--screen-port", port) as daemon,
        ThreadPoolExecutor(1) as executor,
    ):
        traffic = TrafficGenerator(deployment, pad)
        steps = _iter_traffic_steps(traffic)
        update_numbers = range(1, update_count + 1)
        for update_number in iter_with_progress(update_numbers, update_count, "soaking", "update"):
            update_future = executor.submit(_retrain_and_sync, deployment, traffic.select_user())
            with subscribe_to_screen(deployment.state_directory, port):
                while len(traffic.verdicts) < verdict_count * update_number / update_count:
                    next(steps)
                update_future.result()
                traffic.verify_genuine(traffic.select_user())
                samples.append(_sample_resources(daemon, len(traffic.verdicts)))
        peak_mb = daemon.get_memory_mb("VmHWM")
    check_daemon_log(deployment)
    _check_accept_rate(traffic)
    check_resource_growth(samples)
    deployment.sync_terminal()
    deployment.collect_uploads()
    return SoakReport(
        verdict_count=len(traffic.verdicts),
        update_count=update_count,
        audit_entry_count=check_audit_log(deployment, traffic.verdicts),
        peak_mb=peak_mb,
        resource_samples=samples,
        outcome_counts=dict(sorted(traffic.outcome_counts.items())),
    )


def _iter_traffic_steps(traffic: TrafficGenerator) -> Iterator[None]:
    """Run one verification for each step, and a fault scenario at regular intervals."""
    rng = random.Random(0)
    for run_scenario in cycle(FAULT_SCENARIOS):
        run_scenario(traffic)
        for _ in range(_VERDICTS_PER_FAULT):
            random_value = rng.random()
            if random_value < _FORGERY_FRACTION:
                traffic.verify_forgery(traffic.select_user())
            elif 1 - random_value < _FREQUENT_USER_FRACTION:
                traffic.verify_genuine(FREQUENT_USER_INDEX)
            else:
                traffic.verify_genuine(traffic.select_user())
            yield


def _retrain_and_sync(deployment: BenchmarkDeployment, user_index: int) -> None:
    """Runs during the verifications. The terminal prunes the acknowledged audit entries."""
    deployment.train_models(format_user_name(user_index))
    deployment.sync_terminal()


def _sample_resources(daemon: ProcessMonitor, verdict_count: int) -> ResourceSample:
    return ResourceSample(
        verdict_count=verdict_count,
        memory_mb=round(daemon.get_memory_mb("VmRSS"), 1),
        heap_mb=round(daemon.get_memory_mb("RssAnon"), 1),
        descriptor_count=daemon.count_descriptors(),
        thread_count=daemon.count_threads(),
    )


def _check_accept_rate(traffic: TrafficGenerator) -> None:
    accept_count = traffic.outcome_counts["genuine: accept"]
    total_count = accept_count + traffic.outcome_counts["genuine: reject"]
    require_condition(
        accept_count >= _MIN_GENUINE_ACCEPT_RATE * total_count,
        f"only {accept_count} of {total_count} genuine probes were accepted",
    )


def check_daemon_log(deployment: BenchmarkDeployment) -> None:
    """The injected faults may cause log records up to WARNING, and no other output."""
    lines = deployment.log_path.read_text().splitlines()
    unexpected_lines = [line for line in lines if not line.startswith(("INFO ", "WARNING "))]
    if unexpected_lines:
        raise BenchmarkError("the daemon logged errors", details=unexpected_lines)


def check_resource_growth(samples: list[ResourceSample]) -> None:
    """Compare the last quarter of `samples` with the first half, which includes the warm-up."""
    quarter_count = max(len(samples) // 4, 1)
    for field_name, max_growth in _MAX_GROWTH_BY_FIELD.items():
        values = [getattr(sample, field_name) for sample in samples]
        early_max = max(values[: 2 * quarter_count])
        late_max = max(values[-quarter_count:])
        require_condition(
            late_max <= early_max + max_growth, f"{field_name} grew from {early_max} to {late_max}"
        )


def check_audit_log(deployment: BenchmarkDeployment, verdicts: list[JsonEvent]) -> int:
    """Require intact hash chains, and a collected entry for each verdict. Count the entries."""
    deployment.run_edge("audit")
    deployment.run_trainer("audit")
    with Workspace(deployment.workspace_directory) as workspace:
        ((fingerprint, terminal),) = terminals.get_terminals(workspace).items()
        for verdict in verdicts:
            decision = verify_signed_decision(verdict["signed"], {fingerprint: terminal.keys})
            position = decision.log_position
            require_condition(
                has_audit_entry(workspace, terminal, position),
                f"audit entry {position.number} was not collected",
            )
            _, entry, detail = find_audit_entry(workspace, f"{fingerprint}:{position.number}")
            logged_values = (entry.outcome, detail and detail.request, detail and detail.user)
            received_values = (verdict["decision"], verdict["id"], verdict["user"])
            require_condition(
                logged_values == received_values,
                f"the client received {received_values}, but the audit log has {logged_values}",
            )
        return count_audit_entries(workspace, terminal)
