"""Which events, and which of their fields, reach the screen."""

import re

import pytest

from edge import errors, pad
from edge.daemon import screen_feed
from edge.daemon.screen import PAGE_DIRECTORY, remove_staff_text
from edge.daemon.screen_feed import ScreenFeed
from edge.enrolment import quality
from edge.service import messages

SUPERVISOR = messages.Credential("manager", "code")


class FakeTimeModule:
    def __init__(self):
        self.now_s = 1000.0
        self.monotonic = lambda: self.now_s


@pytest.fixture
def fake_time(monkeypatch):
    monkeypatch.setattr(screen_feed, "time", FakeTimeModule())
    return screen_feed.time


def create_verdict(user_name, decision):
    return messages.Verdict("id", user_name, decision, (), None, "")


@pytest.mark.parametrize(
    ("results", "elapsed_s", "is_selected"),
    [
        ([("ada", "reject")], 10, True),
        ([("ada", "reject")], 121, False),
        ([("ada", "accept")], 10, False),
        ([("ada", "reject"), ("bo", "reject")], 10, False),
        ([], 10, False),
    ],
)
def test_override_is_selected_only_for_last_signer_who_was_not_accepted(
    fake_time, results, elapsed_s, is_selected
):
    feed = ScreenFeed()
    for user_name, decision in results:
        request = messages.Verification(user=user_name)
        feed.record_result(request, create_verdict(user_name, decision))
    fake_time.now_s += elapsed_s
    override = messages.Override(user="ada", supervisor=SUPERVISOR)
    feed.start_request(override)

    assert bool(feed.select_events(override, [create_verdict("ada", "override")])) == is_selected


def test_new_request_resets_screen_but_its_repeat_does_not():
    feed = ScreenFeed()
    request = messages.Unlock(user="ada", supervisor=SUPERVISOR)

    assert feed.start_request(request) == [messages.Reset()]
    assert feed.start_request(request) == []


def test_final_drive_notice_is_current_only_for_its_remaining_duration(fake_time):
    feed = ScreenFeed()
    feed.update_drive_notice(messages.DriveNotice("done", is_removable=True, duration_s=30))

    fake_time.now_s += 20
    assert [notice.duration_s for notice in feed.list_current_drive_notices()] == [10]
    fake_time.now_s += 10
    assert feed.list_current_drive_notices() == []


@pytest.mark.parametrize(
    "event",
    [
        {"event": "error", "code": "locked", "message": "secret: run `padsign unlock`"},
        {"event": "retry", "reasons": ["secret: check the cable"]},
        {"event": "verdict", "decision": "retry", "reasons": ["nobody signed; secret: ask again"]},
        {"event": "verdict", "decision": "override", "reasons": ["secret: arm in plaster"]},
        {"event": "verdict", "decision": "reject", "reason_codes": ["secret"]},
    ],
)
def test_staff_text_is_removed_from_event(event):
    assert "secret" not in str(remove_staff_text(event))


def test_page_has_sentence_for_each_cause_that_signer_can_correct():
    causes = [
        pad.CaptureTimeoutError,
        pad.CaptureTooLongError,
        pad.DotOnlyError,
        pad.PenRestingError,
        pad.SigningStartedEarlyError,
        errors.ExcessiveDurationError,
        errors.InsufficientInkError,
        quality.OUTLIER,
        quality.TOO_SIMPLE,
    ]
    script = (PAGE_DIRECTORY / "messages.js").read_text(encoding="utf-8")

    table = re.search(r"RETRY_CAUSE_BY_CODE = \{(.*?)\};", script, re.DOTALL)[1]

    assert set(re.findall(r"^  (\w+):", table, re.MULTILINE)) == {cause.code for cause in causes}
