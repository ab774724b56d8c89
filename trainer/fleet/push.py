"""Write an update to a USB drive, with what the terminals lack according to their receipts."""

import logging
from dataclasses import dataclass

from edge.common.crypto import compute_fingerprint, generate_id
from edge.common.files import is_directory
from edge.errors import InvalidArgumentError
from edge.protocol.drive import UpdateDrive
from edge.protocol.errors import UpdateRejectedError
from edge.protocol.manifest import sign_manifest, verify_manifest, verify_manifest_header
from trainer.common.progress import ProgressCallback
from trainer.fleet import delivery, restore_review
from trainer.fleet.collect import CollectionResult, acquire_drive_lock, collect_uploads
from trainer.fleet.errors import ForeignUpdateError, RecurringCorruptionError, StaleSigningKeyError
from trainer.fleet.model_repair import repair_users
from trainer.fleet.supervisors import get_supervisors
from trainer.fleet.update_writer import UpdateWriter
from trainer.workspace import pushes, terminals
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import Keyring, get_keyring, has_root_key, rotate_signing_key
from trainer.workspace.models import count_untrained_users
from trainer.workspace.terminals import TerminalRecord

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class PushResult:
    """The field names are the keys of `padsign push --json`."""

    update: int  # the serial
    users: int  # the number of models written
    untrained: int
    terminals: int
    unserved: list[str]  # groups with users or supervisors, and no terminal
    fleet_fingerprint: str
    replaced_fleet: str | None  # the other fleet whose update the drive held
    collected: CollectionResult
    reverted: list[str]  # changes since the backup, with the administrator's confirmation
    repaired: list[str]  # users whose stored model was corrupt
    needs_upgrade: list[str]  # terminals that refuse this update, according to their receipts


@dataclass(frozen=True, slots=True)
class _ExistingUpdate:
    """The valid update on a drive. Without one, there is no chunk and no fingerprint."""

    chunk_digests: list[bytes]
    fleet_fingerprint: str | None


@dataclass(frozen=True, slots=True)
class _PreparedUpdate:
    """An update whose chunks are on the drive, and whose manifest is not."""

    signed_manifest: bytes
    contents: delivery.PushContents
    model_count: int
    corrupt_user_names: list[str]  # If there are any, the update is incomplete.


def push_update(
    workspace: Workspace,
    drive: UpdateDrive,
    progress: ProgressCallback | None = None,
    *,
    confirm_revert: bool = False,
    replace_fleet: bool = False,
) -> PushResult:
    """Collect, then write the chunks and lastly the manifest.

    A drive that is removed early therefore still holds its previous update.
    """
    if drive.root.resolve() == workspace.directory.resolve():
        raise InvalidArgumentError(
            f"{drive.root} is the workspace", "name the directory where the USB drive is mounted"
        )
    drive.check_manifest_replaceable()
    with acquire_drive_lock(workspace):
        old_update = _read_existing_update(drive)
        foreign_fingerprint = old_update.fleet_fingerprint
        if foreign_fingerprint == get_keyring(workspace).fingerprint:
            foreign_fingerprint = None
        if foreign_fingerprint and not replace_fleet:
            raise ForeignUpdateError(foreign_fingerprint)
        collection_result = CollectionResult()
        if is_directory(drive.root):
            collection_result = collect_uploads(workspace, drive, progress)
        keyring = _ensure_current_key(workspace)
        reverted_changes = restore_review.resolve_review(workspace, is_confirmed=confirm_revert)
        drive.delete_stale_chunks(keep=old_update.chunk_digests)
        serial, push_id = _allocate_push(workspace)
        try:
            update = _prepare_update(workspace, drive, keyring, serial, push_id, progress)
            repaired_names = update.corrupt_user_names
            if repaired_names:
                drive.delete_stale_chunks(keep=old_update.chunk_digests)
                repair_users(workspace, repaired_names, progress)
                update = _prepare_update(workspace, drive, keyring, serial, push_id, progress)
            if update.corrupt_user_names:
                raise RecurringCorruptionError
            delivery.record_attempt(workspace, update.contents)
            drive.write_manifest(update.signed_manifest)
        finally:
            drive.delete_stale_chunks(keep=_read_existing_update(drive).chunk_digests)
        # A path may have bytes that are not UTF-8, which MessagePack cannot store as text.
        drive_path = str(drive.root.absolute()).encode(errors="replace").decode()
        completed_push = delivery.CompletedPush(serial, push_id, drive_path, update.contents)
        delivery.record_completion(workspace, completed_push)
    logger.info("wrote update %d, with %d models", serial, update.model_count)
    active_terminals = terminals.list_active_terminals(workspace)
    return PushResult(
        update=serial,
        users=update.model_count,
        untrained=count_untrained_users(workspace),
        terminals=len(update.contents.terminals),
        unserved=_list_groups_without_terminal(workspace, active_terminals),
        fleet_fingerprint=keyring.fingerprint,
        replaced_fleet=foreign_fingerprint,
        collected=collection_result,
        reverted=reverted_changes,
        repaired=repaired_names,
        needs_upgrade=[terminal.name for terminal in active_terminals if terminal.needs_upgrade],
    )


