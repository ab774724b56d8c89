import socket

import pytest

from edge.pad import EmulatedPad
from tests.helpers.api_client import ApiClient


@pytest.fixture
def pad():
    with EmulatedPad(paced=False) as pad:
        yield pad


@pytest.fixture
def api_client(deployment, pad):
    return ApiClient(deployment.socket_path, pad)


@pytest.fixture
def daemon(deployment, pad):
    """The process of a running daemon."""
    with deployment.run_daemon(pad) as process:
        yield process


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def tls_access(deployment, free_port, monkeypatch):
    """Configure TLS on `free_port` of the loopback address. The value has token and certificate."""
    config_path = deployment.directory / "terminal.toml"
    config_path.write_text(f'tls_port = {free_port}\ntls_address = "127.0.0.1"')
    monkeypatch.setenv("PADSIGN_CONFIG", str(config_path))
    return deployment.run_edge("access", "till", "--json").records[0]
