"""The desktop of a deployment whose terminal is a virtual machine or an emulated process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge.signature import Signature
from trainer.cli.main import main
from trainer.deployment.runners import (
    TRAINER_PROGRAM,
    CommandRunner,
    InProcessRunner,
    SubprocessRunner,
)
from trainer.deployment.steps import Deployment


class DesktopDeployment(Deployment):
    def __init__(self, directory: Path, python_path: Path | None = None) -> None:
        """Run the `padsign` that is installed for `python_path`, or by default this process's."""
        runner: CommandRunner
        if python_path is None:
            runner = InProcessRunner({TRAINER_PROGRAM: main})
        else:
            argv = (str(python_path), "-I", "-m", "trainer")
            runner = SubprocessRunner(Path.cwd(), {TRAINER_PROGRAM: argv})
        super().__init__(directory, runner)

    def query_trainer(self, *arguments: object) -> dict[str, Any]:
        """Run a command with --json, and return its only record."""
        (record,) = self.run_trainer(*arguments, "--json").records
        return record

    def enrol_user(self, user_name: str, references: Sequence[Signature]) -> None:
        self.enrol_references(user_name, references, f"references/{user_name}")
