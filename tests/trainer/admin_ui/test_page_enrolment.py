"""The enrolment dialog in Chromium, when an enrolment is interrupted or is being stored."""

import pytest

from edge.pad import EmulatedPad
from tests.trainer.admin_ui.helpers import USER, generate_signatures
from tests.trainer.admin_ui.page_helpers import draw_signature, expect, get_button, start_enrolment

SIGNATURES = generate_signatures(seed=2)


@pytest.fixture
def paused_page(page, open_admin_page, deployment):
    """Three samples are accepted, and Escape has been pressed three times."""
    open_admin_page(deployment)
    start_enrolment(page, "bo")
    for index in range(3):
        expect(page.locator("#prompt")).to_contain_text(f"Signature {index + 1} of 5")
        draw_signature(page, SIGNATURES[index])
    expect(page.locator("#prompt")).to_contain_text("Signature 4 of 5")
    for _ in range(3):
        page.keyboard.press("Escape")
        expect(page.locator("#capture-dialog")).to_be_visible()
    expect(page.locator("#feedback")).to_contain_text("3 of 5 signatures taken")
    return page


def test_store_after_escape_enrols_from_three_samples(paused_page):
    get_button(paused_page, "Enrol from 3 signatures").click()

    expect(paused_page.locator("#feedback")).to_contain_text("Enrolled from 3 signatures")


def test_discard_after_escape_closes_dialog_and_stores_nothing(paused_page, deployment):
    get_button(paused_page, "Discard 3 signatures").click()

    expect(paused_page.locator("#capture-dialog")).to_be_hidden()
    assert len(deployment.run_trainer("users", "--json").records) == 1


def test_continue_after_escape_requests_fourth_sample(paused_page):
    get_button(paused_page, "Continue signing").click()

    expect(paused_page.locator("#prompt")).to_contain_text("Signature 4 of 5")


def test_disconnected_pad_keeps_samples_and_offers_to_continue(page, open_admin_page, deployment):
    with EmulatedPad(paced=False) as pad:
        open_admin_page(deployment, pad.spec)
        expect(page.locator("#pad-status")).to_contain_text("Topaz")
        start_enrolment(page, "bo")
        expect(page.locator("#prompt")).to_contain_text("Signature 1 of 5")
        pad.play(SIGNATURES[0])
        expect(page.locator("#prompt")).to_contain_text("Signature 2 of 5")

    expect(page.locator("#feedback")).to_contain_text("1 of 5 signatures taken")
    expect(get_button(page, "Continue signing")).to_be_focused()
    expect(page.locator("#store-samples")).to_be_hidden()


def intercept_requests(page, route):
    """Return a list that receives the requests to `route`. Each is blocked until `continue_`."""
    blocked_requests = []
    page.route(f"**/api/{route}", lambda request: blocked_requests.append(request))
    return blocked_requests


def assert_dialog_not_cancellable(page, selector):
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.locator(selector)).to_be_visible()
    cancel_button = get_button(page.locator(selector), "Cancel")
    cancel_button.click(force=True)
    expect(cancel_button).to_be_disabled()


def test_dialog_cannot_be_cancelled_while_request_is_pending(page, open_admin_page, deployment):
    open_admin_page(deployment)
    start_requests = intercept_requests(page, "start-enrolment")
    upload_requests = intercept_requests(page, "enrol-from-files")
    page.get_by_role("button", name=USER).click()
    get_button(page, "Enrol again").click()

    get_button(page, "Continue").click()
    assert_dialog_not_cancellable(page, "#form-dialog")
    start_requests[0].continue_()

    page.get_by_role("radio", name="Files").check()
    paths = deployment.write_signatures("uploads", SIGNATURES[:3])
    with page.expect_request("**/api/enrol-from-files"):
        page.locator("#file-input").set_input_files(paths)
    expect(page.get_by_role("radio", name="This screen")).to_be_disabled()
    assert_dialog_not_cancellable(page, "#capture-dialog")
    upload_requests[0].continue_()

    expect(page.locator("#feedback")).to_contain_text("Enrolled from 3 signatures")
    page.keyboard.press("Escape")
    expect(page.locator("#capture-dialog")).to_be_hidden()
