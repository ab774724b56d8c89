"""`padsign enroll`, `train` and `verify`, through the command line."""

import sqlite3
from contextlib import closing
from copy import replace

import numpy as np
import pytest

from edge.methods import METHODS
from edge.pad import EmulatedPad
from edge.signature import Signature
from edge.storage.state import TerminalState
from trainer.synthetic import SyntheticSubject
from trainer.training.cohort import COHORT_USER_COUNT
from trainer.users.enrolment import enrol_from_pad
from trainer.workspace.database import Workspace

USER = "ada-lovelace"


def generate_references(seed, count=5):
    subject = SyntheticSubject(seed)
    return [subject.generate_genuine(index) for index in range(count)]


def create_circle(radius, turn_count=1):
    angles = np.linspace(0, 6.3 * turn_count, 120)
    xy = radius * np.c_[np.cos(angles), np.sin(angles)]
    return Signature(xy, np.zeros(120, int), np.arange(120) * 10.0, None)


def create_sine_wave():
    circle = create_circle(9, turn_count=6)
    return replace(circle, xy=np.c_[np.arange(120) / 2, circle.xy[:, 1]])


def execute_sql(deployment, statement):
    database_path = deployment.workspace_directory / Workspace.FILE_NAME
    with closing(sqlite3.connect(database_path)) as connection, connection:
        return connection.execute(statement).fetchall()


REFERENCES = generate_references(2)
OTHER_SUBJECT_SIGNATURE = SyntheticSubject(9).generate_genuine(0)


def test_verify_exit_status_and_record_match_decision(deployment, subject):
    genuine_path, forgery_path = deployment.write_signatures(
        "probes", [subject.generate_genuine(5, session=1), subject.generate_forgery(0)]
    )
    dot_path = deployment.directory / "dot.csv"
    dot_path.write_text("x,y,t_ms\n1,1,0\n")

    for run_command in (deployment.run_trainer, deployment.run_edge):
        (accept_record,) = run_command("verify", USER, genuine_path, "--json").records
        (reject_record,) = run_command("verify", USER, forgery_path, "--json", status=1).records
        (retry_record,) = run_command("verify", USER, dot_path, "--json", status=3).records
        run_command("verify", USER, forgery_path, dot_path, status=0)

        assert list(accept_record) == ["user", "file", "decision", "log10_lr", "reasons"]
        assert reject_record["log10_lr"] < 0 < accept_record["log10_lr"]
        assert retry_record["decision"] == "retry"
        assert retry_record["log10_lr"] is None


@pytest.mark.parametrize("method", METHODS)
def test_verify_gives_same_score_on_desktop_and_terminal(deployment, subject, method):
    probes = [
        subject.generate_genuine(5),
        subject.generate_forgery(0),
        replace(subject.generate_genuine(6), pressure=None),
    ]
    paths = deployment.write_signatures("probes", probes)
    expected = deployment.run_trainer("verify", USER, *paths, "--method", method, "--json").records
    deployment.run_trainer("settings", "--method", method)
    deployment.sync_terminal()

    assert deployment.run_edge("verify", USER, *paths, "--json").records == expected


@pytest.mark.parametrize(
    "content", ["", "x,y,t_ms\n1,2,0\n3,", "x,y,t_ms\na,b,c\n", "x,y,t_ms\nnan,1,0\n"]
)
def test_invalid_file_fails_without_changing_databases(deployment, content):
    valid_paths = deployment.write_signatures("bo", REFERENCES)
    invalid_path = deployment.directory / "invalid.csv"
    invalid_path.write_text(content)
    expected_dump = deployment.dump_databases()

    for run_command in (deployment.run_trainer, deployment.run_edge):
        result = run_command("verify", USER, invalid_path, valid_paths[0], "--json", status=2)
        assert [record["decision"] for record in result.records] == [None, "reject"]
        assert invalid_path.name in result.stderr
    result = deployment.run_trainer(
        "enroll", USER, *valid_paths, invalid_path, "--replace", status=2
    )

    assert invalid_path.name in result.stderr
    assert deployment.dump_databases() == expected_dump


