"""The CPU time of each command and API call, in a small and in a large deployment."""

import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from benchmarks.deployment import REFERENCE_COUNT, BenchmarkDeployment, format_user_name
from benchmarks.errors import require_condition
from benchmarks.line_pad import ReconnectablePad
from benchmarks.processes import ProcessMonitor
from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.deployments import get_large_deployment, get_small_deployment
from benchmarks.speed.measurement import Measurement
from benchmarks.terminal_client import fetch_last_event
from edge.common.serialisation import serialise_value
from edge.daemon.prompts import SIGN_PROMPT
from edge.formats import write_signature
from edge.protocol.audit import AuditDetail
from edge.protocol.drive import UpdateDrive
from edge.storage.state import TerminalState
from edge.updates.updater import apply_update, pair_terminal
from trainer.deployment.runners import EDGE_PROGRAM
from trainer.fleet.pairing import approve_pairing_request
from trainer.workspace.database import Workspace

_ROUND_COUNT = 7
_API_CALL_COUNT = 20
_USERS_PER_TERMINAL = 200
_USERS_PER_AUDIT_ENTRY = 5
_VERIFIED_USER_INDEX = 50
_VERIFIED_USER = format_user_name(_VERIFIED_USER_INDEX)
_REMOVED_USER = format_user_name(51)
_START_UP_BASELINE = "python -c 'import numpy'"
_START_UP_COMMANDS = ("padsign --help", "padsign-edge --help", "padsign-edge status")
# In this order, each command has work to do. Paths are relative to the deployment's directory.
_SCALING_COMMANDS = (
    "padsign-edge audit",
    "padsign-edge audit --list",
    f"padsign-edge verify {_VERIFIED_USER} probe.csv",
    "padsign-edge update drive",
    "padsign collect drive",
    "padsign push drive",
    "padsign fleet",
    "padsign audit",
    "padsign audit --list",
    f"padsign audit --user {_VERIFIED_USER}",
    f"padsign verify {_VERIFIED_USER} probe.csv",
    f"padsign report {_VERIFIED_USER} probe.csv -o report.html",
    "padsign train",
    "padsign settings",
    "padsign enrolments",
    f"padsign lock {_REMOVED_USER}",
    f"padsign group {_REMOVED_USER} north",
    "padsign revoke terminal-0",
    f"padsign remove {_REMOVED_USER}",
    "padsign backup backup",
    "padsign restore backup --workspace restored",
)


def measure_command_start_up(context: BenchmarkContext) -> Iterator[Measurement]:
    deployment = get_large_deployment(context)
    times_s: dict[str, list[float]] = defaultdict(list)
    with ReconnectablePad(deployment.directory) as pad, deployment.monitor_daemon(pad):
        for round_index in range(_ROUND_COUNT):
            for command in (_START_UP_BASELINE, *_START_UP_COMMANDS):
                times_s[command].append(deployment.measure_command(*shlex.split(command)).cpu_s)
            verify_s = _measure_verify_command(deployment, pad, 10 + round_index)
            times_s["padsign-edge verify USER"].append(verify_s)
    baseline_ms = 1000 * median(times_s.pop(_START_UP_BASELINE))
    for command, command_times_s in times_s.items():
        time_ms = 1000 * median(command_times_s)
        yield Measurement(f"`{command}`", time_ms, "ms", baseline_ms, "importing NumPy", 3.0)


def _measure_verify_command(
    deployment: BenchmarkDeployment, pad: ReconnectablePad, user_index: int
) -> float:
    """Return the CPU seconds of `padsign-edge verify` as a client of the daemon."""
    arguments = ("verify", format_user_name(user_index), "--tries", "1")
    with deployment.start_command(EDGE_PROGRAM, *arguments) as process:
        deployment.expect_line(process, SIGN_PROMPT)
        pad.play(deployment.get_subject(user_index).generate_genuine(REFERENCE_COUNT))
        assert process.stdout
        process.stdout.read()
        return ProcessMonitor(process.pid).get_cpu_s()


def measure_command_scaling(context: BenchmarkContext) -> Iterator[Measurement]:
    """This changes both deployments permanently, so it must be the last measurement."""
    small_times_s = dict(_iter_command_times_s(get_small_deployment(context)))
    large_times_s = dict(_iter_command_times_s(get_large_deployment(context)))
    for command, time_s in large_times_s.items():
        yield Measurement(f"`{command}`", time_s, "s", small_times_s[command], "small")


def _iter_command_times_s(deployment: BenchmarkDeployment) -> Iterator[tuple[str, float]]:
    probe = deployment.get_subject(_VERIFIED_USER_INDEX).generate_genuine(REFERENCE_COUNT)
    write_signature(deployment.directory / "probe.csv", probe)
    credential = deployment.run_trainer("supervisor", "add", "manager", "--json").records[0]
    _add_terminals(deployment, max(deployment.user_count // _USERS_PER_TERMINAL, 1))
    _add_audit_entries(deployment, deployment.user_count // _USERS_PER_AUDIT_ENTRY)
    supervisor_body = {"user": _VERIFIED_USER, "supervisor": credential}
    with ReconnectablePad(deployment.directory) as pad, deployment.monitor_daemon(pad) as daemon:
        for method, url, body in (
            ("GET", "/v1/health", None),
            ("GET", "/v1/openapi.json", None),
            ("POST", "/v1/unlocks", supervisor_body),
            ("POST", "/v1/overrides", supervisor_body),
        ):
            start_cpu_s = daemon.get_cpu_s()
            for _ in range(_API_CALL_COUNT):
                result = fetch_last_event(deployment.socket_path, method, url, body)
                require_condition("code" not in result, f"{method} {url} failed: {result}")
            yield f"{method} {url}", (daemon.get_cpu_s() - start_cpu_s) / _API_CALL_COUNT
        yield "padsign-edge doctor", deployment.measure_command(EDGE_PROGRAM, "doctor").cpu_s
    for command in _SCALING_COMMANDS:
        yield command, deployment.measure_command(*shlex.split(command), statuses=(0, 1)).cpu_s
    shutil.rmtree(deployment.directory / "restored")
    (deployment.directory / "backup").unlink()


def _add_terminals(deployment: BenchmarkDeployment, terminal_count: int) -> None:
    """Each new terminal has one user, and leaves its receipt on the drive."""
    drive = UpdateDrive(deployment.drive_directory)
    names = [f"terminal-{index}" for index in range(terminal_count)]
    deployment.run_trainer("group", _VERIFIED_USER, "default", "north")
    with Workspace(deployment.workspace_directory) as workspace:
        for name in names:
            pair_terminal(deployment.directory / name, drive, name)
            with TerminalState(deployment.directory / name) as state:
                fingerprint = state.get_status()["fingerprint"]
            approve_pairing_request(workspace, drive, name, fingerprint, groups=["north"])
    deployment.sync_terminal()
    for name in names:
        with TerminalState(deployment.directory / name) as state:
            apply_update(state, drive)
        shutil.rmtree(deployment.directory / name)


def _add_audit_entries(deployment: BenchmarkDeployment, entry_count: int) -> None:
    signatures = serialise_value((deployment.get_subject(0).generate_genuine(REFERENCE_COUNT),))
    with TerminalState(deployment.state_directory) as state, state.history.open_transaction():
        for index in range(entry_count):
            user_name = format_user_name(index)
            detail = AuditDetail(user_name, f"request-{index}", signatures=signatures)
            subject_id = state.store.find_subject_id(user_name)
            state.audit_log.append_entry("verification", "accept", detail, person=subject_id)
