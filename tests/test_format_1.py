"""The data that commit da11a39 stored opens with the same content and gives the same decisions."""

import json
import shutil
from pathlib import Path

import pytest

from edge.errors import UnknownUserError
from edge.formats import read_signature
from edge.service.errors import AlreadyEnrolledError, ExpiredRequestError, LockoutError
from edge.service.messages import Credential, Enrolment, IdempotencyRecord, Unlock, Verification
from edge.storage.state import TerminalState
from trainer.workspace.database import Workspace

FIXTURE_DIRECTORY = Path(__file__).parent / "data/format_1"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
LOG10_LR_TOLERANCE = 0.01  # NumPy and onnxruntime round differently on each processor.
MESSAGE_KEYS = {"error"}  # The wording of a message is not an interface.


@pytest.fixture
def deployment(empty_deployment, monkeypatch):
    """A writable copy of the fixtures, which is also the working directory."""
    shutil.copytree(FIXTURE_DIRECTORY, empty_deployment.directory, dirs_exist_ok=True)
    empty_deployment.workspace_directory = empty_deployment.directory / "workspace"
    empty_deployment.drive_directory = empty_deployment.directory / "drive"
    monkeypatch.chdir(empty_deployment.directory)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", EXPECTED["passphrase"])
    return empty_deployment


