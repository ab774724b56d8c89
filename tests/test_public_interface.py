"""The documented interface of commit da11a39. A later release may add to it but not remove from it.

test_format_1.py pins the JSON output of the commands that read stored data.
"""

import importlib
import inspect
import json
from functools import reduce
from pathlib import Path

import msgspec
import pytest

import edge.cli.main
import trainer.cli.main
from edge.appliance.commands import COMMANDS as APPLIANCE_COMMANDS
from edge.daemon.config import read_config
from edge.daemon.openapi import build_openapi_document
from edge.pad import EmulatedPad
from trainer.deployment.demo import DemoDeployment
from trainer.synthetic import SyntheticSubject

INTERFACE = json.loads((Path(__file__).parent / "data/interface.json").read_text())
USER = "ada-lovelace"
# A bundle brings its own Python, so the terminal's Python version is no longer a choice.
REMOVED_OPTIONS = {"padsign bundle": {"--python"}}

# Each object's parameter names, with the positional ones in order. None is a non-callable.
PYTHON_NAMES = {
    "edge.embedded:PadsignError": None,
    "edge.embedded:read_signature": ["path"],
    "edge.embedded:Pad": ["spec"],
    "edge.embedded:Terminal": ["folder"],
    "edge.embedded:Terminal.check": ["self", "user", "signature"],
    "edge.embedded:Terminal.verify": ["self", "user", "pad", "on_event"],
    "edge.pad:Pad.capture": ["self", "prompt", "cancel", "on_ready", "on_ink", "on_clear"],
    "edge.pad:Pad.press": ["self", "key"],
    "edge.pad:EmulatedPad": ["driver", "paced"],
    "edge.pad:EmulatedPad.play": ["self", "signature"],
    "firmware_bridge.catalogue:DRIVERS": None,
    "firmware_bridge.catalogue:MATCHES": None,
    "firmware_bridge.driver:Driver": None,
    "firmware_bridge.driver:Emulator.encode": ["self", "pen"],
    "firmware_bridge.events:PenSample": None,
    "firmware_bridge.events:Loss": None,
    "firmware_bridge.events:Fault": None,
    "firmware_bridge.events:Key": None,
}

SIGNATURE_KEYS = "format points strokes duration_s has_time has_pressure width_mm height_mm"
# Command lines that succeed in this order, and the keys of their first JSON object.
JSON_KEYS = {
    "padsign init": "workspace created fleet_fingerprint",
    "padsign enroll bo bo/0.csv bo/1.csv bo/2.csv": "user references strength dropped changed",
    "padsign train": "trained failed",
    "padsign inspect bo/0.csv": f"{SIGNATURE_KEYS} source",
    "padsign convert bo/0.csv bo.inkml": "file format from notes",
    "padsign report bo bo/3.csv -o report.html": "user file sha256 report",
    "padsign group bo north": "name groups",
    "padsign lock bo": "user locked changed",
    "padsign unlock bo": "user locked changed",
    "padsign revert bo": "user dropped",
    "padsign hold bo --reason case": "user held reason",
    "padsign hold bo --release": "user held",
    "padsign remove bo": "user erasures legal_hold retrained",
    "padsign supervisor add manager": "name code",
    "padsign supervisor revoke manager": "name",
    "padsign push stick": (
        "update users untrained terminals unserved fleet_fingerprint replaced_fleet collected"
    ),
    "padsign-edge pair stick --name other --state other": "name fingerprint fleet_fingerprint",
    "padsign keys rotate": "everyday_fingerprint",
    "padsign keys move-root moved.key": "root_key",
    "padsign backup workspace.backup": "backup root_key",
    "padsign revoke counter": "name held_users",
}
EVALUATION_KEYS = (
    "method corpus protocol references policy calibrated_on writers eer_skilled eer_random "
    "eer_per_writer cllr cllr_min frr far_skilled far_random accuracy intervals_95"
)
EXIT_STATUSES = {
    f"verify {USER} probes/0.csv": 0,
    f"verify {USER} probes/1.csv": 1,
    f"verify {USER} missing.csv": 2,
    "verify unknown-user probes/0.csv": 2,
    f"verify {USER} dot.csv": 3,
    f"verify {USER} probes/0.csv probes/1.csv dot.csv": 0,
    f"verify {USER} probes/0.csv missing.csv": 2,
    "verify --unknown-option": 2,
}


def run_command(deployment, command_line, *options, status=0):
    program, *arguments = command_line.split()
    runner = deployment.run_trainer if program == "padsign" else deployment.run_edge
    return runner(*arguments, *options, status=status)


def get_api_schema(name):
    return build_openapi_document()["components"]["schemas"][name]


def find_command(command_line):
    program, *names = command_line.split()
    appliance_commands = {command.name: command for command in APPLIANCE_COMMANDS}
    if program == "padsign-edge" and names and names[0] in appliance_commands:
        return appliance_commands[names[0]]
    root = trainer.cli.main.main if program == "padsign" else edge.cli.main.main
    return reduce(lambda group, name: group.commands[name], names, root)


