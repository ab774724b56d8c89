"""The HTTP server of the customer screen, which faces the signer. docs/screen.md describes it."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from http import HTTPStatus
from pathlib import Path
from typing import Literal, Protocol

from aiohttp import web

from edge.common.web.loopback import create_page_app, stream_events

PAGE_DIRECTORY = Path(__file__).with_name("screen_page")

ScreenEvent = Mapping[str, object]


class ScreenBackend(Protocol):
    def stream_screen_events(self) -> AsyncGenerator[ScreenEvent]:
        """Yield the events that describe the current state, and then each new event."""

    def send_key(self, key: Literal["ok", "clear"]) -> None: ...

    def cancel_request(self) -> None: ...


def create_screen_app(backend: ScreenBackend, token: str) -> web.Application:
    async def send_events(request: web.Request) -> web.StreamResponse:
        return await stream_events(request, _filter_events(backend.stream_screen_events()))

    async def handle_key(request: web.Request) -> web.Response:
        match request.match_info["key"]:
            case "ok" | "clear" as key:
                backend.send_key(key)
            case "cancel":
                backend.cancel_request()
            case _:
                raise web.HTTPNotFound(text="the keys are ok, clear and cancel\n")
        return web.Response(status=HTTPStatus.NO_CONTENT)

    app = create_page_app(PAGE_DIRECTORY, token)
    app.router.add_get("/events", send_events, allow_head=False)
    app.router.add_post("/keys/{key}", handle_key)
    return app


async def _filter_events(events: AsyncGenerator[ScreenEvent]) -> AsyncGenerator[ScreenEvent]:
    async with aclosing(events):
        async for event in events:
            yield remove_staff_text(event)


def remove_staff_text(event: ScreenEvent) -> ScreenEvent:
    """Return `event` without `reasons` and `message`, unless it is a drive notice.

    Both are written for staff, and the reasons for a non-match would help a forger. A retry keeps
    its `reason_codes`, from which the page selects a sentence for the signer.
    """
    if event["event"] == "stick":
        return event
    hidden_keys = {"reasons", "message"}
    if "retry" not in (event["event"], event.get("decision")):
        hidden_keys.add("reason_codes")
    return {key: value for key, value in event.items() if key not in hidden_keys}
