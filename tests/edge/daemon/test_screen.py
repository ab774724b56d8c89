"""Each state of the screen, in Chromium with a scripted backend."""

import asyncio
import json
import queue
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from edge.daemon.screen import create_screen_app
from tests.helpers.browser import HAS_INK, serve_app

expect = pytest.importorskip("playwright.sync_api").expect

TOKEN = "open-sesame"
STROKE = [[10 + index, 20 + index % 7, index == 0] for index in range(40)]


class ScriptedBackend:
    def __init__(self):
        self.pressed_keys = queue.Queue()
        self._loop_by_queue = {}

    async def stream_screen_events(self):
        event_queue = asyncio.Queue()
        self._loop_by_queue[event_queue] = asyncio.get_running_loop()
        try:
            yield {"event": "idle", "terminal": "counter-1", "pad": True}
            while True:
                yield await event_queue.get()
        finally:
            del self._loop_by_queue[event_queue]

    def send_key(self, key):
        self.pressed_keys.put(key)

    def cancel_request(self):
        self.pressed_keys.put("cancel")

    def emit_event(self, event, **fields):
        for event_queue, loop in list(self._loop_by_queue.items()):
            loop.call_soon_threadsafe(event_queue.put_nowait, {"event": event, **fields})

    def start_request(self, kind="verification", user="c-1042", name=None):
        self.emit_event("started", kind=kind, id="r1", user=user, name=name)
        self.emit_event("ready", number=1, of=3 if kind == "verification" else 5)


@contextmanager
def open_screen(page, port=0):
    backend = ScriptedBackend()
    with serve_app(create_screen_app(backend, TOKEN), port) as url:
        if not port:
            page.goto(f"{url}/#{TOKEN}")
        expect(get_heading(page)).to_have_text("Welcome")
        yield backend


@pytest.fixture
def backend(page):
    page.clock.install()
    with open_screen(page) as backend:
        yield backend


def get_heading(page):
    return page.get_by_role("heading")


def draw_stroke(page, backend):
    backend.emit_event("ink", points=STROKE)
    expect(page.get_by_role("button", name="OK")).to_be_enabled()
    while not page.evaluate(HAS_INK):
        page.clock.run_for(20)


def test_keys_are_large_and_ok_and_clear_need_ink(page, backend):
    backend.start_request()
    expect(page.get_by_role("button", disabled=True)).to_have_text(["Clear", "OK"])
    draw_stroke(page, backend)
    for name in ("Clear", "OK", "Cancel"):
        button = page.get_by_role("button", name=name)
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 60
        button.tap()
        assert backend.pressed_keys.get(timeout=30) == name.lower()


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ("cleared", {}),
        ("ready", {"number": 2, "of": 5}),
        ("retry", {"reasons": []}),
        ("miss", {"reasons": [], "tries_left": 1}),
        ("enrolled", {"user": "c-1042", "strength": "fair"}),
    ],
)
def test_ink_is_erased_when_its_capture_ends(page, backend, event, fields):
    backend.start_request("enrolment")
    draw_stroke(page, backend)
    backend.emit_event(event, **fields)
    expect(page.locator("#ok")).to_be_disabled()
    assert not page.evaluate(HAS_INK)


