"""Write the format 1 fixtures. This script runs only against commit da11a39, on Python 3.11.

Usage: python generate.py OUTPUT_DIRECTORY
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path
from unittest import mock

from click.testing import CliRunner
from edge.calibration import shipped_calibration
from edge.terminal.counter import judging, messages
from edge.terminal.counter.procedures import Procedures
from edge.terminal.storage.state import State
from msgspec.structs import replace

import edge.cli
import trainer.cli
from edge.formats import write_signature
from trainer.synthetic import Signer
from trainer.workspace import Workspace

PASSPHRASE = "format one fixture passphrase"
ENVIRONMENT = {
    "PADSIGN_WORKSPACE": "workspace",
    "PADSIGN_STATE": "terminal",
    "PADSIGN_PASSPHRASE": PASSPHRASE,
}
PROGRAMS = {"padsign": trainer.cli.main, "padsign-edge": edge.cli.main}
SEEDS = {
    "active": 1,
    "desktop-locked": 2,
    "terminal-locked": 3,
    "erased": 4,
    "erased-on-hold": 5,
    "replaced": 6,
    "south-only": 7,
    "counter-accepted": 8,
    "counter-declined": 9,
    "counter-pending": 10,
    "counter-uncollected": 11,
    # Format 1 allowed ids that differ from another one only in case or in an invisible character.
    "Active": 12,
    "active\u200b": 13,
}
REPLACEMENT_SEED = 14
IMPOSTOR = Signer(99)


class ScriptedCaptureSource:
    def __init__(self, signatures):
        self._signatures = iter(signatures)

    def sign(self, number, of, meanwhile=None):
        return next(self._signatures)

    def tell(self, event):
        pass


def record_command(program, *arguments):
    argv = [*map(str, arguments), "--json"]
    result = CliRunner(env=ENVIRONMENT).invoke(PROGRAMS[program], argv, catch_exceptions=False)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    return {"argv": [program, *argv], "exit_status": result.exit_code, "records": records}


def run_command(program, *arguments):
    recording = record_command(program, *arguments)
    assert recording["exit_status"] == 0, recording
    return recording["records"]


def send_request(request, *signatures):
    with State(Path("terminal")) as state:
        return Procedures(state).run(request, ScriptedCaptureSource(signatures))


def verify_user(user, request_id, signature):
    request = messages.Verification(
        user=user, id=request_id, reference=f"receipt {request_id}", tries=1
    )
    return send_request(request, signature)


def generate_references(seed):
    return [Signer(seed).genuine(index) for index in range(5)]


def enrol_user(user, seed, *options):
    paths = [Path(f"scratch/{seed}-{index}.csv") for index in range(5)]
    for path, signature in zip(paths, generate_references(seed), strict=True):
        write_signature(path, signature)
    run_command("padsign", "enroll", user, *paths, *options)


def enrol_at_terminal(user, supervisor):
    request = messages.Enrolment(user=user, id=f"enrol-{user}", supervisor=supervisor)
    send_request(request, *generate_references(SEEDS[user]))


def pair_terminal(name, state_directory):
    arguments = ("pair", "drive", "--name", name, "--state", state_directory)
    return run_command("padsign-edge", *arguments)[0]["fingerprint"]


def sync_terminal():
    run_command("padsign", "train")
    for _ in range(2):  # The second round trip acknowledges the first one's audit entries.
        run_command("padsign", "push", "drive")
        run_command("padsign-edge", "update", "drive")


def create_fleet():
    """Return the supervisor's credential."""
    run_command("padsign", "init")
    for user in list(SEEDS)[:6]:
        enrol_user(user, SEEDS[user])
    for user in ("south-only", "Active", "active\u200b"):
        groups = ("--group", "south") if user == "south-only" else ()
        enrol_user(user, SEEDS[user], *groups)
    run_command("padsign", "settings", "--refresh")
    with Workspace(Path("workspace")) as workspace:
        shipped = shipped_calibration()
        two_stage = shipped.with_pressure["two-stage"]
        two_stage = replace(two_stage, per_user={"active": two_stage.parameters})
        methods = shipped.with_pressure | {"two-stage": two_stage}
        calibration = replace(shipped, population="fixture", with_pressure=methods)
        workspace.change_settings(own_calibration=calibration)
    (credential,) = run_command("padsign", "supervisor", "add", "manager")
    run_command("padsign", "supervisor", "add", "former-manager", "--group", "south")
    run_command("padsign", "supervisor", "revoke", "former-manager")
    run_command("padsign", "push", "drive")
    for name, directory, group in (
        ("counter-1", "terminal", "default"),
        ("stolen", "scratch/stolen", "south"),
    ):
        options = ("--fingerprint", pair_terminal(name, directory), "--group", group)
        run_command("padsign", "approve", "drive", name, *options)
    run_command("padsign", "revoke", "stolen")
    sync_terminal()
    return credential


