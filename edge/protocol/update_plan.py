"""Whether a terminal accepts an authentic update, and which chunks it reads. No I/O, no clock."""

import logging
from dataclasses import dataclass

from edge.common.crypto import SecretKeys, compute_digest, decrypt_chunk
from edge.protocol.errors import (
    DriveCorruptError,
    MissingBaseRevisionError,
    RetiredKeyError,
    RollbackError,
    TerminalNotApprovedError,
    TerminalRevokedError,
    UnreviewedRestoreError,
    convert_message_errors,
)
from edge.protocol.manifest import ChunkDescriptor, Envelope, Manifest, ManifestHeader
from edge.protocol.payloads import UpdateChunk

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class InstalledUpdate:
    header: ManifestHeader
    groups: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UpdatePlan:
    envelope: Envelope
    is_full_snapshot: bool  # the chunks list every user, so any other user must be deleted
    chunks: dict[int, ChunkDescriptor]  # by index in the manifest

    def open_chunk(self, chunk_index: int, ciphertext: bytes) -> UpdateChunk:
        # A group's terminals share its key, so only the signed digest authenticates a chunk.
        descriptor = self.chunks[chunk_index]
        if compute_digest(ciphertext) != descriptor.digest:
            raise DriveCorruptError("an update chunk is not the one that was signed")
        content_key = self.envelope.content_keys[descriptor.channel]
        with convert_message_errors():
            return decrypt_chunk(content_key, chunk_index, ciphertext, UpdateChunk)


def plan_update(
    header: ManifestHeader,
    manifest: Manifest,
    secret_keys: SecretKeys,
    min_generation: int,
    installed: InstalledUpdate | None,
) -> UpdatePlan | None:
    """Return None if the update with `header` is already installed."""
    if header.certificate.generation < min_generation:
        raise RetiredKeyError
    if installed:
        if header.metadata.id == installed.header.metadata.id:
            logger.debug("update %d is already installed", header.metadata.serial)
            return None
        check_not_rollback(header, installed.header)
    envelope = _open_envelope(header, manifest, secret_keys)
    installed_revision = _get_installed_revision(manifest, envelope, installed)
    if installed_revision < envelope.base_revision:
        raise MissingBaseRevisionError
    chunks = {
        index: chunk
        for index, chunk in enumerate(manifest.chunks)
        if chunk.channel in envelope.content_keys
        and (chunk.revision is None or chunk.revision > installed_revision)
    }
    logger.debug("planned %d chunks after revision %d", len(chunks), installed_revision)
    return UpdatePlan(envelope, is_full_snapshot=installed_revision == 0, chunks=chunks)


def check_not_rollback(offered: ManifestHeader, installed: ManifestHeader) -> None:
    """Rollback protection: an update must have a higher `ordering_key` than the installed one."""
    if offered.ordering_key <= installed.ordering_key:
        raise RollbackError(
            offered_serial=offered.metadata.serial, installed_serial=installed.metadata.serial
        )
    logger.debug(
        "rollback protection passed: %s > %s", offered.ordering_key, installed.ordering_key
    )


def _open_envelope(header: ManifestHeader, manifest: Manifest, secret_keys: SecretKeys) -> Envelope:
    fingerprint = secret_keys.public_keys.fingerprint
    if fingerprint in header.metadata.revoked_fingerprints:
        raise TerminalRevokedError
    if fingerprint not in manifest.envelopes:
        raise TerminalNotApprovedError
    with convert_message_errors():
        envelope = secret_keys.unseal_message("envelope", manifest.envelopes[fingerprint], Envelope)
    logger.debug("decrypted the envelope of this terminal")
    return envelope


def _get_installed_revision(
    manifest: Manifest, envelope: Envelope, installed: InstalledUpdate | None
) -> int:
    """Return 0 if the terminal needs a full snapshot.

    Revisions are comparable only between the pushes of one desktop, and for the same groups.
    """
    if installed is None:
        return 0
    metadata = installed.header.metadata
    if metadata.id in manifest.previous_update_ids:
        return metadata.revision if installed.groups == envelope.groups else 0
    if manifest.known_pushes and not manifest.known_pushes.contains_update(installed.header):
        raise UnreviewedRestoreError(installed_serial=metadata.serial)
    return 0
