"""A deployment with any number of users, whose commands can be measured. Linux only."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.errors import BenchmarkError
from benchmarks.processes import ProcessMonitor, ResourceUsage, measure_process
from edge.common.crypto import generate_id
from edge.common.serialisation import serialise_value
from edge.verification.calibration import load_default_calibration
from trainer.deployment.errors import DeploymentStepError
from trainer.deployment.runners import EDGE_PROGRAM, TRAINER_PROGRAM, SubprocessRunner
from trainer.deployment.steps import Deployment, PadAddress
from trainer.synthetic import SyntheticSubject
from trainer.training.cohort import COHORT_USER_COUNT
from trainer.training.model import fit_model
from trainer.workspace.database import Workspace

PYTHON_PROGRAM = "python"
REFERENCE_COUNT = 5
_FIRST_SEED = 880_000  # no test, demo or tuning uses these seeds


def format_user_name(user_index: int) -> str:
    return f"c-{user_index:06}"


@cache
def _train_subject(subject_index: int) -> tuple[bytes, bytes]:
    """Return the serialised references and model of a synthetic subject."""
    subject = SyntheticSubject(_FIRST_SEED + subject_index)
    references = tuple(map(subject.generate_genuine, range(REFERENCE_COUNT)))
    model = fit_model(references, [], load_default_calibration().asf)
    return serialise_value(references), model.to_bytes()


def _create_environment() -> dict[str, str]:
    # An installed padsign starts from compiled bytecode, so the measured one must too.
    excluded_prefixes = ("PADSIGN_", "PYTHONDONTWRITEBYTECODE")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)
    }
    environment["PADSIGN_PASSPHRASE"] = "a benchmark's passphrase"
    environment["PYTHONPATH"] = str(Path(__file__).parents[1])
    return environment


class BenchmarkDeployment(Deployment):
    """Its `user_count` users are copies of `subject_count` trained subjects, under new ids."""

    def __init__(self, directory: Path, user_count: int, subject_count: int) -> None:
        program_argv = {PYTHON_PROGRAM: [sys.executable]}
        runner = SubprocessRunner(directory, program_argv, _create_environment())
        super().__init__(directory, runner)
        self.user_count = user_count
        self.subject_count = subject_count
        self.log_path = directory / "daemon.log"

    def get_subject(self, user_index: int) -> SyntheticSubject:
        return SyntheticSubject(_FIRST_SEED + user_index % self.subject_count)

    def initialise_fleet(self) -> None:
        """Create the users and approve the terminal. The next update is a full snapshot."""
        self.directory.mkdir(exist_ok=True)
        self.run_trainer("init")
        with Workspace(self.workspace_directory) as workspace:
            self._add_users(workspace)
        self.pair_terminal()

    def _add_users(self, workspace: Workspace) -> None:
        workspace.disable_fsync()
        with workspace.open_transaction():
            for user_index in range(self.user_count):
                references, _ = _train_subject(user_index % self.subject_count)
                workspace.add_user(format_user_name(user_index), generate_id(), references, ())
        for user_index, user in enumerate(workspace.list_untrained_users()):
            references, model = _train_subject(user_index % self.subject_count)
            cohort = workspace.sample_cohort(user, COHORT_USER_COUNT)
            workspace.save_model(user, references, model, cohort)

    def measure_command(
        self, program: str, *arguments: object, statuses: tuple[int, ...] = (0,)
    ) -> ResourceUsage:
        """Run a command, which must exit with one of `statuses`."""
        command = self.create_command(program, *arguments)
        with tempfile.TemporaryFile("w+") as output_file:
            process = self.runner.start_command(command, stdout=output_file, stderr=output_file)
            usage = measure_process(process)
            if process.returncode not in statuses:
                output_file.seek(0)
                raise BenchmarkError(
                    f"{program} with {arguments} exited with status {process.returncode}",
                    details=output_file.read().splitlines(),
                )
        return usage

    def measure_sync(self) -> tuple[ResourceUsage, ResourceUsage]:
        """Return the usage of `padsign push` and of `padsign-edge update`."""
        push_usage = self.measure_command(TRAINER_PROGRAM, "push", self.drive_directory)
        update_usage = self.measure_command(EDGE_PROGRAM, "update", self.drive_directory)
        return push_usage, update_usage

    @contextmanager
    def monitor_daemon(self, pad: PadAddress, *options: object) -> Iterator[ProcessMonitor]:
        """Run the daemon, with its stderr appended to `log_path`. It must exit with status 0."""
        try:
            with (
                self.log_path.open("a") as log_file,
                self.run_daemon(pad, *options, stderr=log_file) as process,
            ):
                yield ProcessMonitor(process.pid)
        except DeploymentStepError as error:
            error.add_note(f"the daemon's log:\n{self.log_path.read_text()}")
            raise
        if process.returncode:
            raise BenchmarkError(
                f"the daemon exited with status {process.returncode}",
                details=self.log_path.read_text().splitlines(),
            )
