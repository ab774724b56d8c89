"""The root key can leave the workspace, and only key rotation needs it."""

import pytest

from tests.helpers.fleet import USER, get_error_output, get_record, sync_and_collect, verify_genuine


@pytest.fixture
def key_directory(deployment):
    """The directory that the root key has been moved to."""
    directory = deployment.directory / "safe"
    directory.mkdir()
    deployment.run_trainer("keys", "move-root", directory)
    return directory


@pytest.mark.parametrize(
    ("destination", "expected_error"), [("desktop", "inside"), ("ada/0.csv", "not a directory")]
)
def test_move_root_to_unsuitable_path_is_refused(deployment, destination, expected_error):
    destination_path = deployment.directory / destination

    assert expected_error in get_error_output(deployment, "keys", "move-root", destination_path)


def test_move_root_leaves_one_private_copy(deployment, key_directory):
    assert not (deployment.workspace_directory / "root.key").exists()
    assert (key_directory / "root.key").stat().st_mode & 0o077 == 0


@pytest.mark.usefixtures("key_directory")
def test_without_root_key_only_rotation_fails(deployment):
    deployment.run_trainer("init")
    deployment.push_update()

    assert "--root" in get_error_output(deployment, "keys", "rotate")


def test_rotation_with_root_key_of_another_fleet_is_refused(deployment):
    key_path = deployment.directory / "wrong.key"
    key_path.write_bytes(bytes(32))

    assert "another fleet" in get_error_output(deployment, "keys", "rotate", "--root", key_path)


def test_rotation_with_moved_root_key_keeps_earlier_ink_readable(deployment, key_directory):
    verify_genuine(deployment, USER, 1)

    deployment.run_trainer("keys", "rotate", "--root", key_directory)
    sync_and_collect(deployment)

    assert get_record(deployment, "audit", "--user", USER)["has_ink"]
