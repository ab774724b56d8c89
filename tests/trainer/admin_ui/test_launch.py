"""The `padsign desk` command."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.trainer.admin_ui.helpers import TOKEN, AdminUiClient
from trainer.workspace.database import Workspace


def test_port_in_use_is_named_in_error(empty_deployment):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = empty_deployment.run_trainer("desk", "--port", port, "--no-browser", status=2)

    assert f"port {port} cannot be used" in result.stderr


def test_interrupted_initialisation_can_be_completed(empty_deployment, start_server):
    empty_deployment.workspace_directory.mkdir()
    (empty_deployment.workspace_directory / Workspace.FILE_NAME).touch()
    client = AdminUiClient(start_server(empty_deployment), TOKEN)
    assert "change_token" not in client.send_json("get-status")

    client.send_json("create-workspace")

    assert "change_token" in client.send_json("get-status")


@pytest.mark.skipif(sys.platform == "win32", reason="the fake browser is the echo program")
def test_browser_gets_token_through_private_page_that_is_deleted_on_exit(tmp_path):
    options = ["--json", "--pad", f"topaz:{tmp_path / 'absent'}", "--workspace", tmp_path / "new"]
    with subprocess.Popen(
        [sys.executable, "-m", "trainer", "desk", *options],
        env=os.environ | {"BROWSER": "echo"},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            token = urlsplit(url).fragment
            browser_argument = process.stdout.readline().strip()
            redirect_page = Path(url2pathname(urlsplit(browser_argument).path))

            assert url.startswith("http://127.0.0.1:")
            assert token not in browser_argument
            assert url in redirect_page.read_text()
            assert redirect_page.parent.stat().st_mode & 0o077 == 0
            assert AdminUiClient(url, token).send_json("get-status")["job"] is None
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert not redirect_page.exists()
