"""The status route, and the validation of requests."""

import json

from tests.trainer.admin_ui.helpers import USER
from trainer.admin_ui.handlers import MAX_REQUEST_BYTES

REMOVAL_BODY = json.dumps({"user": USER})


def assert_requests_rejected(client, deployment, bodies, expected_status, **headers):
    expected_rows = deployment.dump_databases()

    statuses = [client.send_bytes("remove-user", body, **headers)[0] for body in bodies]

    assert statuses == [expected_status] * len(bodies)
    assert client.send_json("get-status")["job"] is None
    assert deployment.dump_databases() == expected_rows


def test_change_token_changes_only_when_workspace_changes(client, deployment):
    initial_token = client.send_json("get-status")["change_token"]
    assert client.send_json("get-status")["change_token"] == initial_token

    deployment.run_trainer("revoke", "counter")

    assert client.send_json("get-status")["change_token"] != initial_token


def test_revoked_terminal_reports_exposed_user_count(client, deployment):
    deployment.run_trainer("revoke", "counter")

    (terminal,) = client.send_json("get-fleet")["terminals"]

    assert terminal["exposed_user_count"] == 1


def test_request_without_token_is_rejected(client, deployment):
    assert_requests_rejected(client, deployment, [REMOVAL_BODY], 401, Authorization="")


def test_request_from_other_origin_is_rejected(client, deployment):
    assert_requests_rejected(client, deployment, [REMOVAL_BODY], 403, Origin="null")


def test_oversized_request_is_rejected(client, deployment):
    assert_requests_rejected(client, deployment, [b" " * (MAX_REQUEST_BYTES + 1)], 413)


def test_malformed_json_is_rejected(client, deployment):
    bodies = [b"", b"[]", b'{"user": "\xff"}', b'{"user": 1}', b'{"x":' + b"[" * 99_999]

    assert_requests_rejected(client, deployment, bodies, 400)
