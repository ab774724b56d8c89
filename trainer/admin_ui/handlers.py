"""Wrap blocking functions as JSON routes. Each call runs in a thread with its own Workspace."""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from edge.common.web.loopback import stream_events
from edge.errors import EXPECTED_ERRORS, get_error_code
from edge.pad import Pad
from trainer.admin_ui.error_messages import format_ui_error
from trainer.admin_ui.sources import CaptureStream
from trainer.workspace.database import Workspace

logger = logging.getLogger(__name__)

AdminEvent = Mapping[str, object]
MAX_REQUEST_BYTES = 16 * 1024**2


@dataclass(frozen=True, slots=True)
class RouteHandlerFactory:
    workspace_directory: Path
    pad: Pad

    def create_workspace_handler[T](
        self, body_type: type[T], operation: Callable[[Workspace, T], object]
    ) -> Handler:
        def run_operation(body: T) -> object:
            with Workspace(self.workspace_directory) as workspace:
                return operation(workspace, body)

        return create_json_handler(body_type, run_operation)

    def create_streaming_handler[T](
        self, body_type: type[T], operation: Callable[[Workspace, T, CaptureStream], AdminEvent]
    ) -> Handler:
        """The handler streams the events of `operation`, and then a "result" or an "error"."""

        def run_operation(body: T, capture_stream: CaptureStream) -> AdminEvent:
            try:
                with Workspace(self.workspace_directory) as workspace:
                    return {"event": "result", **operation(workspace, body, capture_stream)}
            except EXPECTED_ERRORS as error:
                return {"event": "error", **_report_error(error)}

        async def generate_events(body: T) -> AsyncGenerator[AdminEvent]:
            loop = asyncio.get_running_loop()
            event_queue = asyncio.Queue[AdminEvent]()

            def emit_event(event: AdminEvent) -> None:
                loop.call_soon_threadsafe(event_queue.put_nowait, event)

            capture_stream = CaptureStream(self.pad, emit_event, threading.Event())
            final_event = loop.run_in_executor(None, run_operation, body, capture_stream)
            final_event.add_done_callback(lambda _: event_queue.shutdown())
            try:
                while True:
                    yield await event_queue.get()
            except asyncio.QueueShutDown:
                yield await final_event
            finally:
                capture_stream.disconnected.set()

        async def handle_request(request: web.Request) -> web.StreamResponse:
            body = await _parse_body(request, body_type)
            return await stream_events(request, generate_events(body))

        return handle_request


def create_json_handler[T](body_type: type[T], operation: Callable[[T], object]) -> Handler:
    """The handler responds with the result of `operation`, or with 409 for an expected error."""

    async def handle_request(request: web.Request) -> web.Response:
        body = await _parse_body(request, body_type)
        try:
            result = await asyncio.to_thread(operation, body)
        except EXPECTED_ERRORS as error:
            return web.json_response(_report_error(error), status=HTTPStatus.CONFLICT)
        return web.json_response(result)

    return handle_request


def _report_error(error: Exception) -> dict[str, str]:
    """Log the error's code, and return the fields of the response."""
    code = get_error_code(error)
    logger.debug("request failed: %s", code)
    return {"code": code, "message": format_ui_error(error)}


async def _parse_body[T](request: web.Request, body_type: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=body_type)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise web.HTTPBadRequest(text=f"the request cannot be read: {error}\n") from None
