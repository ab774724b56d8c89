"""The HTTP and JSON API for point-of-sale clients. docs/till.md describes it."""

import asyncio
import os
import socket
import struct
from contextlib import aclosing
from functools import partial
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from edge.common.web.loopback import has_bearer_token
from edge.daemon.dispatcher import RequestDispatcher
from edge.daemon.error_responses import HTTP_STATUS_BY_CODE, to_error_event
from edge.daemon.errors import BadRequestError, RequestTooLargeError, UnauthorisedError
from edge.daemon.journal import Journal
from edge.daemon.openapi import REQUEST_TYPES_BY_PATH, build_openapi_document
from edge.errors import PadsignError
from edge.pad import Pad
from edge.service import messages
from edge.storage.state import MIN_FREE_BYTES, TerminalState

MAX_REQUEST_BYTES = 8192
_BODY_TIMEOUT_S = 10
_PEER_CREDENTIALS = struct.Struct("iII")  # struct ucred: pid, uid, gid
_ROOT_UID = 0


class ClientApi:
    def __init__(
        self, state: TerminalState, dispatcher: RequestDispatcher, pad: Pad, journal: Journal
    ) -> None:
        self._state = state
        self._dispatcher = dispatcher
        self._pad = pad
        self._journal = journal

    def create_app(self, token: str | None = None) -> web.Application:
        """Pass `token` for TLS. The Unix socket needs none, since its file mode limits access."""
        middlewares = [_create_error_middleware(self._journal)]
        if token:
            middlewares.append(_create_token_middleware(token))
        app = web.Application(client_max_size=MAX_REQUEST_BYTES, middlewares=middlewares)
        for path, request_type in REQUEST_TYPES_BY_PATH.items():
            app.router.add_post(path, partial(self._start_request, request_type))
        app.router.add_get("/v1/requests/{id}", self._subscribe_to_request, allow_head=False)
        app.router.add_delete("/v1/requests/{id}", self._cancel_request)
        app.router.add_get("/v1/health", self._get_health)
        app.router.add_get("/v1/openapi.json", _get_openapi_document)
        if not token:
            app.router.add_post("/stick", self._receive_drive_notice)
        return app

    async def _start_request(
        self, request_type: type[messages.Request], http_request: web.Request
    ) -> web.StreamResponse:
        request = await _decode_body(http_request, request_type)
        self._dispatcher.start_request(request)
        return await self._stream_events(http_request, request.id)

    async def _subscribe_to_request(self, http_request: web.Request) -> web.StreamResponse:
        return await self._stream_events(http_request, http_request.match_info["id"])

    async def _cancel_request(self, http_request: web.Request) -> web.StreamResponse:
        """Respond with the request's result, which is a verdict if the capture had ended."""
        request_id = http_request.match_info["id"]
        if self._dispatcher.active_request_id == request_id:
            self._dispatcher.cancel_request()
        # A client must be able to cancel even if the subscriber limit has been reached.
        event_stream = self._dispatcher.stream_request_events(request_id, is_limited=False)
        async with aclosing(event_stream):
            events = [event async for event in event_stream]
        return web.Response(body=_encode_line(events[-1]), content_type="application/json")

    async def _stream_events(
        self, http_request: web.Request, request_id: str
    ) -> web.StreamResponse:
        """Hold the headers and `started` until the next event, so that an error sets the status."""
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        includes_ink = http_request.query.get("ink") != "false"
        buffered_line = b""
        async with aclosing(self._dispatcher.stream_request_events(request_id)) as events:
            async for event in events:
                if isinstance(event, messages.Started):
                    buffered_line = _encode_line(event)
                elif isinstance(event, messages.Error) and not response.prepared:
                    return _create_error_response(event)
                elif includes_ink or not isinstance(event, messages.Ink):
                    await response.prepare(http_request)
                    await response.write(buffered_line + _encode_line(event))
                    buffered_line = b""
        return response

    async def _get_health(self, _http_request: web.Request) -> web.Response:
        pad_status = self._pad.get_status()
        terminal_status = self._state.get_status()
        is_disk_full = self._state.get_free_bytes() < MIN_FREE_BYTES
        health = messages.Health(
            ok=pad_status.connected and not is_disk_full,
            busy=self._dispatcher.active_request_id is not None,
            disk_full=is_disk_full,
            pad=messages.PadHealth(pad_status.connected, pad_status.model, pad_status.problem),
            name=terminal_status["name"],
            fingerprint=terminal_status["fingerprint"],
            update=terminal_status["update"],
            users=terminal_status["users"],
        )
        return web.Response(body=msgspec.json.encode(health), content_type="application/json")

    async def _receive_drive_notice(self, http_request: web.Request) -> web.Response:
        """A private endpoint, through which `update` and the drive's unit report to the screen."""
        if _get_peer_uid(http_request) not in (_ROOT_UID, os.geteuid()):
            raise web.HTTPForbidden
        notice = await _decode_body(http_request, messages.DriveNotice)
        self._dispatcher.publish_drive_notice(notice)
        return web.Response(status=HTTPStatus.NO_CONTENT)


