from contextlib import ExitStack

import pytest

from edge.pad import Pad
from tests.helpers.browser import serve_app
from tests.trainer.admin_ui.helpers import TOKEN, AdminUiClient
from trainer.admin_ui import drives
from trainer.admin_ui.app import create_admin_app


@pytest.fixture
def start_server(tmp_path):
    """A function that serves a workspace, by default without a pad, and returns the URL."""
    with ExitStack() as stack:

        def serve_workspace(deployment, pad_spec=None):
            pad = stack.enter_context(Pad(pad_spec or f"topaz:{tmp_path / 'absent'}"))
            app = create_admin_app(deployment.workspace_directory, TOKEN, pad)
            return stack.enter_context(serve_app(app))

        yield serve_workspace


@pytest.fixture
def client(deployment, start_server):
    return AdminUiClient(start_server(deployment), TOKEN)


@pytest.fixture
def open_admin_page(page, start_server, monkeypatch, request):
    """A function that starts a server, opens it in `page`, and returns the URL with the token."""
    monkeypatch.setattr(drives, "list_mounted_drives", list)
    page.set_viewport_size({"width": 1200, "height": 760})

    def open_page(deployment, pad_spec=None):
        url = f"{start_server(deployment, pad_spec)}/#{TOKEN}"
        page.goto(url)
        # Stop the page's requests before the teardown of `deployment` deletes the workspace.
        request.node.addfinalizer(lambda: page.is_closed() or page.goto("about:blank"))
        return url

    return open_page