@pytest.mark.parametrize(("command_line", "expected_options"), INTERFACE["commands"].items())
def test_command_keeps_its_options(command_line, expected_options):
    parameters = find_command(command_line).params
    options = {
        name for parameter in parameters for name in (*parameter.opts, *parameter.secondary_opts)
    }

    assert set(expected_options) - REMOVED_OPTIONS.get(command_line, set()) <= options


def test_commands_keep_their_json_keys(deployment, monkeypatch):
    monkeypatch.chdir(deployment.directory)
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "a passphrase for this test")
    deployment.write_signatures(
        "bo", [SyntheticSubject(2).generate_genuine(index) for index in range(4)]
    )

    for command_line, expected_keys in JSON_KEYS.items():
        record = run_command(deployment, command_line, "--json").records[0]
        assert set(expected_keys.split()) <= record.keys(), command_line


def test_evaluate_keeps_its_json_keys_and_score_columns(empty_deployment):
    for seed in range(3):
        subject = SyntheticSubject(seed)
        empty_deployment.write_signatures(
            f"corpus/{seed}/genuine", [subject.generate_genuine(index) for index in range(6)]
        )
        empty_deployment.write_signatures(f"corpus/{seed}/forgery", [subject.generate_forgery(0)])
    scores_path = empty_deployment.directory / "scores.csv"

    arguments = (
        "evaluate",
        empty_deployment.directory / "corpus",
        "--scores",
        scores_path,
        "--json",
    )
    (record,) = empty_deployment.run_trainer(*arguments).records

    assert set(EVALUATION_KEYS.split()) <= record.keys()
    assert scores_path.read_text().splitlines()[0] == "user,file,kind,log10_lr,decision"


def test_doctor_keeps_its_json_keys_and_exits_with_2_without_a_daemon(deployment):
    records = deployment.run_edge("doctor", "--json", status=2).records

    checks = {"settings", "permissions", "keys", "models", "daemon", "pad", "disk", "clock"}
    assert checks <= {record["check"] for record in records}
    assert {record["level"] for record in records} <= {"ok", "warning", "fault"}
    assert all(record["message"] for record in records)


def test_verify_through_the_daemon_keeps_its_json_keys(deployment, subject):
    demo_deployment = DemoDeployment(deployment.directory, print)
    with EmulatedPad(paced=False) as pad, demo_deployment.run_daemon(pad):
        record = demo_deployment.verify_signature(pad, USER, subject.generate_genuine(5))

    assert {"user", "file", "id", "decision", "reasons", "reference", "signed"} <= record.keys()
    assert "log10_lr" not in record


@pytest.mark.parametrize("program", ["padsign", "padsign-edge"])
@pytest.mark.parametrize(("arguments", "expected_status"), EXIT_STATUSES.items())
def test_verify_keeps_its_exit_statuses(
    deployment, subject, monkeypatch, program, arguments, expected_status
):
    monkeypatch.chdir(deployment.directory)
    deployment.write_signatures(
        "probes", [subject.generate_genuine(5), subject.generate_forgery(0)]
    )
    Path("dot.csv").write_text("x,y,t_ms\n1,1,0\n1,1,10\n1,1,20\n")

    result = run_command(deployment, f"{program} {arguments}", status=None)

    assert result.exit_code == expected_status


@pytest.mark.parametrize(("route", "operation_id"), INTERFACE["api_operations"].items())
def test_api_keeps_its_operations(route, operation_id):
    method, path = route.split()

    assert build_openapi_document()["paths"][path][method.lower()]["operationId"] == operation_id


@pytest.mark.parametrize(("schema", "expected_fields"), INTERFACE["api_fields"].items())
def test_api_schema_keeps_its_fields(schema, expected_fields):
    assert set(expected_fields) <= get_api_schema(schema)["properties"].keys()


@pytest.mark.parametrize(("schema", "required_fields"), INTERFACE["api_required_fields"].items())
def test_api_request_requires_no_new_field(schema, required_fields):
    assert set(get_api_schema(schema)["required"]) <= set(required_fields)


@pytest.mark.parametrize(("code", "http_status"), INTERFACE["api_error_statuses"].items())
def test_api_error_code_keeps_its_http_status(code, http_status):
    responses = build_openapi_document()["paths"]["/v1/verifications"]["post"]["responses"]

    assert code in responses[str(http_status)]["description"].split(", ")


def test_terminal_toml_keeps_its_keys_and_defaults(tmp_path):
    (tmp_path / "empty.toml").touch()

    config = msgspec.to_builtins(read_config(tmp_path / "empty.toml"))

    assert INTERFACE["terminal_toml"].items() <= config.items()


@pytest.mark.parametrize(("qualified_name", "expected_parameters"), PYTHON_NAMES.items())
def test_python_name_is_importable_with_its_parameters(qualified_name, expected_parameters):
    module_name, attribute_path = qualified_name.split(":")

    value = reduce(getattr, attribute_path.split("."), importlib.import_module(module_name))

    parameters = list(inspect.signature(value).parameters) if expected_parameters else []
    assert [name for name in parameters if name in expected_parameters] == (
        expected_parameters or []
    )
