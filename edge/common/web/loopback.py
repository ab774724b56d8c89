"""Serve a page on a loopback port, only to a browser that has the access token.

Any local user and any web page can connect to a loopback port. The token is therefore passed in
the URL fragment, which appears in no request or log, and the page sends it in a header, which no
other origin can set. A cookie would leak, because browsers send it to every port of the host.
"""

import asyncio
import hmac
import json
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

_SHARED_DIRECTORY = Path(__file__).with_name("static")
_CONTENT_TYPE_BY_SUFFIX = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_STREAM_TASKS_KEY = web.AppKey("stream_tasks", set[asyncio.Task[object]])


class _StaticFile(NamedTuple):
    content: bytes
    content_type: str


def create_page_app(
    page_directory: Path, token: str, *, max_request_bytes: int = 1024
) -> web.Application:
    """Return an app that serves `page_directory` at / and the shared files at /shared/.

    Every route that the caller adds requires `token`. A handler is cancelled when its browser
    disconnects.
    """
    if not token:
        raise ValueError("an empty token would authorise every request")
    static_files = _read_static_files(page_directory, "/")
    static_files |= _read_static_files(_SHARED_DIRECTORY, "/shared/")
    static_files["/"] = static_files.pop("/index.html")

    @web.middleware
    async def authorise_request(request: web.Request, handler: Handler) -> web.StreamResponse:
        _require_same_origin(request)
        if request.method == "GET" and request.path in static_files:  # They hold no user data.
            content, content_type = static_files[request.path]
            return web.Response(body=content, content_type=content_type, charset="utf-8")
        _require_token(request, token)
        return await handler(request)

    app = web.Application(
        middlewares=[authorise_request],
        client_max_size=max_request_bytes,
        handler_args={"handler_cancellation": True},
    )
    app[_STREAM_TASKS_KEY] = set()
    app.on_response_prepare.append(_add_security_headers)
    app.on_shutdown.append(_cancel_streams)
    return app


async def stream_events(
    request: web.Request, events: AsyncGenerator[Mapping[str, object]]
) -> web.StreamResponse:
    """Send `events` as JSON lines until they end, the browser disconnects or the app stops."""
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    task = asyncio.current_task()
    assert task is not None
    stream_tasks = request.app[_STREAM_TASKS_KEY]
    stream_tasks.add(task)
    try:
        async with aclosing(events):
            with suppress(ConnectionError):
                await response.prepare(request)
                async for event in events:
                    await response.write(json.dumps(event).encode() + b"\n")
    finally:
        stream_tasks.discard(task)
    return response


def _read_static_files(directory: Path, url_prefix: str) -> dict[str, _StaticFile]:
    """Return the HTML, CSS and JavaScript files in `directory`, by URL path."""
    return {
        url_prefix + path.name: _StaticFile(path.read_bytes(), _CONTENT_TYPE_BY_SUFFIX[path.suffix])
        for path in directory.iterdir()
        if path.suffix in _CONTENT_TYPE_BY_SUFFIX
    }


def _require_same_origin(request: web.Request) -> None:
    """Reject a cross-origin request. The check of Host also defeats DNS rebinding."""
    host = request.headers.get("Host", "")
    expected_origin = f"http://{host}"
    origin = request.headers.get("Origin", expected_origin)
    if not _LOOPBACK_HOST_PATTERN.fullmatch(host) or origin != expected_origin:
        raise web.HTTPForbidden(text="open this page at http://127.0.0.1, on this computer\n")


def has_bearer_token(request: web.Request, token: str) -> bool:
    """Compare the Authorization header with `token`, in constant time."""
    header = request.headers.get("Authorization", "").encode(errors="replace")
    return hmac.compare_digest(header, f"Bearer {token}".encode())


def _require_token(request: web.Request, token: str) -> None:
    if not has_bearer_token(request, token):
        raise web.HTTPUnauthorized(
            text="open the page's whole address, with the part after #\n",
            headers={"WWW-Authenticate": "Bearer"},
        )


async def _add_security_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SECURITY_HEADERS)


async def _cancel_streams(app: web.Application) -> None:
    for task in app[_STREAM_TASKS_KEY]:
        task.cancel()