@pytest.mark.parametrize("kept_fraction", [0.5, 0.99])
def test_verify_of_file_truncated_between_rows_fails(deployment, subject, kept_fraction):
    (path,) = deployment.write_signatures("probes", [subject.generate_genuine(5)])
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[: int(kept_fraction * len(lines))]))

    assert "cut off" in deployment.run_trainer("verify", USER, path, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "file_count", "expected_text"),
    [
        (["verify", "nobody"], 1, "padsign enroll"),
        (["verify", USER, "absent.csv"], 0, "No such file"),
        (["enroll", "bo"], 2, "give 3 to 20"),
        (["enroll", USER], 5, "--replace"),
        (["enroll"], 4, "looks like a file"),
    ],
)
def test_invalid_arguments_fail_with_remedy_and_change_nothing(
    deployment, arguments, file_count, expected_text
):
    paths = deployment.write_signatures("bo", REFERENCES)[:file_count]
    expected_dump = deployment.dump_databases()

    result = deployment.run_trainer(*arguments, *paths, status=2)

    assert expected_text in result.stderr
    assert deployment.dump_databases() == expected_dump


def test_verify_of_untrained_user_suggests_train(deployment):
    paths = deployment.write_signatures("bo", REFERENCES)
    deployment.run_trainer("enroll", "bo", *paths)

    assert "padsign train" in deployment.run_trainer("verify", "bo", paths[0], status=2).stderr


def test_verify_with_corrupt_model_fails_until_retrained(deployment, subject):
    (path,) = deployment.write_signatures("probes", [subject.generate_genuine(5)])
    execute_sql(deployment, "UPDATE models SET model = substr(model, 1, 5000)")
    with TerminalState(deployment.state_directory) as state:
        user = state.get_user(USER)
        with state.store.open_transaction():
            state.store.put_user(USER, replace(user, model=user.model[:5000]), runnable=True)

    for run_command in (deployment.run_trainer, deployment.run_edge):
        assert "padsign train USER" in run_command("verify", USER, path, status=2).stderr
    deployment.run_trainer("train", USER)
    deployment.sync_terminal()
    deployment.run_edge("verify", USER, path, status=0)


def test_verify_warns_only_about_misspelt_column(deployment, subject):
    probes = [subject.generate_genuine(5), subject.generate_genuine(6)]
    misspelt_path, valid_path = deployment.write_signatures("probes", probes)
    misspelt_path.write_text(misspelt_path.read_text().replace("pressure", "presure"))

    assert "presure" in deployment.run_trainer("verify", USER, misspelt_path).stderr
    assert deployment.run_trainer("verify", USER, valid_path).stderr == ""


def test_verify_reads_batch_saved_by_spreadsheet(deployment, subject):
    probes = [subject.generate_genuine(5), subject.generate_forgery(0)]
    deployment.write_signatures("probes", probes)
    batch_path = deployment.directory / "probes" / "list.txt"
    batch_path.write_text(
        f"Today's slips;\r\nFile;User\r\n0.csv;{USER}\r\n;\r\n1.csv;{USER}", "utf-8-sig"
    )

    records = deployment.run_trainer("verify", "--batch", batch_path, "--json").records

    assert [record["decision"] for record in records] == ["accept", "reject"]


def test_train_fits_only_new_user_and_records_cohort(deployment):
    expected_models = execute_sql(deployment, "SELECT model FROM models")
    deployment.run_trainer("enroll", "bo", *deployment.write_signatures("bo", REFERENCES))

    assert deployment.run_trainer("train", "--json").records[0]["trained"] == ["bo"]
    assert deployment.run_trainer("train", "--json").records[0]["trained"] == []
    assert execute_sql(deployment, "SELECT model FROM models WHERE user = 1") == expected_models
    assert execute_sql(deployment, "SELECT model, member FROM cohorts") == [(2, 1)]


