"""The steps of a deployment, for the demo, the tests, the benchmarks and the tools."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

from edge.cli.options import SOCKET_NAME
from edge.daemon.prompts import LISTENING_PREFIX
from edge.formats import write_signature
from edge.signature import Signature
from trainer.deployment.errors import DeploymentStepError
from trainer.deployment.runners import (
    EDGE_PROGRAM,
    TRAINER_PROGRAM,
    CommandLine,
    CommandResult,
    CommandRunner,
)

DEFAULT_TERMINAL_NAME = "counter"
_LOG_RECORD_PREFIXES = ("DEBUG ", "INFO ", "WARNING ")


class PadAddress(Protocol):
    @property
    def spec(self) -> str:
        """The value of `--pad`."""


class Deployment:
    """A workspace, a USB drive and a terminal in one directory, driven by the real commands."""

    def __init__(self, directory: Path, runner: CommandRunner) -> None:
        self.directory = directory
        self.runner = runner
        self.workspace_directory = directory / "desktop"
        self.state_directory = directory / "terminal"
        self.drive_directory = directory / "drive"

    @property
    def socket_path(self) -> Path:
        return self.state_directory / SOCKET_NAME

    def create_command(self, program: str, *arguments: object) -> CommandLine:
        variables = {
            "PADSIGN_WORKSPACE": self.workspace_directory,
            "PADSIGN_STATE": self.state_directory,
        }
        return CommandLine(program, arguments, variables)

    def run_command(
        self, program: str, *arguments: object, status: int | None = 0
    ) -> CommandResult:
        """Run a command, and require the exit status `status` unless that is None."""
        result = self.runner.run_command(self.create_command(program, *arguments))
        if status not in (None, result.exit_code):
            command_text = " ".join(map(str, [program, *arguments]))
            raise DeploymentStepError(
                f"`{command_text}` exited with status {result.exit_code}",
                details=result.output.splitlines(),
            )
        return result

    def run_trainer(self, *arguments: object, status: int | None = 0) -> CommandResult:
        return self.run_command(TRAINER_PROGRAM, *arguments, status=status)

    def run_edge(self, *arguments: object, status: int | None = 0) -> CommandResult:
        return self.run_command(EDGE_PROGRAM, *arguments, status=status)

    def start_command(
        self, program: str, *arguments: object, stderr: IO[Any] | int = subprocess.STDOUT
    ) -> subprocess.Popen[str]:
        """Start a command in the background, with its stdout connected to a pipe."""
        command = self.create_command(program, *arguments)
        return self.runner.start_command(command, stdout=subprocess.PIPE, stderr=stderr)

    def expect_line(self, process: subprocess.Popen[str], prefix: str) -> str:
        """Return the next line of `process` that is no log record. It must start with `prefix`."""
        assert process.stdout is not None
        line: str = process.stdout.readline().strip()
        while line.startswith(_LOG_RECORD_PREFIXES):
            line = process.stdout.readline().strip()
        if not line.startswith(prefix):
            raise DeploymentStepError(
                f"expected a line that starts with {prefix!r}, but the terminal printed {line!r}"
            )
        return line

    def write_signatures(
        self, subdirectory: str | Path, signatures: Sequence[Signature], *, digit_count: int = 1
    ) -> list[Path]:
        """Write 0.csv, 1.csv and so on, with the numbers zero-padded to `digit_count` digits."""
        directory = self.directory / subdirectory
        directory.mkdir(parents=True, exist_ok=True)
        paths = [directory / f"{index:0{digit_count}}.csv" for index in range(len(signatures))]
        for path, signature in zip(paths, signatures, strict=True):
            write_signature(path, signature)
        return paths

    def enrol_users(self, references_by_user: Mapping[str, Sequence[Signature]]) -> None:
        """Enrol the first users of the workspace with one command."""
        for user_name, references in references_by_user.items():
            self.write_signatures(f"users/{user_name}", references)
        self.run_trainer("enroll", "--from", self.directory / "users")

    def enrol_references(
        self, user_name: str, references: Sequence[Signature], subdirectory: str, *options: object
    ) -> CommandResult:
        """Write `references` to `subdirectory`, and enrol `user_name` from the files."""
        paths = self.write_signatures(subdirectory, references)
        return self.run_trainer("enroll", user_name, *paths, *options)

    def train_models(self, *arguments: object) -> CommandResult:
        return self.run_trainer("train", *arguments)

    def push_update(self, *options: object) -> CommandResult:
        return self.run_trainer("push", self.drive_directory, *options)

    def approve_terminal(self, name: str, fingerprint: str, *options: object) -> None:
        self.run_trainer(
            "approve", self.drive_directory, name, "--fingerprint", fingerprint, *options
        )

    def pair_terminal(self, name: str = DEFAULT_TERMINAL_NAME, *approve_options: object) -> None:
        """Pair and approve the terminal. The next update is then a full snapshot."""
        self.push_update()
        (request,) = self.run_edge("pair", self.drive_directory, "--name", name, "--json").records
        self.approve_terminal(name, request["fingerprint"], *approve_options)

    def sync_terminal(self, *push_options: object) -> None:
        self.push_update(*push_options)
        self.run_edge("update", self.drive_directory)

    def collect_uploads(self) -> CommandResult:
        return self.run_trainer("collect", self.drive_directory)

    def deploy_users(self, references_by_user: Mapping[str, Sequence[Signature]]) -> None:
        """Create the workspace, enrol the users, and install their models on a new terminal."""
        self.drive_directory.mkdir(exist_ok=True)  # `push` warns about a missing directory
        self.run_trainer("init")
        self.enrol_users(references_by_user)
        self.train_models()
        self.pair_terminal()
        self.sync_terminal()

    @contextmanager
    def run_daemon(
        self,
        pad: PadAddress,
        *options: object,
        pad_options: str = "",
        stderr: IO[Any] | int = subprocess.STDOUT,
    ) -> Iterator[subprocess.Popen[str]]:
        """Run `padsign-edge serve` for the duration of the block.

        Nothing drains the stdout pipe, so pass a file as `stderr` if the daemon will log much.
        """
        arguments = ("serve", "--pad", pad.spec + pad_options, *options)
        with self.start_command(EDGE_PROGRAM, *arguments, stderr=stderr) as process:
            try:
                self.expect_line(process, LISTENING_PREFIX)
                yield process
            finally:
                process.terminate()
