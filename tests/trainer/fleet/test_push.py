"""What `padsign push` writes, and which terminal can read it."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import replace

import pytest

from edge.common.crypto import InvalidMessageError, decrypt_chunk
from edge.common.serialisation import serialise_value
from edge.protocol.drive import UpdateDrive, get_update_chunk_name
from edge.protocol.errors import MissingBaseRevisionError
from edge.protocol.manifest import Envelope, verify_manifest, verify_manifest_header
from edge.storage.state import TerminalState
from edge.updates.updater import apply_update
from edge.verification.calibration import load_default_calibration
from tests.helpers.fleet import (
    USER,
    apply_drive_update,
    enrol_at_terminal,
    get_error_output,
    get_record,
    read_directory_bytes,
    verify_genuine,
)
from trainer.fleet import collect
from trainer.fleet.formatting import list_push_warnings
from trainer.fleet.push import push_update
from trainer.synthetic import SyntheticSubject
from trainer.workspace.database import Workspace

pytestmark = pytest.mark.usefixtures("stub_training")


def push_and_count_models(deployment):
    return get_record(deployment, "push", deployment.drive_directory)["users"]


def decrypt_readable_chunks(deployment):
    """Return every chunk on the drive that the terminal's keys open, whichever the envelope."""
    drive = UpdateDrive(deployment.drive_directory)
    manifest_bytes = drive.read_manifest()
    manifest = verify_manifest(manifest_bytes, verify_manifest_header(manifest_bytes, None))
    with TerminalState(deployment.state_directory) as state:
        secret_keys = state.store.get_identity().secret_keys
    chunks = []
    for sealed_envelope in manifest.envelopes.values():
        try:
            envelope = secret_keys.unseal_message("envelope", sealed_envelope, Envelope)
        except InvalidMessageError:
            continue
        for index, descriptor in enumerate(manifest.chunks):
            if content_key := envelope.content_keys.get(descriptor.channel):
                ciphertext = drive.read_chunk(get_update_chunk_name(descriptor.digest))
                chunks.append(decrypt_chunk(content_key, index, ciphertext, dict))
    return chunks


def read_chunk_files(deployment):
    return {path: path.read_bytes() for path in deployment.drive_directory.rglob("*.*")}


def test_push_carries_a_model_until_a_receipt_confirms_it(deployment):
    assert push_and_count_models(deployment) == 0
    deployment.enrol_user("bo", 2)
    deployment.train_models()
    assert push_and_count_models(deployment) == 1
    assert push_and_count_models(deployment) == 1
    assert deployment.get_fleet_row("counter")["lacks_changes"] == 1

    apply_drive_update(deployment)

    assert deployment.get_terminal_status()["users"] == 2
    assert push_and_count_models(deployment) == 0
    assert deployment.get_fleet_row("counter")["lacks_changes"] == 0


def test_one_update_syncs_outdated_new_and_current_terminals(deployment):
    outdated_terminal = deployment.add_terminal("outdated")
    outdated_terminal.sync_terminal()
    for index in range(10):
        deployment.enrol_user(f"user-{index}", 2 + index % 2)
        deployment.train_models()
        deployment.sync_terminal()
    new_terminal = deployment.add_terminal("new")

    deployment.push_update()

    for terminal in (outdated_terminal, new_terminal, deployment):
        assert apply_drive_update(terminal, "--json").records[0]["users"] == 11


def test_terminal_can_decrypt_only_users_of_its_groups(deployment):
    north = deployment.add_terminal("north", "--group", "north")
    deployment.enrol_user("northerner", 2, "--group", "north")
    deployment.train_models()
    calibration = load_default_calibration()
    method_calibration = replace(
        calibration.get_method_calibration("two-stage", True), per_user={"northerner": {}, USER: {}}
    )
    with_pressure = calibration.with_pressure | {"two-stage": method_calibration}
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.update_settings(
            custom_calibration=replace(calibration, with_pressure=with_pressure)
        )

    north.sync_terminal()

    north_text = repr(decrypt_readable_chunks(north))
    assert "northerner" in north_text
    assert USER not in north_text
    assert "northerner" not in repr(decrypt_readable_chunks(deployment))


def test_group_changes_move_user_between_terminals(deployment):
    north = deployment.add_terminal("north", "--group", "north")

    def sync_and_count_users():
        for terminal in (deployment, north):
            terminal.sync_terminal()
        return [terminal.get_terminal_status()["users"] for terminal in (deployment, north)]

    assert sync_and_count_users() == [1, 0]
    deployment.run_trainer("group", USER, "north")
    assert sync_and_count_users() == [0, 1]
    deployment.run_trainer("group", "--terminal", "counter", "north", "default")
    assert sync_and_count_users() == [1, 1]
    deployment.run_trainer("group", USER, "default")
    assert sync_and_count_users() == [1, 0]


