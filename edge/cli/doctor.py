"""The checks of `padsign-edge doctor`. Each names a remedy for its fault, and changes nothing."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from edge.common.files import is_directory, is_existing_path
from edge.daemon import client
from edge.daemon.config import KIOSK_PROGRAMS, TerminalConfig, read_config
from edge.errors import EXPECTED_ERRORS, PadsignError, describe_error
from edge.pad import Pad
from edge.scoring.model import UserModel
from edge.scoring.scorer import Scorer
from edge.storage.encrypted_database import get_store_key_path
from edge.storage.errors import REPAIR_MODEL_REMEDY
from edge.storage.state import MIN_FREE_BYTES, TerminalState

CheckLevel = Literal["ok", "warning", "fault"]
CheckOutcome = tuple[CheckLevel, str]
_LOW_SPACE_BYTES = 500 * 1024**2
_HEALTH_TIMEOUT_S = 30
_VOLATILE_FILE_SYSTEMS = ("overlay", "tmpfs", "ramfs")
_MOUNTS_PATH = Path("/proc/self/mounts")
_MIN_VALID_TIME = datetime(2027, 1, 1, tzinfo=UTC)  # This software is not older.


class UnusableConfigError(PadsignError):
    """The settings are well formed, but a terminal cannot operate with them."""

    code = "unusable_config"


class DaemonUnhealthyError(PadsignError):
    code = "daemon_unhealthy"


@dataclass(frozen=True, slots=True)
class CheckResult:
    """The field names are the keys of `doctor --json`."""

    check: str
    level: CheckLevel
    message: str  # includes a remedy, unless `level` is "ok"


def run_checks(
    state_directory: Path, config_path: Path | None, socket_path: Path, max_model_count: int | None
) -> Iterator[CheckResult]:
    checks: dict[str, Callable[[], CheckOutcome]] = {
        "settings": partial(_check_settings, config_path),
        "permissions": partial(_check_permissions, state_directory),
        "keys": partial(_check_keys, state_directory),
        "models": partial(_check_models, state_directory, max_model_count),
        "daemon": partial(_check_daemon, socket_path),
        "pad": partial(_check_pad, socket_path, config_path),
        "disk": partial(_check_disk, state_directory),
        "clock": lambda: check_clock(datetime.now(UTC)),
    }
    for name, run_check in checks.items():
        try:
            yield CheckResult(name, *run_check())
        except EXPECTED_ERRORS as error:
            yield CheckResult(name, "fault", describe_error(error))


def validate_config(config: TerminalConfig) -> None:
    if Pad(config.pad).is_recording:
        raise UnusableConfigError(
            "the pad is a recording, which would be replayed for every user", 'use pad = "auto"'
        )
    if config.screen_port and config.screen_port == config.tls_port:
        raise UnusableConfigError("screen_port and tls_port are the same", "change one")
    if config.kiosk and not config.screen_port:
        raise UnusableConfigError(
            "the kiosk has no screen to show", "set screen_port, or kiosk = false"
        )
    if config.kiosk and not all(map(is_existing_path, KIOSK_PROGRAMS)):
        raise UnusableConfigError(
            "the kiosk lacks a program", "run `sudo apt install cage chromium polkitd xwayland`"
        )


def _check_settings(config_path: Path | None) -> CheckOutcome:
    config = read_config(config_path)
    validate_config(config)
    descriptions = [f"pad {config.pad}"]
    for name, (host, port) in config.get_listen_addresses().items():
        descriptions.append(f"{name} on {host}:{port}")
    if config.kiosk:
        descriptions.append("kiosk")
    return "ok", ", ".join(descriptions)


def _check_permissions(directory: Path) -> CheckOutcome:
    if not is_directory(directory):
        return "fault", f"{directory} does not exist; run `padsign-edge pair`"
    status = directory.stat()
    if status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return "fault", f"other users can access {directory}; run `chmod 700 {directory}`"
    for path in (directory, *directory.iterdir()):
        if path.lstat().st_uid != status.st_uid or not os.access(path, os.R_OK | os.W_OK):
            command = f"chown -R {directory.owner()}: {directory} && chmod -R u+rw {directory}"
            return "fault", f"the daemon cannot write {path}; as root, run `{command}`"
    return "ok", f"only {directory.owner()} can access {directory}"


def _check_keys(state_directory: Path) -> CheckOutcome:
    with TerminalState(state_directory) as state:
        status = state.get_status()
    summary = "{name}, {fingerprint}, of the fleet {fleet_fingerprint}".format_map(status)
    if get_store_key_path(state_directory).parent == state_directory:
        return "warning", (
            f"{summary}; the store key is in the state directory, so a copy of the directory can "
            "be decrypted. systemd/install.py moves the key out"
        )
    return "ok", summary


def _check_models(state_directory: Path, max_model_count: int | None) -> CheckOutcome:
    with TerminalState(state_directory) as state:
        store = state.store
        if not store.get_installed_update():
            return "fault", (
                "no update is installed; on the desktop `padsign approve` this terminal and "
                "`padsign push`, then insert the USB drive here"
            )
        subject_ids = store.list_subject_ids_with_model(max_model_count)
        if corrupt_count := sum(map(store.is_corrupt, subject_ids)):
            cause = f"users whose stored model is corrupt: {corrupt_count}"
            return "fault", f"{cause}; {REPAIR_MODEL_REMEDY}"
        for user_name in filter(None, map(store.get_user_name, subject_ids)):
            try:
                Scorer(UserModel.from_bytes(state.get_user(user_name).model))
            except PadsignError as error:
                return "fault", f"{user_name}: {error}"
        if unsupported_count := len(store.list_unsupported_subject_ids()):
            cause = f"models that need a newer padsign: {unsupported_count}"
            return "warning", f"{cause}; upgrade this terminal"
        model_count = store.count_models()
        if not model_count:
            return "warning", "no users; enrol and train some in this terminal's groups, and push"
        serial = store.get_serial()
        return "ok", f"update {serial}; loaded {len(subject_ids)} of {model_count} models"


def _fetch_health(socket_path: Path) -> dict[str, Any]:
    with client.open_event_stream(
        socket_path, "GET", "/v1/health", timeout_s=_HEALTH_TIMEOUT_S
    ) as events:
        health: dict[str, Any] = next(events)
    if "pad" not in health:
        raise DaemonUnhealthyError(f"the daemon's health check failed: {health.get('message')}")
    return health


def _check_daemon(socket_path: Path) -> CheckOutcome:
    try:
        _fetch_health(socket_path)
    except (PadsignError, TimeoutError) as error:
        remedy = "On an appliance: `sudo padsign-edge apply`, `journalctl -b -u 'padsign*'`"
        return "fault", f"{error}. {remedy}"
    return "ok", f"answers at {socket_path}"


def _check_pad(socket_path: Path, config_path: Path | None) -> CheckOutcome:
    """A running daemon has the pad open, so ask it first."""
    try:
        pad_health = _fetch_health(socket_path)["pad"]
    except PadsignError, TimeoutError:
        with Pad(read_config(config_path).pad) as pad:
            status = pad.get_status()
        return _assess_pad(status.connected, status.model, status.problem)
    return _assess_pad(pad_health["connected"], pad_health["model"], pad_health["problem"])


def _assess_pad(is_connected: bool, model: str | None, problem: str | None) -> CheckOutcome:
    if not is_connected:
        return "fault", str(problem)
    if problem:
        return "warning", f"{model}: {problem}"
    return "ok", str(model)


def _check_disk(state_directory: Path) -> CheckOutcome:
    resolved_directory = state_directory.resolve()
    path = next(filter(is_existing_path, (resolved_directory, *resolved_directory.parents)))
    free_bytes = shutil.disk_usage(path).free
    summary = f"{free_bytes // 1024**2:,} MB free"
    remedy = "free some, or sync by USB drive twice, so that the audit log is collected and pruned"
    if os.statvfs(path).f_flag & os.ST_RDONLY:
        return "fault", f"{path} is on a read-only disk; see `dmesg`, and replace a failing card"
    if free_bytes < MIN_FREE_BYTES:
        return "fault", f"{summary}, so no signature is taken; {remedy}"
    if free_bytes < _LOW_SPACE_BYTES:
        return "warning", f"{summary}; {remedy}"
    file_system_type = _find_file_system_type(path)
    if file_system_type in _VOLATILE_FILE_SYSTEMS:
        return "warning", (
            f"{path} is on {file_system_type}, which may lose the audit log and the locks at a "
            "restart; turn the overlay file system off, or give the directory a partition"
        )
    return "ok", summary


def _find_file_system_type(path: Path) -> str | None:
    if not is_existing_path(_MOUNTS_PATH):
        return None
    rows = map(str.split, _MOUNTS_PATH.read_text().splitlines())
    types_by_mount_point = {Path(row[1]): row[2] for row in rows}
    return next(filter(None, map(types_by_mount_point.get, (path, *path.parents))), None)


def check_clock(now: datetime) -> CheckOutcome:
    time_text = f"{now:%Y-%m-%d %H:%M} UTC"
    if now < _MIN_VALID_TIME:
        return "warning", (
            f"{time_text} is in the past. No verdict depends on it, but the audit log records it: "
            "fit a real-time clock, or have the client send `time` with each request"
        )
    return "ok", f"{time_text}; if that is wrong, have the client send `time` with each request"
