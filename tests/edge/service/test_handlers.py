"""The admission of a request, and a supervisor's override."""

import sqlite3

import pytest

from edge.service import messages
from edge.service.errors import CredentialError, DiskFullError
from edge.storage.audit_log import AuditLog
from edge.storage.state import TerminalState

USER = "ada-lovelace"


@pytest.mark.parametrize("request_type", [messages.Enrolment, messages.Unlock, messages.Override])
def test_wrong_foreign_or_revoked_credential_is_rejected_and_audited(deployment, request_type):
    supervisor = deployment.add_supervisor()
    foreign_supervisor = deployment.add_supervisor("northerner", "--group", "north")
    invalid_credentials = [
        messages.Credential("manager", ""),
        messages.Credential("manager", foreign_supervisor.code),
        foreign_supervisor,
        messages.Credential(supervisor.code, "manager"),
    ]
    for credential in invalid_credentials:
        with pytest.raises(CredentialError):
            deployment.send_request(request_type(user=USER, supervisor=credential))
    deployment.run_trainer("supervisor", "revoke", "manager")
    deployment.sync_terminal()
    with pytest.raises(CredentialError):
        deployment.send_request(request_type(user=USER, supervisor=supervisor))

    last_entry = deployment.run_edge("audit", "--list", "--json").records[-1]
    assert last_entry["kind"] == request_type.__name__.lower()
    assert last_entry["outcome"] == "refused"


def test_override_has_own_decision_and_is_audited_with_supervisor(deployment):
    reformatted_code = deployment.add_supervisor().code.lower().replace("-", " ")
    credential = messages.Credential("manager", reformatted_code)

    verdict = deployment.send_request(
        messages.Override(user=USER, supervisor=credential, reason="arm in plaster")
    )

    deployment.sync_terminal()
    deployment.collect_uploads()
    (entry,) = deployment.run_trainer("audit", "--user", USER, "--json").records
    assert verdict.decision == entry["outcome"] == "override"
    assert entry["supervisor"] == "manager"
    assert entry["reasons"] == ["arm in plaster"]


def test_full_disk_rejects_request_before_capture(deployment, verify_signature, monkeypatch):
    expected_rows = deployment.dump_databases()
    monkeypatch.setattr(TerminalState, "get_free_bytes", lambda _: 10**6)

    with pytest.raises(DiskFullError):
        verify_signature(lambda: pytest.fail("capture started"))

    assert deployment.dump_databases() == expected_rows


def test_failed_audit_write_gives_no_verdict_and_changes_no_database(
    deployment, verify_signature, subject, monkeypatch
):
    def raise_disk_full(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    expected_rows = deployment.dump_databases()
    monkeypatch.setattr(AuditLog, "append_entry", raise_disk_full)

    with pytest.raises(sqlite3.OperationalError):
        verify_signature(subject.generate_genuine(5))

    assert deployment.dump_databases() == expected_rows
