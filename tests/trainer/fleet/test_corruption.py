"""A flipped bit affects one user at most, is reported, and is repaired by the next push."""

import sqlite3
from contextlib import closing

import pytest

from edge.errors import CorruptRecordError
from edge.service.errors import LockoutError
from edge.service.messages import Override
from edge.storage.errors import CorruptUserError
from edge.storage.state import TerminalState
from edge.updates import integrity
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_record,
    sync_and_collect,
    verify_genuine,
)


def corrupt_column(path, table, column, subject_id=None):
    """Flip one bit of `column` in the rows of `subject_id`, or in every row."""

    def invert_middle_bit(value):
        data = bytearray(value)
        data[len(data) // 2] ^= 1
        return bytes(data)

    with closing(sqlite3.connect(path, autocommit=True)) as database:
        database.create_function("flip", 1, invert_middle_bit)
        query = f"UPDATE {table} SET {column} = flip({column})"
        values = []
        if subject_id:
            query += " WHERE person = ?"
            values.append(subject_id)
        assert database.execute(query, values).rowcount


def corrupt_stored_user(deployment, user=USER, table="models", column="user"):
    with TerminalState(deployment.state_directory) as state:
        subject_id = state.get_user(user).subject_id
    corrupt_column(deployment.state_directory / "terminal.sqlite", table, column, subject_id)


@pytest.fixture
def two_user_deployment(deployment, stub_training):
    deployment.enrol_user("bo", 2)
    deployment.train_models()
    deployment.sync_terminal()
    return deployment


@pytest.mark.parametrize(
    ("table", "column"), [("models", "user"), ("users", "name"), ("users", "name_key")]
)
def test_corrupt_row_shows_in_fleet_and_the_next_push_repairs_it(
    deployment, subject, table, column
):
    corrupt_stored_user(deployment, table=table, column=column)

    assert "corrupt: 1" in apply_drive_update(deployment).stderr
    deployment.collect_uploads()
    assert USER in deployment.get_fleet_row("counter")["errors"][0]
    sync_and_collect(deployment)

    assert deployment.verify_signature(USER, subject.generate_genuine(5)).decision == "accept"
    assert deployment.get_fleet_row("counter")["errors"] == []


def test_corrupt_model_affects_no_other_user(two_user_deployment, subject):
    corrupt_stored_user(two_user_deployment)

    with pytest.raises(CorruptUserError):
        two_user_deployment.verify_signature(USER, subject.generate_genuine(5))
    assert verify_genuine(two_user_deployment, "bo", 2).decision == "accept"


def test_corrupt_model_delays_no_lock_or_erasure(two_user_deployment, subject):
    corrupt_stored_user(two_user_deployment)
    two_user_deployment.run_trainer("lock", USER)
    two_user_deployment.run_trainer("remove", "bo")

    two_user_deployment.sync_terminal()

    assert two_user_deployment.get_terminal_status()["users"] == 1
    with pytest.raises(LockoutError):
        two_user_deployment.verify_signature(USER, subject.generate_genuine(5))


def test_supervisor_can_override_for_a_user_with_a_corrupt_model(deployment):
    supervisor = deployment.add_supervisor()
    corrupt_stored_user(deployment)

    assert (
        deployment.send_request(Override(user=USER, supervisor=supervisor)).decision == "override"
    )


def test_successive_scans_cover_a_store_larger_than_one_scan(two_user_deployment, monkeypatch):
    monkeypatch.setattr(integrity, "USERS_PER_SCAN", 1)
    for user in (USER, "bo"):
        corrupt_stored_user(two_user_deployment, user)

    warnings = [apply_drive_update(two_user_deployment).stderr for _ in range(2)]

    assert "corrupt: 1" in warnings[0]
    assert "corrupt: 2" in warnings[1]


def test_verification_reports_corruption_that_no_scan_has_reached(deployment, subject, monkeypatch):
    monkeypatch.setattr("edge.storage.store.ModelStore.list_subject_ids_after", lambda *_: [])
    corrupt_stored_user(deployment)
    with pytest.raises(CorruptUserError):
        deployment.verify_signature(USER, subject.generate_genuine(5))

    assert "corrupt: 1" in apply_drive_update(deployment).stderr


@pytest.mark.parametrize(("table", "column"), [("misses", "misses"), ("attempts", "imprint")])
def test_corrupt_history_row_does_not_block_its_user(deployment, subject, table, column):
    deployment.verify_signature(USER, subject.generate_forgery(0))
    corrupt_column(deployment.state_directory / "history.sqlite", table, column)

    assert deployment.verify_signature(USER, subject.generate_genuine(5)).decision == "accept"


def test_corrupt_terminal_enrolment_does_not_block_the_receipt(deployment):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    corrupt_column(deployment.state_directory / "history.sqlite", "enrolled", "enrolled")

    (result,) = apply_drive_update(deployment, "--json").records

    assert (result["receipt"], result["enrolled_here"]) == (True, 0)


def test_wrong_store_key_does_not_advise_deleting_the_log(deployment):
    (deployment.state_directory / "store-key").write_text("x" * 43)

    with (
        pytest.raises(CorruptRecordError, match="keep the directory"),
        TerminalState(deployment.state_directory) as state,
    ):
        state.get_status()


def test_push_fits_a_corrupt_model_again_before_it_writes(deployment, subject):
    corrupt_column(deployment.workspace_directory / "workspace.sqlite", "models", "model")
    new_terminal = deployment.add_terminal("new")

    push_record = get_record(deployment, "push", deployment.drive_directory)
    (update_record,) = apply_drive_update(new_terminal, "--json").records

    assert (push_record["repaired"], update_record["refused_models"]) == ([USER], [])
    assert new_terminal.verify_signature(USER, subject.generate_genuine(5)).decision == "accept"


def test_push_leaves_out_a_corrupt_model_that_cannot_be_fitted_again(deployment):
    for table, column in (("models", "model"), ("signatures", "packed")):
        corrupt_column(deployment.workspace_directory / "workspace.sqlite", table, column)
    deployment.run_trainer("lock", USER)

    push_record = get_record(deployment, "push", deployment.drive_directory)

    assert (push_record["users"], push_record["untrained"]) == (0, 1)


@pytest.mark.parametrize("record_name", ["installed", "rules", "problems"])
def test_corrupt_update_record_is_repaired_by_the_next_pushes(deployment, subject, record_name):
    deployment.collect_uploads()
    with TerminalState(deployment.state_directory) as state:
        query = "UPDATE facts SET value = zeroblob(length(value)) WHERE name = ?"
        assert state.store.sql.execute(query, (record_name,)).rowcount
    deployment.run_trainer("lock", USER)

    for _ in range(2):
        deployment.push_update()
        apply_drive_update(deployment, status=None)

    with pytest.raises(LockoutError):
        deployment.verify_signature(USER, subject.generate_genuine(5))
