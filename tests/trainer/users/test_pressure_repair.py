"""`padsign train` restores the use of pressure for a user with a mixed set of references."""

from copy import replace

from edge.common.serialisation import serialise_value
from edge.protocol.audit import compute_model_version
from edge.scoring.model import UserModel
from tests.helpers.fleet import USER
from trainer.training.runner import train_pending_users
from trainer.workspace import archive
from trainer.workspace.database import Workspace


def store_mixed_references(deployment, references, without_pressure_count):
    """Enrol and train as format 1 did, with no quality assessment. Return the references."""
    mixed_references = tuple(
        replace(reference, pressure=None) if index < without_pressure_count else reference
        for index, reference in enumerate(references)
    )
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.enrol_user(USER, mixed_references, replace=True)
        train_pending_users(workspace)
    return mixed_references


def read_model(deployment):
    with Workspace(deployment.workspace_directory) as workspace:
        return workspace.get_model(USER)


def test_train_all_drops_reference_without_pressure_and_archives_old_set(deployment, references):
    mixed_references = store_mixed_references(deployment, references, 1)
    deployment.push_update()
    old_version = compute_model_version(read_model(deployment))

    result = deployment.train_models("--all")

    assert f"{USER}: reference signatures without pressure left out: 1" in result.stderr
    assert UserModel.from_bytes(read_model(deployment)).with_pressure is not None
    with Workspace(deployment.workspace_directory) as workspace:
        archived_model = archive.find_model(workspace, workspace.get_subject_id(1), old_version)
    assert archived_model.references == serialise_value(mixed_references)


def test_train_all_keeps_references_if_only_two_have_pressure(deployment, references):
    store_mixed_references(deployment, references, 3)
    expected_model = read_model(deployment)

    result = deployment.train_models("--all")

    assert "left out" not in result.stderr
    assert read_model(deployment) == expected_model
