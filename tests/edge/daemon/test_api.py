"""The client API, through a real daemon and an emulated pad."""

from copy import replace

import msgspec
import pytest

from edge.common.crypto import generate_id
from edge.daemon import client
from edge.daemon.errors import DaemonResponseError
from edge.protocol.locks import merge_locks
from edge.protocol.payloads import LockRecord
from edge.storage.state import TerminalState
from trainer.synthetic import SyntheticSubject

USER = "ada-lovelace"
BODY = {"user": USER, "id": "r-1"}
VERIFICATIONS_URL = "/v1/verifications"
INVALID_VERIFICATIONS = [
    ({"user": "nobody"}, 404, "unknown_user"),
    ({"user": ""}, 400, "bad_request"),
    ({"user": "a\nb"}, 400, "bad_request"),
    ({"user": 7}, 400, "bad_request"),
    ({"user": USER, "trys": 1}, 400, "bad_request"),
    ({"user": USER, "tries": 4}, 400, "bad_request"),
    ({"user": USER, "id": "a/b"}, 400, "bad_request"),
    ({"user": USER, "time": "noon"}, 400, "bad_request"),
    (b"\xff{", 400, "bad_request"),
    ('{"user":' + "[" * 8000, 400, "bad_request"),
    (" " * 9000, 413, "too_large"),
]


def create_dot(signature):
    channels = ("xy", "stroke", "t_ms", "pressure")
    return replace(signature, **{name: getattr(signature, name)[:2] for name in channels})


def test_verification_streams_ink_non_match_retry_and_verdict_without_score(
    daemon, api_client, subject
):
    genuine = subject.generate_genuine(5)
    captures = (subject.generate_forgery(0), create_dot(genuine), genuine)

    events = api_client.collect_events("verifications", BODY | {"reference": "5531"}, *captures)

    event_names = [event["event"] for event in events]
    expected_names = ["started", "ready", "miss", "ready", "retry", "ready", "verdict"]
    assert [name for name in event_names if name != "ink"] == expected_names
    assert event_names[-2] == "ink"
    assert events[event_names.index("retry")]["reason_codes"] == ["dot_only"]
    assert events[-1].pop("signed")
    assert events[-1] == {
        "event": "verdict",
        "id": "r-1",
        "user": USER,
        "decision": "accept",
        "reasons": [],
        "reason_codes": [],
        "reference": "5531",
        "repeated": False,
        "provisional": False,
        "locked": False,
        "retry_after_s": None,
    }


def test_signed_verdict_is_bound_to_its_transaction_and_audit_entry(
    daemon, api_client, deployment, subject
):
    signed = api_client.verify_signature(
        subject.generate_genuine(5), reference="receipt-5531", time="2031-05-06T07:08:09Z"
    )["signed"]

    arguments = ("check-verdict", signed, "--reference")
    (record,) = deployment.run_trainer(*arguments, "receipt-5531", "--json").records
    assert record["decision"] == "accept"
    assert record["terminal"] == "counter"
    assert "bound to" in deployment.run_trainer(*arguments, "receipt-5532", status=2).stderr
    for altered in {signed[:-9] + "A" + signed[-8:], signed[:50], "", "é"} - {signed}:
        assert "no terminal" in deployment.run_trainer("check-verdict", altered, status=2).stderr
    entry_number = int(record["entry"].removeprefix("counter:"))
    entry = deployment.run_edge("audit", "--list", "--json").records[entry_number - 1]
    assert entry["outcome"] == "accept"
    assert entry["till_time"] == "2031-05-06T07:08:09+00:00"


def test_invalid_requests_get_documented_status_and_code(daemon, api_client):
    for body, expected_status, expected_code in INVALID_VERIFICATIONS:
        status, error = api_client.call_api("POST", VERIFICATIONS_URL, body)
        assert (status, error["code"]) == (expected_status, expected_code), body
    unlock_body = {"user": USER, "supervisor": {"name": "x", "code": "y"}}

    assert api_client.call_api("POST", "/v1/unlocks", unlock_body)[0] == 403
    assert api_client.call_api("POST", "/v1/unlocks", {"user": USER})[0] == 400
    assert api_client.get_error_code("GET", "/v1/requests/r-9") == "unknown_request"
    assert api_client.call_api("GET", "/v2/health")[0] == 404
    with api_client.open_response("GET", VERIFICATIONS_URL) as response:
        assert (response.status, response.headers["Allow"]) == (405, "POST")
    assert api_client.call_api("GET", "/v1/health")[1]["ok"]


def test_active_request_blocks_others_until_it_is_cancelled(daemon, api_client, subject):
    with api_client.open_response("POST", VERIFICATIONS_URL, BODY):
        status, error = api_client.call_api("POST", VERIFICATIONS_URL, {"user": USER})
    assert (status, error["code"]) == (409, "busy")
    assert "r-1" in error["message"]

    assert api_client.get_error_code("DELETE", "/v1/requests/r-1") == "cancelled"
    assert api_client.get_error_code("POST", VERIFICATIONS_URL, BODY) == "cancelled"
    assert api_client.verify_signature(subject.generate_genuine(5))["decision"] == "accept"


