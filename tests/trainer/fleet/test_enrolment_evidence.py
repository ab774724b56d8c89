"""`padsign enrolments` gives the facts that a conflict is decided on."""

from datetime import datetime
from pathlib import Path

import pytest

from edge.common.crypto import generate_id
from edge.protocol.locks import merge_locks
from edge.protocol.payloads import LockRecord
from edge.service.messages import Enrolment
from edge.storage.state import TerminalState
from tests.helpers.fleet import (
    apply_drive_update,
    get_record,
)
from trainer.synthetic import SyntheticSubject

CLIENT_TIME = "2027-03-04T10:15:00+00:00"


@pytest.fixture
def conflict_deployment(deployment):
    """The terminal has enrolled "bo", and the desktop has enrolled and locked "Bo"."""
    subject = SyntheticSubject(2)
    request = Enrolment(
        user="bo", supervisor=deployment.add_supervisor(), time=datetime.fromisoformat(CLIENT_TIME)
    )
    deployment.send_request(request, *map(subject.generate_genuine, range(5)))
    for signature in (
        subject.generate_genuine(5),
        subject.generate_genuine(6),
        SyntheticSubject(3).generate_genuine(0),
    ):
        deployment.verify_signature("bo", signature)
    with TerminalState(deployment.state_directory) as state:
        (subject_id,) = state.history.list_enrolled_subject_ids()
        with state.history.open_transaction():
            merge_locks(
                state.history,
                [LockRecord(subject_id, generate_id(), is_released=False, by_desktop=False)],
            )
    apply_drive_update(deployment)
    deployment.enrol_user("Bo", 3)
    deployment.run_trainer("lock", "Bo")
    deployment.collect_uploads()
    return deployment


def test_json_has_the_dates_lock_and_verdicts_of_candidate_and_enrolled_user(conflict_deployment):
    record = get_record(conflict_deployment, "enrolments")

    entries = conflict_deployment.run_trainer("audit", "--user", "bo", "--json").records
    (user,) = record["enrolled_users"]
    assert record["entry"] == f"counter:{entries[0]['number']}"
    assert (record["clock"], record["till_time"]) == (entries[0]["clock"], CLIENT_TIME)
    assert (record["accept_count"], record["reject_count"], record["lock"]) == (2, 1, "terminal")
    assert record["last_verdict_clock"] == entries[-1]["clock"]
    assert (user["user"], user["terminal"], user["lock"]) == ("Bo", None, "desktop")
    assert user["accept_count"] == 0


def test_text_has_the_facts_of_candidate_and_enrolled_user(conflict_deployment):
    candidate_text, user_text = conflict_deployment.run_trainer("enrolments").stdout.split(
        "the enrolled user"
    )

    assert f"  client's time: {CLIENT_TIME}" in candidate_text.splitlines()
    assert "2 accepted, 1 rejected" in candidate_text
    assert "locked out by a terminal" in candidate_text
    assert "locked by the desktop" in user_text


def test_ink_option_writes_each_signature_of_candidate_and_enrolled_user(conflict_deployment):
    ink_directory = conflict_deployment.directory / "ink"

    record = get_record(conflict_deployment, "enrolments", "BO", "--ink", ink_directory)

    paths = [
        Path(name)
        for evidence in (record, *record["enrolled_users"])
        for name in evidence["ink_files"]
    ]
    assert sorted(paths) == sorted(ink_directory.iterdir())
    assert len({path.read_bytes() for path in paths}) == 10


def test_ink_option_refuses_an_existing_directory(deployment):
    result = deployment.run_trainer("enrolments", "--ink", deployment.directory, status=2)

    assert "new directory" in result.stderr
