"""`padsign report` on a signature file, and the header and replay check for an audit entry."""

import hashlib
import os
import re
from copy import replace

import pytest

from tests.trainer.report.helpers import (
    USER,
    get_element_text,
    parse_number,
    parse_table,
    to_plain_text,
)
from trainer.workspace import terminals
from trainer.workspace.database import Workspace

pytestmark = pytest.mark.usefixtures("stub_figures")


def collect_audit_log(deployment):
    deployment.run_edge("update", deployment.drive_directory)
    deployment.run_trainer("collect", deployment.drive_directory)


def render_entry(deployment, entry_id):
    output_path = deployment.directory / "report.html"
    deployment.run_trainer("report", "--entry", entry_id, "-o", output_path, "--force")
    return output_path.read_text(encoding="utf-8")


def get_entry_finding(deployment, entry_id):
    return get_element_text(render_entry(deployment, entry_id), "finding")


@pytest.fixture
def probe_path(deployment, subject):
    return deployment.write_signatures("probes", [subject.generate_genuine(7, session=1)])[0]


def test_report_on_file_has_score_of_verify_command_and_file_digest(deployment, probe_path):
    output_path = deployment.directory / "report.html"

    result = deployment.run_trainer("report", USER, probe_path, "-o", output_path, "--json")

    (record,) = result.records
    page_html = output_path.read_text(encoding="utf-8")
    (verdict,) = deployment.run_trainer("verify", USER, probe_path, "--json").records
    printed_log10_lr = parse_number(get_element_text(page_html, "log10-lr"))
    assert printed_log10_lr == pytest.approx(verdict["log10_lr"], abs=0.0051)
    assert record["log10_lr"] == verdict["log10_lr"]
    assert "support for H1, the same writer" in get_element_text(page_html, "finding")
    expected_digest = hashlib.sha256(probe_path.read_bytes()).hexdigest()
    assert parse_table(page_html, "record")["SHA-256, input"] == [expected_digest]
    assert record["sha256"] == expected_digest


def test_forced_report_is_private_and_changes_no_database(deployment, probe_path):
    output_path = deployment.directory / "report.html"
    output_path.write_text("an older, world-readable page")
    expected_rows = deployment.dump_databases()

    deployment.run_trainer("report", USER, probe_path, "-o", output_path, "--force")

    assert deployment.dump_databases() == expected_rows
    assert os.name != "posix" or output_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("distort_signature", "expected_status", "expected_cause"),
    [
        (lambda signature: replace(signature, t_ms=None), 2, "no timing"),
        (lambda signature: replace(signature, xy=signature.xy / 100), 3, "too little ink"),
    ],
)
def test_unusable_probe_gives_error_and_no_file(
    deployment, subject, distort_signature, expected_status, expected_cause
):
    probe = distort_signature(subject.generate_genuine(6))
    (path,) = deployment.write_signatures("probes", [probe])
    output_path = deployment.directory / "report.html"

    result = deployment.run_trainer("report", USER, path, "-o", output_path, status=expected_status)

    assert expected_cause in result.stderr
    assert not output_path.exists()


def test_output_path_equal_to_probe_path_is_rejected(deployment, probe_path):
    expected_bytes = probe_path.read_bytes()

    result = deployment.run_trainer("report", USER, probe_path, "-o", probe_path, status=2)

    assert ".html" in result.stderr
    assert probe_path.read_bytes() == expected_bytes


@pytest.fixture
def replayed_deployment(deployment, subject):
    """Audit entry 2 is an accepted probe, and entry 3 is its replay, which was rejected."""
    probe = subject.generate_genuine(6)
    assert deployment.verify_signature(USER, probe).decision == "accept"
    assert deployment.verify_signature(USER, probe).decision == "reject"
    collect_audit_log(deployment)
    return deployment


def test_replayed_entry_names_original_and_has_no_support(replayed_deployment):
    finding = get_entry_finding(replayed_deployment, "counter:3")

    assert finding.startswith("A near-exact copy of an earlier signature, audit entry counter:2")
    assert "support" not in finding


def test_original_of_later_replay_keeps_its_support(replayed_deployment):
    assert "support for H1" in get_entry_finding(replayed_deployment, "counter:2")


def test_replayed_entry_without_logged_original_cites_terminal(replayed_deployment):
    with Workspace(replayed_deployment.workspace_directory) as workspace:
        workspace.sql.execute("DELETE FROM audit WHERE number = 2")

    assert "as the terminal found" in get_entry_finding(replayed_deployment, "counter:3")


def test_replay_accepted_at_other_terminal_is_detected(deployment, subject):
    annex = deployment.add_terminal("annex")
    annex.sync_terminal()
    probe = subject.generate_genuine(6)
    dot = replace(probe, xy=probe.xy / 100)
    deployment.verify_signature(USER, dot)  # The search must skip this entry.
    assert deployment.verify_signature(USER, probe).decision == "accept"
    assert annex.verify_signature(USER, probe).decision == "accept"
    assert annex.verify_signature(USER, subject.generate_genuine(7)).decision == "accept"
    annex.run_edge("update", deployment.drive_directory)
    collect_audit_log(deployment)

    replay_finding = get_entry_finding(deployment, "annex:2")
    genuine_finding = get_entry_finding(deployment, "annex:3")

    assert re.match(r"A near-exact copy of audit entry counter:\d, or its original", replay_finding)
    assert "support for H1" in genuine_finding


def test_entry_header_reports_later_revocation_and_lost_entries(deployment, subject):
    deployment.verify_signature(USER, subject.generate_genuine(6))
    collect_audit_log(deployment)
    initial_text = to_plain_text(render_entry(deployment, "counter:2"))
    with Workspace(deployment.workspace_directory) as workspace, workspace.open_transaction():
        (terminal,) = terminals.get_terminals(workspace).values()
        terminal.lost_entry_ranges.append((7, 9))
        terminals.save_terminal(workspace, terminal)
    deployment.run_trainer("revoke", "counter")

    text = to_plain_text(render_entry(deployment, "counter:2"))

    assert "since revoked" not in initial_text
    assert "chain was intact" in initial_text
    assert "since revoked" in text
    assert "chain was intact" not in text
    assert "entries 7-9 were lost" in text
