"""The latency, start-up time, memory and idle load of the daemon."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from statistics import median
from types import SimpleNamespace

import numpy as np

from benchmarks.deployment import PYTHON_PROGRAM, BenchmarkDeployment, format_user_name
from benchmarks.errors import require_condition
from benchmarks.line_pad import ReconnectablePad
from benchmarks.processes import ProcessMonitor
from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.deployments import (
    SMALL_USER_COUNT,
    get_large_deployment,
    get_small_deployment,
)
from benchmarks.speed.library_baseline_fit import save_library_baseline
from benchmarks.speed.measurement import Measurement
from benchmarks.speed.verification import compute_decision, tile_signature
from benchmarks.terminal_client import (
    TimedResponse,
    find_free_port,
    request_verification,
    subscribe_to_screen,
)
from edge.features.preprocessing import preprocess_signature
from edge.features.replay_detection import compute_replay_descriptor, encode_replay_descriptors
from edge.pad import EmulatedPad
from edge.service.verification import VerificationService
from edge.signature import Signature
from edge.storage.state import TerminalState
from firmware_bridge.capture import CaptureLimits

_LATENCY_SAMPLE_COUNT = 31
_START_UP_SAMPLE_COUNT = 5
_OK_DELAY_S = 0.2  # from the last stroke to the OK key
# The most attempts of one user that a terminal stores.
_MAX_ACCEPTED_ATTEMPTS = 1000
_MAX_STORED_ATTEMPTS = 1100
_MEMORY_VERDICT_COUNT = 300
_USER_STRIDE = 7919  # a prime, which spreads the requests over the whole store
_IDLE_DURATION_S = 10.0
_MODEL_RELEASE_DELAY_S = 2.5  # after this, an idle daemon has released the last model
_sample_indices = count(10_000)  # a repeated index would be detected as a replay


def _require_verdict(
    deployment: BenchmarkDeployment, user_index: int, on_ready: Callable[[], object]
) -> TimedResponse:
    response = request_verification(deployment.socket_path, format_user_name(user_index), on_ready)
    has_verdict = response.result.get("decision") in ("accept", "reject")
    require_condition(has_verdict, f"the daemon returned no verdict: {response.result}")
    return response


def _generate_probe(deployment: BenchmarkDeployment, user_index: int) -> Signature:
    return deployment.get_subject(user_index).generate_genuine(next(_sample_indices))


def _verify_new_probe(
    deployment: BenchmarkDeployment, pad: ReconnectablePad | EmulatedPad, user_index: int
) -> None:
    probe = _generate_probe(deployment, user_index)
    _require_verdict(deployment, user_index, partial(pad.play, probe))


def measure_latency(context: BenchmarkContext) -> Iterator[Measurement]:
    """Measure wall-clock time. Daemon and baseline run after the same pause, with cold caches."""
    deployment = get_small_deployment(context)
    frequent_user_index = SMALL_USER_COUNT - 1
    _fill_history(deployment, frequent_user_index)
    with ReconnectablePad(deployment.directory) as pad, deployment.monitor_daemon(pad):
        for suffix, user_indices in (
            ("", range(_LATENCY_SAMPLE_COUNT)),
            (
                f", after {_MAX_STORED_ATTEMPTS:,} attempts",
                [frequent_user_index] * _LATENCY_SAMPLE_COUNT,
            ),
        ):
            times_s = [_measure_request(deployment, pad, index) for index in user_indices]
            medians_ms = (1000 * np.median(times_s, axis=0)).tolist()
            ready_ms, result_ms, decision_ms, fsync_ms = medians_ms
            yield Measurement(f"request to `ready`{suffix}", ready_ms, "ms")
            budget_ms = 2 * decision_ms + fsync_ms
            yield Measurement(
                f"OK to answer{suffix}", result_ms, "ms", budget_ms, "two verdicts and a sync", 1.0
            )


def _fill_history(deployment: BenchmarkDeployment, user_index: int) -> None:
    with TerminalState(deployment.state_directory) as state, state.history.open_transaction():
        subject_id = state.get_user(format_user_name(user_index)).subject_id
        for attempt_index in range(_MAX_STORED_ATTEMPTS):
            trace = preprocess_signature(_generate_probe(deployment, user_index))
            encoded_descriptor = encode_replay_descriptors([compute_replay_descriptor(trace)])
            is_accepted = attempt_index < _MAX_ACCEPTED_ATTEMPTS
            state.history.add_attempt(subject_id, encoded_descriptor, accepted=is_accepted)


def _measure_request(
    deployment: BenchmarkDeployment, pad: ReconnectablePad, user_index: int
) -> list[float]:
    """Return the seconds of: request to `ready`, OK to result, a local decision, and an fsync."""
    probe = _generate_probe(deployment, user_index)
    ok_time_s = 0.0

    def on_ready() -> None:
        nonlocal ok_time_s
        pad.write_signature(probe)
        time.sleep(_OK_DELAY_S)
        ok_time_s = time.perf_counter()
        pad.send_ok_key()

    response = _require_verdict(deployment, user_index, on_ready)
    with TerminalState(deployment.state_directory) as state:
        scorer = VerificationService(state).load_claim(format_user_name(user_index)).scorer
    compute_decision(scorer, probe)  # warm-up
    time.sleep(_OK_DELAY_S)
    start_time_s = time.perf_counter()
    compute_decision(scorer, probe)
    decision_time_s = time.perf_counter()
    with (deployment.directory / "sync").open("ab", buffering=0) as file:
        file.write(bytes(4096))
        os.fsync(file.fileno())
    return [
        response.ready_time_s - response.request_time_s,
        response.result_time_s - ok_time_s,
        decision_time_s - start_time_s,
        time.perf_counter() - decision_time_s,
    ]


def measure_start_up(context: BenchmarkContext) -> Iterator[Measurement]:
    """Unlike the baseline, the daemon also opens its store and a pad, and writes an audit entry."""
    deployment = get_large_deployment(context)
    subject = context.synthetic_subjects[0]
    baseline_path = deployment.directory / "library-baseline.joblib"
    save_library_baseline(subject, baseline_path)
    arguments = ("-m", "benchmarks.speed.library_baseline", baseline_path, subject.genuine_paths[0])
    baseline_command = deployment.create_command(PYTHON_PROGRAM, *arguments)
    daemon_times_s = []
    baseline_times_s = []
    for user_index in range(_START_UP_SAMPLE_COUNT):
        with (
            ReconnectablePad(deployment.directory) as pad,
            deployment.monitor_daemon(pad) as daemon,
        ):
            _verify_new_probe(deployment, pad, user_index)
            daemon_times_s.append(daemon.get_cpu_s())
        with deployment.runner.start_command(baseline_command, stdout=subprocess.PIPE) as process:
            deployment.expect_line(process, "{")
            baseline_times_s.append(ProcessMonitor(process.pid).get_cpu_s())
    yield Measurement(
        "start to first verdict",
        median(daemon_times_s),
        "s",
        median(baseline_times_s),
        "library baseline",
        1 / 3,
    )


def measure_memory(context: BenchmarkContext) -> Iterator[Measurement]:
    """Measure the worst case: a 200 Hz pad with a display, and a subscriber to the screen."""
    small_sizes_mb = dict(_iter_memory_mb(get_small_deployment(context)))
    large_sizes_mb = dict(_iter_memory_mb(get_large_deployment(context)))
    for phase, size_mb in large_sizes_mb.items():
        yield Measurement(f"memory {phase}", size_mb, "MB", target=100)
    for phase in list(large_sizes_mb)[-2:]:
        yield Measurement(
            f"memory {phase}, {context.user_count:,} users",
            large_sizes_mb[phase],
            "MB",
            small_sizes_mb[phase],
            f"{SMALL_USER_COUNT} users",
            1.05,
        )


def _iter_memory_mb(deployment: BenchmarkDeployment) -> Iterator[tuple[str, float]]:
    port = find_free_port()
    with (
        EmulatedPad("stu", paced=False, rate_hz=200) as pad,
        deployment.monitor_daemon(pad, "--screen-port", port) as daemon,
        subscribe_to_screen(deployment.state_directory, port),
    ):
        yield "at the start", daemon.get_memory_mb()
        for request_index in range(_MEMORY_VERDICT_COUNT):
            _verify_new_probe(deployment, pad, request_index * _USER_STRIDE % deployment.user_count)
        time.sleep(_MODEL_RELEASE_DELAY_S)
        phase = f"after {_MEMORY_VERDICT_COUNT} verdicts"
        yield phase, daemon.get_memory_mb()
        yield f"{phase}, less the libraries' code", daemon.get_memory_mb("RssAnon")
        for user_index in range(3):
            probe = _generate_probe(deployment, user_index)
            assert probe.t_ms is not None
            repeat_count = int(CaptureLimits().max_duration_ms / np.ptp(probe.t_ms))
            longest_probe = tile_signature(probe, repeat_count)
            _require_verdict(deployment, user_index, partial(pad.play, longest_probe))
        time.sleep(_MODEL_RELEASE_DELAY_S)
        yield "after the longest signatures", daemon.get_memory_mb()
        yield "at its peak", daemon.get_memory_mb("VmHWM")


def measure_idle_load(context: BenchmarkContext) -> Iterator[Measurement]:
    deployment = get_small_deployment(context)
    port = find_free_port()
    with (
        ReconnectablePad(deployment.directory) as pad,
        deployment.monitor_daemon(pad, "--screen-port", port) as daemon,
        subscribe_to_screen(deployment.state_directory, port),
    ):
        _verify_new_probe(deployment, pad, 0)
        yield _measure_cpu_load("idle", daemon)
    with deployment.monitor_daemon(SimpleNamespace(spec="auto")) as daemon:
        yield _measure_cpu_load("idle, looking for a pad", daemon)


def _measure_cpu_load(label: str, daemon: ProcessMonitor) -> Measurement:
    start_cpu_s = daemon.get_cpu_s()
    time.sleep(_IDLE_DURATION_S)
    load_percent = 100 * (daemon.get_cpu_s() - start_cpu_s) / _IDLE_DURATION_S
    return Measurement(label, load_percent, "% of a core", target=0.5)
