"""Actions on the administration page. Importing this skips the module if Playwright is missing."""

import pytest

from tests.trainer.admin_ui.helpers import to_pointer_strokes

expect = pytest.importorskip("playwright.sync_api").expect

_DISPATCH_STROKES_SCRIPT = """(canvas, strokes) => {
  function createEvent(type, [timeStamp, clientX, clientY, pressure], options) {
    const properties = {pointerId: 1, pointerType: "pen", clientX, clientY, pressure, ...options};
    const event = new PointerEvent(type, properties);
    return Object.defineProperty(event, "timeStamp", {value: timeStamp});
  }
  for (const samples of strokes) {
    const coalescedEvents = samples.slice(1).map((sample) => createEvent("pointermove", sample));
    canvas.dispatchEvent(createEvent("pointerdown", samples[0]));
    canvas.dispatchEvent(createEvent("pointermove", samples.at(-1), {coalescedEvents}));
    canvas.dispatchEvent(createEvent("pointerup", samples.at(-1)));
  }
}"""


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def get_drive_input(page):
    return page.get_by_label("USB drive", exact=True)


def _to_page_strokes(page, signature):
    bounds = page.locator("#pointer-canvas").bounding_box()
    return to_pointer_strokes(signature, origin_px=(bounds["x"] + 40, bounds["y"] + 10))


def draw_signature(page, signature):
    """Dispatch each stroke as one coalesced event, which is fast, and then click OK."""
    strokes = _to_page_strokes(page, signature)
    page.locator("#pointer-canvas").evaluate(_DISPATCH_STROKES_SCRIPT, strokes)
    get_button(page, "OK").click()


def draw_signature_with_pen(page, signature):
    """Send every second sample through the browser's input pipeline, and then click OK."""
    devtools_session = page.context.new_cdp_session(page)
    start_s = page.evaluate("Date.now()") / 1000

    def dispatch_event(event_type, sample):
        t_ms, x, y, pressure = sample
        pen_state = {"pointerType": "pen", "button": "left", "buttons": 1, "force": pressure}
        position = {"x": x, "y": y, "timestamp": start_s + t_ms / 1000}
        devtools_session.send(
            "Input.dispatchMouseEvent", {"type": event_type} | pen_state | position
        )

    for samples in _to_page_strokes(page, signature):
        dispatch_event("mousePressed", samples[0])
        for sample in samples[2:-1:2]:
            dispatch_event("mouseMoved", sample)
        dispatch_event("mouseReleased", samples[-1])
    get_button(page, "OK").click()


def start_enrolment(page, user):
    get_button(page, "Enrol a person").click()
    page.get_by_label("Id, as the point of sale").fill(user)
    get_button(page, "Continue").click()


def update_drive(page, expected_update_number):
    get_button(page, "Update the USB drive").click()
    expected_title = f"Update {expected_update_number} is on the USB drive"
    expect(page.locator("#job-result")).to_contain_text(expected_title)


def confirm_action(page, button_name, submit_label):
    get_button(page, button_name).click()
    dialog = page.locator("#form-dialog")
    get_button(dialog, submit_label).click()
    expect(dialog).to_be_hidden()