def test_retry_notice_lasts_for_one_capture(page, backend):
    backend.start_request("enrolment")
    backend.emit_event("retry", reasons=["a dot"], reason_codes=["dot_only"])
    backend.emit_event("ready", number=1, of=5)
    draw_stroke(page, backend)
    expect(page.get_by_role("alert")).to_have_text(
        "That was too short for a full signature. Please sign again."
    )
    backend.emit_event("ready", number=2, of=5)
    expect(page.get_by_text("Signature 2 of 5")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_reasons_for_non_match_never_reach_browser(page, backend):
    page.evaluate("""async () => {
      const { call, events } = await import("/shared/api.js");
      window.stream = events(await call("/events"));
      await stream.next();
    }""")
    backend.start_request()
    backend.emit_event("miss", reasons=["too slow"], tries_left=1)
    expect(page.get_by_role("alert")).to_contain_text("1 try left")
    backend.emit_event("verdict", decision="reject", reasons=["too slow"])
    received = [page.evaluate("stream.next()")["value"] for _ in range(4)]
    assert received[-1]["decision"] == "reject"
    assert "slow" not in json.dumps(received)


def test_each_outcome_has_its_text_and_only_success_is_green(page, backend):
    outcomes = [
        ("verdict", {"decision": "accept"}, "Signature accepted", True),
        ("verdict", {"decision": "reject"}, "Signature not accepted", False),
        ("verdict", {"decision": "override"}, "Approved by a supervisor", True),
        ("verdict", {"decision": "something new"}, "Signature not accepted", False),
        ("verdict", {"decision": "retry", "reason_codes": ["capture_timeout"]}, "ran out.", False),
        ("enrolled", {"strength": "weak"}, "Your signatures vary a lot", False),
        ("enrolled", {"strength": "strong", "signature_count": 5}, "That is all we need", True),
        ("enrolled", {"strength": "strong", "signature_count": 3}, "3 of 5 signatures", False),
        ("verdict", {"decision": "accept", "provisional": True}, "still to be confirmed", True),
        ("verdict", {"decision": "reject", "locked": True}, "Signing is now locked", False),
        ("verdict", {"decision": "reject", "retry_after_s": 30}, "again in 30 seconds", False),
        ("error", {"code": "interrupted"}, "Signing was interrupted", False),
        ("error", {"code": "cancelled"}, "Cancelled", False),
        ("error", {"code": "locked"}, "Signing is locked", False),
        ("error", {"code": "delayed", "retry_after_s": 29.2}, "in 30 seconds", False),
        ("error", {"code": "delayed", "retry_after_s": 61}, "in 2 minutes", False),
        ("error", {"code": "no_pad"}, "No signature pad", False),
        ("error", {"code": "disk_full", "message": "free space"}, "We could not finish", False),
        ("verdict", {"decision": "retry", "reason_codes": ["new"]}, "could not be used", False),
    ]
    for event, fields, expected_text, is_green in outcomes:
        backend.start_request()
        backend.emit_event(event, **fields)
        expect(page.get_by_role("main")).to_contain_text(expected_text)
        assert (page.get_by_role("main").get_attribute("data-tone") == "good") == is_green


def test_outcome_is_replaced_by_idle_message_after_timeout(page, backend):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    backend.start_request()
    backend.emit_event("verdict", decision="accept", reasons=[])
    backend.emit_event("idle", terminal="renamed", pad=False)
    expect(page.get_by_text("renamed")).to_be_visible()
    expect(get_heading(page)).to_have_text("Signature accepted")
    page.clock.run_for(10_000)
    expect(get_heading(page)).to_have_text("No signature pad")
    assert "c-1042" not in page.content()


def test_next_request_replaces_outcome_and_cancels_its_timeout(page, backend):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    backend.emit_event("verdict", decision="override", reasons=[])
    backend.start_request(user="next")
    expect(get_heading(page)).to_have_text("next")
    page.clock.run_for(60_000)
    expect(get_heading(page)).to_have_text("next")


def test_markup_or_long_name_is_plain_text_and_keeps_layout(page, backend):
    for name in ("<img src=x onerror=alert(1)>", "山田 太郎", "\u202eمحمد", "W" * 300):
        backend.start_request(name=name)
        backend.emit_event("stick", phase="refused", fraction=1, message=name * 9, pull=True)
        backend.emit_event("retry", reasons=[name * 9])
        expect(get_heading(page)).to_have_text(name)
        expect(page.get_by_role("alert")).to_be_visible()
        expect(page.locator("#ok")).to_be_in_viewport(ratio=1)
        assert page.locator("canvas").bounding_box()["height"] > 120
        assert page.locator("img").count() == 0


def test_drive_notice_keeps_ink_and_reports_when_drive_is_removable(page, backend):
    backend.start_request()
    draw_stroke(page, backend)
    notice = page.locator("#drive-notice")
    backend.emit_event("stick", phase="working", fraction=0.4, message="", pull=False)
    expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.4)
    backend.emit_event("stick", phase="done", fraction=1, message="12 users", pull=False)
    expect(notice).to_have_text("For staff: Do not remove the USB drive yet. 12 users")
    backend.emit_event("stick", phase="done", fraction=1, message="12 users", pull=True)
    expect(notice).to_contain_text("You can remove the USB drive")
    assert page.evaluate(HAS_INK)
    backend.emit_event("stick", phase="gone")
    expect(notice).to_be_hidden()


