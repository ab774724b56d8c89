"""The faults of the soak test. Each checks the daemon's response and leaves the daemon idle."""

import json
import socket
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import replace
from functools import partial

from benchmarks.deployment import format_user_name
from benchmarks.errors import require_condition
from benchmarks.soak.traffic import FORGED_USER_INDEX, TrafficGenerator
from benchmarks.terminal_client import fetch_last_event
from edge.daemon import client
from edge.daemon.subscribers import MAX_SUBSCRIBERS
from edge.signature import Signature

_SOCKET_TIMEOUT_S = 60.0
_POST_HEAD = b"POST /v1/verifications HTTP/1.1\r\nHost: padsign\r\n"
_STATUS_PREFIX_BYTES = len(b"HTTP/1.1 200")


def _encode_post(body: bytes) -> bytes:
    return _POST_HEAD + b"Content-Length: %d\r\n\r\n" % len(body) + body


# Each row is the expected status and the request.
_INVALID_REQUESTS = (
    (400, _encode_post(b"\xff{")),
    (400, _encode_post(b'{"user": 7}')),
    (400, _encode_post(b'{"user": "\\ud800"}')),
    (400, _encode_post(b'{"user":' + b"[" * 8000)),
    (404, _encode_post(b'{"user": "nobody"}')),
    (413, _encode_post(b" " * 5_000_000)),
    (400, bytes(range(256)) + b"\r\n\r\n"),
    (400, _POST_HEAD + b"Content-Length: -1\r\n\r\n"),
    (400, _POST_HEAD + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n"),
    (400, _POST_HEAD + b"Padding: " + b"x" * 1_000_000 + b"\r\n\r\n"),
    (400, b"GET /" + b"x" * 100_000 + b" HTTP/1.1\r\n\r\n"),
    (404, b"GET /v1/requests/%ff%00 HTTP/1.1\r\nHost: padsign\r\n\r\n"),
    (405, b"PUT /v1/health HTTP/1.1\r\nHost: padsign\r\n\r\n"),
)


def _open_connection(traffic: TrafficGenerator) -> socket.socket:
    return client.connect_to_daemon(traffic.deployment.socket_path, _SOCKET_TIMEOUT_S)


def _start_detached_request(traffic: TrafficGenerator, user_index: int) -> str:
    """Start a verification, disconnect once the pad is ready, and return the request's URL."""
    body = {"user": format_user_name(user_index), "id": str(uuid.uuid4()), "tries": 1}
    socket_path = traffic.deployment.socket_path
    with client.open_event_stream(socket_path, "POST", "/v1/verifications", body) as events:
        is_ready = any(event["event"] == "ready" for event in events)
    require_condition(is_ready, "the request had no `ready` event")
    return f"/v1/requests/{body['id']}"


def _truncate_signature(signature: Signature, point_count: int) -> Signature:
    assert signature.t_ms is not None
    assert signature.pressure is not None
    return replace(
        signature,
        xy=signature.xy[:point_count],
        stroke=signature.stroke[:point_count],
        t_ms=signature.t_ms[:point_count],
        pressure=signature.pressure[:point_count],
    )


def send_invalid_requests(traffic: TrafficGenerator) -> None:
    for expected_status, request in _INVALID_REQUESTS:
        with _open_connection(traffic) as connection:
            with suppress(ConnectionError):  # the daemon may respond before it has read everything
                connection.sendall(request)
            response = connection.recv(_STATUS_PREFIX_BYTES)
        require_condition(
            response.endswith(b" %d" % expected_status),
            f"the response to {request[:80]!r} was {response!r}, not {expected_status}",
        )
        traffic.outcome_counts[f"invalid request: {expected_status}"] += 1


def disconnect_client_during_request(traffic: TrafficGenerator) -> None:
    body = {"user": format_user_name(traffic.select_user())}
    request = _encode_post(json.dumps(body).encode())
    for sent_bytes in (b"", request[:20], request[:-5], b"GET /v1/openapi.json HTTP/1.0\r\n\r\n"):
        with _open_connection(traffic) as connection:
            connection.sendall(sent_bytes)
        traffic.outcome_counts["client disconnected during a request"] += 1


def resume_request_after_client_crash(traffic: TrafficGenerator) -> None:
    socket_path = traffic.deployment.socket_path
    user_index = traffic.select_user()
    url = _start_detached_request(traffic, user_index)
    traffic.pad.play(traffic.generate_probe(user_index))
    verdict = traffic.record_result("resumed request", fetch_last_event(socket_path, "GET", url))
    repeated_verdict = fetch_last_event(socket_path, "GET", url)
    # The first GET has `repeated` set only if the verification finished before it arrived.
    flag = {"repeated": True}
    require_condition(
        repeated_verdict | flag == verdict | flag, "a repeated request had a different result"
    )


def cancel_request_with_excess_subscribers(traffic: TrafficGenerator) -> None:
    socket_path = traffic.deployment.socket_path
    user_index = traffic.select_user()
    url = _start_detached_request(traffic, user_index)
    body = {"user": format_user_name(user_index)}
    concurrent_result = fetch_last_event(socket_path, "POST", "/v1/verifications", body)
    traffic.record_result("concurrent request", concurrent_result, "busy")
    with ExitStack() as connections:
        for _ in range(MAX_SUBSCRIBERS + 8):  # each subscriber reads only the status
            connection = connections.enter_context(_open_connection(traffic))
            connection.sendall(f"GET {url} HTTP/1.1\r\nHost: padsign\r\n\r\n".encode())
            status = connection.recv(_STATUS_PREFIX_BYTES)[-3:]
            require_condition(status in (b"200", b"429"), f"a subscriber got status {status!r}")
        traffic.record_result("cancel", fetch_last_event(socket_path, "DELETE", url), "cancelled")


def disconnect_idle_pad(traffic: TrafficGenerator) -> None:
    traffic.pad.disconnect_device()
    traffic.request_verification("pad disconnected", traffic.select_user(), lambda: None, "no_pad")
    traffic.pad.connect_device()


def disconnect_pad_during_capture(traffic: TrafficGenerator) -> None:
    user_index = traffic.select_user()

    def on_ready() -> None:
        traffic.pad.write_signature(_truncate_signature(traffic.generate_probe(user_index), 100))
        traffic.pad.disconnect_device()

    traffic.request_verification("pad disconnected during capture", user_index, on_ready, "no_pad")
    traffic.pad.connect_device()


def play_tap_before_signature(traffic: TrafficGenerator) -> None:
    user_index = traffic.select_user()
    probe = traffic.generate_probe(user_index)
    pending_probes = [_truncate_signature(probe, 3), probe]
    traffic.request_verification(
        "tap before signature", user_index, lambda: traffic.pad.play(pending_probes.pop(0))
    )
    require_condition(not pending_probes, "a tap was scored as a signature")


def replay_signature(traffic: TrafficGenerator) -> None:
    user_index = traffic.select_user()
    play_probe = partial(traffic.pad.play, traffic.generate_probe(user_index))
    traffic.request_verification("genuine", user_index, play_probe)
    traffic.request_verification("replay", user_index, play_probe, "reject")


def send_repeated_forgery(traffic: TrafficGenerator) -> None:
    probe = traffic.generate_probe(traffic.select_user(), forged=True)
    expected_outcomes = ("accept", "reject", "delayed", "locked")
    traffic.request_verification(
        "repeated forgery", FORGED_USER_INDEX, partial(traffic.pad.play, probe), *expected_outcomes
    )


FAULT_SCENARIOS: tuple[Callable[[TrafficGenerator], None], ...] = (
    send_invalid_requests,
    disconnect_client_during_request,
    resume_request_after_client_crash,
    cancel_request_with_excess_subscribers,
    disconnect_idle_pad,
    disconnect_pad_during_capture,
    play_tap_before_signature,
    replay_signature,
    send_repeated_forgery,
)
