"""What the daemon logs, and what it must never log."""

import asyncio
import errno
import logging
import re
import sqlite3
from types import SimpleNamespace

import pytest

from edge.daemon import dispatcher, server
from edge.daemon.errors import DaemonResponseError
from edge.daemon.journal import Journal
from edge.pad import EmulatedPad
from edge.service import messages
from edge.service.errors import BusyError
from edge.service.rate_limit import BURST_SIZE, LOG_INTERVAL_S
from edge.storage.boot_time import BootTimestamp
from edge.storage.state import TerminalState
from tests.helpers.api_client import ApiClient
from tests.helpers.pads import wait_until

USER = "ada-lovelace"
ACCEPT_VERDICT = messages.Verdict("r-1", USER, "accept", (), None, "")


@pytest.fixture
def journal(caplog, clock):
    caplog.set_level(logging.INFO, "edge.daemon")
    return Journal()


def test_verbose_daemon_logs_accept_lockout_and_disconnection_without_personal_data(
    deployment, subject
):
    log_path = deployment.directory / "daemon.log"
    fields = {"reference": "receipt-5531", "name": "Countess"}
    with log_path.open("w") as log_file, EmulatedPad(paced=False) as pad:
        api_client = ApiClient(deployment.socket_path, pad)
        with deployment.run_daemon(pad, "--verbose", stderr=log_file):
            verdict = api_client.verify_signature(
                subject.generate_genuine(5), id="sale-1", **fields
            )
            with pytest.MonkeyPatch.context() as patch:
                # Date the ninth non-match far back, so that its lockout delay has passed.
                earlier = BootTimestamp(BootTimestamp.from_clock().boot_id, -1e6)
                patch.setattr(BootTimestamp, "from_clock", lambda: earlier)
                deployment.set_failure_count(USER, 9)
            assert api_client.verify_signature(subject.generate_forgery(0), **fields)["locked"]
            for user_name in (USER, "grace-hopper"):
                with pytest.raises(DaemonResponseError):
                    api_client.verify_signature(None, user_name, id="sale-2", **fields)
            pad.__exit__()
            wait_until(
                lambda: "WARNING firmware_bridge.reader: pad unavailable" in log_path.read_text()
            )
    log_text = log_path.read_text()

    for expected_line in (
        "INFO edge.daemon.server: the daemon has started",
        "INFO edge.daemon.journal: verification: accept",
        "WARNING edge.service.lockout: lockout: a user is locked after 10 consecutive non-matches",
        "INFO edge.daemon.journal: verification: reject",
        "WARNING edge.daemon.journal: verification: locked",
        "INFO edge.daemon.journal: verification: unknown_user",
        "INFO edge.daemon.server: the daemon has stopped",
    ):
        assert expected_line in log_text.splitlines()
    with TerminalState(deployment.state_directory) as state:
        subject_id = state.get_user(USER).subject_id.hex()
    for secret in (USER, "grace", subject_id, "sale-", *fields.values(), verdict["signed"]):
        assert secret not in log_text
    assert not re.search(r"\d\.\d", log_text)  # Scores and coordinates are decimal numbers.


def test_unexpected_error_is_logged_with_location_and_without_message(journal, caplog):
    with pytest.raises(KeyError) as error_info:
        raise KeyError(USER)

    journal.log_error("verification", error_info.value)

    assert caplog.records[0].levelno == logging.ERROR
    assert "verification: failed (KeyError at test_journal.py:" in caplog.text
    assert USER not in caplog.text


def test_full_disk_is_logged_as_error(journal, caplog):
    journal.log_error("enrolment", OSError(errno.ENOSPC, "No space left on device", USER))

    assert caplog.record_tuples == [("edge.daemon.journal", logging.ERROR, "enrolment: disk_full")]


def test_flood_of_rejections_is_logged_once_per_interval_and_hides_no_result(
    journal, caplog, clock
):
    for _ in range(100):
        journal.log_error("verification", BusyError("r-1"))
    journal.log_result("verification", ACCEPT_VERDICT)
    clock["uptime_s"] += LOG_INTERVAL_S
    journal.log_error("verification", BusyError("r-1"))

    assert caplog.messages == [
        "verification: busy",
        "verification: accept",
        "verification: busy; earlier records that were suppressed: 99",
    ]


def test_flood_of_results_is_limited_to_one_burst(journal, caplog):
    for _ in range(2 * BURST_SIZE):
        journal.log_result("verification", ACCEPT_VERDICT)

    assert len(caplog.records) == BURST_SIZE


def test_failed_recovery_of_interrupted_update_is_logged(deployment, journal, caplog, monkeypatch):
    def raise_locked(_state):
        raise sqlite3.OperationalError("database is locked")

    monkeypatch.setattr(server, "finish_update", raise_locked)

    with TerminalState(deployment.state_directory) as state:
        server.resume_interrupted_update(state, journal)

    assert caplog.messages == ["recovery of an interrupted update: failed (OperationalError)"]


def test_stalled_worker_is_logged_and_stops_watchdog_signal(journal, caplog, monkeypatch):
    notifications = []
    monkeypatch.setattr(server, "notify_systemd", notifications.append)
    stop_event = asyncio.Event()
    stalled_dispatcher = SimpleNamespace(
        run_housekeeping=stop_event.set, is_worker_stalled=lambda: True
    )

    asyncio.run(server.run_main_loop(stalled_dispatcher, journal, stop_event))

    assert f"stalled for over {dispatcher.WORKER_STALL_TIMEOUT_S:.0f} s" in caplog.text
    assert notifications == []
