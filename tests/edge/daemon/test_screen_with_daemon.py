"""The screen in Chromium, with the real daemon, a client and an emulated pad."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import msgspec
import pytest

from edge.daemon import client
from edge.daemon.errors import DaemonResponseError
from firmware_bridge.emulation import playback
from tests.helpers.browser import HAS_INK
from tests.helpers.pads import open_emulator_host, wait_until
from trainer.synthetic import SyntheticSubject

expect = pytest.importorskip("playwright.sync_api").expect

USER = "ada-lovelace"
RESULT_TIMEOUT_S = 30


class ScreenHarness:
    def __init__(self, deployment, page, emulator_host, executor):
        self._deployment = deployment
        self._page = page
        self._emulator_host = emulator_host
        self._executor = executor
        self.heading = page.get_by_role("heading")

    def run_daemon(self):
        """The pause is long, so that only the screen's OK ends a signature."""
        pad = SimpleNamespace(spec=f"{self._emulator_host.spec},pause=30")
        return self._deployment.run_daemon(pad)

    def open_page(self):
        self._page.goto(self._deployment.run_edge("access", "screen").stdout.strip())
        expect(self.heading).to_have_text("Welcome")

    def submit_request(self, resource, **body):
        """Return the future of the request's result."""
        socket_path = self._deployment.socket_path
        return self._executor.submit(client.send_request, socket_path, resource, body, print)

    def write_signature(self, signature, *, after_text):
        expect(self._page.get_by_text(after_text)).to_be_visible()
        assert not self._page.evaluate(HAS_INK)
        emulator = self._emulator_host.emulator
        self._emulator_host.move_pen(playback.generate_signature_poses(signature, emulator, 100))
        self.wait_for_ink()

    def wait_for_ink(self):
        wait_until(lambda: self._page.evaluate(HAS_INK))

    def send_key(self, key):
        self._page.get_by_role("button", name=key).tap()


@pytest.fixture
def screen(deployment, page, free_port, monkeypatch):
    config_path = deployment.directory / "terminal.toml"
    config_path.write_text(f"screen_port = {free_port}")
    monkeypatch.setenv("PADSIGN_CONFIG", str(config_path))
    with open_emulator_host("topaz") as emulator_host, ThreadPoolExecutor(1) as executor:
        yield ScreenHarness(deployment, page, emulator_host, executor)


def test_verification_is_accepted_after_non_match_clear_and_reload(screen, page, subject):
    impostor = SyntheticSubject(2)
    with screen.run_daemon():
        screen.open_page()
        future = screen.submit_request("verifications", user=USER, name="Ada <b>L.</b>")
        screen.write_signature(impostor.generate_genuine(0), after_text="Please sign on the pad")
        expect(screen.heading).to_have_text("Ada <b>L.</b>")
        screen.send_key("OK")
        screen.write_signature(impostor.generate_genuine(1), after_text="Try 2 of 3")
        screen.send_key("Clear")
        screen.write_signature(subject.generate_genuine(5), after_text="will appear here")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("2 tries left")
        screen.wait_for_ink()
        screen.send_key("OK")

        expect(screen.heading).to_have_text("Signature accepted")
        assert future.result(RESULT_TIMEOUT_S)["decision"] == "accept"


def test_cancel_key_works_after_daemon_restart(screen, page):
    with screen.run_daemon():
        screen.open_page()
    expect(page.get_by_text("Reconnecting")).to_be_visible()

    with screen.run_daemon():
        future = screen.submit_request("verifications", user=USER)
        screen.send_key("Cancel")

        expect(screen.heading).to_have_text("Cancelled")
        assert isinstance(future.exception(RESULT_TIMEOUT_S), DaemonResponseError)
        assert future.exception().api_code == "cancelled"


def test_update_shows_when_drive_may_be_removed(screen, page, deployment):
    notice = page.locator("#drive-notice")
    with screen.run_daemon():
        screen.open_page()
        deployment.add_supervisor()
        expect(notice).to_contain_text("You can remove the USB drive. Update")
        deployment.run_edge("update", deployment.drive_directory, "--caller-unmounts")
        expect(notice).to_contain_text("Do not remove the USB drive yet. Update")
        deployment.run_edge("stick-notice", "pull")
        expect(notice).to_contain_text("You can remove the USB drive. Update")


def test_enrolment_with_screen_keys_ends_with_name_and_no_ink(screen, page, deployment):
    new_subject = SyntheticSubject(3)
    supervisor = msgspec.to_builtins(deployment.add_supervisor())
    with screen.run_daemon():
        screen.open_page()
        future = screen.submit_request("enrolments", user="山田", supervisor=supervisor)
        for number in range(1, 6):
            signature = new_subject.generate_genuine(number)
            screen.write_signature(signature, after_text=f"Signature {number} of 5")
            screen.send_key("OK")

        expect(page.get_by_role("main")).to_contain_text("Signature registered 山田")
        assert future.result(RESULT_TIMEOUT_S)["user"] == "山田"
        assert not page.evaluate(HAS_INK)
