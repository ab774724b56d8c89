"""Options and arguments that several commands of `padsign-edge` take."""

from pathlib import Path

import click

from edge.cli.base import PATH_TYPE, create_directory_option

SOCKET_NAME = "padsign.sock"
user_argument = click.argument("user_name", metavar="USER")
state_option = create_directory_option(
    "state",
    Path(click.get_app_dir("padsign")) / "terminal",
    "The terminal's state directory.",
    parameter_name="state_directory",
)
socket_option = click.option(
    "--socket",
    "socket_path",
    type=PATH_TYPE,
    envvar="PADSIGN_SOCKET",
    show_envvar=True,
    help=f"The daemon's Unix socket.  [default: {SOCKET_NAME} in the state directory]",
)
config_option = click.option(
    "--config",
    "config_path",
    type=PATH_TYPE,
    envvar="PADSIGN_CONFIG",
    show_envvar=True,
    help="The settings file.  [default: /etc/padsign/terminal.toml, if it exists]",
)
screen_port_option = click.option(
    "--screen-port", type=click.IntRange(0, 65535), help="The customer screen's port on 127.0.0.1."
)


def resolve_socket_path(socket_path: Path | None, state_directory: Path) -> Path:
    return socket_path or state_directory / SOCKET_NAME
