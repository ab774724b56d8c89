"""Plain output of both command lines: escaping, and a reader that closes its pipe."""

import os
import subprocess
import sys

import pytest

from edge.plain_text import Lines, escape_text
from edge.service.messages import Verification
from trainer.synthetic import SyntheticSubject

USER = "ada-lovelace"
HOSTILE_TEXT = "x\ndecision: accept\x1b[2J\u202e"
ESCAPED_TEXT = r"x\ndecision: accept\x1b[2J\u202e"


@pytest.mark.parametrize(
    "character", "\n\r\t\x1b\x7f\x85\x9b\xad\u200b\u200d\u202e\u2028\u2066\u3164\ufe0f\udc80"
)
def test_escape_text_escapes_control_and_invisible_characters(character):
    assert escape_text(f"a{character}b") == ascii(f"a{character}b")[1:-1]


@pytest.mark.parametrize(
    "text", ["Zoë", "山田\u3000太郎", "می\u200cشود", "ශ්\u200dරී", "👩\u200d🔬", "C:\\new"]
)
def test_escape_text_keeps_ordinary_text(text):
    assert escape_text(text) == text


def test_escape_text_keeps_only_the_line_breaks_between_lines():
    assert escape_text(Lines("a\nb", Lines("c", "d"))) == "a\\nb\nc\nd"


def test_check_verdict_escapes_the_reference_in_plain_output_only(deployment, subject):
    verdict = deployment.send_request(
        Verification(user=USER, tries=1, reference=HOSTILE_TEXT), subject.generate_forgery(0)
    )

    plain_result = deployment.run_trainer("check-verdict", verdict.signed, status=1)
    json_result = deployment.run_trainer("check-verdict", verdict.signed, "--json", status=1)

    assert f"reference: {ESCAPED_TEXT}" in plain_result.stdout.splitlines()
    assert json_result.records[0]["reference"] == HOSTILE_TEXT


@pytest.mark.parametrize(
    "arguments",
    [
        ("hold", USER, "--reason", HOSTILE_TEXT),
        ("inspect", HOSTILE_TEXT),
        ("verify", USER, HOSTILE_TEXT),
        ("users", HOSTILE_TEXT),
        ("convert", "ada/0.csv", f"{HOSTILE_TEXT}.png"),
        ("enroll", "bo", "ada/0.csv", "ada/0.csv", f"{HOSTILE_TEXT}.csv"),
        ("enroll", "bo", "ada/0.csv", "ada/1.csv", "ada/2.csv", f"{HOSTILE_TEXT}.csv"),
        ("init", "--workspace", HOSTILE_TEXT),
    ],
)
def test_command_escapes_user_text_and_keeps_its_own_line_breaks(
    deployment, monkeypatch, arguments
):
    monkeypatch.chdir(deployment.directory)
    (deployment.directory / f"{HOSTILE_TEXT}.csv").write_bytes(
        (deployment.directory / "ada/0.csv").read_bytes()
    )

    output = deployment.run_trainer(*arguments, status=None).output

    assert ESCAPED_TEXT in output
    assert "\\n" not in output.replace(ESCAPED_TEXT, "")
    assert "\ndecision" not in output


@pytest.mark.parametrize("arguments", [("fleet",), ("push", "."), ("supervisor", "add", "m")])
def test_command_with_several_lines_prints_real_line_breaks(deployment, monkeypatch, arguments):
    monkeypatch.chdir(deployment.drive_directory)

    output = deployment.run_trainer(*arguments).stdout

    assert len(output.splitlines()) > 1
    assert "\\n" not in output


def run_with_closed_output(deployment, *arguments, stderr=subprocess.PIPE):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as closed_pipe:
        return subprocess.run(
            [
                sys.executable,
                "-m",
                "trainer",
                "--workspace",
                deployment.workspace_directory,
                *arguments,
            ],
            stdout=closed_pipe,
            stderr=stderr,
            text=True,
            timeout=120,
        )


def test_enroll_with_closed_output_enrols_all_users_silently(deployment):
    for seed in (2, 3):
        deployment.write_signatures(
            f"users/user-{seed}",
            [SyntheticSubject(seed).generate_genuine(index) for index in range(3)],
        )

    result = run_with_closed_output(deployment, "enroll", "--from", deployment.directory / "users")

    assert (result.returncode, result.stderr) == (0, "")
    assert len(deployment.run_trainer("users", "--json").records) == 3


def test_verify_with_closed_output_keeps_the_exit_status_of_a_rejection(deployment, subject):
    paths = deployment.write_signatures("probes", [subject.generate_forgery(0)])

    result = run_with_closed_output(deployment, "verify", USER, *paths)

    assert (result.returncode, result.stderr) == (1, "")


def test_verify_of_several_files_with_closed_output_stops_early(deployment):
    paths = [deployment.directory / "ada/0.csv", deployment.directory / "missing.csv"]

    result = run_with_closed_output(deployment, "verify", USER, *paths)

    assert (result.returncode, result.stderr) == (141, "")


@pytest.mark.parametrize(("argument", "expected_status"), [("--help", 0), ("unknown", 2)])
def test_closed_output_and_error_streams_keep_the_exit_status(
    deployment, argument, expected_status
):
    result = run_with_closed_output(deployment, argument, stderr=subprocess.STDOUT)

    assert result.returncode == expected_status
