"""An update's chain of trust: root key -> online signing key -> metadata -> manifest -> chunks.

These functions work on bytes, and do no I/O.
"""

import logging
import struct

import msgspec

from edge.common.crypto import (
    Digest,
    KeyBytes,
    PublicKeys,
    RandomId,
    SecretKeys,
    compute_digest,
    compute_fingerprint,
    derive_verifying_key,
    parse_message,
    sign_message,
    verify_message,
)
from edge.protocol.audit import LogPosition
from edge.protocol.errors import (
    DriveCorruptError,
    DriveFormatError,
    FleetMismatchError,
    convert_message_errors,
)

logger = logging.getLogger(__name__)

DRIVE_FORMAT = 2
MAGIC = b"PADSIGN"
# Magic, format, root key, and the lengths of the signed certificate and the signed metadata.
_PREFIX = struct.Struct(">7sB32sHI")


class Certificate(msgspec.Struct, frozen=True):
    """The desktop's online keys, signed by the root key. A higher generation retires a lower."""

    generation: int
    keys: PublicKeys


class UpdateMetadata(msgspec.Struct, frozen=True):
    """The identity of one push, signed by the online signing key."""

    serial: int  # increases with each push; a terminal's clock may be wrong, so no time is used
    id: RandomId  # distinguishes two pushes if a restored desktop reuses a serial
    revision: int  # of the workspace's last change
    # Of terminals and of supervisors' credentials.
    revoked_fingerprints: list[str] = msgspec.field(name="revoked")
    manifest_digest: Digest = msgspec.field(name="manifest")
    format: int = 1  # repeats the manifest's format byte, which is not signed


class ManifestHeader(msgspec.Struct, frozen=True):
    """The verified start of a manifest file. Receipts echo `signed` to the desktop."""

    root_key: KeyBytes = msgspec.field(name="root")
    certificate: Certificate
    metadata: UpdateMetadata = msgspec.field(name="stamp")
    signed: bytes

    @property
    def ordering_key(self) -> tuple[int, int]:
        """The generation comes first, so no serial signed by a stolen key outranks a new key."""
        return self.certificate.generation, self.metadata.serial


class ChunkDescriptor(msgspec.Struct, frozen=True, array_like=True):
    digest: Digest
    size_bytes: int
    channel: int  # selects the content key
    revision: int | None  # of the chunk's last change; None for the rules, which are always read


class KnownPushes(msgspec.Struct, frozen=True):
    """The updates that this one may replace, apart from `Manifest.previous_update_ids`.

    A desktop that was restored from a backup could revert the changes of any other.
    """

    reviewed_serial: int  # all up to this serial
    other_ids: list[RandomId]  # those that the desktop made before a key rotation or a restore
    min_generation: int  # all under an older key, which may have been stolen

    def contains_update(self, header: ManifestHeader) -> bool:
        return (
            header.metadata.serial <= self.reviewed_serial
            or header.metadata.id in self.other_ids
            or header.certificate.generation < self.min_generation
        )


class Manifest(msgspec.Struct, frozen=True):
    # Of the latest 1,000 earlier pushes by this desktop.
    previous_update_ids: list[RandomId] = msgspec.field(name="earlier")
    envelopes: dict[str, bytes]  # by the fingerprint of the keys that each is sealed to
    chunks: list[ChunkDescriptor] = msgspec.field(name="packs")
    known_pushes: KnownPushes | None = None  # None in format 1


class Envelope(msgspec.Struct, frozen=True):
    """The part of a manifest that only one terminal can decrypt."""

    content_keys: dict[int, KeyBytes]  # by channel
    # The terminal's channels hold every change after this revision.
    base_revision: int = msgspec.field(name="since")
    groups: tuple[str, ...] = ()
    # The desktop has the terminal's audit log up to this position.
    acknowledged_position: LogPosition | None = msgspec.field(name="acknowledged", default=None)
    # Local enrolments that the terminal can delete.
    resolved_subject_ids: tuple[RandomId, ...] = msgspec.field(name="settled", default=())
    state_summary: bytes | None = None  # in the desktop's own envelope, for use after a restore


class FleetKey(msgspec.Struct, frozen=True):
    """The desktop's online secret keys, with their signed certificate."""

    root_key: KeyBytes = msgspec.field(name="root")
    generation: int
    secret_keys: SecretKeys = msgspec.field(name="secret")
    certificate: bytes

    @classmethod
    def from_root_secret(cls, root_secret: bytes, generation: int) -> FleetKey:
        secret_keys = SecretKeys.generate_random()
        certificate = Certificate(generation, secret_keys.public_keys)
        signed_certificate = sign_message(root_secret, "certificate", certificate)
        return cls(derive_verifying_key(root_secret), generation, secret_keys, signed_certificate)


def sign_manifest(
    key: FleetKey, manifest: Manifest, *, serial: int, id: bytes, revision: int, revoked: list[str]
) -> bytes:
    """Return the manifest file. The keyword arguments are the fields of its UpdateMetadata."""
    body = msgspec.msgpack.encode(manifest)
    metadata = UpdateMetadata(serial, id, revision, revoked, compute_digest(body), DRIVE_FORMAT)
    signed_metadata = sign_message(key.secret_keys.signing_key, "stamp", metadata)
    prefix = _PREFIX.pack(
        MAGIC, DRIVE_FORMAT, key.root_key, len(key.certificate), len(signed_metadata)
    )
    return prefix + key.certificate + signed_metadata + body


@convert_message_errors()
def verify_manifest_header(data: bytes, pinned_root: bytes | None) -> ManifestHeader:
    """Verify the start of the manifest file `data`. With `pinned_root` None, any fleet passes."""
    if len(data) < _PREFIX.size or not data.startswith(MAGIC):
        raise DriveCorruptError("its manifest is truncated, or is not padsign's")
    _, drive_format, root_key, certificate_length, metadata_length = _PREFIX.unpack_from(data)
    if not 1 <= drive_format <= DRIVE_FORMAT:
        raise DriveFormatError(offered_format=drive_format, supported_format=DRIVE_FORMAT)

    metadata_offset = _PREFIX.size + certificate_length
    signed_certificate = data[_PREFIX.size : metadata_offset]
    certificate = verify_message(root_key, "certificate", signed_certificate, Certificate)
    if pinned_root is not None and root_key != pinned_root:
        raise FleetMismatchError(
            offered_fingerprint=compute_fingerprint(root_key),
            pinned_fingerprint=compute_fingerprint(pinned_root),
        )
    logger.debug("verified the certificate of key generation %d", certificate.generation)

    body_offset = metadata_offset + metadata_length
    signed_metadata = data[metadata_offset:body_offset]
    verifying_key = certificate.keys.verifying_key
    metadata = verify_message(verifying_key, "stamp", signed_metadata, UpdateMetadata)
    if metadata.format != drive_format:
        raise DriveCorruptError("its format is not the one that was signed")
    logger.debug("verified the metadata of update %d, format %d", metadata.serial, drive_format)
    return ManifestHeader(root_key, certificate, metadata, data[:body_offset])


@convert_message_errors()
def verify_manifest(data: bytes, header: ManifestHeader) -> Manifest:
    body = data[len(header.signed) :]
    if compute_digest(body) != header.metadata.manifest_digest:
        raise DriveCorruptError("its manifest is not the one that was signed")
    logger.debug("verified the manifest of update %d", header.metadata.serial)
    return parse_message(body, "manifest", Manifest)
