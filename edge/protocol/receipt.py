"""What a terminal returns to the desktop: a signed receipt, and the upload chunks that it lists."""

import msgspec

from edge.common.crypto import (
    Digest,
    PublicKeys,
    RandomId,
    SecretKeys,
    sign_message,
    verify_message,
)
from edge.protocol.audit import LogPosition, SignedEntry
from edge.protocol.errors import convert_message_errors
from edge.protocol.manifest import Certificate, ManifestHeader
from edge.protocol.payloads import LockRecord, Tombstone


class EnrolmentRecord(msgspec.Struct, frozen=True):
    """An enrolment at a terminal. Every upload includes it until the desktop has resolved it."""

    subject_id: RandomId = msgspec.field(name="person")
    name: str
    supervisor: str
    signatures: bytes


class UploadChunk(msgspec.Struct):
    """Importing a chunk is idempotent."""

    tombstones: list[Tombstone] = []  # that the desktop's last full snapshot lacked
    locks: list[LockRecord] = []
    enrolments: list[EnrolmentRecord] = []
    audit_entries: list[SignedEntry] = msgspec.field(name="records", default_factory=list)


class TerminalStatusReport(msgspec.Struct, frozen=True):
    # The ordering key of the newest update seen, followed by the length of the audit log.
    ordering_key: tuple[int, int, int] = msgspec.field(name="order")
    version: str
    user_count: int = msgspec.field(name="users")
    problems: list[str]
    unsupported_subject_ids: list[RandomId] = msgspec.field(name="refused_models")
    # Enrolled at this terminal, and not yet resolved.
    enrolled_subject_ids: list[RandomId] = msgspec.field(name="enrolled")
    chunk_digests: list[Digest] = msgspec.field(name="parcels")
    # The chunks hold the audit log after `last_pruned_number`, up to `last_uploaded_entry`.
    last_pruned_number: int = msgspec.field(name="pruned")
    last_uploaded_entry: LogPosition = msgspec.field(name="covers")
    # The next push must replace the stored records of these subjects.
    corrupt_subject_ids: list[RandomId] = msgspec.field(name="corrupt_users", default_factory=list)
    format: int = 1  # the latest drive format that the terminal reads


class Receipt(msgspec.Struct, frozen=True):
    """Only the report is encrypted, so that a desktop without its key can read the other fields."""

    # Of the installed update, or else of the update that the terminal was paired with.
    signed_header: bytes = msgspec.field(name="head")
    is_installed: bool = msgspec.field(name="installed")
    # Of the keys that the report and the upload chunks are sealed to.
    key_generation: int = msgspec.field(name="generation")
    sealed_report: bytes = msgspec.field(name="report")


def sign_receipt(
    secret_keys: SecretKeys,
    desktop_certificate: Certificate,
    header: ManifestHeader,
    is_installed: bool,
    report: TerminalStatusReport,
) -> bytes:
    sealed_report = desktop_certificate.keys.seal_message("report", report)
    receipt = Receipt(header.signed, is_installed, desktop_certificate.generation, sealed_report)
    return sign_message(secret_keys.signing_key, "receipt", receipt)


@convert_message_errors()
def verify_receipt(terminal_keys: PublicKeys, data: bytes) -> Receipt:
    return verify_message(terminal_keys.verifying_key, "receipt", data, Receipt)