def test_client_recovers_result_after_its_crash_and_a_power_cut(
    deployment, api_client, pad, subject
):
    with deployment.run_daemon(pad) as daemon:
        with api_client.open_response("POST", VERIFICATIONS_URL, BODY):
            pass  # The client disconnects during the capture.
        verdict = api_client.collect_events("verifications", BODY, subject.generate_genuine(5))[-1]
        daemon.kill()
    assert verdict["decision"] == "accept"
    expected_verdict = verdict | {"repeated": True}

    with deployment.run_daemon(pad):
        assert api_client.collect_events("verifications", BODY) == [expected_verdict]
        assert api_client.call_api("GET", "/v1/requests/r-1") == (200, expected_verdict)
        for change in ({"user": "bo"}, {"reference": "another"}):
            code = api_client.get_error_code("POST", VERIFICATIONS_URL, BODY | change)
            assert code == "id_in_use"


def test_request_interrupted_by_shutdown_can_run_again(deployment, api_client, pad, subject):
    with (
        deployment.run_daemon(pad) as daemon,
        client.open_event_stream(deployment.socket_path, "POST", VERIFICATIONS_URL, BODY) as events,
    ):
        assert [next(events)["event"] for _ in range(2)] == ["started", "ready"]
        daemon.terminate()
        assert list(events)[-1]["code"] == "interrupted"

    with deployment.run_daemon(pad):
        verdict = api_client.verify_signature(subject.generate_genuine(5), id=BODY["id"])

    assert verdict["decision"] == "accept"


def test_result_from_before_a_lock_is_readable_but_not_repeated(
    daemon, api_client, deployment, subject
):
    verdict = api_client.verify_signature(subject.generate_genuine(5), id=BODY["id"])
    deployment.run_trainer("lock", USER)
    deployment.sync_terminal()

    assert api_client.get_error_code("POST", VERIFICATIONS_URL, BODY) == "locked"
    assert api_client.call_api("GET", "/v1/requests/r-1") == (200, verdict | {"repeated": True})


def test_enrolment_sends_no_ink_to_client(daemon, api_client, deployment):
    new_subject = SyntheticSubject(2)
    user_name = "bo/ß 李"
    body = {"user": user_name, "supervisor": msgspec.to_builtins(deployment.add_supervisor())}
    references = map(new_subject.generate_genuine, range(5))

    events = api_client.collect_events("enrolments", body, *references)

    assert [event["event"] for event in events] == ["started", *["ready"] * 5, "enrolled"]
    verdict = api_client.verify_signature(new_subject.generate_genuine(5), user_name)
    assert verdict["decision"] == "accept"


def test_override_and_unlock_commands_serve_a_locked_user(
    daemon, api_client, deployment, subject, monkeypatch
):
    monkeypatch.setenv("PADSIGN_SUPERVISOR_CODE", deployment.add_supervisor().code)
    with TerminalState(deployment.state_directory) as state, state.history.open_transaction():
        subject_id = state.get_user(USER).subject_id
        lock = LockRecord(subject_id, generate_id(), is_released=False, by_desktop=False)
        merge_locks(state.history, [lock])
    assert api_client.call_api("POST", VERIFICATIONS_URL, {"user": USER})[0] == 423

    (verdict,) = deployment.run_edge("override", USER, "--supervisor", "manager", "--json").records
    check_result = deployment.run_trainer("check-verdict", verdict["signed"])
    assert "supervisor: manager" in check_result.stdout

    deployment.run_edge("unlock", USER, "--supervisor", "manager")
    assert api_client.verify_signature(subject.generate_genuine(5))["decision"] == "accept"


def test_running_daemon_uses_update_immediately(daemon, api_client, deployment):
    probe = SyntheticSubject(2).generate_genuine(5)
    with pytest.raises(DaemonResponseError) as error_info:
        api_client.verify_signature(probe, "bo")
    assert error_info.value.api_code == "unknown_user"

    deployment.enrol_user("bo", 2)
    deployment.train_models()
    deployment.sync_terminal()

    assert api_client.verify_signature(probe, "bo")["decision"] == "accept"


def test_responses_conform_to_valid_openapi_document(daemon, api_client, subject):
    import jsonschema
    import openapi_spec_validator

    _, document = api_client.call_api("GET", "/v1/openapi.json")
    openapi_spec_validator.validate(document)

    def get_response_schema(path, method):
        (content,) = document["paths"][path][method]["responses"]["200"]["content"].values()
        return document | content["schema"]

    _, health = api_client.call_api("GET", "/v1/health")
    jsonschema.validate(health, get_response_schema("/v1/health", "get"))
    captures = (subject.generate_forgery(0), subject.generate_genuine(5))
    for event in api_client.collect_events("verifications", {"user": USER}, *captures):
        jsonschema.validate(event, get_response_schema(VERIFICATIONS_URL, "post"))