def test_drive_notice_without_final_notice_expires(page, backend):
    notice = page.locator("#drive-notice")
    backend.emit_event("stick", phase="done", fraction=1, message="by hand", pull=False)
    expect(notice).to_be_visible()
    page.clock.fast_forward(120_000)
    expect(notice).to_be_hidden()


def test_daemon_restart_erases_ink_and_page_reconnects(page):
    page.clock.install()
    with open_screen(page) as backend:
        backend.start_request()
        draw_stroke(page, backend)
    expect(get_heading(page)).to_have_text("Signing was interrupted")
    assert not page.evaluate(HAS_INK)
    with open_screen(page, urlsplit(page.url).port) as backend:
        backend.start_request()
        expect(get_heading(page)).to_have_text("c-1042")


def test_lost_connection_during_a_request_ends_on_reconnecting_without_the_name(page):
    page.clock.install()
    with open_screen(page) as backend:
        backend.start_request()
        expect(get_heading(page)).to_have_text("c-1042")
    expect(get_heading(page)).to_have_text("Signing was interrupted")

    page.clock.fast_forward(10_000)

    expect(page.get_by_text("Reconnecting")).to_be_visible()
    assert "c-1042" not in page.content()


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"code": "unusable"}, "We have too few signatures."),
        ({"code": "unusable", "signature_count": 3}, "We have 3 of 5 signatures."),
        ({"code": "no_pad"}, "The pad is not connected."),
        ({"code": "no_pad", "signature_count": 4}, "not connected. We have 4 of 5 signatures."),
    ],
)
def test_incomplete_enrolment_shows_cause_and_kept_count(page, backend, fields, expected_text):
    backend.start_request("enrolment")
    backend.emit_event("error", message="start again", **fields)

    expect(get_heading(page)).to_have_text("Registration not finished")
    expect(page.get_by_role("main")).to_contain_text(expected_text)


def test_reset_event_removes_the_previous_outcome(page, backend):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    backend.start_request()
    backend.emit_event("error", code="locked")
    expect(get_heading(page)).to_have_text("Signing is locked")

    backend.emit_event("reset")

    expect(get_heading(page)).to_have_text("Welcome")


def test_final_notice_of_mounted_drive_advises_ejection_and_expires(page, backend):
    backend.emit_event("stick", phase="done", message="", pull=True, is_mounted=True, duration_s=30)
    expect(page.locator("#drive-notice")).to_contain_text("Eject the USB drive")

    page.clock.fast_forward(30_000)

    expect(page.locator("#drive-notice")).to_be_hidden()


def test_drive_message_is_hidden_during_request(page, backend):
    backend.emit_event("stick", phase="refused", message="run `padsign push`", pull=True)
    expect(page.get_by_text("padsign push")).to_be_visible()

    backend.start_request()

    expect(page.get_by_text("padsign push")).to_be_hidden()


def test_token_is_removed_from_url_and_survives_reload(page, backend):
    assert TOKEN not in page.url
    page.reload()
    expect(get_heading(page)).to_have_text("Welcome")
    assert page.context.cookies() == []


def test_missing_or_wrong_token_is_rejected(page, backend):
    url = page.url
    assert page.request.post(f"{url}keys/cancel").status == 401
    assert backend.pressed_keys.empty()
    for token, expected_text in (("wrong", "This screen is not set up"), (TOKEN, "Welcome")):
        page.goto(f"{url}#{token}")
        expect(get_heading(page)).to_have_text(expected_text)


def test_foreign_page_can_neither_frame_screen_nor_press_key(page, backend, browser):
    async def serve_foreign_page(_):
        return web.Response(
            text=f'<iframe src="{page.url}#{TOKEN}"></iframe>', content_type="text/html"
        )

    foreign_app = web.Application()
    foreign_app.router.add_get("/", serve_foreign_page)
    with serve_app(foreign_app) as url, browser.new_page() as foreign_page:
        foreign_page.goto(url)
        assert foreign_page.frames[1].locator("#terminal").count() == 0
        outcomes = foreign_page.evaluate(
            """([url, token]) => Promise.allSettled([
              fetch(url, { method: "POST", mode: "no-cors" }),
              fetch(url, { method: "POST", headers: { Authorization: `Bearer ${token}` } }),
            ]).then((results) => results.map((result) => result.status))""",
            [f"{page.url}keys/cancel", TOKEN],
        )
    assert outcomes == ["rejected", "rejected"]
    assert backend.pressed_keys.empty()
