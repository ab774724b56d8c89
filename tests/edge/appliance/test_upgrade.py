"""The order of an upgrade's steps, and its rollback, on a fake system. tools/vm runs a real one."""

import sys
from pathlib import Path

import pytest

from edge.appliance import installation, store_key, system
from edge.appliance.errors import ProgramFailedError
from edge.errors import PadsignError

SOURCE_DIRECTORY = Path(__file__).resolve().parents[3] / "systemd"


class FakeSystem:
    """Records each step with the release that is current, and fails those in `failing_steps`."""

    def __init__(self, root):
        self.root = root
        self.steps = []
        self.failing_steps = set()
        self.unit_path = root / installation.INSTALL_PATHS["padsign-edge.service"]

    def record_step(self, name):
        self.steps.append((name, system.CURRENT_RELEASE_LINK.readlink().name))
        return name in self.failing_steps

    def run_program(self, program, *arguments, remedy=""):
        if self.record_step(program):
            raise ProgramFailedError(f"{program} failed")

    def run_edge(self, arguments, key, python="release-new/bin/python"):
        release_name = Path(python).parents[1].name
        has_failed = self.record_step(f"{release_name} {arguments[0]}")
        return 2 if has_failed else 0

    def run_upgrade(self):
        installation.install_appliance(SOURCE_DIRECTORY, kiosk=True, use_tpm=False)


@pytest.fixture
def fake_system(tmp_path, monkeypatch):
    fake = FakeSystem(tmp_path)
    installation.install_system_files(SOURCE_DIRECTORY, tmp_path, kiosk=False)
    fake.unit_path.write_text("old unit")
    (tmp_path / "current").symlink_to("release-old")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "release-new"))
    monkeypatch.setattr(system, "RELEASES_DIRECTORY", tmp_path)
    monkeypatch.setattr(system, "CURRENT_RELEASE_LINK", tmp_path / "current")
    monkeypatch.setattr(system, "STATE_DIRECTORY", tmp_path / "state")
    monkeypatch.setattr(system, "SEALED_KEY_PATH", tmp_path / "etc/padsign/store-key.cred")
    monkeypatch.setattr(system, "is_paired", lambda: True)
    monkeypatch.setattr(system, "run_program", fake.run_program)
    monkeypatch.setattr(system, "stop_units", lambda: fake.run_program("stop"))
    monkeypatch.setattr(system, "restart_units", lambda: fake.run_program("restart"))
    monkeypatch.setattr(store_key, "ensure_store_key", lambda use_tpm: "kept")
    monkeypatch.setattr(store_key, "unseal_store_key", lambda: b"key")
    monkeypatch.setattr(installation, "_ROOT_DIRECTORY", tmp_path)
    monkeypatch.setattr(installation, "_import_all_modules", lambda: None)
    monkeypatch.setattr(installation, "read_config", lambda path: None)
    monkeypatch.setattr(installation, "run_as_service_user", fake.run_edge)
    monkeypatch.setattr(installation.subprocess, "run", lambda command, check: None)
    monkeypatch.setattr(installation.os, "sync", lambda: None)
    return fake


def test_upgrade_stops_the_units_and_checks_the_store_before_it_switches(fake_system):
    fake_system.run_upgrade()

    assert fake_system.steps[:2] == [
        ("stop", "release-old"),
        ("release-new check-store", "release-old"),
    ]
    assert fake_system.steps[-1] == ("restart", "release-new")


@pytest.mark.parametrize("failing_step", ["release-new check-store", "udevadm", "restart"])
def test_failed_upgrade_restarts_the_old_release_with_its_files(fake_system, failing_step):
    fake_system.failing_steps = {failing_step}

    with pytest.raises(PadsignError):
        fake_system.run_upgrade()

    assert fake_system.steps[-1] == ("restart", "release-old")
    assert fake_system.unit_path.read_text() == "old unit"
    assert "kiosk = false" in (fake_system.root / "etc/padsign/terminal.toml").read_text()


def test_failed_upgrade_keeps_the_new_release_once_the_store_is_migrated(fake_system):
    fake_system.failing_steps = {"restart", "release-old status"}

    with pytest.raises(PadsignError):
        fake_system.run_upgrade()

    assert fake_system.steps[-1] == ("restart", "release-new")
