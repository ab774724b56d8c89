import logging

from edge.service.lockout import update_failure_count
from edge.storage.state import TerminalState
from edge.verification.policy import DELAY_FAILURE_COUNT, LOCKOUT_FAILURE_COUNT


def test_each_delay_and_the_lock_log_warning_without_user(deployment, caplog):
    with TerminalState(deployment.state_directory) as state:
        subject_id = state.get_subject_id("ada-lovelace")
        for _ in range(LOCKOUT_FAILURE_COUNT):
            with state.history.open_transaction():
                update_failure_count(state.history, subject_id, is_accepted=False)

    *delay_records, lock_record = caplog.records
    assert len(delay_records) == LOCKOUT_FAILURE_COUNT - DELAY_FAILURE_COUNT
    assert delay_records[0].args == (30, DELAY_FAILURE_COUNT)
    assert lock_record.args == (LOCKOUT_FAILURE_COUNT,)
    assert {record.levelno for record in caplog.records} == {logging.WARNING}
