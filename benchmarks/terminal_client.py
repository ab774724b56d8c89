"""Clients of the daemon: a point-of-sale client on its socket, and the screen's page."""

import http.client
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import require_condition
from edge.daemon import client
from edge.daemon.credentials import ensure_access_token


@dataclass(frozen=True, slots=True)
class TimedResponse:
    """The times are values of `time.perf_counter`."""

    result: client.JsonEvent  # a verdict or an error
    request_time_s: float
    ready_time_s: float  # NaN if the request was rejected
    result_time_s: float


def request_verification(
    socket_path: Path, user_name: str, on_ready: Callable[[], object]
) -> TimedResponse:
    """Request one attempt, and read the `ink` events as a client with a display does."""
    body = {"tries": 1, "user": user_name}
    ready_time_s = math.nan
    request_time_s = time.perf_counter()
    with client.open_event_stream(socket_path, "POST", "/v1/verifications", body) as events:
        for event in events:
            event_time_s = time.perf_counter()
            if event["event"] == "ready":
                ready_time_s = event_time_s
                on_ready()
    return TimedResponse(event, request_time_s, ready_time_s, event_time_s)


def fetch_last_event(
    socket_path: Path, method: str, url: str, body: object = None
) -> client.JsonEvent:
    with client.open_event_stream(socket_path, method, url, body) as events:
        return list(events)[-1]


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def subscribe_to_screen(state_directory: Path, port: int) -> Iterator[None]:
    """Read and discard the events of the terminal's screen for the duration of the block."""

    def drain_response() -> None:
        with suppress(http.client.IncompleteRead):
            while response.read1():
                pass

    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        token = ensure_access_token(state_directory, "screen")
        connection.request("GET", "/events", headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        require_condition(response.status == 200, f"GET /events returned {response.status}")
        reader_thread = threading.Thread(target=drain_response)
        reader_thread.start()
        try:
            yield
        finally:
            connection.sock.shutdown(socket.SHUT_RDWR)
            reader_thread.join()