def test_cohort_in_large_workspace_is_bounded_and_excludes_user(deployment):
    with Workspace(deployment.workspace_directory) as workspace:
        for seed in range(100, 170):
            workspace.enrol_user(str(seed), generate_references(seed, 3), replace=False)
        first_cohort = set(workspace.sample_cohort(1, COHORT_USER_COUNT))
        second_cohort = set(workspace.sample_cohort(2, COHORT_USER_COUNT))

    assert len(first_cohort) == len(second_cohort) == COHORT_USER_COUNT
    assert 1 not in first_cohort
    assert first_cohort != second_cohort


def test_enroll_from_directory_continues_after_invalid_user_and_is_idempotent(deployment):
    deployment.write_signatures("all/a", REFERENCES[:1])
    deployment.write_signatures("all/b", generate_references(3))
    (deployment.directory / "all/b/.DS_Store").write_bytes(b"\0")
    arguments = ("enroll", "--from", deployment.directory / "all", "--json")

    error_record, first_record = deployment.run_trainer(*arguments, status=2).records
    _, repeated_record = deployment.run_trainer(*arguments, status=2).records

    assert "error" in error_record
    assert first_record["references"] == 5
    assert first_record["changed"]
    assert not repeated_record["changed"]


def test_enroll_stores_id_as_normalised_text(deployment):
    name = "Zoé/../'; DROP TABLE users; 陈"
    unnormalised_name = name.replace("é", "e\u0301").replace(" ", "\u00a0")
    paths = deployment.write_signatures("z", REFERENCES)
    deployment.run_trainer("enroll", name, *paths)

    (record,) = deployment.run_trainer("enroll", unnormalised_name, *paths, "--json").records

    assert not record["changed"]
    assert execute_sql(deployment, "SELECT name FROM users WHERE id = 2") == [(name,)]


@pytest.mark.parametrize(
    ("outlier", "expected_reason"),
    [
        (OTHER_SUBJECT_SIGNATURE, "unlike the others"),
        (replace(REFERENCES[0], xy=REFERENCES[0].xy * 1.1 + 3), "a copy"),
        (create_circle(20), "too simple"),
        (create_circle(20, turn_count=5), "too simple"),
        (create_sine_wave(), "too simple"),
    ],
)
def test_enroll_drops_and_names_unusable_reference(deployment, outlier, expected_reason):
    paths = deployment.write_signatures("bo", [*REFERENCES[:2], outlier, *REFERENCES[2:4]])

    (record,) = deployment.run_trainer("enroll", "bo", *paths, "--json").records

    assert record["references"] == 4
    assert list(record["dropped"]) == [str(paths[2])]
    assert expected_reason in record["dropped"][str(paths[2])]


@pytest.mark.parametrize(
    "signatures",
    [
        REFERENCES[:1] * 5,
        [create_circle(radius) for radius in range(20, 25)],
        [SyntheticSubject(seed).generate_genuine(0) for seed in range(5)],
    ],
    ids=["copies", "circles", "five subjects"],
)
def test_enroll_with_too_few_usable_references_stores_no_user(deployment, signatures):
    paths = deployment.write_signatures("bo", signatures)

    result = deployment.run_trainer("enroll", "bo", *paths, status=2)

    assert "fewer than 3" in result.stderr
    assert execute_sql(deployment, "SELECT count(*) FROM users") == [(1,)]


def test_enrolment_at_pad_replaces_outlier(deployment):
    pending_signatures = [*REFERENCES[:3], OTHER_SUBJECT_SIGNATURE, *REFERENCES[3:]]
    printed_lines = []
    with EmulatedPad(paced=False) as pad, Workspace(deployment.workspace_directory) as workspace:

        def handle_line(line):
            printed_lines.append(line)
            if line.endswith("sign now."):
                pad.play(pending_signatures.pop(0))

        result = enrol_from_pad(workspace, "bo", pad.spec, False, handle_line)

    assert result.references == 5
    assert pending_signatures == []
    assert "Signature 4 is left out: unlike the others; sign in the usual way" in printed_lines
