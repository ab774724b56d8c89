"""Run `padsign` and `padsign-edge`, in this process or as subprocesses."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import click
from click.testing import CliRunner

TRAINER_PROGRAM = "padsign"
EDGE_PROGRAM = "padsign-edge"
_DEFAULT_PROGRAM_ARGV = {
    TRAINER_PROGRAM: (sys.executable, "-m", "trainer"),
    EDGE_PROGRAM: (sys.executable, "-m", "edge"),
}


@dataclass(frozen=True, slots=True)
class CommandLine:
    program: str
    arguments: Sequence[object]
    variables: Mapping[str, object]  # added to the environment


@dataclass(frozen=True, slots=True)
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str
    output: str  # both streams
    records: list[dict[str, Any]]  # the parsed lines of stdout; empty without --json


class CommandRunner(Protocol):
    def run_command(self, command: CommandLine) -> CommandResult: ...

    def start_command(self, command: CommandLine, **streams: Any) -> subprocess.Popen[str]:
        """Start `command` in the background. `streams` are arguments of `subprocess.Popen`."""


def parse_records(command: CommandLine, stdout: str) -> list[dict[str, Any]]:
    if "--json" not in command.arguments:
        return []
    return [json.loads(line) for line in stdout.splitlines()]


@dataclass(frozen=True, slots=True)
class SubprocessRunner:
    """Runs each command in `working_directory`, and passes paths below it as relative paths."""

    working_directory: Path
    program_argv: Mapping[str, Sequence[str]] = field(default_factory=dict)  # overrides, by program
    base_environment: Mapping[str, str] | None = None  # default: os.environ
    print_line: Callable[[str], None] = lambda _: None  # receives each command and its output

    def run_command(self, command: CommandLine) -> CommandResult:
        with self.start_command(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            stdout, stderr = process.communicate()
        output = stderr + stdout
        self.print_line(output.strip())
        records = parse_records(command, stdout)
        return CommandResult(process.returncode, stdout, stderr, output, records)

    def start_command(self, command: CommandLine, **streams: Any) -> subprocess.Popen[str]:
        arguments = [self._format_value(argument) for argument in command.arguments]
        self.print_line(f"\n$ {shlex.join([command.program, *arguments])}")
        program_argv = {**_DEFAULT_PROGRAM_ARGV, **self.program_argv}[command.program]
        environment = dict(os.environ if self.base_environment is None else self.base_environment)
        for name, value in command.variables.items():
            environment[name] = self._format_value(value)
        return subprocess.Popen(
            [*program_argv, *arguments],
            cwd=self.working_directory,
            env=environment,
            text=True,
            **streams,
        )

    def _format_value(self, value: object) -> str:
        if isinstance(value, Path) and value.is_relative_to(self.working_directory):
            return str(value.relative_to(self.working_directory))
        return str(value)


@dataclass(frozen=True, slots=True)
class InProcessRunner:
    """Invokes click commands directly, which saves the start-up time of an interpreter."""

    entry_points: Mapping[str, click.Command]  # by program

    def run_command(self, command: CommandLine) -> CommandResult:
        environment = {name: str(value) for name, value in command.variables.items()}
        result = CliRunner(env=environment).invoke(
            self.entry_points[command.program],
            [str(argument) for argument in command.arguments],
            catch_exceptions=False,
        )
        records = parse_records(command, result.stdout)
        return CommandResult(result.exit_code, result.stdout, result.stderr, result.output, records)

    def start_command(self, command: CommandLine, **streams: Any) -> subprocess.Popen[str]:
        """A background command needs its own process."""
        return SubprocessRunner(Path.cwd()).start_command(command, **streams)
