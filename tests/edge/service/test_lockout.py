"""Lockouts and lockout delays: what a client receives, what is audited, and who releases them."""

import pytest

from edge.protocol.locks import create_unlock_records, get_subject_locks, merge_locks
from edge.service import messages
from edge.service.errors import LockoutDelayError, LockoutError
from edge.service.handlers import RequestHandler
from edge.service.rate_limit import LOG_INTERVAL_S

USER = "ada-lovelace"


@pytest.fixture
def trigger_lockout(deployment, subject, clock):
    def reject_tenth_attempt():
        deployment.set_failure_count(USER, 9)
        clock["uptime_s"] += 1000
        return deployment.verify_signature(USER, subject.generate_forgery(0))

    return reject_tenth_attempt


def assert_locked(deployment, subject, *, by_desktop):
    with pytest.raises(LockoutError) as error_info:
        deployment.verify_signature(USER, subject.generate_genuine(5))
    assert error_info.value.by_desktop == by_desktop


def assert_delayed(deployment, subject, expected_delay_s):
    with pytest.raises(LockoutDelayError) as error_info:
        deployment.verify_signature(USER, subject.generate_genuine(5))
    assert error_info.value.retry_after_s == expected_delay_s


def test_fifth_non_match_starts_delay_that_reboot_does_not_shorten(deployment, subject, clock):
    forgeries = [subject.generate_forgery(index) for index in range(6)]
    deployment.send_request(messages.Verification(user=USER), *forgeries[:3])
    verdict = deployment.send_request(
        messages.Verification(user=USER), *forgeries[3:5], subject.generate_genuine(5)
    )
    assert verdict.decision == "reject"

    clock.update(uptime_s=1010.0)
    assert_delayed(deployment, subject, 20)
    clock.update(boot_id="second", uptime_s=5.0)
    assert_delayed(deployment, subject, 25)
    clock.update(uptime_s=30.0)
    deployment.verify_signature(USER, forgeries[5])
    assert_delayed(deployment, subject, 60)


def test_tenth_non_match_locks_all_terminals_until_unlock_at_any(deployment, subject, clock):
    second_terminal = deployment.add_terminal("second")
    supervisor = deployment.add_supervisor()
    for index in range(10):
        clock["uptime_s"] += 1000
        verdict = deployment.verify_signature(USER, subject.generate_forgery(index))
        assert verdict.decision == "reject"
    clock.update(boot_id="second", uptime_s=1e9)
    deployment.sync_terminal()
    second_terminal.sync_terminal()
    assert_locked(deployment, subject, by_desktop=False)
    assert_locked(second_terminal, subject, by_desktop=False)
    assert deployment.run_trainer("fleet", "--json").records[0]["locked"] == [USER]

    second_terminal.send_request(messages.Unlock(user=USER, supervisor=supervisor))

    assert second_terminal.verify_signature(USER, subject.generate_genuine(5)).decision == "accept"
    second_terminal.sync_terminal()
    deployment.sync_terminal()
    assert deployment.verify_signature(USER, subject.generate_genuine(6)).decision == "accept"


def test_desktop_unlock_releases_only_collected_locks(deployment, subject, trigger_lockout):
    deployment.run_trainer("lock", USER)
    deployment.run_trainer("unlock", USER)
    deployment.push_update()
    trigger_lockout()

    deployment.run_edge("update", deployment.drive_directory)
    assert_locked(deployment, subject, by_desktop=False)

    deployment.collect_uploads()
    deployment.run_trainer("unlock", USER)
    deployment.sync_terminal()
    assert deployment.verify_signature(USER, subject.generate_genuine(5)).decision == "accept"


def test_uncollected_lock_follows_user_to_another_group(deployment, subject, trigger_lockout):
    south_terminal = deployment.add_terminal("south", "--group", "south")
    trigger_lockout()

    deployment.run_trainer("group", USER, "south")
    deployment.sync_terminal()
    south_terminal.sync_terminal()

    assert_locked(south_terminal, subject, by_desktop=False)