def test_push_warns_of_group_without_terminal(deployment):
    deployment.run_trainer("group", USER, "nroth")

    assert "nroth" in deployment.push_update().stderr


def test_push_warning_has_code_and_replaceable_remedy(deployment):
    deployment.enrol_user("bo", 2)
    with Workspace(deployment.workspace_directory) as workspace:
        result = push_update(workspace, UpdateDrive(deployment.drive_directory))

    (warning,) = list_push_warnings(result)

    assert warning.code == "users_untrained"
    assert "padsign train" in str(warning)
    assert "padsign" not in warning.format_message("update the drive again")


def test_terminal_restored_from_image_recovers_and_loses_no_entry(deployment, subject):
    image_directory = shutil.copytree(deployment.state_directory, deployment.directory / "image")
    verify_genuine(deployment, USER, 1)
    deployment.enrol_user("bo", 2)
    deployment.train_models()
    deployment.sync_terminal()
    deployment.push_update()
    deployment.state_directory = image_directory
    deployment.verify_signature(USER, subject.generate_forgery(0))
    with TerminalState(image_directory) as state:
        result = apply_update(state, UpdateDrive(deployment.drive_directory))
    assert isinstance(result.rejection_error, MissingBaseRevisionError)

    deployment.sync_terminal()

    row = deployment.get_fleet_row("counter")
    assert deployment.get_terminal_status()["users"] == 2
    assert row["verifications"] == 2
    assert "two entries" in " ".join(row["errors"])


def test_drive_shows_no_user_id_ink_or_model_in_either_direction(deployment, subject):
    probe = subject.generate_genuine(5)
    enrol_at_terminal(deployment, "bo-peep", 2, deployment.add_supervisor("head-cashier"))
    deployment.verify_signature(USER, probe)
    deployment.add_terminal("second")
    deployment.sync_terminal()
    with Workspace(deployment.workspace_directory) as workspace:
        model = workspace.get_model(USER)
        subject_id = workspace.get_subject_id(1)
    enrolment_signatures = tuple(map(SyntheticSubject(2).generate_genuine, range(5)))
    serialised_signatures = [serialise_value((probe,)), serialise_value(enrolment_signatures)]

    drive_bytes = read_directory_bytes(deployment.drive_directory)

    assert len(drive_bytes) > len(model) + sum(map(len, serialised_signatures))
    for text in (USER, "bo-peep", "head-cashier", "default", subject_id.hex()):
        assert text.encode() not in drive_bytes
        assert text.encode("utf-16-le") not in drive_bytes
    for data in (model, *serialised_signatures, subject_id * 99, probe.xy.tobytes()):
        for offset in range(0, len(data) - 16, 499):
            assert data[offset : offset + 16] not in drive_bytes


def test_revoked_terminal_can_read_no_later_update(deployment):
    deployment.run_trainer("group", USER, "elsewhere")
    deployment.run_trainer("revoke", "counter")

    deployment.add_terminal("second", "--group", "elsewhere").sync_terminal()

    assert decrypt_readable_chunks(deployment) == []
    assert "revoked" in apply_drive_update(deployment, status=2).stderr
    fingerprint = deployment.get_terminal_status()["fingerprint"]
    arguments = ("approve", deployment.drive_directory, "counter", "--fingerprint", fingerprint)
    assert "revoked" in get_error_output(deployment, *arguments)


def test_push_to_full_drive_leaves_old_update_intact(deployment, monkeypatch):
    deployment.add_terminal("second")
    expected_files = read_chunk_files(deployment)
    write_chunk = UpdateDrive.write_chunk

    def write_small_chunk(self, name, data):
        if len(data) > 10_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_chunk(self, name, data)

    monkeypatch.setattr(UpdateDrive, "write_chunk", write_small_chunk)

    assert "No space left" in get_error_output(deployment, "push", deployment.drive_directory)
    assert read_chunk_files(deployment) == expected_files


def test_concurrent_push_fails_after_lock_timeout(deployment, monkeypatch):
    monkeypatch.setattr(collect, "_LOCK_TIMEOUT_S", 0.05)
    with (
        Workspace(deployment.workspace_directory) as workspace,
        collect.acquire_drive_lock(workspace),
        ThreadPoolExecutor() as executor,
    ):
        future = executor.submit(get_error_output, deployment, "push", deployment.drive_directory)

        assert "another push" in future.result()


def test_push_to_missing_directory_warns_that_drive_may_be_unmounted(deployment):
    assert "mounted" in deployment.run_trainer("push", deployment.directory / "typo").stderr


def test_push_to_padsign_subdirectory_updates_the_drive(deployment):
    deployment.run_trainer("push", deployment.drive_directory / "padsign")

    assert apply_drive_update(deployment, "--json").records[0]["applied"]
