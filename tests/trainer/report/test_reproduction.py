"""`report --entry` reproduces a logged decision, whatever has changed since."""

import shutil
from copy import replace
from pathlib import Path

import pytest

from edge.enrolment.templates import create_template_model
from edge.scoring.model import UserModel
from edge.service.messages import Enrolment
from edge.service.recorder import RequestRecorder
from edge.verification.calibration import load_default_calibration
from tests.trainer.report.helpers import USER, to_plain_text
from trainer.fleet.collect import acquire_drive_lock
from trainer.synthetic import SyntheticSubject
from trainer.workspace import archive
from trainer.workspace.database import Workspace

pytestmark = pytest.mark.usefixtures("stub_figures")

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "data/format_1"
ARCHIVED_DATA_QUERY = "SELECT CAST(data AS BLOB) FROM archived_items"


def collect_last_decision(deployment):
    """Return the last verification in the collected log."""
    deployment.sync_terminal()
    deployment.run_trainer("collect", deployment.drive_directory)
    entries = deployment.run_trainer("audit", "--list", "--json").records
    return [entry for entry in entries if entry["kind"] == "verification"][-1]


def run_entry_report(deployment, entry, *options):
    """Return the JSON record and the text of the page."""
    output_path = deployment.directory / "report.html"
    entry_id = f"{entry['terminal']}:{entry['number']}"
    result = deployment.run_trainer(
        "report", "--entry", entry_id, "-o", output_path, "--force", "--json", *options
    )
    text = to_plain_text(output_path.read_text(encoding="utf-8"), tag_replacement=" ")
    return result.records[0], text


def assert_reproduced(deployment, entry):
    """Return the text of the page."""
    record, text = run_entry_report(deployment, entry)
    assert record["log10_lr"] == pytest.approx(entry["log10_lr"], abs=1e-3), record
    return text


def assert_no_finding(deployment, entry, expected_reason):
    record, text = run_entry_report(deployment, entry)
    assert record["log10_lr"] is None
    assert expected_reason in record["no_finding_reason"]
    assert f"No finding The decision cannot be reproduced: {record['no_finding_reason']}" in text
    assert "support" not in text


def execute_sql(deployment, statement):
    """Return the first column of the result."""
    with Workspace(deployment.workspace_directory) as workspace:
        return workspace.fetch_column(statement)


def save_model(deployment, model):
    """Store `model` as `train` would."""
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.save_model(1, workspace.get_serialised_references(1)[1], model, [])


def create_model_variant(model, index):
    return replace(UserModel.from_bytes(model), asf=(str(index),)).to_bytes()


def enable_adaptation(deployment):
    deployment.run_trainer("settings", "--refresh")
    deployment.sync_terminal()


@pytest.fixture
def format_1_logging():
    """Make the terminal log as format 1 did. `undo` on the result ends that."""
    append_entry = RequestRecorder.append_audit_entry

    def append_format_1_entry(*arguments, comparison=None, adapted_template=None, **fields):
        return append_entry(*arguments, **fields)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RequestRecorder, "append_audit_entry", append_format_1_entry)
        yield patch


@pytest.fixture
def format_1_deployment(empty_deployment):
    shutil.copytree(FORMAT_1_DIRECTORY, empty_deployment.directory, dirs_exist_ok=True)
    empty_deployment.workspace_directory = empty_deployment.directory / "workspace"
    empty_deployment.run_trainer("collect", empty_deployment.directory / "drive")
    return empty_deployment


def get_format_1_entry(deployment, number):
    entries = deployment.run_trainer("audit", "--list", "--json").records
    return next(entry for entry in entries if entry["number"] == number)


@pytest.fixture
def replaced_entry(deployment, subject):
    """A decision that was still uncollected when its references were replaced."""
    deployment.verify_signature(USER, subject.generate_genuine(6))
    deployment.enrol_user(USER, 2, "--replace")
    return collect_last_decision(deployment)


def test_entry_with_replaced_references_has_original_finding(deployment, replaced_entry):
    text = assert_reproduced(deployment, replaced_entry)

    assert "support for H1" in text
    assert "The references have since been replaced" in text


def test_entry_with_retrained_model_has_logged_score(deployment, subject, model):
    deployment.verify_signature(USER, subject.generate_genuine(6))
    save_model(deployment, create_model_variant(model, 0))

    assert_reproduced(deployment, collect_last_decision(deployment))


def test_entry_keeps_logged_method_calibration_and_threshold(deployment, subject):
    deployment.verify_signature(USER, subject.generate_forgery(1))
    deployment.verify_signature(USER, subject.generate_genuine(6))
    default_calibration = load_default_calibration()
    methods = {
        name: replace(method, offset=0.0)
        for name, method in default_calibration.with_pressure.items()
    }
    calibration = replace(default_calibration, population="later corpus", with_pressure=methods)
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.update_settings(method="dtw", policy="strict", custom_calibration=calibration)

    text = assert_reproduced(deployment, collect_last_decision(deployment))

    assert "by the method fused" in text
    assert "after 1 consecutive failure under that day's policy balanced" in text
    assert "threshold of +0.80" in text
    assert "134 writers" in text