async def _get_openapi_document(_http_request: web.Request) -> web.Response:
    return web.json_response(build_openapi_document())


def _get_peer_uid(http_request: web.Request) -> int | None:
    """Return the uid of the process at the other end of the Unix socket, if it can be read."""
    transport = http_request.transport
    connection = transport.get_extra_info("socket") if transport else None
    if connection is None or not hasattr(socket, "SO_PEERCRED"):
        return None
    data = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    _pid, uid, _gid = _PEER_CREDENTIALS.unpack(data)
    return uid


async def _decode_body[T](http_request: web.Request, body_type: type[T]) -> T:
    try:
        body = await asyncio.wait_for(http_request.read(), _BODY_TIMEOUT_S)
        return msgspec.json.decode(body.decode("utf-8-sig"), type=body_type)
    except TimeoutError:
        cause = f"the body did not arrive within {_BODY_TIMEOUT_S} s"
    except (msgspec.DecodeError, UnicodeError, RecursionError, PadsignError) as error:
        cause = str(error)
    except web.RequestPayloadError:
        cause = "the body is not valid HTTP"
    raise BadRequestError(cause, "send JSON as in /v1/openapi.json")


def _create_error_middleware(journal: Journal) -> Middleware:
    def handle_error(request: web.Request, error: Exception) -> web.Response:
        request_type = REQUEST_TYPES_BY_PATH.get(request.path)
        journal.log_error(request_type.get_kind() if request_type else "API call", error)
        return _create_error_response(to_error_event(error))

    @web.middleware
    async def convert_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except ConnectionError:
            # The client has disconnected. Its request continues, and it may subscribe again.
            return web.Response(status=HTTPStatus.BAD_REQUEST)
        except web.HTTPException as http_error:
            response = handle_error(request, _convert_http_error(http_error))
            response.set_status(http_error.status)
            if "Allow" in http_error.headers:
                response.headers["Allow"] = http_error.headers["Allow"]
            return response
        except Exception as error:
            return handle_error(request, error)

    return convert_errors


def _convert_http_error(http_error: web.HTTPException) -> PadsignError:
    is_too_large = http_error.status == HTTPStatus.CONTENT_TOO_LARGE
    error_type = RequestTooLargeError if is_too_large else BadRequestError
    cause = (http_error.text or http_error.reason).rstrip(".")
    return error_type(cause, "see /v1/openapi.json")


def _create_token_middleware(token: str) -> Middleware:
    @web.middleware
    async def check_token(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not has_bearer_token(request, token):
            raise UnauthorisedError
        return await handler(request)

    return check_token


def _create_error_response(event: messages.Error) -> web.Response:
    response = web.Response(
        status=HTTP_STATUS_BY_CODE[event.code],
        body=_encode_line(event),
        content_type="application/json",
    )
    if event.retry_after_s:
        response.headers["Retry-After"] = str(event.retry_after_s)
    if event.code == UnauthorisedError.code:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _encode_line(event: messages.Event) -> bytes:
    return msgspec.json.encode(event) + b"\n"
