"""The daemon's start, its sockets and its use of the machine."""

import http.client
import os
import socket
import ssl
import sys
from contextlib import closing
from pathlib import Path

import pytest


def test_second_daemon_on_same_socket_is_rejected(daemon, deployment):
    assert "already answers" in deployment.run_edge("serve", status=2).stderr


def test_misspelt_config_key_is_an_error(deployment):
    config_path = deployment.directory / "terminal.toml"
    config_path.write_text("screen_prot = 8740")

    assert "screen_prot" in deployment.run_edge("serve", "--config", config_path, status=2).stderr


def test_tcp_listener_requires_tls_and_token(deployment, pad, tls_access, free_port):
    ssl_context = ssl.create_default_context(cadata=tls_access["certificate"])

    def get_status(token, method="GET", url="/v1/health"):
        with closing(http.client.HTTPConnection("padsign")) as connection:
            tcp_socket = socket.create_connection(("127.0.0.1", free_port))
            connection.sock = ssl_context.wrap_socket(tcp_socket, server_hostname="padsign")
            connection.request(method, url, headers={"Authorization": f"Bearer {token}"})
            return connection.getresponse().status

    with deployment.run_daemon(pad):
        assert [get_status(token) for token in (tls_access["token"], "", "é")] == [200, 401, 401]
        assert get_status(tls_access["token"], "POST", "/stick") == 404


def test_daemon_notifies_systemd_and_exits_with_0_on_sigterm(deployment, pad, monkeypatch):
    notify_path = str(deployment.directory / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", notify_path)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
        notify_socket.bind(notify_path)
        with deployment.run_daemon(pad) as daemon:
            assert notify_socket.recv(99) == b"READY=1"
            assert notify_socket.recv(99) == b"WATCHDOG=1"
            daemon.terminate()
            assert daemon.wait() == 0


def get_database_mtimes(deployment):
    return {path: path.stat().st_mtime_ns for path in deployment.state_directory.glob("*.sqlite*")}


def get_socket_inodes(process_directory):
    targets = [os.path.realpath(path) for path in (process_directory / "fd").iterdir()]
    return {target.partition("socket:[")[2][:-1] for target in targets if "socket:[" in target}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_daemon_has_no_network_socket_desktop_library_or_write(
    deployment, pad, api_client, subject, monkeypatch
):
    home_directory = deployment.directory / "home"
    home_directory.mkdir()
    for variable in ("HOME", "TMPDIR", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(home_directory))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)

    with deployment.run_daemon(pad) as daemon:
        api_client.verify_signature(subject.generate_genuine(5))
        expected_mtimes = get_database_mtimes(deployment)
        api_client.call_api("GET", "/v1/health")
        process_directory = Path("/proc", str(daemon.pid))
        memory_maps = (process_directory / "maps").read_text()
        unix_socket_rows = (process_directory / "net/unix").read_text().splitlines()
        socket_inodes = get_socket_inodes(process_directory)

        assert "onnxruntime" in memory_maps
        assert not any(f"/{name}/" in memory_maps for name in ("sklearn", "scipy", "matplotlib"))
        assert socket_inodes
        assert socket_inodes <= {row.split()[6] for row in unix_socket_rows}
        assert list(home_directory.iterdir()) == []
        assert get_database_mtimes(deployment) == expected_mtimes
