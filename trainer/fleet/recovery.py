"""Recovery after a restore: reconcile the workspace with its own later updates and receipts."""

import hmac
import logging
from collections.abc import Iterable
from copy import replace

from edge.common.crypto import InvalidMessageError, parse_message
from edge.protocol.drive import UpdateDrive, get_update_chunk_name
from edge.protocol.errors import UpdateRejectedError
from edge.protocol.manifest import Envelope, ManifestHeader, verify_manifest, verify_manifest_header
from edge.protocol.payloads import LockRecord, Tombstone
from edge.protocol.update_plan import UpdatePlan
from trainer.fleet import enrolments, restore_review
from trainer.fleet.state_summary import StateSummary
from trainer.fleet.user_status import import_locks
from trainer.workspace import pushes, terminals
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import apply_erasure, is_erased
from trainer.workspace.keyring import get_keyring, save_keyring, set_recovering
from trainer.workspace.users import find_user_by_subject_id

logger = logging.getLogger(__name__)

_MAX_SERIAL = 2**48  # Only a compromised key signs a higher one, and key rotation remedies that.


def reconcile_header(workspace: Workspace, header: ManifestHeader) -> bool:
    """Adopt the serial, key generation and revocations of a trusted push that is not recorded.

    Return whether `header` is of such a push.
    """
    keyring = get_keyring(workspace)
    metadata = header.metadata
    generation = header.certificate.generation
    if generation < keyring.min_trusted_generation and not keyring.is_recovering:
        logger.debug("update %d is signed by a distrusted key", metadata.serial)
        return False
    restore_review.record_seen_update(workspace, metadata)
    if pushes.has_push(workspace, metadata.id) or metadata.serial > _MAX_SERIAL:
        return False
    logger.info("recovering from update %d, which this workspace has not recorded", metadata.serial)
    if generation > max(keyring.current_key.generation, keyring.max_seen_generation):
        save_keyring(workspace, replace(keyring, max_seen_generation=generation))
    if metadata.serial > workspace.get_serial():
        pushes.set_serial(workspace, metadata.serial)
        pushes.delete_pushes(workspace)
    set_recovering(workspace, True)
    for fingerprint in metadata.revoked_fingerprints:
        terminals.add_revoked_fingerprint(workspace, fingerprint)
        if terminal := terminals.find_terminal(workspace, fingerprint):
            terminals.revoke_terminal(workspace, terminal)
    return True


def finish_recovery_if_synced(workspace: Workspace) -> None:
    """End the recovery once every active terminal has installed a push of this workspace."""
    with workspace.open_transaction():
        if not get_keyring(workspace).is_recovering:
            return
        if all(
            terminals.has_installed_known_update(workspace, terminal)
            for terminal in terminals.list_active_terminals(workspace)
        ):
            set_recovering(workspace, False)
            logger.info("finished the recovery")


def reconcile_drive(workspace: Workspace, drive: UpdateDrive) -> int:
    """Reconcile the update that a push would overwrite. Return the count of repeated erasures."""
    root_key = get_keyring(workspace).current_key.root_key
    try:
        manifest_bytes = drive.read_manifest()
        header = verify_manifest_header(manifest_bytes, root_key)
    except UpdateRejectedError as error:
        logger.debug("the drive holds no update of this fleet: %s", error.code)
        return 0
    with workspace.open_transaction():
        if not reconcile_header(workspace, header):
            return 0
        try:
            return _reconcile_manifest(workspace, drive, manifest_bytes, header)
        except (UpdateRejectedError, InvalidMessageError) as error:
            # What was reconciled so far is still committed.
            logger.info("update %d is only partly readable: %s", header.metadata.serial, error.code)
            return 0


def _reconcile_manifest(
    workspace: Workspace, drive: UpdateDrive, manifest_bytes: bytes, header: ManifestHeader
) -> int:
    """Read the state summary and the tombstones, which are encrypted to the recovery keys."""
    recovery_keys = get_keyring(workspace).recovery_keys
    manifest = verify_manifest(manifest_bytes, header)
    sealed_envelope = manifest.envelopes.get(recovery_keys.public_keys.fingerprint, b"")
    envelope = recovery_keys.unseal_message("envelope", sealed_envelope, Envelope)
    if envelope.state_summary:
        summary = parse_message(envelope.state_summary, "state summary", StateSummary)
        restore_review.record_seen_update(workspace, header.metadata, summary)
        enrolments.apply_later_declines(workspace, summary.declined_enrolments)
    readable_chunks = {
        index: descriptor
        for index, descriptor in enumerate(manifest.chunks)
        if descriptor.channel in envelope.content_keys
    }
    plan = UpdatePlan(envelope, False, readable_chunks)
    erasure_count = 0
    for index, descriptor in readable_chunks.items():
        ciphertext = drive.read_chunk(get_update_chunk_name(descriptor.digest))
        chunk = plan.open_chunk(index, ciphertext)
        erasure_count += reconcile_tombstones(workspace, chunk.tombstones)
    return erasure_count


def reconcile_tombstones(workspace: Workspace, tombstones: Iterable[Tombstone]) -> int:
    """Apply the new tombstones that carry this workspace's tag, and return how many."""
    keyring = get_keyring(workspace)
    # A rotation presumes that the workspace was stolen, and a stolen one can compute the tags too.
    if keyring.min_trusted_generation and not keyring.is_recovering:
        return 0
    erasure_count = 0
    for tombstone in tombstones:
        subject_id = tombstone.subject_id
        is_authentic = hmac.compare_digest(tombstone.tag, keyring.compute_tombstone_tag(subject_id))
        if is_authentic and not is_erased(workspace, subject_id):
            apply_erasure(workspace, subject_id, is_held=tombstone.has_legal_hold)
            erasure_count += 1
    return erasure_count


def lock_disputed_subjects(workspace: Workspace, tombstones: Iterable[Tombstone]) -> list[bytes]:
    """Lock and return the subjects who are enrolled although a terminal holds their tombstone."""
    subject_ids = [
        tombstone.subject_id
        for tombstone in tombstones
        if find_user_by_subject_id(workspace, tombstone.subject_id)
    ]
    # The subject id is also the lock id, so a repeated report adds no lock.
    locks = [LockRecord(subject_id, subject_id, is_released=False) for subject_id in subject_ids]
    import_locks(workspace, locks)
    return subject_ids
