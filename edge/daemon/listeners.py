"""The daemon's listening sockets."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edge.daemon.client import connect_to_daemon
from edge.daemon.config import TerminalConfig
from edge.daemon.errors import DaemonAlreadyRunningError, DaemonUnreachableError, SocketPathError
from edge.daemon.systemd import get_activated_sockets

_MAX_SOCKET_PATH_BYTES = 107
_SOCKET_UMASK = 0o117  # Only the owner and the group may connect.


@contextmanager
def open_listeners(config: TerminalConfig, socket_path: Path) -> Iterator[dict[str, socket.socket]]:
    """Yield the sockets by name: those from systemd, or else those that the arguments specify."""
    if listeners := get_activated_sockets():
        yield listeners
        return
    _check_socket_path(socket_path)
    with ExitStack() as stack:
        listeners["till"] = stack.enter_context(socket.socket(socket.AF_UNIX))
        _bind_unix_socket(listeners["till"], socket_path)
        stack.callback(socket_path.unlink, missing_ok=True)
        for name, (host, port) in config.get_listen_addresses().items():
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listeners[name] = stack.enter_context(socket.create_server((host, port), family=family))
        yield listeners


def describe_listeners(listeners: dict[str, socket.socket]) -> str:
    return ", ".join(f"{name} {_format_address(listener)}" for name, listener in listeners.items())


def _format_address(listener: socket.socket) -> str:
    address = listener.getsockname()
    return address if isinstance(address, str) else f"{address[0]}:{address[1]}"


def _check_socket_path(socket_path: Path) -> None:
    if len(os.fsencode(socket_path)) > _MAX_SOCKET_PATH_BYTES:
        raise SocketPathError(
            f"{socket_path} is too long for a socket (over {_MAX_SOCKET_PATH_BYTES} bytes)",
            "name a shorter path with --socket",
        )
    try:
        connect_to_daemon(socket_path).close()
    except DaemonUnreachableError:
        return
    raise DaemonAlreadyRunningError(socket_path)


def _bind_unix_socket(listener: socket.socket, socket_path: Path) -> None:
    if socket_path.is_socket():  # left by a daemon that was killed
        socket_path.unlink()
    previous_umask = os.umask(_SOCKET_UMASK)
    try:
        listener.bind(str(socket_path))
    except OSError as error:
        raise SocketPathError(
            f"{socket_path}: {error.strerror}", "name another path with --socket"
        ) from None
    finally:
        os.umask(previous_umask)
