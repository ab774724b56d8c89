import pytest


@pytest.mark.parametrize(
    ("user_name", "file_name", "expected_code"),
    [("nobody", "probes/0.csv", "unknown_user"), ("ada-lovelace", "absent.csv", "os_error")],
)
def test_json_error_record_has_code(deployment, subject, user_name, file_name, expected_code):
    deployment.write_signatures("probes", [subject.generate_genuine(5)])
    path = deployment.directory / file_name

    (record,) = deployment.run_edge("verify", user_name, path, "--json", status=2).records

    assert record["code"] == expected_code