def test_entry_with_another_method_is_labelled_a_new_analysis(deployment, replaced_entry):
    record, text = run_entry_report(deployment, replaced_entry, "--method", "dtw")

    assert record["method"] == "dtw"
    assert record["log10_lr"] > 0
    assert "not the comparison that was made that day" in text


def test_rejected_entry_omits_the_terminals_unweighted_reasons(deployment, subject):
    deployment.verify_signature(USER, subject.generate_forgery(1))
    entry = collect_last_decision(deployment)

    text = assert_reproduced(deployment, entry)

    assert "Counts most against it" in text
    assert entry["reasons"][0] not in text


def test_entry_with_rotated_and_reverted_templates_has_logged_score(deployment, subject):
    enable_adaptation(deployment)
    for index in [*range(7, 13), 6]:
        deployment.verify_signature(USER, subject.generate_genuine(index))
    entry = collect_last_decision(deployment)
    deployment.run_trainer("revert", USER)
    deployment.run_edge("revert", USER)

    assert "Adapted templates 5" in assert_reproduced(deployment, entry)
    assert (
        execute_sql(deployment, "SELECT id FROM archived_items") == []
    )  # The audit log holds them.


def test_entry_with_a_reverted_desktop_template_has_logged_score(
    deployment, subject, format_1_logging
):
    enable_adaptation(deployment)
    deployment.verify_signature(USER, subject.generate_genuine(7))
    format_1_logging.undo()
    collect_last_decision(deployment)
    deployment.run_edge("revert", USER)
    deployment.sync_terminal()
    deployment.verify_signature(USER, subject.generate_genuine(6))
    deployment.run_trainer("revert", USER)

    assert "Adapted templates 1" in assert_reproduced(deployment, collect_last_decision(deployment))
    assert execute_sql(deployment, "SELECT kind FROM archived_items") == ["template"]


def test_template_adapted_in_format_1_is_rebuilt_from_its_signature(
    deployment, subject, format_1_logging
):
    enable_adaptation(deployment)
    deployment.verify_signature(USER, subject.generate_genuine(7))
    format_1_logging.undo()
    deployment.verify_signature(USER, subject.generate_genuine(6))
    # Without adaptation, the desktop derives no template itself.
    deployment.run_trainer("settings", "--no-refresh")

    assert "Adapted templates 1" in assert_reproduced(deployment, collect_last_decision(deployment))


@pytest.mark.parametrize("command", [("decline", "bo"), ("accept", "bo", "--replace")])
def test_entry_against_terminal_enrolment_uses_its_references(deployment, command):
    other_subject = SyntheticSubject(2)
    request = Enrolment(user="bo", supervisor=deployment.add_supervisor())
    deployment.send_request(request, *map(other_subject.generate_genuine, range(5)))
    deployment.verify_signature("bo", other_subject.generate_genuine(6))
    entry = collect_last_decision(deployment)
    deployment.enrol_user("bo", 3)
    deployment.run_trainer(*command)

    assert "given at a terminal" in assert_reproduced(deployment, entry)


def test_unpushed_models_and_references_are_not_archived(deployment, model):
    deployment.enrol_user(USER, 2, "--replace")
    expected_items = execute_sql(deployment, "SELECT digest FROM archived_items")

    for index in range(2):
        save_model(deployment, create_model_variant(model, index))
    deployment.enrol_user(USER, 3, "--replace")

    assert len(expected_items) == 2
    assert execute_sql(deployment, "SELECT digest FROM archived_items") == expected_items


def test_model_that_is_current_again_is_stored_once_and_still_counts_as_pushed(deployment, model):
    (pushed_model,) = execute_sql(deployment, "SELECT model FROM models")
    save_model(deployment, create_model_variant(model, 0))

    save_model(deployment, pushed_model)
    assert execute_sql(deployment, "SELECT data FROM archived_items") == []
    save_model(deployment, create_model_variant(model, 0))
    assert execute_sql(deployment, "SELECT data FROM archived_items") == [pushed_model]


def test_model_saved_during_a_push_is_archived(deployment, model):
    variant = create_model_variant(model, 0)
    with Workspace(deployment.workspace_directory) as workspace, acquire_drive_lock(workspace):
        save_model(deployment, variant)

    save_model(deployment, create_model_variant(model, 1))

    assert variant in execute_sql(deployment, "SELECT data FROM archived_items")


@pytest.mark.parametrize("item_type", ["model", "references"])
def test_corrupt_archived_item_gives_no_finding(deployment, replaced_entry, item_type):
    execute_sql(
        deployment, f"UPDATE archived_items SET data = substr(data, 2) WHERE kind = '{item_type}'"
    )

    assert_no_finding(deployment, replaced_entry, "corrupt")


