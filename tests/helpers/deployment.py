"""The deployment that most tests drive."""

import copy
import sqlite3
from contextlib import closing

import edge.cli.main
import trainer.cli.main
from edge.service.handlers import RequestHandler
from edge.service.messages import Credential, Verification
from edge.storage.state import TerminalState
from tests.helpers.capture_source import ScriptedCaptureSource
from trainer.deployment.runners import EDGE_PROGRAM, TRAINER_PROGRAM, InProcessRunner
from trainer.deployment.steps import Deployment
from trainer.synthetic import SyntheticSubject


class CliDeployment(Deployment):
    """Runs both programs in this process."""

    def __init__(self, directory):
        entry_points = {TRAINER_PROGRAM: trainer.cli.main.main, EDGE_PROGRAM: edge.cli.main.main}
        super().__init__(directory, InProcessRunner(entry_points))
        self.drive_directory = directory / "stick"

    def run_command(self, program, *arguments, status=0):
        """Fail with an AssertionError, which `pytest.raises(PadsignError)` cannot hide."""
        result = super().run_command(program, *arguments, status=None)
        assert status in (None, result.exit_code), result.output
        assert "Traceback" not in result.output
        return result

    def add_terminal(self, name, *approve_options):
        """Return a deployment with the same workspace and drive, and a newly approved terminal."""
        deployment = copy.copy(self)
        deployment.state_directory = self.directory / name
        deployment.pair_terminal(name, *approve_options)
        return deployment

    def enrol_user(self, user, seed, *options):
        references = [SyntheticSubject(seed).generate_genuine(index) for index in range(5)]
        return self.enrol_references(user, references, f"seed-{seed}", *options)

    def add_supervisor(self, name="manager", *options):
        """Issue a credential, sync it to the terminal, and return it."""
        (record,) = self.run_trainer("supervisor", "add", name, *options, "--json").records
        self.sync_terminal()
        return Credential(**record)

    def send_request(self, request, *signatures, emitted_events=None):
        """Handle a request without a daemon or a pad, and append its events to `emitted_events`."""
        capture_source = ScriptedCaptureSource(signatures, emitted_events)
        with TerminalState(self.state_directory) as state:
            return RequestHandler(state).handle_request(request, capture_source)

    def verify_signature(self, user, signature):
        return self.send_request(Verification(user=user, tries=1), signature)

    def set_failure_count(self, user, count):
        with TerminalState(self.state_directory) as state, state.history.open_transaction():
            state.history.set_failure_count(state.get_user(user).subject_id, count)

    def list_terminal_entries(self, outcome):
        entries = self.run_edge("audit", "--list", "--json").records
        return [entry for entry in entries if entry["outcome"] == outcome]

    def get_terminal_status(self):
        return self.run_edge("status", "--json").records[0]

    def get_fleet_row(self, name):
        return self.run_trainer("fleet", name, "--json").records[0]

    def dump_databases(self, pattern="*/*.sqlite"):
        """Return the SQL statements that recreate the databases of workspace and terminal."""
        statements = []
        for path in sorted(self.directory.glob(pattern)):
            with closing(sqlite3.connect(path)) as connection:
                statements += connection.iterdump()
        return statements
