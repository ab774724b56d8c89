"""A desktop, three terminals, and USB drives that are lost, reordered and reused."""

import itertools
import shutil
import tempfile
from contextlib import suppress
from copy import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from edge.common.crypto import generate_id
from edge.common.database import Database
from edge.common.serialisation import serialise_value
from edge.enrolment.templates import create_template_model
from edge.errors import PadsignError
from edge.protocol.drive import UpdateDrive
from edge.protocol.errors import UpdateRejectedError
from edge.protocol.locks import (
    create_unlock_records,
    get_subject_locks,
    list_active_locks,
    merge_locks,
)
from edge.protocol.payloads import LockRecord
from edge.protocol.receipt import EnrolmentRecord
from edge.storage.history import LocalEnrolment
from edge.storage.state import TerminalState
from edge.updates.updater import apply_update, pair_terminal
from trainer.fleet import backup, enrolments
from trainer.fleet.audit_logs import find_log_problems
from trainer.fleet.collect import collect_uploads
from trainer.fleet.overview import build_fleet_overview
from trainer.fleet.pairing import approve_pairing_request
from trainer.fleet.push import push_update
from trainer.fleet.user_status import set_user_locked
from trainer.synthetic import SyntheticSubject
from trainer.workspace import keyring, pushes, terminals, users
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import erase_users, finish_erasures

USER_NAMES = ("a", "b", "c")
TERMINAL_GROUPS = [("north",), ("south",), ("north", "south")]
TERMINAL_COUNT = len(TERMINAL_GROUPS)
DRIVE_COUNT = 3
PASSPHRASE = "a long passphrase"
REFERENCES = [SyntheticSubject(1).generate_genuine(index) for index in range(3)]
MODEL = create_template_model(REFERENCES)

user_names = st.sampled_from(USER_NAMES)
group_sets = st.sampled_from(TERMINAL_GROUPS)
terminal_indices = st.integers(0, TERMINAL_COUNT - 1)
drive_indices = st.integers(0, DRIVE_COUNT - 1)


def get_installed_users(state):
    """Return the users that the terminal can verify, by name."""
    installed_users = {}
    for user_name in USER_NAMES:
        with suppress(PadsignError):
            installed_users[user_name] = state.get_user(user_name)
    return installed_users


class FleetStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp())
        self.unique_numbers = itertools.count()
        keyring.initialise_workspace(self.directory / "desktop")
        self.workspace = Workspace(self.directory / "desktop")
        self.drives = [
            UpdateDrive(self.directory / f"drive-{index}") for index in range(DRIVE_COUNT)
        ]
        self.states = []
        self.erased_ids_by_terminal = [set() for _ in range(TERMINAL_COUNT)]
        self.erased_ids_by_push = {}  # the subjects that were erased before each push
        self.was_restored = False
        self.was_copied_back = False
        self.push_to_drive(0)
        for terminal_index, groups in enumerate(TERMINAL_GROUPS):
            self.states.append(self.create_terminal(terminal_index))
            self.approve_terminal(terminal_index, groups)
        self.enrol_user("a", ("north",))
        self.enrol_user("b", ("south",))
        self.sync_all_terminals()
        self.create_backup()

    def create_terminal(self, terminal_index):
        state_directory = self.directory / f"terminal-{next(self.unique_numbers)}"
        pair_terminal(state_directory, self.drives[0], f"t{terminal_index}")
        return TerminalState(state_directory)

    def approve_terminal(self, terminal_index, groups):
        fingerprint = self.states[terminal_index].get_status()["fingerprint"]
        name = f"t{terminal_index}"
        approve_pairing_request(
            self.workspace, self.drives[0], name, fingerprint, groups=groups, replace=True
        )

    def train_models(self):
        """Store a distinct model for each untrained user."""
        for user_row_id in self.workspace.list_untrained_users():
            marker = np.full((128, 2), float(next(self.unique_numbers)))
            model = replace(MODEL, retired_replay_descriptors=(marker,))
            _, references = self.workspace.get_serialised_references(user_row_id)
            cohort = self.workspace.sample_cohort(user_row_id, 2)
            self.workspace.save_model(user_row_id, references, model.to_bytes(), cohort)
        finish_erasures(self.workspace)

    def apply_drive(self, drive_index, terminal_index):
        """Return the error with which the terminal rejects the drive, or None."""
        state = self.states[terminal_index]
        previous_update = state.store.get_installed_update()
        try:
            rejection_error = apply_update(state, self.drives[drive_index]).rejection_error
        except UpdateRejectedError as error:
            rejection_error = error
        installed_update = state.store.get_installed_update()
        if rejection_error:
            assert installed_update == previous_update
        if installed_update:
            erased_ids = self.erased_ids_by_push[installed_update.header.metadata.id]
            self.erased_ids_by_terminal[terminal_index] |= erased_ids
        return rejection_error

    def sync_all_terminals(self):
        """Return each terminal's rejection error, or None."""
        self.push_to_drive(0)
        return [self.apply_drive(0, terminal_index) for terminal_index in range(TERMINAL_COUNT)]

    @rule(user_name=user_names, groups=group_sets)
    def enrol_user(self, user_name, groups):
        self.workspace.enrol_user(user_name, REFERENCES, replace=True, groups=groups)
        with self.workspace.open_transaction():
            self.workspace.mark_untrained([user_name])
        self.train_models()

    @rule(user_name=user_names)
    def remove_user(self, user_name):
        if self.workspace.find_user_row_id(user_name):
            erase_users(self.workspace, [user_name])
            self.train_models()

    @rule(user_name=user_names, is_locked=st.booleans())
    def set_desktop_lock(self, user_name, is_locked):
        if self.workspace.find_user_row_id(user_name):
            set_user_locked(self.workspace, user_name, locked=is_locked)

    @rule(terminal_index=terminal_indices, user_name=user_names, is_locked=st.booleans())
    def set_terminal_lock(self, terminal_index, user_name, is_locked):
        state = self.states[terminal_index]
        user = get_installed_users(state).get(user_name)
        if user is None:
            return
        if is_locked:
            locks = [
                LockRecord(user.subject_id, generate_id(), is_released=False, by_desktop=False)
            ]
        else:
            unlock_records = create_unlock_records(state.list_active_locks(user.subject_id))
            locks = [lock for lock in unlock_records if not lock.by_desktop]
        with state.history.open_transaction():
            merge_locks(state.history, locks)

    @rule(terminal_index=terminal_indices, groups=group_sets)
    def replace_terminal(self, terminal_index, groups):
        self.push_to_drive(0)
        self.states[terminal_index].__exit__()
        self.states[terminal_index] = self.create_terminal(terminal_index)
        self.erased_ids_by_terminal[terminal_index] = set()
        self.approve_terminal(terminal_index, groups)

    @rule(terminal_index=terminal_indices, user_name=user_names)
    def enrol_at_terminal(self, terminal_index, user_name):
        state = self.states[terminal_index]
        if state.is_name_in_use(user_name):
            return
        signatures = serialise_value(tuple(REFERENCES))
        record = EnrolmentRecord(generate_id(), user_name, "manager", signatures)
        with state.history.open_transaction():
            state.history.add_enrolment(LocalEnrolment(record, MODEL.to_bytes()))

    @rule()
    def resolve_enrolments(self):
        while pending_enrolments := enrolments.list_pending_enrolments(self.workspace):
            enrolment = pending_enrolments[0]
            if self.workspace.find_user_row_id(enrolment.user):
                enrolments.decline_enrolments(self.workspace, [enrolment])
            else:
                enrolments.accept_enrolment(self.workspace, [enrolment])
        self.train_models()

    @rule(terminal_index=terminal_indices, groups=group_sets)
    def set_terminal_groups(self, terminal_index, groups):
        with self.workspace.open_transaction():
            terminal = terminals.get_terminal_by_name(self.workspace, f"t{terminal_index}")
            terminals.set_terminal_groups(self.workspace, terminal, groups)

    @rule()
    def rotate_key(self):
        keyring.rotate_signing_key(self.workspace)

    @rule(drive_index=drive_indices)
    def push_to_drive(self, drive_index):
        push_update(self.workspace, self.drives[drive_index], confirm_revert=True)
        push_id = pushes.list_push_ids(self.workspace)[-1]
        erased_ids = self.workspace.fetch_column("SELECT person FROM erasures")
        self.erased_ids_by_push[push_id] = set(erased_ids)

    @rule(drive_index=drive_indices)
    def collect_from_drive(self, drive_index):
        drive = self.drives[drive_index]
        if drive.root.exists():
            assert collect_uploads(self.workspace, drive).errors == []

    @rule(drive_index=drive_indices, terminal_index=terminal_indices)
    def insert_drive(self, drive_index, terminal_index):
        self.apply_drive(drive_index, terminal_index)

    @rule(drive_index=drive_indices, terminal_index=terminal_indices)
    def sync_terminal(self, drive_index, terminal_index):
        self.push_to_drive(drive_index)
        rejection_error = self.apply_drive(drive_index, terminal_index)
        assert rejection_error is None or self.was_restored

    @rule(drive_index=drive_indices)
    def erase_drive(self, drive_index):
        shutil.rmtree(self.drives[drive_index].root, ignore_errors=True)

    @rule(source_index=drive_indices, target_index=drive_indices)
    def copy_drive(self, source_index, target_index):
        source_directory = self.drives[source_index].root
        if source_index != target_index and source_directory.exists():
            self.erase_drive(target_index)
            shutil.copytree(source_directory, self.drives[target_index].root)

    @rule()
    def create_backup(self):
        backup.create_backup(self.workspace, self.directory / "backup", PASSPHRASE)
        self.workspace.checkpoint_wal()
        shutil.rmtree(self.directory / "copy", ignore_errors=True)
        shutil.copytree(self.workspace.directory, self.directory / "copy")

    @rule(is_copied_back=st.booleans())
    def restore_workspace(self, is_copied_back):
        workspace_directory = self.workspace.directory
        self.workspace.__exit__()
        shutil.rmtree(workspace_directory)
        if is_copied_back:
            self.was_copied_back = True
            shutil.copytree(self.directory / "copy", workspace_directory)
        else:
            backup.restore_backup(self.directory / "backup", workspace_directory, PASSPHRASE)
        self.workspace = Workspace(workspace_directory)
        self.was_restored = True

    @invariant()
    def assert_no_erased_user_is_installed(self):
        for state, erased_ids in zip(self.states, self.erased_ids_by_terminal, strict=True):
            installed_users = get_installed_users(state).values()
            assert erased_ids.isdisjoint(user.subject_id for user in installed_users)

    def teardown(self):
        try:
            self.assert_fleet_converges()
        finally:
            shutil.rmtree(self.directory)

    def assert_fleet_converges(self):
        """One round collects the uploads and one delivers the results. A restore needs more."""
        for _ in range(6 if self.was_restored else 2):
            rejection_errors = self.sync_all_terminals()
            self.collect_from_drive(0)
            for terminal_index, rejection_error in enumerate(rejection_errors):
                fingerprint = self.states[terminal_index].get_status()["fingerprint"]
                is_newer_than_backup = fingerprint not in terminals.get_terminals(self.workspace)
                if rejection_error and is_newer_than_backup:
                    self.approve_terminal(terminal_index, ("north",))
            self.resolve_enrolments()
        assert rejection_errors == [None] * TERMINAL_COUNT
        self.assert_no_erased_user_is_installed()
        for terminal_index in range(TERMINAL_COUNT):
            self.assert_terminal_matches_workspace(terminal_index)
        backlogs = [
            (terminal.lacks_changes, terminal.erasures_pending)
            for terminal in build_fleet_overview(self.workspace).terminals
            if not terminal.revoked
        ]
        assert backlogs == [(0, [])] * TERMINAL_COUNT

    def assert_terminal_matches_workspace(self, terminal_index):
        workspace = self.workspace
        state = self.states[terminal_index]
        terminal = terminals.get_terminal_by_name(workspace, f"t{terminal_index}")
        expected_models = {}
        for user in users.list_users(workspace):
            if user.subject_id in self.erased_ids_by_terminal[terminal_index]:
                # A workspace that was copied back cannot know that it is behind, so it only locks.
                assert self.was_copied_back
                assert list_active_locks(get_subject_locks(workspace, user.subject_id))
            elif set(terminal.groups) & set(workspace.get_user_groups(user.row_id)):
                expected_models[user.name] = workspace.get_model(user.name)
        installed_users = get_installed_users(state)
        assert {name: user.model for name, user in installed_users.items()} == expected_models
        assert state.audit_log.check_integrity() == []
        if not self.was_restored:
            assert list(find_log_problems(workspace, terminal)) == []
        for user in installed_users.values():
            expected_locks = list_active_locks(get_subject_locks(workspace, user.subject_id))
            assert set(state.list_active_locks(user.subject_id)) == set(expected_locks)


@pytest.mark.usefixtures("stub_key_derivation")
def test_fleet_converges_after_any_operations_and_revives_no_erased_user(monkeypatch):
    initialise_schema = Database._initialise_schema

    def initialise_without_fsync(self, *arguments, **options):
        initialise_schema(self, *arguments, **options)
        self.sql.execute("PRAGMA synchronous = OFF")

    monkeypatch.setattr(Database, "_initialise_schema", initialise_without_fsync)
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr("edge.updates.install.is_model_supported", lambda *_: True)
    monkeypatch.setattr("trainer.fleet.changes.CHUNK_BYTES", 1)
    run_state_machine_as_test(
        FleetStateMachine,
        settings=settings(
            max_examples=25,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            stateful_step_count=40,
        ),
    )