def assert_contains(actual, expected, location):
    """Assert that `actual` equals `expected`, apart from keys that later releases added."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), location
        for key in expected.keys() - MESSAGE_KEYS:
            assert_contains(actual[key], expected[key], f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, expected_item in enumerate(expected):
            assert_contains(actual[index], expected_item, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=LOG10_LR_TOLERANCE), location
    else:
        assert actual == expected, location


@pytest.mark.parametrize("scenario", EXPECTED["scenarios"])
def test_commands_on_format_1_data_print_the_recorded_output(deployment, scenario):
    runners = {"padsign": deployment.run_trainer, "padsign-edge": deployment.run_edge}
    for recording in EXPECTED["scenarios"][scenario]:
        program, *arguments = recording["argv"]
        result = runners[program](*arguments, status=recording["exit_status"])
        assert_contains(result.records, recording["records"], " ".join(recording["argv"]))


@pytest.mark.parametrize("user", ["desktop-locked", "terminal-locked"])
def test_format_1_lock_blocks_verification(deployment, user):
    with pytest.raises(LockoutError):
        deployment.verify_signature(user, read_signature(Path("probes/genuine.csv")))


def test_format_1_supervisor_code_is_accepted(deployment):
    request = Unlock(user="active", supervisor=Credential(**EXPECTED["supervisor"]))

    assert deployment.send_request(request).user == "active"


def test_format_1_failure_count_is_kept(deployment):
    with TerminalState(deployment.state_directory) as state:
        assert state.history.get_failure_count(state.get_user("active").subject_id).count == 1


def test_format_1_stored_result_has_the_original_signed_verdict(deployment):
    with TerminalState(deployment.state_directory) as state:
        record = state.history.get_result("on-terminal", IdempotencyRecord)

    assert record.result.signed == EXPECTED["verdicts"]["on-terminal"]
    request = Verification(user="active", reference="receipt on-terminal")
    assert record.request_digest == request.request_digest


def test_format_1_audit_log_continues_as_one_chain(deployment):
    verdict = deployment.verify_signature("active", read_signature(Path("probes/genuine.csv")))
    deployment.sync_terminal()
    deployment.run_trainer("collect", deployment.drive_directory)

    assert deployment.run_trainer("audit", "counter-1", "--json").records[0]["ok"]
    for signed in (verdict.signed, EXPECTED["verdicts"]["on-terminal"]):
        assert deployment.run_trainer("check-verdict", signed, "--json").records[0]["collected"]


def test_format_1_terminal_enrolment_can_be_accepted_and_trained(deployment):
    deployment.run_trainer("collect", deployment.drive_directory)
    deployment.run_trainer("accept", "counter-uncollected")
    deployment.run_trainer("train")

    result = deployment.run_trainer("verify", "counter-uncollected", "probes/counter.csv", "--json")

    assert result.records[0]["decision"] == "accept"


def test_format_1_references_train_a_model_with_the_same_decisions(deployment):
    deployment.run_trainer("train", "replaced")

    probes = ("probes/replacement.csv", "probes/genuine.csv")
    result = deployment.run_trainer("verify", "replaced", *probes, "--json")

    assert [record["decision"] for record in result.records] == ["accept", "reject"]


def test_format_1_erasure_survives_a_full_update(deployment):
    deployment.run_trainer("keys", "rotate")  # The next update is then a full snapshot.
    deployment.sync_terminal()

    with pytest.raises(UnknownUserError):
        deployment.verify_signature("erased", read_signature(Path("probes/genuine.csv")))


@pytest.mark.parametrize(("entry", "exit_status"), [("counter-1:7", 2), ("counter-1:8", 0)])
def test_format_1_erasure_keeps_ink_only_under_a_legal_hold(deployment, entry, exit_status):
    deployment.run_trainer("ink", entry, "ink.csv", status=exit_status)

    assert Path("ink.csv").exists() == (exit_status == 0)


def test_format_1_backup_restores_a_workspace_that_updates_the_terminal(deployment):
    shutil.rmtree(deployment.workspace_directory)
    deployment.run_trainer("restore", "workspace.backup")
    deployment.run_trainer("collect", "next_drive")
    deployment.sync_terminal()

    assert deployment.get_terminal_status()["policy"] == "strict"


def test_format_1_lock_of_unknown_origin_counts_as_the_desktops(deployment):
    supervisor = Credential(**EXPECTED["supervisor"])

    assert deployment.send_request(Unlock(user="terminal-locked", supervisor=supervisor))
    with pytest.raises(LockoutError, match="administrator"):
        deployment.send_request(Unlock(user="desktop-locked", supervisor=supervisor))


def test_format_1_result_is_not_repeated_and_does_not_run_again(deployment):
    request = Verification(user="active", id="on-terminal", reference="receipt on-terminal")

    with pytest.raises(ExpiredRequestError):
        deployment.send_request(request)


def test_format_1_ids_of_other_groups_reach_the_terminal_with_the_next_push(deployment):
    deployment.sync_terminal()

    with pytest.raises(AlreadyEnrolledError):
        deployment.send_request(
            Enrolment(user="south-only", supervisor=Credential(**EXPECTED["supervisor"]))
        )


@pytest.mark.parametrize("user", ["Active", "active\u200b"])
def test_format_1_id_that_is_now_invalid_can_still_be_re_enrolled(deployment, user):
    assert deployment.enrol_user(user, 20, "--replace", "--json").records[0]["changed"]


def test_check_store_leaves_format_1_unmigrated(deployment):
    stored_rows = deployment.dump_databases("terminal/*.sqlite")

    deployment.run_edge("check-store")
    assert deployment.dump_databases("terminal/*.sqlite") == stored_rows

    deployment.get_terminal_status()
    assert deployment.dump_databases("terminal/*.sqlite") != stored_rows


def test_failed_migration_leaves_format_1_unchanged(deployment, monkeypatch):
    stored_rows = deployment.dump_databases("workspace/*.sqlite")
    monkeypatch.setattr(
        Workspace, "migrate_rows", lambda workspace: workspace.fetch_scalar("invalid SQL")
    )

    deployment.run_trainer("users", status=2)

    assert deployment.dump_databases("workspace/*.sqlite") == stored_rows


def test_push_from_a_format_1_backup_needs_confirmation_after_a_later_update(deployment):
    deployment.sync_terminal()
    shutil.rmtree(deployment.workspace_directory)
    deployment.run_trainer("restore", "workspace.backup")

    result = deployment.run_trainer("push", deployment.drive_directory, status=2)

    assert "before padsign was upgraded" in result.stderr


def test_terminal_is_shown_as_needing_an_upgrade_until_it_reports_one(deployment):
    push_warnings = deployment.run_trainer("push", "drive").stderr
    assert "counter-1: its last receipt is from an older" in push_warnings
    assert deployment.get_fleet_row("counter-1")["needs_upgrade"]

    deployment.run_edge("update", "drive")
    deployment.run_trainer("collect", "drive")

    assert not deployment.get_fleet_row("counter-1")["needs_upgrade"]
