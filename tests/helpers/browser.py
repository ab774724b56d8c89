"""Fixtures that drive Chromium, and a server for the aiohttp app under test."""

import asyncio
import shutil
import threading
from contextlib import contextmanager

import pytest
from aiohttp import web

HAS_INK = """() => {
  const canvas = document.querySelector("canvas");
  return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
}"""
_OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="module")
def browser():
    """Module scope, because while it is open this thread cannot call `asyncio.run`."""
    chromium_path = shutil.which("chromium")
    if not chromium_path:
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=_OFFLINE_ARGUMENTS)


@pytest.fixture
def page(browser):
    """A touch screen of 800 x 480. An uncaught error or a CSP violation fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    page_errors = []

    def record_csp_violation(message):
        if "Content Security Policy" in message.text:
            page_errors.append(message.text)

    with browser.new_context(viewport={"width": 800, "height": 480}, has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: page_errors.append(error))
        page.on("console", record_csp_violation)
        yield page
    assert not page_errors


@contextmanager
def serve_app(app, port=0):
    """Run `app` on loopback in a separate thread, and yield its URL."""
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def run_coroutine(coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, loop).result(timeout=30)

    try:
        run_coroutine(runner.setup())
        run_coroutine(web.TCPSite(runner, "127.0.0.1", port).start())
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        run_coroutine(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
