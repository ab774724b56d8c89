"""Which log records a command prints on standard error."""

import os
import subprocess
import sys

import pytest

from tests.helpers.updates import USER


@pytest.mark.parametrize("option_index", [0, 2])
def test_verbose_before_or_after_command_logs_steps_without_user_id(deployment, option_index):
    deployment.run_trainer("lock", USER)
    deployment.run_trainer("push", deployment.drive_directory)
    arguments = ["update", deployment.drive_directory]
    arguments.insert(option_index, "--verbose")

    stderr = deployment.run_edge(*arguments).stderr

    assert "DEBUG edge.protocol.update_plan: rollback protection passed" in stderr
    assert "INFO edge.updates.updater: applied update" in stderr
    assert USER not in stderr


def test_verbose_applies_to_trainer_and_ends_with_command(deployment):
    assert "DEBUG" in deployment.run_trainer("push", deployment.drive_directory, "--verbose").stderr
    assert "DEBUG" not in deployment.run_trainer("push", deployment.drive_directory).stderr


@pytest.mark.parametrize("is_journal", [False, True])
def test_update_logs_warnings_only_to_journal(deployment, tmp_path, is_journal):
    (deployment.drive_directory / "padsign/manifest").write_bytes(b"truncated")
    stderr_path = tmp_path / "stderr"
    stderr_path.touch()
    status = (stderr_path if is_journal else tmp_path).stat()
    environment = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
    command = [sys.executable, "-m", "edge", "--state", deployment.state_directory]
    command += ["update", deployment.drive_directory]

    with stderr_path.open("w") as stderr:
        subprocess.run(command, env=environment, stderr=stderr, check=False)

    *log_lines, error_line = stderr_path.read_text().splitlines()
    expected_line = "WARNING edge.updates.updater: refused an update: drive_corrupt"
    assert log_lines == ([expected_line] if is_journal else [])
    assert error_line.startswith("error: the USB drive is damaged")
