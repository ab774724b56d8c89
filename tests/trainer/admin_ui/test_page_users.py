"""The People view in Chromium: search, trial verification and removal."""

import pytest

from tests.trainer.admin_ui.helpers import USER
from tests.trainer.admin_ui.page_helpers import expect, get_button

# Serialises and counts the search requests, and presses Enter twice before the first response.
PRESS_ENTER_DURING_SEARCH_SCRIPT = """() => {
  const originalFetch = fetch;
  let lastResponse = Promise.resolve();
  window.searchCount = 0;
  window.fetch = (path, options) => {
    if (!path.endsWith("/search-users")) return originalFetch(path, options);
    searchCount++;
    if (searchCount > 20) return Promise.resolve(new Response("", {status: 500}));
    lastResponse = lastResponse.then(() => originalFetch(path, options));
    return lastResponse;
  };
  const searchInput = document.getElementById("search");
  searchInput.value = "love";
  searchInput.dispatchEvent(new Event("input"));
  searchInput.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
  searchInput.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
}"""


def start_trial(page):
    page.get_by_role("button", name=USER).click()
    get_button(page, "Try a signature").click()


def test_page_with_wrong_token_shows_error_and_no_user(page, open_admin_page, deployment):
    page.goto(open_admin_page(deployment) + "-expired")

    expect(page.locator("#connection-error")).to_contain_text("from an earlier start")
    assert USER not in page.content()


def test_enter_during_pending_search_causes_no_request_loop(page, open_admin_page, deployment):
    open_admin_page(deployment)
    expect(page.locator("#user-count")).to_have_text("1 person")

    page.evaluate(PRESS_ENTER_DURING_SEARCH_SCRIPT)

    expect(page.locator("#user-name")).to_have_text(USER)
    assert page.evaluate("searchCount") <= 3


def test_mouse_or_touch_tap_is_sent_with_its_type_and_gives_retry(
    page, open_admin_page, deployment
):
    open_admin_page(deployment)
    start_trial(page)
    bounds = page.locator("#pointer-canvas").bounding_box()
    for pointer_type, tap in [("mouse", page.mouse.click), ("touch", page.touchscreen.tap)]:
        tap(bounds["x"] + 300, bounds["y"] + 90)
        get_button(page, "Clear").click()
        expect(get_button(page, "OK")).to_be_disabled()

        tap(bounds["x"] + 100, bounds["y"] + 50)
        with page.expect_request("**/api/run-trial") as request_info:
            get_button(page, "OK").click()

        source = request_info.value.post_data_json["source"]
        (stroke,) = source["strokes"]
        assert source["pointer_type"] == pointer_type
        assert stroke[0][1:3] == pytest.approx([100, 50], abs=1)
        expect(page.locator("#feedback strong")).to_have_text("No usable signature")
        get_button(page, "Try another").click()


def test_replayed_reference_is_not_shown_as_accepted(page, open_admin_page, deployment, references):
    open_admin_page(deployment)
    start_trial(page)
    page.get_by_role("radio", name="Files").check()

    page.locator("#file-input").set_input_files(deployment.write_signatures("copy", references[:1]))

    expect(page.locator("#feedback strong")).to_have_text("A match, but a terminal refuses it")
    expect(page.locator("#feedback")).to_contain_text("near-exact copy")


def test_dismissed_removal_result_leaves_server_and_other_tabs(page, open_admin_page, deployment):
    url = open_admin_page(deployment)
    page.get_by_role("button", name=USER).click()
    get_button(page, "Remove…").click()
    get_button(page, "Remove for good").click()
    second_tab = page.context.new_page()
    second_tab.goto(url)
    expect(second_tab.locator("#job-result")).to_contain_text(f"“{USER}” is erased")

    get_button(second_tab, "Dismiss").click()

    expect(page.locator("#job-result")).to_be_hidden()
    expect(page.locator("#job-result-text")).to_be_empty()
    with page.expect_response("**/api/get-status") as response_info:
        pass
    assert USER not in response_info.value.text()
