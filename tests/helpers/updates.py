"""Steps and assertions for tests that apply an update to a terminal."""

from edge.protocol.drive import DriveLimits, UpdateDrive
from edge.storage.state import TerminalState
from edge.updates.updater import apply_update

USER = "ada-lovelace"
STORE_PATTERN = "*/terminal.sqlite"


def push_three_chunks(deployment):
    """Write an update with rules, a model and a tombstone, which the terminal has not applied."""
    deployment.enrol_user("bo", 2)
    deployment.run_trainer("remove", "bo")
    deployment.run_trainer("settings", "--policy", "strict")
    deployment.run_trainer("group", USER, "default", "elsewhere")
    deployment.run_trainer("push", deployment.drive_directory)
    assert len(list_chunk_paths(deployment)) == 3


def list_chunk_paths(deployment):
    return list(deployment.drive_directory.rglob("*.pack"))


def run_update(deployment):
    """Return the result of a successful `padsign-edge update --json`."""
    return deployment.run_edge("update", deployment.drive_directory, "--json")


def get_rejection_error(deployment, drive_directory=None, **limits):
    drive = UpdateDrive(drive_directory or deployment.drive_directory, DriveLimits(**limits))
    with TerminalState(deployment.state_directory) as state:
        return apply_update(state, drive).rejection_error


def assert_update_rejected(deployment, error_type, drive_directory=None, **limits):
    """Assert that the update fails with `error_type` and leaves the store. Return the error."""
    original_store = deployment.dump_databases(STORE_PATTERN)
    error = get_rejection_error(deployment, drive_directory, **limits)
    assert isinstance(error, error_type)
    assert deployment.dump_databases(STORE_PATTERN) == original_store
    return error


def assert_update_command_fails(deployment, drive_directory, expected_text):
    original_store = deployment.dump_databases(STORE_PATTERN)
    assert expected_text in deployment.run_edge("update", drive_directory, status=2).stderr
    assert deployment.dump_databases(STORE_PATTERN) == original_store


def read_directory_bytes(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
