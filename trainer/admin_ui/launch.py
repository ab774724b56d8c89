"""Serve the administration UI on a loopback port, and open it in the browser."""

import secrets
import socket
import tempfile
import threading
import warnings
import webbrowser
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from edge.pad import Pad
from trainer.admin_ui.app import create_admin_app
from trainer.admin_ui.errors import PortUnavailableError


def serve_admin_ui(
    workspace_directory: Path,
    port: int,
    pad_spec: str,
    *,
    browser: bool,
    announce: Callable[[str], None],
) -> None:
    """Pass the URL to `announce`, open it if `browser` is true, and serve until interrupted."""
    # joblib warns about unfinished tasks when a job is cancelled during training.
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")
    token = secrets.token_urlsafe(32)
    with (
        _create_listener(port) as listener,
        Pad(pad_spec) as pad,
        tempfile.TemporaryDirectory(prefix="padsign-") as private_directory,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"

        def on_started(_: str) -> None:
            announce(url)
            if browser:
                _open_browser(url, Path(private_directory))

        app = create_admin_app(workspace_directory, token, pad)
        web.run_app(app, sock=listener, print=on_started, access_log=None)


def _create_listener(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise PortUnavailableError(port, error.strerror) from None


def _open_browser(url: str, private_directory: Path) -> None:
    """Open a private page that redirects to `url`.

    `url` contains the token, and any local user can read the browser's command line.
    """
    redirect_page = private_directory / "desk.html"
    redirect_page.write_text(
        f'<!doctype html><title>padsign</title><meta http-equiv="refresh" content="0;{url}">'
        f'<a href="{url}">Open padsign</a>',
        encoding="utf-8",
    )
    # With some browsers, `webbrowser.open` blocks until the browser exits.
    threading.Thread(target=webbrowser.open, args=(redirect_page.as_uri(),), daemon=True).start()