def create_collected_history(supervisor):
    """Return the signed verdicts, by request id."""
    verdicts = {}
    for user in ("counter-accepted", "counter-declined", "counter-pending"):
        enrol_at_terminal(user, supervisor)
    for user in (
        *("active", "erased", "erased-on-hold", "replaced"),
        *("counter-accepted", "counter-declined", "counter-pending"),
    ):
        verdicts[user] = verify_user(user, user, Signer(SEEDS[user]).genuine(5))
        assert verdicts[user].decision == "accept", user
    verdicts["forgery"] = verify_user("active", "forgery", Signer(1).forgery(0))
    override = messages.Override(
        user="active", id="override", supervisor=supervisor, reason="injured hand"
    )
    verdicts["override"] = send_request(override)
    sync_terminal()

    run_command("padsign", "accept", "counter-accepted")
    run_command("padsign", "decline", "counter-declined")
    run_command("padsign", "lock", "desktop-locked")
    for user in ("erased-on-hold", "replaced"):
        run_command("padsign", "hold", user, "--reason", "case 114")
    run_command("padsign", "remove", "erased", "erased-on-hold")
    enrol_user("replaced", REPLACEMENT_SEED, "--replace")
    run_command("padsign", "keys", "rotate")
    sync_terminal()
    return verdicts


def create_uncollected_history(supervisor):
    """Return the signed verdicts, by request id."""
    enrol_at_terminal("counter-uncollected", supervisor)
    with mock.patch.object(judging, "delay_s", return_value=0.0):  # The delays take 15 minutes.
        for index in range(10):
            verify_user("terminal-locked", f"impostor-{index}", IMPOSTOR.genuine(index))
    verdicts = {"on-drive": verify_user("active", "on-drive", Signer(1).genuine(6))}
    # The desktop writes `next_drive` before it has collected `drive`.
    run_command("padsign", "settings", "--policy", "strict")
    run_command("padsign", "train", "active")
    run_command("padsign", "push", "next_drive")
    run_command("padsign-edge", "update", "drive")
    verdicts["on-terminal"] = verify_user("active", "on-terminal", Signer(1).genuine(7))
    verify_user("active", "last-failure", IMPOSTOR.genuine(10))
    return verdicts


def write_probes():
    """Return the (user, path) pairs to verify."""
    probes = {
        "genuine": ("active", Signer(1).genuine(8)),
        "forgery": ("active", Signer(1).forgery(1)),
        "replay": ("active", Signer(1).genuine(7)),
        "replacement": ("replaced", Signer(REPLACEMENT_SEED).genuine(5)),
        "upper-case": ("Active", Signer(SEEDS["Active"]).genuine(5)),
        "zero-width": ("active\u200b", Signer(SEEDS["active\u200b"]).genuine(5)),
        "counter": ("counter-uncollected", Signer(SEEDS["counter-uncollected"]).genuine(5)),
    }
    Path("probes").mkdir()
    for name, (_, signature) in probes.items():
        write_signature(Path(f"probes/{name}.csv"), signature)
    pairs = [(user, f"probes/{name}.csv") for name, (user, _) in probes.items()]
    return [*pairs, ("erased", "probes/genuine.csv")]


def record_scenario(commands):
    """Run `commands` in order on a copy of the fixtures."""
    shutil.copytree(".", "scratch/copy", ignore=shutil.ignore_patterns("scratch"))
    with contextlib.chdir("scratch/copy"):
        recordings = [record_command(*command) for command in commands]
    shutil.rmtree("scratch/copy")
    return recordings


def record_scenarios(probes, verdicts, new_fingerprint):
    workspace_queries = [
        *(("padsign", name) for name in ("users", "settings", "enrolments", "hold", "audit")),
        ("padsign", "supervisor", "list"),
        ("padsign", "audit", "--list"),
        *(("padsign", "verify", user, path) for user, path in probes),
    ]
    terminal_queries = [
        ("padsign-edge", "status"),
        ("padsign-edge", "audit"),
        *(("padsign-edge", "verify", user, path) for user, path in probes),
    ]
    methods = shipped_calibration().with_pressure
    scenarios = {
        "workspace": [*workspace_queries, ("padsign", "fleet")],
        "models": [
            ("padsign", "verify", "active", f"probes/{name}.csv", "--method", method)
            for method in methods
            for name in ("genuine", "forgery")
        ],
        "terminal": [
            *terminal_queries,
            ("padsign-edge", "audit", "--list"),
            ("padsign-edge", "access", "till"),
            ("padsign-edge", "access", "screen", "--screen-port", "8740"),
            ("padsign-edge", "revert", "active"),
        ],
        "collect": [
            ("padsign", "collect", "drive"),
            *workspace_queries[:7],
            ("padsign", "approve", "drive", "counter-2", "--fingerprint", new_fingerprint),
        ],
        "update": [("padsign-edge", "update", "next_drive"), *terminal_queries],
        "backup": [
            ("padsign", "restore", "workspace.backup", "--workspace", "restored"),
            *((*query, "--workspace", "restored") for query in workspace_queries),
        ],
        "verdicts": [("padsign", "check-verdict", signed) for signed in verdicts.values()],
    }
    return {name: record_scenario(commands) for name, commands in scenarios.items()}


def write_fixtures():
    Path("scratch").mkdir()
    credential = create_fleet()
    supervisor = messages.Credential(**credential)
    results = create_collected_history(supervisor) | create_uncollected_history(supervisor)
    verdicts = {request_id: result.signed for request_id, result in results.items()}
    new_fingerprint = pair_terminal("counter-2", "scratch/counter-2")
    run_command("padsign-edge", "access", "till")
    run_command("padsign-edge", "access", "screen", "--screen-port", "8740")
    run_command("padsign", "backup", "workspace.backup")
    Path("workspace/stick.lock").unlink(missing_ok=True)
    expected = {
        "passphrase": PASSPHRASE,
        "supervisor": credential,
        "verdicts": verdicts,
        "scenarios": record_scenarios(write_probes(), verdicts, new_fingerprint),
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.rmtree("scratch")


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1]):
        write_fixtures()
