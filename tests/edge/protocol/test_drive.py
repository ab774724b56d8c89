"""The limits, file types and file names of a USB drive."""

import os
import tracemalloc

import pytest

from edge.protocol import errors
from tests.helpers.updates import (
    assert_update_rejected,
    get_rejection_error,
    list_chunk_paths,
    push_three_chunks,
    read_directory_bytes,
    run_update,
)


@pytest.mark.parametrize("limit", ["max_manifest_bytes", "max_chunk_bytes", "max_update_bytes"])
def test_update_past_size_limit_is_rejected(deployment, limit):
    push_three_chunks(deployment)

    assert_update_rejected(deployment, errors.DriveLimitError, **{limit: 500})


def test_oversized_chunk_is_rejected_without_reading_it(deployment):
    push_three_chunks(deployment)
    os.truncate(list_chunk_paths(deployment)[0], 3 * 1024**3)

    tracemalloc.start()
    error = get_rejection_error(deployment)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert isinstance(error, errors.DriveLimitError)
    assert peak_bytes < 10e6


@pytest.mark.parametrize("pattern", ["*.pack", "manifest", "padsign"])
def test_symbolic_link_is_rejected(deployment, pattern):
    push_three_chunks(deployment)
    path = next(deployment.drive_directory.rglob(pattern))
    path.symlink_to(path.rename(deployment.directory / "elsewhere"))

    assert_update_rejected(deployment, errors.DriveSymlinkError)


def test_named_pipe_is_rejected_without_blocking(deployment):
    push_three_chunks(deployment)
    path = list_chunk_paths(deployment)[0]
    path.unlink()
    os.mkfifo(path)

    error = assert_update_rejected(deployment, errors.DriveCorruptError)
    assert "not a regular file" in error.reason


def test_names_with_parent_references_create_no_path_outside(deployment):
    original_paths = set(deployment.directory.rglob("*"))
    deployment.enrol_user("../../up", 2, "--group", "../up")
    deployment.run_trainer("train")
    second_terminal = deployment.add_terminal("second", "--group", "../up")
    second_terminal.run_edge("pair", deployment.drive_directory, "--name", "../../up")

    second_terminal.sync_terminal()

    new_paths = set(deployment.directory.rglob("*")) - original_paths
    changed_directories = {path.relative_to(deployment.directory).parts[0] for path in new_paths}
    drive_name = deployment.drive_directory.name
    workspace_name = deployment.workspace_directory.name
    assert changed_directories <= {"seed-2", "second", drive_name, workspace_name}
    assert second_terminal.get_terminal_status()["users"] == 1


def test_upper_case_names_are_read_and_unrelated_files_are_kept(deployment):
    push_three_chunks(deployment)
    root = deployment.drive_directory
    directory = (root / "padsign").rename(root / "PADSIGN")
    for path in list(directory.iterdir()):
        path.rename(path.with_name(path.name.upper()))
        (directory / f"._{path.name}").write_bytes(b"\0\5\26\7")
    (root / "System Volume Information").mkdir()
    for path in (directory / ".DS_Store", directory / "notes.pack", root / "holiday.jpg"):
        path.write_bytes(b"unrelated")
    files = read_directory_bytes(root)
    unrelated_files = {path: data for path, data in files.items() if len(data) < 10}

    assert run_update(deployment).records[0]["applied"]
    assert deployment.run_trainer("collect", root, "--json").records[0]["terminals"] == ["counter"]
    deployment.sync_terminal()

    assert unrelated_files.items() <= read_directory_bytes(root).items()
    assert not (root / "padsign").exists()
    assert not list(directory.glob("*.PACK"))
