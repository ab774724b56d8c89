"""The errors of the daemon and of its client."""

from pathlib import Path

from edge.errors import PadsignError


class BadRequestError(PadsignError):
    """An HTTP request has a malformed body, or an unknown path or method."""

    code = "bad_request"


class RequestTooLargeError(PadsignError):
    code = "too_large"


class UnauthorisedError(PadsignError):
    code = "unauthorised"

    def __init__(self) -> None:
        super().__init__(
            "the request has no valid token",
            "send `Authorization: Bearer TOKEN`, as `padsign-edge access till` prints it",
        )


class SocketPathError(PadsignError):
    """The daemon cannot bind its Unix socket to the path."""

    code = "invalid_socket_path"


class DaemonAlreadyRunningError(PadsignError):
    code = "daemon_already_running"

    def __init__(self, socket_path: Path) -> None:
        super().__init__(f"a daemon already answers at {socket_path}", "stop it first")


class DaemonUnreachableError(PadsignError):
    code = "daemon_unreachable"

    def __init__(self, socket_path: Path, error: OSError) -> None:
        super().__init__(
            f"no daemon answers at {socket_path} ({error.strerror or error})",
            "start `padsign-edge serve`, or name its socket with --socket",
        )


class DaemonDisconnectedError(PadsignError):
    code = "daemon_disconnected"

    def __init__(self) -> None:
        super().__init__(
            "the daemon stopped before it sent a result", "start it, and send the request again"
        )


class DaemonResponseError(PadsignError):
    """The daemon answered with an `error` event. The attributes are the fields of that event."""

    code = "daemon_response"

    def __init__(self, api_code: str, message: str, signature_count: int | None = None) -> None:
        super().__init__(message)
        self.api_code = api_code
        self.signature_count = signature_count
