"""Run the examples of docs/till.md unchanged."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edge.formats import write_signature

DOCUMENT = (Path(__file__).parents[3] / "docs" / "till.md").read_text(encoding="utf-8")
CODE_BLOCKS = re.findall(r"```(sh|python)\n(.*?)```", DOCUMENT, re.DOTALL)
PROMPT_PATTERN = re.compile('"ready"|Please sign|^Ready')


@pytest.fixture
def run_example(deployment, pad, monkeypatch):
    monkeypatch.setenv("PADSIGN_SOCKET", str(deployment.socket_path))
    monkeypatch.setenv("PADSIGN_STATE", str(deployment.state_directory))
    monkeypatch.setenv("PAD", pad.spec)

    def run_code_block(search_text, signature=None):
        """Run the only example that contains `search_text`, and return its last output line."""
        ((language, code),) = [block for block in CODE_BLOCKS if search_text in block[1]]
        interpreter = [sys.executable, "-u"] if language == "python" else ["sh"]
        argv = [*interpreter, "-c", code.replace("c-1042", "ada-lovelace")]
        with subprocess.Popen(
            argv, cwd=deployment.directory, stdout=subprocess.PIPE, text=True
        ) as process:
            for line in process.stdout:
                if PROMPT_PATTERN.search(line):
                    pad.play(signature)
        assert process.returncode == 0
        return line.strip()

    return run_code_block


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_and_python_client_examples_succeed(
    deployment, pad, run_example, tls_access, free_port, subject, monkeypatch
):
    (deployment.directory / "terminal.pem").write_text(tls_access["certificate"])
    monkeypatch.setenv("ADDRESS", "127.0.0.1")
    monkeypatch.setenv("PORT", str(free_port))
    monkeypatch.setenv("TOKEN", tls_access["token"])
    monkeypatch.setenv("no_proxy", "*")

    with deployment.run_daemon(pad):
        curl_output = run_example("--unix-socket", subject.generate_genuine(5))
        assert json.loads(curl_output)["decision"] == "accept"
        assert run_example("http.client", subject.generate_genuine(6)) == "accept"
        assert json.loads(run_example("--cacert"))["ok"]


def test_embedded_terminal_example_accepts_and_audits(deployment, run_example, subject):
    write_signature(deployment.directory / "slip.csv", subject.generate_genuine(5))

    assert run_example("edge.embedded", subject.generate_genuine(6)) == "accept"
    assert deployment.run_edge("audit", "--list", "--json").records[-1]["outcome"] == "accept"
