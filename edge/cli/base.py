"""The command group, common options and exit statuses of both command lines."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from edge.cli.closed_pipes import ignore_closed_pipes
from edge.cli.output import print_diagnostic, print_error
from edge.common.interrupts import EXIT_INTERRUPTED
from edge.errors import EXPECTED_ERRORS, AcquisitionError, PadsignError
from edge.plain_text import escape_text

EXIT_STATUS_BY_DECISION = {"accept": 0, "reject": 1, "retry": 3}
EXIT_ERROR = 2
PATH_TYPE = click.Path(path_type=Path, readable=False)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, one object per line."
)
force_option = click.option("--force", is_flag=True, help="Replace an output file that exists.")


class SecretRequiredError(PadsignError):
    code = "secret_required"

    def __init__(self, *, prompt: str, variable: str) -> None:
        super().__init__(
            f"there is no terminal to ask for the {prompt.lower()} on", f"set {variable}"
        )


class CommandGroup(click.Group):
    """The root of a command line. No error may exit with status 1, which is a rejection."""

    sections: Mapping[str, list[click.Command]] = {}

    def add_sections(self, sections: dict[str, list[click.Command]]) -> None:
        """Add commands. The keys of `sections` are their headings in --help."""
        self.sections = {**self.sections, **sections}
        for commands in sections.values():
            for command in commands:
                self.add_command(command)
        _add_verbose_option(self)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in self.sections.items():
            rows = [
                (f"{command.name:13}", command.get_short_help_str(200))
                for command in commands
                if not command.hidden
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        ignore_closed_pipes()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        # Set before NumPy loads. The matrices are small, and idle BLAS threads spin on every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError, click.exceptions.Exit:
            raise
        except click.UsageError as error:  # Its message may quote an argument.
            raise click.UsageError(escape_text(error.format_message()), error.ctx) from None
        except click.ClickException:
            raise
        except KeyboardInterrupt, click.Abort:
            sys.exit(EXIT_INTERRUPTED)
        except AcquisitionError as error:
            print_error(error)
            sys.exit(EXIT_STATUS_BY_DECISION["retry"])
        except EXPECTED_ERRORS as error:
            print_error(error)
            sys.exit(EXIT_ERROR)
        except ModuleNotFoundError as error:
            print_diagnostic(
                f"error: {error.name} is not installed; the desktop's commands need the trainer "
                'extra: pip install ".[trainer]" in padsign\'s directory'
            )
            sys.exit(EXIT_ERROR)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(EXIT_ERROR)


def _add_verbose_option(command: click.Command) -> None:
    """Add --verbose to `command` and its subcommands, so that it works at any position."""
    if all(parameter.name != "verbose" for parameter in command.params):
        option = click.Option(
            ["--verbose"],
            is_flag=True,
            expose_value=False,
            callback=_configure_logging,
            help="Log each step on standard error.",
        )
        command.params.append(option)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _add_verbose_option(subcommand)


def _configure_logging(_context: click.Context, _option: click.Parameter, is_verbose: bool) -> None:
    import logging

    from edge.cli.log_output import SILENT, enable_logging

    enable_logging(logging.DEBUG if is_verbose else SILENT)


def create_directory_option(
    name: str, default: Path, help_text: str, *, parameter_name: str | None = None
) -> Callable[[Any], Any]:
    """Return the option `--name`, which works both before and after the command."""
    parameter_name = parameter_name or name

    def resolve_directory(context: click.Context, _option: click.Parameter, value: Path) -> Path:
        if context.get_parameter_source(parameter_name) is click.core.ParameterSource.COMMANDLINE:
            context.meta[name] = value
        return Path(context.meta.get(name, value))

    return click.option(
        f"--{name}",
        parameter_name,
        type=PATH_TYPE,
        envvar=f"PADSIGN_{name.upper()}",
        default=default,
        show_default=True,
        show_envvar=True,
        callback=resolve_directory,
        help=help_text,
    )


def read_secret(prompt: str, variable: str, *, twice: bool = False) -> str:
    """Read from the environment `variable`, the keyboard or a pipe.

    A secret is never an argument, because other users of the computer can read arguments.
    """
    if secret := os.environ.get(variable):
        return secret
    if sys.stdin.isatty():
        return str(click.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True))
    if secret := sys.stdin.readline().rstrip("\r\n"):
        return secret
    raise SecretRequiredError(prompt=prompt, variable=variable)


def combine_exit_statuses(statuses: list[int], *, batch: bool = False) -> int:
    """Return the status of a single file. Several files, or a batch, fail only on an error."""
    if len(statuses) == 1 and not batch:
        return statuses[0]
    return EXIT_ERROR if EXIT_ERROR in statuses else 0
