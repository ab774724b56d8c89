"""Socket activation and sd_notify. Both do nothing if systemd did not start the daemon."""

import os
import socket
from contextlib import suppress

_FIRST_LISTEN_DESCRIPTOR = 3  # SD_LISTEN_FDS_START


def get_activated_sockets() -> dict[str, socket.socket]:
    """Return the listening sockets that systemd passed to this process, by FileDescriptorName."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return {}
    socket_count = int(os.environ["LISTEN_FDS"])
    names = os.environ.get("LISTEN_FDNAMES", "").split(":")[:socket_count]
    return {
        name: socket.socket(fileno=descriptor)
        for descriptor, name in enumerate(names, _FIRST_LISTEN_DESCRIPTOR)
    }


def notify_systemd(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # the abstract namespace
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket, suppress(OSError):
        notify_socket.sendto(message.encode(), address)
