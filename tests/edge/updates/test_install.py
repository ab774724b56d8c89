"""Models and settings that the terminal's release does not support."""

import tracemalloc
import zlib
from copy import replace

import pytest

from edge.errors import UnknownUserError
from edge.scoring.model import UserModel
from edge.storage.state import TerminalState
from edge.updates import install
from tests.helpers.updates import USER, run_update
from trainer.workspace.database import Workspace

NEWER_MODEL = b"\x02 of a later padsign"


def push_model(deployment, model):
    with Workspace(deployment.workspace_directory) as workspace, workspace.open_transaction():
        workspace.execute_write("UPDATE models SET model = ? WHERE user = 1", model)
        workspace.mark_user_changed(1)
    deployment.run_trainer("push", deployment.drive_directory)


def assert_previous_model_works(deployment, subject):
    assert deployment.verify_signature(USER, subject.generate_genuine(5)).decision == "accept"


@pytest.mark.usefixtures("push_unchecked_models")
def test_model_past_decompression_limit_is_refused_in_bounded_memory(deployment, subject):
    compressor = zlib.compressobj()
    blocks = [compressor.compress(bytes(2**20)) for _ in range(400)]
    push_model(deployment, b"".join([b"\x01", *blocks, compressor.flush()]))

    tracemalloc.start()
    (record,) = run_update(deployment).records
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert record["refused_models"] == [USER]
    assert peak_bytes < 100e6
    assert_previous_model_works(deployment, subject)


@pytest.mark.usefixtures("push_unchecked_models")
def test_newer_model_is_reported_and_blocks_no_other_user(deployment, subject):
    deployment.enrol_user("bo", 2)
    deployment.run_trainer("train")
    push_model(deployment, NEWER_MODEL)

    assert USER in run_update(deployment).stderr

    assert deployment.get_terminal_status()["users"] == 2
    assert_previous_model_works(deployment, subject)
    deployment.run_trainer("collect", deployment.drive_directory)
    assert USER in deployment.get_fleet_row("counter")["errors"][0]


@pytest.mark.usefixtures("push_unchecked_models")
def test_newer_model_is_installed_after_upgrade(deployment, monkeypatch):
    push_model(deployment, NEWER_MODEL)
    assert run_update(deployment).records[0]["refused_models"] == [USER]
    monkeypatch.setattr(install, "is_model_supported", lambda _: True)

    run_update(deployment)

    with TerminalState(deployment.state_directory) as state:
        assert state.get_user(USER).model == NEWER_MODEL


@pytest.mark.usefixtures("push_unchecked_models")
def test_replaced_references_are_deleted_even_if_new_model_is_unsupported(deployment, subject):
    deployment.enrol_user(USER, 2, "--replace")
    deployment.run_trainer("train")
    push_model(deployment, NEWER_MODEL)

    run_update(deployment)

    with pytest.raises(UnknownUserError, match="newer padsign"):
        deployment.verify_signature(USER, subject.generate_genuine(5))


def test_forest_that_fails_self_test_keeps_previous_model(deployment, subject, model):
    user_model = UserModel.from_bytes(model)
    forests = user_model.forests | {"gf": replace(user_model.forests["gf"], expected_output=2.0)}
    push_model(deployment, replace(user_model, forests=forests).to_bytes())

    assert USER in run_update(deployment).stderr

    assert_previous_model_works(deployment, subject)


def test_unsupported_settings_keep_previous_method_and_block_no_erasure(deployment):
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.update_settings(method="future")
    deployment.run_trainer("remove", USER)
    deployment.run_trainer("push", deployment.drive_directory)

    assert "future" in run_update(deployment).stderr

    status = deployment.get_terminal_status()
    assert (status["method"], status["users"]) == ("fused", 0)


@pytest.mark.parametrize("policy", ["strict", "future"])
def test_unsupported_settings_do_not_leave_laxer_policy(deployment, policy):
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.update_settings(method="future", policy=policy)

    deployment.sync_terminal()

    assert deployment.get_terminal_status()["policy"] == "strict"