def test_remaining_tries_end_where_delay_starts(deployment, subject, clock):
    deployment.set_failure_count(USER, 3)
    forgeries = map(subject.generate_forgery, range(3))
    events = []

    verdict = deployment.send_request(
        messages.Verification(user=USER), *forgeries, emitted_events=events
    )

    assert [event.tries_left for event in events] == [1]
    assert verdict.retry_after_s == 30
    assert not verdict.locked
    assert "30 s" in verdict.reasons[-1]


def test_verdict_that_causes_lockout_reports_it(trigger_lockout):
    verdict = trigger_lockout()

    assert verdict.locked
    assert verdict.retry_after_s is None
    assert "locked" in verdict.reasons[-1]


def test_delayed_requests_are_audited_at_bounded_rate(deployment, state, clock):
    deployment.set_failure_count(USER, 5)
    handler = RequestHandler(state)

    for elapsed_s in [0, 0, 0, 0, 0, LOG_INTERVAL_S]:
        clock["uptime_s"] += elapsed_s
        with pytest.raises(LockoutDelayError):
            handler.handle_request(messages.Verification(user=USER), None)

    notes = [entry["note"] for entry in deployment.list_terminal_entries("refused")]
    assert notes == ["delayed", "delayed; earlier refusals that were not logged: 4"]


def test_request_of_locked_user_is_collected_but_not_counted_as_verification(deployment):
    deployment.run_trainer("lock", USER)
    deployment.sync_terminal()
    with pytest.raises(LockoutError):
        deployment.send_request(messages.Verification(user=USER, reference="receipt-1"))
    deployment.sync_terminal()
    deployment.collect_uploads()

    (entry,) = deployment.run_trainer("audit", "--user", USER, "--json").records

    assert entry["outcome"] == "refused"
    assert entry["note"] == "locked"
    assert entry["reference"] == "receipt-1"
    assert deployment.get_fleet_row("counter")["verifications"] == 0


@pytest.mark.parametrize("request_type", [messages.Unlock, messages.Override])
def test_supervisor_cannot_bypass_desktop_lock(deployment, subject, request_type):
    deployment.run_trainer("lock", USER)
    supervisor = deployment.add_supervisor()

    with pytest.raises(LockoutError) as error_info:
        deployment.send_request(request_type(user=USER, supervisor=supervisor))

    assert error_info.value.by_desktop
    assert deployment.list_terminal_entries("refused")[0]["supervisor"] == "manager"
    assert_locked(deployment, subject, by_desktop=True)


def test_desktop_lock_after_lockout_blocks_supervisor_unlock(deployment, trigger_lockout):
    trigger_lockout()
    supervisor = deployment.add_supervisor()
    deployment.collect_uploads()

    assert deployment.run_trainer("lock", USER, "--json").records[0]["changed"]
    deployment.sync_terminal()

    with pytest.raises(LockoutError) as error_info:
        deployment.send_request(messages.Unlock(user=USER, supervisor=supervisor))
    assert error_info.value.by_desktop


def test_collect_counts_unlock_separately_from_locks(deployment, trigger_lockout):
    trigger_lockout()
    supervisor = deployment.add_supervisor()
    deployment.sync_terminal()
    deployment.send_request(messages.Unlock(user=USER, supervisor=supervisor))
    deployment.run_edge("update", deployment.drive_directory)

    (record,) = deployment.run_trainer("collect", deployment.drive_directory, "--json").records

    assert record["locks"] == 0
    assert record["unlocks"] == 1


def test_desktop_lock_released_by_format_1_terminal_stays_active(
    deployment, state, subject_id, subject
):
    deployment.run_trainer("lock", USER)
    deployment.sync_terminal()
    # A supervisor's unlock wrote these records in format 1.
    unlock_records = create_unlock_records(get_subject_locks(state.store, subject_id))
    with state.history.open_transaction():
        merge_locks(state.history, unlock_records)
    assert_locked(deployment, subject, by_desktop=True)
    deployment.run_edge("update", deployment.drive_directory)

    assert "locks those users again" in deployment.collect_uploads().stderr
    deployment.sync_terminal()

    assert deployment.run_trainer("fleet", "--json").records[0]["locked"] == [USER]
    assert_locked(deployment, subject, by_desktop=True)
