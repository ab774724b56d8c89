"""The files of systemd/, installed under a temporary root. tools/vm runs them."""

import os
import re
import shutil
import subprocess

import pytest

from edge.appliance import generator, installation
from edge.daemon.config import TerminalConfig, read_config
from edge.errors import FormatError


@pytest.fixture
def source_directory(request):
    return request.config.rootpath / "systemd"


@pytest.fixture
def root(source_directory, tmp_path):
    installation.install_system_files(source_directory, tmp_path, kiosk=False)
    return tmp_path


@pytest.fixture
def run_systemd_analyze(root):
    """Run systemd-analyze on the units, with every feature enabled and stub programs."""
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    unit_directory = root / "usr/local/lib/systemd/system"
    generator.write_drop_ins(
        TerminalConfig(screen_port=1, tls_port=2, tls_address="::", kiosk=True), unit_directory
    )
    for unit in unit_directory.glob("*.service"):
        unit.write_text(re.sub(r"(?m)^(Exec\w+=\+?)\S+", r"\1/bin/true", unit.read_text()))

    def run_command(*arguments):
        environment = os.environ | {"SYSTEMD_UNIT_PATH": f"{unit_directory}:"}
        command = ["systemd-analyze", *arguments]
        return subprocess.run(
            command, env=environment, cwd=unit_directory, capture_output=True, text=True
        )

    return run_command


def test_units_pass_systemd_verification(run_systemd_analyze, source_directory):
    units = [name for name in installation.INSTALL_PATHS if name.endswith((".service", ".socket"))]
    result = run_systemd_analyze(
        "verify", "--man=no", *(name.replace("@", "@sda1") for name in units)
    )
    assert result.returncode == 0
    assert "padsign" not in result.stdout + result.stderr


def test_daemon_unit_has_exposure_of_at_most_2(run_systemd_analyze):
    result = run_systemd_analyze(
        "security", "--offline=yes", "--threshold=20", "padsign-edge.service"
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_source_file_has_install_path(source_directory):
    files = {path.name for path in source_directory.iterdir() if path.is_file()}
    assert files == {*installation.INSTALL_PATHS, "install.py", "terminal.toml"}


def test_default_config_has_every_key_and_listens_only_on_loopback(root):
    config_path = root / "etc/padsign/terminal.toml"
    assert set(re.findall(r"(?m)^(\w+) =", config_path.read_text())) == set(
        TerminalConfig.__struct_fields__
    )
    assert generator.render_drop_ins(read_config(config_path)) == {
        "padsign-screen.socket": "[Socket]\nListenStream=127.0.0.1:8740\n",
        "padsign-edge.service": "[Unit]\n[Service]\nSockets=padsign-screen.socket\n",
    }


def test_tls_and_kiosk_settings_produce_drop_ins():
    drop_ins = generator.render_drop_ins(
        TerminalConfig(tls_port=443, tls_address="fd00::7", kiosk=True)
    )
    assert drop_ins == {
        "padsign-tls.socket": "[Socket]\nListenStream=[fd00::7]:443\n",
        "padsign-edge.service": (
            "[Unit]\nWants=padsign-kiosk.service\n[Service]\nSockets=padsign-tls.socket\n"
        ),
    }


@pytest.mark.parametrize("address", ["client.example", "", r"0.0.0.0\nExecStartPre=/bin/true"])
def test_tls_address_other_than_ip_address_is_rejected(tmp_path, address):
    config_path = tmp_path / "terminal.toml"
    config_path.write_text(f'tls_address = "{address}"')
    with pytest.raises(FormatError, match="IPv4 or IPv6 address"):
        read_config(config_path)


@pytest.mark.parametrize("kiosk_line", ["", "kiosk = false\n", "kiosk=true\n"])
def test_reinstallation_and_removal_keep_config(root, source_directory, kiosk_line):
    config_path = root / "etc/padsign/terminal.toml"
    config_path.write_text(f"{kiosk_line}tls_port = 9")

    installation.install_system_files(source_directory, root, kiosk=True)
    installation.remove_system_files(root)

    assert read_config(config_path) == TerminalConfig(tls_port=9, kiosk=True)
    assert [path for path in root.rglob("*") if path.is_file()] == [config_path]


def test_crlf_files_are_installed_with_lf_and_executable_mode(source_directory, tmp_path):
    crlf_directory = tmp_path / "crlf"
    crlf_directory.mkdir()
    for path in filter(os.path.isfile, source_directory.iterdir()):
        (crlf_directory / path.name).write_text(path.read_text(), newline="\r\n")

    installation.install_system_files(crlf_directory, tmp_path, kiosk=False)

    wrapper = tmp_path / "usr/local/bin/padsign-edge"
    assert wrapper.read_bytes().startswith(b"#!/bin/sh\n")
    assert wrapper.stat().st_mode & 0o777 == 0o755
