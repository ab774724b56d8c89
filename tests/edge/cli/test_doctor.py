import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from edge.cli import doctor
from edge.pad import EmulatedPad

ABSENT_PAD_CONFIG = 'pad = "topaz:/nowhere"'


def run_doctor(deployment, config_text=ABSENT_PAD_CONFIG):
    """Return "level: message" by check. The status is always 2, because no daemon runs."""
    config_path = deployment.directory / "terminal.toml"
    config_path.write_text(config_text)
    records = deployment.run_edge("doctor", "--config", config_path, "--json", status=2).records
    return {record["check"]: f"{record['level']}: {record['message']}" for record in records}


def test_healthy_terminal_has_only_daemon_fault_and_is_unchanged(deployment):
    original_databases = deployment.dump_databases()

    with EmulatedPad("topaz") as pad:
        results = run_doctor(deployment, f'pad = "{pad.spec}"')

    assert [name for name, result in results.items() if result.startswith("fault")] == ["daemon"]
    assert "padsign-edge serve" in results["daemon"]
    assert results["pad"] == "ok: Topaz"
    assert results["models"].endswith("loaded 1 of 1 models")
    assert "the store key is in the state directory" in results["keys"]
    assert deployment.dump_databases() == original_databases


def test_unpaired_terminal_gets_remedy_to_pair(empty_deployment):
    assert "padsign-edge pair" in run_doctor(empty_deployment)["keys"]
    assert not empty_deployment.state_directory.exists()


def test_unapproved_terminal_gets_remedy_to_get_approval(deployment):
    shutil.rmtree(deployment.state_directory)
    deployment.run_edge("pair", deployment.drive_directory, "--name", "new")

    assert "padsign approve" in run_doctor(deployment)["models"]


@pytest.mark.parametrize(
    ("config_text", "expected_text"),
    [
        (f"{ABSENT_PAD_CONFIG}\nscreen_prot = 1", "screen_prot"),
        ('pad = "tupaz:/dev/ttyS0"', "unknown pad driver"),
        ('pad = "replay:some.hid"', "a recording"),
        (f"{ABSENT_PAD_CONFIG}\nscreen_port = 9\ntls_port = 9", "are the same"),
        (f"{ABSENT_PAD_CONFIG}\nkiosk = true", "set screen_port"),
    ],
)
def test_invalid_settings_are_a_fault(empty_deployment, config_text, expected_text):
    result = run_doctor(empty_deployment, config_text)["settings"]

    assert result.startswith("fault")
    assert expected_text in result


def test_world_readable_state_directory_gets_chmod_remedy(deployment):
    deployment.state_directory.chmod(0o755)

    assert f"chmod 700 {deployment.state_directory}" in run_doctor(deployment)["permissions"]


def test_corrupt_model_is_a_fault(deployment):
    store_path = deployment.state_directory / "terminal.sqlite"
    with closing(sqlite3.connect(store_path, autocommit=True)) as connection:
        connection.execute("UPDATE models SET user = zeroblob(99)")

    result = run_doctor(deployment)["models"]

    assert result.startswith("fault: users whose stored model is corrupt: 1")


def test_absent_pad_is_a_fault(empty_deployment):
    assert run_doctor(empty_deployment)["pad"].startswith("fault")


def test_missing_store_key_is_a_fault(deployment):
    (deployment.state_directory / "store-key").unlink()

    assert run_doctor(deployment)["keys"].startswith("fault: the key to the store")


@pytest.mark.parametrize(
    ("free_mib", "file_system_type", "expected_prefix"),
    [
        (1, "ext4", "fault: 1 MB free, so no signature is taken"),
        (100, "ext4", "warning: 100 MB free"),
        (1000, "overlay", "warning: /"),
        (1000, "ext4", "ok: 1,000 MB free"),
    ],
)
def test_disk_level_depends_on_free_space_and_file_system(
    empty_deployment, monkeypatch, tmp_path, free_mib, file_system_type, expected_prefix
):
    mounts_path = tmp_path / "mounts"
    mounts_path.write_text(f"card / {file_system_type} rw 0 0\nrun /run tmpfs rw 0 0\n")
    monkeypatch.setattr(doctor, "_MOUNTS_PATH", mounts_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_mib * 1024**2))

    assert run_doctor(empty_deployment)["disk"].startswith(expected_prefix)


@pytest.mark.parametrize(("year", "expected_level"), [(1970, "warning"), (2030, "ok")])
def test_clock_earlier_than_release_is_a_warning(year, expected_level):
    level, _ = doctor.check_clock(datetime(year, 1, 1, tzinfo=UTC))

    assert level == expected_level
