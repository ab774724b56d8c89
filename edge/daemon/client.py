"""A client of the daemon's API. It imports no third-party library, so that it starts quickly."""

import http.client
import json
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edge.daemon.errors import DaemonDisconnectedError, DaemonResponseError, DaemonUnreachableError

JsonEvent = dict[str, Any]
_RESULT_EVENT_NAMES = ("verdict", "enrolled", "unlocked")
_NOTICE_TIMEOUT_S = 2.0


def connect_to_daemon(socket_path: Path, timeout_s: float | None = None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout_s)
    try:
        connection.connect(str(socket_path))
    except OSError as error:
        connection.close()
        raise DaemonUnreachableError(socket_path, error) from None
    return connection


@contextmanager
def open_event_stream(
    socket_path: Path, method: str, url: str, body: object = None, timeout_s: float | None = None
) -> Iterator[Iterator[JsonEvent]]:
    """Send an HTTP request, and yield an iterator that decodes each response line on arrival."""
    with closing(http.client.HTTPConnection("padsign")) as connection:
        connection.sock = connect_to_daemon(socket_path, timeout_s)
        try:
            connection.request(method, url, None if body is None else json.dumps(body))
            yield map(json.loads, connection.getresponse())
        except http.client.HTTPException, ConnectionError, json.JSONDecodeError:
            raise DaemonDisconnectedError from None


def send_request(
    socket_path: Path, resource: str, body: JsonEvent, on_event: Callable[[JsonEvent], None]
) -> JsonEvent:
    """Run a request and return its result. A KeyboardInterrupt cancels the request.

    `resource` is `verifications`, `enrolments`, `unlocks` or `overrides`. `on_event` receives
    each event that precedes the result.
    """
    body = {"id": secrets.token_hex(16), **body}
    try:
        with open_event_stream(socket_path, "POST", f"/v1/{resource}?ink=false", body) as events:
            for event in events:
                if event["event"] == "error":
                    raise DaemonResponseError(
                        event["code"], event["message"], event.get("signature_count")
                    )
                if event["event"] in _RESULT_EVENT_NAMES:
                    return event
                on_event(event)
    except KeyboardInterrupt:
        request_url = f"/v1/requests/{quote(body['id'], safe='')}"
        with open_event_stream(socket_path, "DELETE", request_url):
            raise
    raise DaemonDisconnectedError


def send_drive_notice(socket_path: Path, phase: str, **fields: object) -> None:
    """Send a `DriveNotice` to the screen, ignoring a daemon that is absent or slow."""
    body = json.dumps({"event": "stick", "phase": phase, **fields})
    with (
        suppress(DaemonUnreachableError, OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection("padsign")) as connection,
    ):
        connection.sock = connect_to_daemon(socket_path, _NOTICE_TIMEOUT_S)
        connection.request("POST", "/stick", body)
        connection.getresponse()
