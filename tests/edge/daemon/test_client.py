"""How `padsign-edge verify` reports the daemon's events and its absence."""

import signal

import pytest

from edge.daemon import client

USER = "ada-lovelace"


def test_verify_without_daemon_names_the_serve_command(deployment):
    assert "padsign-edge serve" in deployment.run_edge("verify", USER, status=2).stderr


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_verify_reports_stopped_daemon_as_error_and_not_as_cancellation(
    deployment, daemon, signal_number
):
    with deployment.start_command("padsign-edge", "verify", USER) as process:
        deployment.expect_line(process, "Sign")
        daemon.send_signal(signal_number)
        output = process.stdout.read()

    assert process.returncode == 2
    assert output.startswith(("error: the daemon is stopping", "error: the daemon stopped"))


def test_verify_prints_remaining_attempts_and_provisional_status(deployment, monkeypatch):
    def send_request(socket_path, resource, body, on_event):
        on_event({"event": "miss", "reasons": ["too slow"], "tries_left": 1})
        return {"event": "verdict", "decision": "accept", "reasons": [], "provisional": True}

    monkeypatch.setattr(client, "send_request", send_request)

    result = deployment.run_edge("verify", USER)

    assert "attempts left: 1" in result.stderr
    assert "accept (provisional" in result.stdout
