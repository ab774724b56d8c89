"""Enrolment sessions, through the HTTP routes."""

from copy import replace

import numpy as np
import pytest

from edge.enrolment.quality import assess_quality
from tests.trainer.admin_ui.helpers import USER, generate_signatures, to_pointer_source, to_uploads

SIGNATURES = generate_signatures(seed=2)
SOURCES = [to_pointer_source(signature) for signature in SIGNATURES]
EMPTY_SOURCE = {"type": "pointer", "pointer_type": "pen", "strokes": []}


@pytest.fixture
def session_id(client):
    """A session that replaces the references of USER."""
    return client.send_json("start-enrolment", user=USER, groups=[], replace=True)["session_id"]


def add_samples(client, session_id, sources):
    """Return the last response."""
    responses = [
        client.send_json("add-enrolment-sample", session_id=session_id, source=source)
        for source in sources
    ]
    return responses[-1]


def create_uploads(deployment, signatures):
    return to_uploads(deployment.write_signatures("uploads", signatures))


def remove_user(deployment, is_id_reused):
    deployment.run_trainer("remove", USER)
    if is_id_reused:
        deployment.enrol_user(USER, 3)


def test_session_for_enrolled_user_without_replace_is_rejected(client):
    error = client.send_json("start-enrolment", 409, user=f" {USER}", groups=[])

    assert error["code"] == "user_already_enrolled"
    assert "Enrol again" in error["message"]


def test_sample_from_other_device_is_rejected(client, session_id):
    mouse_source = to_pointer_source(SIGNATURES[1], "mouse")

    error = add_samples(client, session_id, [SOURCES[0], mouse_source])

    assert error["code"] == "input_device_changed"


def test_discarded_session_stores_nothing(client, deployment, session_id):
    expected_rows = deployment.dump_databases()
    for sample_count, source in enumerate(SOURCES[:4], start=1):
        assert len(add_samples(client, session_id, [source])["previews"]) == sample_count

    client.send_json("discard-enrolment", session_id=session_id)

    assert add_samples(client, session_id, SOURCES[4:])["code"] == "enrolment_session_ended"
    assert deployment.dump_databases() == expected_rows


def test_exhausted_attempts_keep_samples_and_store_nothing(client, deployment, session_id):
    expected_rows = deployment.dump_databases()

    progress = add_samples(client, session_id, SOURCES[:3] + [EMPTY_SOURCE] * 4)

    assert deployment.dump_databases() == expected_rows
    assert len(progress["previews"]) == 3
    assert "could not be used" in progress["stop_reason"]


def test_session_continues_after_exhausted_attempts(client, session_id):
    sources = SOURCES[:2] + [EMPTY_SOURCE] * 4 + SOURCES[2:]

    assert add_samples(client, session_id, sources)["result"]["reference_count"] == 5


def test_storing_two_samples_is_rejected(client, session_id):
    add_samples(client, session_id, SOURCES[:2])

    assert "2 of 5" in client.send_json("store-enrolment", 409, session_id=session_id)["message"]


def test_progress_after_last_sample_has_result(client, session_id):
    add_samples(client, session_id, SOURCES)

    progress = client.send_json("get-enrolment-progress", session_id=session_id)

    assert progress["result"]["reference_count"] == 5


def test_pen_sample_with_constant_pressure_is_dropped(client, session_id):
    signature = replace(SIGNATURES[2], pressure=np.full(SIGNATURES[2].point_count, 0.5))

    progress = add_samples(client, session_id, [*SOURCES[:2], to_pointer_source(signature)])

    assert len(progress["previews"]) == 2
    assert "no pressure" in progress["reasons"][0]


def test_upload_after_rejected_upload_replaces_references_and_keeps_groups(
    client, deployment, session_id
):
    client.send_json("set-groups", user=USER, groups=["north"])
    files = create_uploads(deployment, SIGNATURES[:3])
    empty_file = {"type": "file", "name": "empty.csv", "data": ""}
    error = client.send_json(
        "enrol-from-files", 409, session_id=session_id, files=[*files, empty_file]
    )
    assert "empty.csv: " in error["message"]

    client.send_json("enrol-from-files", session_id=session_id, files=files)

    details = client.send_json("get-user", user=USER)
    assert len(details["previews"]) == 3
    assert details["groups"] == ["north"]
    assert not details["is_trained"]


def test_upload_of_two_subjects_is_rejected(client, deployment, session_id):
    files = create_uploads(deployment, SIGNATURES[:3] + generate_signatures(seed=3, count=3))

    error = client.send_json("enrol-from-files", 409, session_id=session_id, files=files)

    assert "set 2: 3.csv, 4.csv, 5.csv" in error["message"]


def test_upload_error_names_every_unreadable_file(client, deployment, session_id):
    files = create_uploads(deployment, SIGNATURES)
    files[1]["data"] = ""
    files[3]["data"] = None

    error = client.send_json("enrol-from-files", 409, session_id=session_id, files=files)

    named_files = [file["name"] for file in files if file["name"] in error["message"]]
    assert named_files == ["1.csv", "3.csv"]


@pytest.mark.parametrize("is_id_reused", [False, True])
def test_last_sample_after_removal_stores_nothing(client, deployment, session_id, is_id_reused):
    add_samples(client, session_id, SOURCES[:4])
    remove_user(deployment, is_id_reused)
    expected_rows = deployment.dump_databases()

    error = add_samples(client, session_id, SOURCES[4:])

    assert error["code"] == "enrolment_target_removed"
    assert deployment.dump_databases() == expected_rows


@pytest.mark.parametrize("is_id_reused", [False, True])
def test_upload_after_removal_stores_nothing(client, deployment, session_id, is_id_reused):
    remove_user(deployment, is_id_reused)
    expected_rows = deployment.dump_databases()
    files = create_uploads(deployment, SIGNATURES)

    error = client.send_json("enrol-from-files", 409, session_id=session_id, files=files)

    assert error["code"] == "enrolment_target_removed"
    assert deployment.dump_databases() == expected_rows


def test_removal_during_quality_assessment_is_not_undone(
    client, deployment, session_id, monkeypatch
):
    def remove_user_and_assess_quality(signatures):
        deployment.run_trainer("remove", USER)
        return assess_quality(signatures)

    monkeypatch.setattr("trainer.users.enrolment.assess_quality", remove_user_and_assess_quality)
    files = create_uploads(deployment, SIGNATURES)

    error = client.send_json("enrol-from-files", 409, session_id=session_id, files=files)

    assert error["code"] == "enrolment_target_removed"
    assert client.send_json("search-users")["total_count"] == 0
