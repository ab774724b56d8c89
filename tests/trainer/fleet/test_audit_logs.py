"""The integrity checks on collected audit logs, and the lookup of an entry."""

import re
import sqlite3
from contextlib import closing

import pytest

from edge.formats import read_signature
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_error_output,
    sync_and_collect,
    verify_genuine,
)

TAMPERING_STATEMENTS = {
    "entry 3 was edited": "UPDATE audit SET signed = replace(signed, 'reject', 'accept')",
    "detail of entry 2 was edited": "UPDATE audit SET detail = detail || 'x' WHERE number = 2",
    "detail of entry 2 was removed": "UPDATE audit SET detail = NULL WHERE number = 2",
    "entry 1 is missing": "DELETE FROM audit WHERE number = 1",
    "entry 3 is missing": "DELETE FROM audit WHERE number = 3",
    "entries 3-4 are missing": "DELETE FROM audit WHERE number >= 3",
    "entries 1-4 are missing": "DELETE FROM audit",
    "entry 3 was moved to position 2": (
        "UPDATE audit SET number = -number WHERE number IN (2, 3);"
        "UPDATE audit SET number = 5 + number WHERE number < 0"
    ),
}


@pytest.fixture
def logged_deployment(deployment, subject):
    """Entries 2 to 4 are an accept, a reject and an accept. They are uploaded, not collected."""
    verify_genuine(deployment, USER, 1)
    deployment.verify_signature(USER, subject.generate_forgery(0))
    verify_genuine(deployment, USER, 1, index=6)
    apply_drive_update(deployment)
    return deployment


def execute_sql(database_path, statements):
    with closing(sqlite3.connect(database_path)) as connection:
        connection.executescript(statements)


def collect_verification_of_terminal_enrolment(deployment):
    """Enrol and verify "bo" at the terminal. The verification is entry 7."""
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    verify_genuine(deployment, "bo", 2)
    sync_and_collect(deployment)


def create_report(deployment, entry_number):
    report_path = deployment.directory / f"report-{entry_number}.html"
    deployment.run_trainer("report", "--entry", f"counter:{entry_number}", "-o", report_path)
    return report_path.read_text()


@pytest.mark.parametrize("expected_problem", TAMPERING_STATEMENTS)
def test_audit_reports_tampering_on_terminal_and_desktop(logged_deployment, expected_problem):
    logged_deployment.collect_uploads()
    database_paths = {
        logged_deployment.run_edge: logged_deployment.state_directory / "history.sqlite",
        logged_deployment.run_trainer: logged_deployment.workspace_directory / "workspace.sqlite",
    }
    for run_program, database_path in database_paths.items():
        assert run_program("audit", "--json").records[0]["entries"] == 4

        execute_sql(database_path, TAMPERING_STATEMENTS[expected_problem])

        assert expected_problem in run_program("audit", status=1).stdout


def test_tampering_at_terminal_shows_in_fleet_and_blocks_no_later_entry(logged_deployment):
    history_path = logged_deployment.state_directory / "history.sqlite"
    execute_sql(history_path, "DELETE FROM audit WHERE number = 3")
    verify_genuine(logged_deployment, USER, 1, index=7)

    apply_drive_update(logged_deployment)
    logged_deployment.sync_terminal()

    row = logged_deployment.get_fleet_row("counter")
    assert row["errors"] == ["audit log: entry 3 is missing"]
    assert row["verifications"] == 3
    assert logged_deployment.get_terminal_status()["audit_unacknowledged"] == 1


def test_collected_entry_has_model_score_and_time_sources(logged_deployment):
    logged_deployment.collect_uploads()

    accepted, rejected, _ = logged_deployment.run_trainer("audit", "--user", USER, "--json").records

    assert (accepted["outcome"], rejected["outcome"]) == ("accept", "reject")
    assert accepted["log10_lr"] > 0 > rejected["log10_lr"]
    assert (accepted["boot"], accepted["model"]) == (rejected["boot"], rejected["model"])
    assert accepted["uptime_s"] <= rejected["uptime_s"]
    assert {"clock", "till_time", "update"} <= set(accepted)


def test_report_on_collected_entry_states_logged_decision_and_model(logged_deployment):
    collect_verification_of_terminal_enrolment(logged_deployment)

    for user_name in (USER, "bo"):
        entry = logged_deployment.run_trainer("audit", "--user", user_name, "--json").records[1]
        report = create_report(logged_deployment, entry["number"])

        assert f"{entry['outcome']}, at a log10 LR of {entry['log10_lr']:+.2f}" in report
        assert entry["model"] in report


@pytest.mark.parametrize(
    ("entry_id", "expected_error"),
    [("counter:1", "no questioned"), ("counter:99", "not been"), ("9", "no entry")],
)
def test_report_on_unusable_entry_id_fails(deployment, entry_id, expected_error):
    deployment.collect_uploads()
    arguments = ("report", "--entry", entry_id, "-o", deployment.directory / "report.html")

    assert expected_error in get_error_output(deployment, *arguments)


def test_audit_reports_entry_indexed_under_another_user(logged_deployment):
    logged_deployment.collect_uploads()
    database_path = logged_deployment.workspace_directory / "workspace.sqlite"

    execute_sql(database_path, "UPDATE audit SET name = 'x' WHERE number = 2")

    result = logged_deployment.run_trainer("audit", status=1)
    assert "entry 2 is filed under the wrong user" in result.stdout


def test_entry_of_reused_terminal_name_is_selected_by_hash(logged_deployment, subject):
    logged_deployment.collect_uploads()
    successor = logged_deployment
    successor.state_directory = successor.directory / "successor"
    successor.pair_terminal("counter", "--replace")
    successor.sync_terminal()
    later_probe = subject.generate_genuine(9)
    successor.verify_signature(USER, later_probe)
    apply_drive_update(successor)
    successor.collect_uploads()
    ink_path = successor.directory / "ink.csv"

    error_output = get_error_output(successor, "ink", "counter:2", ink_path)
    _, later_entry_id = re.findall(r"counter:2\.\w+", error_output)
    successor.run_trainer("ink", later_entry_id, ink_path)

    assert later_probe.point_count != subject.generate_genuine(5).point_count
    assert read_signature(ink_path).point_count == later_probe.point_count
    assert len(successor.run_trainer("audit", "counter", "--json").records) == 2


def test_report_warns_of_replaced_references_and_declined_enrolment(logged_deployment):
    collect_verification_of_terminal_enrolment(logged_deployment)
    logged_deployment.run_trainer("decline", "bo")
    logged_deployment.enrol_user(USER, 3, "--replace")
    logged_deployment.train_models()
    expected_caveats = {2: "have since been replaced", 7: "that enrolment is declined"}

    for entry_number, expected_caveat in expected_caveats.items():
        report = create_report(logged_deployment, entry_number)

        assert expected_caveat in report.partition("Limits")[0]


def test_approve_with_replace_first_collects_log_of_old_terminal(deployment):
    verify_genuine(deployment, USER, 1)
    apply_drive_update(deployment)
    options = ("--name", "counter", "--state", deployment.directory / "new", "--json")
    (request,) = deployment.run_edge("pair", deployment.drive_directory, *options).records

    deployment.approve_terminal("counter", request["fingerprint"], "--replace")

    assert len(deployment.run_trainer("audit", "--user", USER, "--json").records) == 1
