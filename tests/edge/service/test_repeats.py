"""A repeated request id recovers a result after a crash, and never gives a second accept."""

from copy import replace

import pytest

from edge.service import messages
from edge.service.errors import CredentialError, ExpiredRequestError, LockoutError
from edge.service.handlers import RequestHandler
from edge.storage import history
from edge.storage.running_time import CHECKPOINT_INTERVAL_S, REPEAT_WINDOW_S
from tests.helpers.capture_source import ScriptedCaptureSource

USER = "ada-lovelace"
REQUEST = messages.Verification(user=USER, id="r-1")
HOUSEKEEPING_INTERVAL_S = 2


class SimulatedDaemon:
    """The daemon's request handling on a fake clock, after it has accepted REQUEST."""

    def __init__(self, state, clock, probe):
        self._clock = clock
        self._handler = RequestHandler(state, in_daemon=True)
        self.first_result = self._handler.handle_request(REQUEST, ScriptedCaptureSource([probe]))
        assert self.first_result.decision == "accept"

    def send_repeat(self):
        return self._handler.handle_request(REQUEST, None)

    def run_housekeeping(self, duration_s):
        for _ in range(int(duration_s // HOUSEKEEPING_INTERVAL_S)):
            self._clock["uptime_s"] += HOUSEKEEPING_INTERVAL_S
            self._handler.running_time.write_checkpoint_if_due()


@pytest.fixture
def daemon(state, subject, clock):
    return SimulatedDaemon(state, clock, subject.generate_genuine(5))


def simulate_reboot(clock):
    clock.update(boot_id=clock["boot_id"] + "+", uptime_s=20.0)


def test_repeat_within_window_is_marked_and_audited(deployment, daemon):
    daemon.run_housekeeping(REPEAT_WINDOW_S - 10)

    result = daemon.send_repeat()

    assert not daemon.first_result.repeated
    assert result == replace(daemon.first_result, repeated=True)
    assert [entry["user"] for entry in deployment.list_terminal_entries("repeated")] == [USER]


def test_repeat_after_window_is_rejected_and_audited(deployment, daemon, clock):
    clock["uptime_s"] += REPEAT_WINDOW_S

    with pytest.raises(ExpiredRequestError):
        daemon.send_repeat()

    assert deployment.list_terminal_entries("refused")[0]["note"] == "repeated too late"


def test_repeat_after_power_cut_is_allowed(daemon, clock):
    daemon.run_housekeeping(60)
    simulate_reboot(clock)

    assert daemon.send_repeat().repeated


def test_reboot_does_not_reopen_closed_window(daemon, clock):
    daemon.run_housekeeping(REPEAT_WINDOW_S + 60)
    simulate_reboot(clock)

    with pytest.raises(ExpiredRequestError):
        daemon.send_repeat()


def test_running_time_accumulates_across_reboots(daemon, clock):
    for _ in range(3):
        daemon.run_housekeeping(REPEAT_WINDOW_S / 3)
        simulate_reboot(clock)

    with pytest.raises(ExpiredRequestError):
        daemon.send_repeat()


def test_idle_daemon_writes_no_checkpoint_after_window_has_closed(deployment, daemon, clock):
    daemon.run_housekeeping(REPEAT_WINDOW_S + CHECKPOINT_INTERVAL_S)
    expected_rows = deployment.dump_databases()

    simulate_reboot(clock)
    daemon.run_housekeeping(300)

    assert deployment.dump_databases() == expected_rows


def test_result_stored_without_daemon_expires_at_reboot(deployment, subject, clock):
    deployment.send_request(REQUEST, subject.generate_genuine(5))
    assert deployment.send_request(REQUEST).repeated
    simulate_reboot(clock)

    with pytest.raises(ExpiredRequestError):
        deployment.send_request(REQUEST)


@pytest.mark.parametrize(
    ("commands", "expected_error"),
    [
        (["lock"], LockoutError),
        (["lock", "unlock"], ExpiredRequestError),
        (["remove"], ExpiredRequestError),
    ],
)
def test_repeat_after_lock_or_erasure_is_rejected(deployment, daemon, commands, expected_error):
    for command in commands:
        deployment.run_trainer(command, USER)
    deployment.sync_terminal()

    with pytest.raises(expected_error):
        daemon.send_repeat()


def test_id_of_evicted_result_does_not_run_again(deployment, daemon, monkeypatch):
    monkeypatch.setattr(history, "MAX_STORED_RESULTS", 1)
    deployment.send_request(messages.Verification(user=USER))

    with pytest.raises(ExpiredRequestError):
        daemon.send_repeat()


def test_repeated_override_needs_valid_credential(deployment):
    request = messages.Override(user=USER, id="o-1", supervisor=deployment.add_supervisor())
    deployment.send_request(request)

    assert deployment.send_request(request).repeated
    wrong_credential = messages.Credential("manager", "wrong")
    with pytest.raises(CredentialError):
        deployment.send_request(replace(request, supervisor=wrong_credential))


def test_flood_of_repeats_is_audited_once_per_interval(deployment, daemon):
    for _ in range(20):
        daemon.send_repeat()

    assert len(deployment.list_terminal_entries("repeated")) == 1