def test_missing_adapted_template_gives_no_finding(deployment, subject):
    enable_adaptation(deployment)
    deployment.verify_signature(USER, subject.generate_genuine(7))
    deployment.verify_signature(USER, subject.generate_genuine(6))
    entry = collect_last_decision(deployment)
    execute_sql(deployment, f"DELETE FROM audit WHERE number = {entry['number'] - 1}")
    execute_sql(deployment, "UPDATE refreshed SET trace = substr(trace, 2)")

    assert_no_finding(deployment, entry, "adapted template")


def test_score_that_does_not_match_gives_no_finding(deployment, replaced_entry, monkeypatch):
    monkeypatch.setattr("edge.scoring.dtw_comparator._FLOOR", 0.1)

    assert_no_finding(deployment, replaced_entry, "does not match")


def test_legal_hold_keeps_the_finding_of_an_uncollected_entry(deployment, subject):
    deployment.verify_signature(USER, subject.generate_genuine(6))
    deployment.run_trainer("hold", USER, "--reason", "case 114")
    deployment.run_trainer("remove", USER)

    assert "legal hold" in assert_reproduced(deployment, collect_last_decision(deployment))


@pytest.mark.parametrize("is_held", [False, True])
def test_erasure_leaves_no_part_of_the_archive(deployment, is_held):
    deployment.enrol_user(USER, 2, "--replace")
    items = execute_sql(deployment, "SELECT data FROM archived_items")
    if is_held:
        deployment.run_trainer("hold", USER, "--reason", "case 114")

    deployment.run_trainer("remove", USER)
    if is_held:
        deployment.run_trainer("hold", USER, "--release")

    stored_bytes = b"".join(path.read_bytes() for path in deployment.workspace_directory.iterdir())
    fragments = [
        item[offset : offset + 24] for item in items for offset in range(0, len(item) - 24, 500)
    ]
    assert fragments
    assert not any(fragment in stored_bytes for fragment in [*fragments, USER.encode()])


def test_entries_are_reproduced_after_cohort_member_is_erased(
    deployment, subject, format_1_logging, monkeypatch
):
    deployment.enrol_user("bo", 2)
    execute_sql(deployment, "INSERT INTO cohorts VALUES (1, 2)")
    deployment.verify_signature(USER, subject.generate_genuine(6))
    format_1_entry = collect_last_decision(deployment)
    format_1_logging.undo()
    deployment.verify_signature(USER, subject.generate_genuine(7))
    monkeypatch.setattr(
        "trainer.training.runner.fit_model",
        lambda references, *_: create_template_model(references),
    )

    deployment.run_trainer("remove", "bo")

    assert "the terminal logged" in assert_reproduced(deployment, collect_last_decision(deployment))
    assert "saved before the erasure" in assert_reproduced(deployment, format_1_entry)
    (archived_model,) = execute_sql(deployment, "SELECT data FROM archived_items")
    assert UserModel.from_bytes(archived_model).forests == {}


@pytest.mark.parametrize("is_corrupt", [False, True])
def test_erasure_deletes_forests_that_were_archived_earlier(deployment, model, is_corrupt):
    deployment.enrol_user("bo", 2)
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.save_model(1, workspace.get_serialised_references(1)[1], model, [2])
    deployment.sync_terminal()
    deployment.enrol_user(USER, 3, "--replace")
    if is_corrupt:
        execute_sql(deployment, "UPDATE archived_items SET data = data || x'00'")

    deployment.run_trainer("remove", "bo")

    with Workspace(deployment.workspace_directory) as workspace:
        (version,) = workspace.fetch_column(
            "SELECT version FROM archived_models ORDER BY id DESC LIMIT 1"
        )
        stored_model = archive.find_model(workspace, workspace.get_subject_id(1), version)
    assert stored_model.are_forests_erased
    assert (stored_model.model is None) == is_corrupt
    assert not any(data.startswith(model) for data in execute_sql(deployment, ARCHIVED_DATA_QUERY))


@pytest.mark.parametrize(
    ("number", "expected_reason"),
    [(8, "was removed"), (9, "were replaced"), (6, "was retrained"), (30, "was retrained")],
)
def test_format_1_entry_with_discarded_inputs_has_no_finding(
    format_1_deployment, number, expected_reason
):
    assert_no_finding(
        format_1_deployment, get_format_1_entry(format_1_deployment, number), expected_reason
    )


@pytest.mark.parametrize("number", [10, 11, 20])
def test_format_1_entry_with_surviving_inputs_has_its_finding(format_1_deployment, number):
    entry = get_format_1_entry(format_1_deployment, number)

    record, text = run_entry_report(format_1_deployment, entry)

    assert record["log10_lr"] == pytest.approx(entry["log10_lr"], abs=0.01)
    assert "format 1 did not log the policy" in text


def test_format_1_entry_is_reproduced_with_its_templates_and_method(
    deployment, subject, format_1_logging
):
    enable_adaptation(deployment)
    deployment.verify_signature(USER, subject.generate_genuine(7))
    deployment.verify_signature(USER, subject.generate_genuine(6))
    deployment.run_trainer("settings", "--method", "dtw")

    text = assert_reproduced(deployment, collect_last_decision(deployment))

    assert "Adapted templates 1" in text
    assert "by the method fused" in text
