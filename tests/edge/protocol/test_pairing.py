"""A pairing request, and its approval by fingerprint."""

import pytest

from edge.protocol.errors import TerminalNotApprovedError
from tests.helpers.updates import assert_update_rejected


def pair_new_terminal(deployment, name):
    """Switch `deployment` to a new state directory, pair it, and return its fingerprint."""
    deployment.state_directory = deployment.directory / "second"
    result = deployment.run_edge("pair", deployment.drive_directory, "--name", name, "--json")
    return result.records[0]["fingerprint"]


def run_approve(deployment, name, fingerprint, status):
    arguments = ("approve", deployment.drive_directory, name, "--fingerprint", fingerprint)
    return deployment.run_trainer(*arguments, status=status)


def test_terminal_installs_update_only_after_approval(deployment):
    fingerprint = pair_new_terminal(deployment, "depot")
    assert_update_rejected(deployment, TerminalNotApprovedError)

    run_approve(deployment, "depot", fingerprint.upper().replace("-", " "), status=0)
    deployment.sync_terminal()

    assert deployment.get_terminal_status()["users"] == 1


@pytest.mark.parametrize(
    ("fingerprint", "expected_text"),
    [("0" * 32, "no request"), ("0123-4567", "32 digits"), ("../" * 11, "32 digits")],
)
def test_approval_with_wrong_fingerprint_fails(deployment, fingerprint, expected_text):
    pair_new_terminal(deployment, "depot")

    assert expected_text in run_approve(deployment, "depot", fingerprint, status=2).stderr


def test_approval_under_used_name_requires_replace(deployment):
    fingerprint = pair_new_terminal(deployment, "counter")

    assert "--replace" in run_approve(deployment, "counter", fingerprint, status=2).stderr


def test_request_under_file_name_of_another_key_is_not_approved(deployment):
    (approved_path,) = deployment.drive_directory.rglob("*.request")
    fingerprint = pair_new_terminal(deployment, "counter")
    approved_path.with_stem(fingerprint).replace(approved_path)

    assert "no request" in run_approve(deployment, "counter", approved_path.stem, status=2).stderr


def test_pairing_again_keeps_keys_and_models(deployment):
    original_status = deployment.get_terminal_status()

    result = deployment.run_edge("pair", deployment.drive_directory, "--name", "counter", "--json")

    assert result.records == [original_status]
