"""The access control of a loopback page, its event streams, and the ink canvas."""

import asyncio
import http.client
import json
import threading
from contextlib import closing, contextmanager

import pytest
from aiohttp import web

from edge.common.web.loopback import create_page_app, stream_events
from tests.helpers.browser import serve_app

AUTHORISED = {"Authorization": "Bearer open-sesame"}


@pytest.fixture
def stream_closed():
    return threading.Event()


@pytest.fixture
def app(tmp_path, stream_closed):
    (tmp_path / "index.html").write_text('<link rel="icon" href="data:,"><canvas></canvas>')
    (tmp_path / "notes.txt").write_text("not part of the page")

    async def generate_events():
        try:
            yield {"hello": "山田\n"}
            await asyncio.Event().wait()
        finally:
            stream_closed.set()

    async def send_events(request):
        return await stream_events(request, generate_events())

    async def send_body(request):
        return web.Response(body=await request.read())

    app = create_page_app(tmp_path, "open-sesame")
    app.add_routes([web.get("/events", send_events), web.post("/echo", send_body)])
    return app


@pytest.fixture
def base_url(app):
    with serve_app(app) as base_url:
        yield base_url


@contextmanager
def open_response(base_url, method, path, headers, body=None):
    host = base_url.removeprefix("http://")
    with closing(http.client.HTTPConnection(host, timeout=30)) as connection:
        connection.request(method, path, body, headers)
        yield connection.getresponse()


@pytest.mark.parametrize(
    ("method", "path", "headers", "expected_status"),
    [
        ("GET", "/", {}, 200),
        ("GET", "/shared/ink.js", {}, 200),
        ("GET", "/events", AUTHORISED, 200),
        ("POST", "/echo", AUTHORISED, 200),
        (
            "POST",
            "/echo",
            AUTHORISED | {"Host": "localhost:9", "Origin": "http://localhost:9"},
            200,
        ),
        ("GET", "/events", {}, 401),
        ("GET", "/events?token=open-sesame", {"Cookie": "token=open-sesame"}, 401),
        ("POST", "/echo", {"Authorization": "Bearer open-sesam"}, 401),
        ("POST", "/echo", {"Authorization": "Bearer \xff\xfe"}, 401),
        ("OPTIONS", "/echo", {"Origin": "http://shop.example"}, 403),
        ("POST", "/echo", AUTHORISED | {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", "/echo", AUTHORISED | {"Origin": "null"}, 403),
        ("GET", "/", {"Host": "shop.example"}, 403),
        ("GET", "/events", AUTHORISED | {"Host": "127.0.0.1.shop.example"}, 403),
        ("GET", "/notes.txt", AUTHORISED, 404),
        ("GET", "/shared/../loopback.py", AUTHORISED, 404),
    ],
)
def test_request_needs_same_origin_and_token(base_url, method, path, headers, expected_status):
    with open_response(base_url, method, path, headers) as response:
        assert response.status == expected_status
        assert response.headers["Cache-Control"] == "no-store"
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert not {"Set-Cookie", "Access-Control-Allow-Origin"} & set(response.headers)


def test_empty_token_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="empty token"):
        create_page_app(tmp_path, "")


def test_oversized_request_is_rejected(base_url):
    with open_response(base_url, "POST", "/echo", AUTHORISED, b"x" * 2000) as response:
        assert response.status == 413


def test_idle_stream_ends_when_browser_disconnects(base_url, stream_closed):
    with open_response(base_url, "GET", "/events", AUTHORISED) as response:
        assert json.loads(response.readline()) == {"hello": "山田\n"}
    assert stream_closed.wait(30)


def test_open_stream_does_not_delay_shutdown(app, stream_closed):
    with serve_app(app) as base_url:
        connection = http.client.HTTPConnection(base_url.removeprefix("http://"))
        connection.request("GET", "/events", headers=AUTHORISED)
        connection.getresponse().readline()
    connection.close()
    assert stream_closed.is_set()


# Returns the ink's bounding box as fractions of the canvas, after its animation has ended.
DRAW_BATCHES_SCRIPT = """async (batches) => {
  const { InkCanvas } = await import("/shared/ink.js");
  const canvas = document.querySelector("canvas");
  Object.assign(canvas.style, { width: "600px", height: "200px" });
  const requestFrame = requestAnimationFrame.bind(window);
  let isFrameRequested = true;
  window.requestAnimationFrame = (callback) => {
    isFrameRequested = true;
    return requestFrame(callback);
  };
  const waitUntilIdle = async () => {
    let idleFrameCount = 0;
    while (idleFrameCount < 2) {
      isFrameRequested = false;
      await new Promise(requestFrame);
      idleFrameCount = isFrameRequested ? 0 : idleFrameCount + 1;
    }
  };
  const ink = new InkCanvas(canvas);
  await waitUntilIdle();
  for (const points of batches) {
    ink.add(points);
    await waitUntilIdle();
  }
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const box = [1, 1, 0, 0];
  for (let index = 0; index < width * height; index++) {
    if (!data[4 * index + 3]) continue;
    [(index % width) / width, Math.floor(index / width) / height].forEach((fraction, axis) => {
      box[axis] = Math.min(box[axis], fraction);
      box[axis + 2] = Math.max(box[axis + 2], fraction);
    });
  }
  return { box, width };
}"""


@pytest.mark.parametrize(
    ("batches", "expected_box"),
    [
        ([[[500, 300, True]]], [0.22, 0.55, 0.22, 0.55]),
        ([[[10, 10, True]], [[40, 10, False]]], [0.22, 0.55, 0.535, 0.55]),  # no panning
        ([[[10, 10, True]], [[-290, 10, False]]], [0.027, 0.55, 0.973, 0.55]),
        ([[[10, 10, True]], [[10, 210, True]]], [0.22, 0.08, 0.22, 0.92]),
    ],
)
def test_ink_of_any_size_and_position_ends_in_view(browser, base_url, batches, expected_box):
    with browser.new_context(device_scale_factor=2) as context:
        page = context.new_page()
        page.goto(base_url)
        result = page.evaluate(DRAW_BATCHES_SCRIPT, batches)
    assert result == {"box": pytest.approx(expected_box, abs=0.012), "width": 1200}