def _ensure_current_key(workspace: Workspace) -> Keyring:
    """Return the keyring, after a rotation if the fleet has seen a later online signing key."""
    keyring = get_keyring(workspace)
    if not keyring.is_current_key_superseded:
        return keyring
    if not has_root_key(workspace):
        raise StaleSigningKeyError
    rotate_signing_key(workspace, distrust_old_keys=False)
    return get_keyring(workspace)


def _read_existing_update(drive: UpdateDrive) -> _ExistingUpdate:
    try:
        manifest_bytes = drive.read_manifest()
        header = verify_manifest_header(manifest_bytes, pinned_root=None)
        manifest = verify_manifest(manifest_bytes, header)
    except UpdateRejectedError as error:
        logger.debug("the drive holds no valid update: %s", error.code)
        return _ExistingUpdate([], None)
    chunk_digests = [chunk.digest for chunk in manifest.chunks]
    return _ExistingUpdate(chunk_digests, compute_fingerprint(header.root_key))


def _allocate_push(workspace: Workspace) -> tuple[int, bytes]:
    """Commit and return a serial and an id, so that a failed push never has its serial reused."""
    with workspace.open_transaction():
        serial = workspace.get_serial() + 1
        push_id = generate_id()
        restore_review.record_own_push(workspace, serial, push_id)
        pushes.add_push(workspace, serial, push_id)
    return serial, push_id


def _prepare_update(
    workspace: Workspace,
    drive: UpdateDrive,
    keyring: Keyring,
    serial: int,
    push_id: bytes,
    progress: ProgressCallback | None,
) -> _PreparedUpdate:
    """Write the chunks from one snapshot of the workspace."""
    writer = UpdateWriter(workspace, drive, keyring)
    with workspace.open_transaction(writing=False):
        active_terminals = terminals.list_active_terminals(workspace)
        manifest = writer.write_chunks(active_terminals, progress)
        revision = workspace.get_revision()
        revoked_fingerprints = terminals.list_revoked_fingerprints(workspace)
        contents = delivery.describe_push(workspace, active_terminals, serial)
    signed_manifest = sign_manifest(
        keyring.current_key,
        manifest,
        serial=serial,
        id=push_id,
        revision=revision,
        revoked=revoked_fingerprints,
    )
    corrupt_user_names = list(dict.fromkeys(writer.corrupt_user_names))
    return _PreparedUpdate(signed_manifest, contents, writer.model_count, corrupt_user_names)


def _list_groups_without_terminal(
    workspace: Workspace, active_terminals: list[TerminalRecord]
) -> list[str]:
    """Before any terminal is approved, there are none."""
    if not active_terminals:
        return []
    groups = set(workspace.list_groups())
    for supervisor in get_supervisors(workspace).values():
        groups.update(supervisor.groups)
    for terminal in active_terminals:
        groups.difference_update(terminal.groups)
    return sorted(groups)
