"""Write the data that the desktop has not yet acknowledged to a USB drive, with a receipt."""

import logging
from collections.abc import Iterator
from importlib.metadata import version

from edge.common.crypto import compute_digest
from edge.errors import describe_error, get_error_code
from edge.protocol.audit import LogPosition
from edge.protocol.drive import UpdateDrive, get_upload_chunk_name
from edge.protocol.errors import UpdateRejectedError
from edge.protocol.manifest import DRIVE_FORMAT, ManifestHeader
from edge.protocol.payloads import CHUNK_BYTES
from edge.protocol.receipt import TerminalStatusReport, UploadChunk, sign_receipt
from edge.storage.state import TerminalState

logger = logging.getLogger(__name__)

_NO_RECEIPT_WARNING = "no receipt was written ({}); the next USB drive will carry it"
_PARTIAL_UPLOAD_WARNING = (
    "the USB drive had room for only part of the log; the next drive will carry the rest"
)


def write_receipt(
    state: TerminalState, drive: UpdateDrive, drive_header: ManifestHeader, problems: list[str]
) -> tuple[bool, str | None]:
    """Return whether a receipt was written, and a warning unless the upload is complete."""
    store = state.store
    last_pruned, last_written = state.audit_log.get_bounds()
    enrolled_subject_ids = state.history.list_enrolled_subject_ids()
    identity = store.get_identity()
    installed = store.get_installed_update()
    is_installed = bool(installed and installed.groups)
    fingerprint = identity.secret_keys.public_keys.fingerprint
    newest_ordering_key = max(drive_header.ordering_key, identity.header.ordering_key)
    certificate = identity.desktop_certificate
    # Never encrypt to a retired key, which may have been stolen.
    if drive_header.certificate.generation > certificate.generation:
        certificate = drive_header.certificate

    written_chunks: list[tuple[bytes, LogPosition]] = []
    warning = None
    try:
        drive.delete_uploads(fingerprint)
        for chunk, position in _iter_chunks(state, last_pruned, last_written, enrolled_subject_ids):
            ciphertext = certificate.keys.seal_message("parcel", chunk)
            digest = compute_digest(ciphertext)
            drive.write_chunk(get_upload_chunk_name(fingerprint, digest), ciphertext)
            written_chunks.append((digest, position))
    except (OSError, UpdateRejectedError) as error:
        logger.warning("the upload is incomplete: %s", get_error_code(error))
        warning = _PARTIAL_UPLOAD_WARNING

    while True:  # If the receipt does not fit, delete the last chunk and try again.
        report = TerminalStatusReport(
            ordering_key=(*newest_ordering_key, last_written.number),
            version=version("padsign"),
            user_count=store.count_models(),
            problems=problems,
            unsupported_subject_ids=store.list_unsupported_subject_ids(),
            enrolled_subject_ids=enrolled_subject_ids,
            chunk_digests=[digest for digest, _ in written_chunks],
            last_pruned_number=last_pruned.number,
            last_uploaded_entry=written_chunks[-1][1] if written_chunks else last_pruned,
            corrupt_subject_ids=state.history.list_corrupt_subject_ids(),
            format=DRIVE_FORMAT,
        )
        receipt = sign_receipt(
            identity.secret_keys, certificate, identity.header, is_installed, report
        )
        try:
            drive.write_receipt(fingerprint, receipt)
        except (OSError, UpdateRejectedError) as error:
            logger.warning("writing the receipt failed: %s", get_error_code(error))
            if not written_chunks:
                return False, _NO_RECEIPT_WARNING.format(describe_error(error))
            digest, _ = written_chunks.pop()
            drive.delete_upload_chunk(get_upload_chunk_name(fingerprint, digest))
            warning = _PARTIAL_UPLOAD_WARNING
        else:
            logger.debug("wrote a receipt with %d upload chunks", len(written_chunks))
            return True, warning


def _iter_chunks(
    state: TerminalState,
    last_pruned: LogPosition,
    last_written: LogPosition,
    enrolled_subject_ids: list[bytes],
) -> Iterator[tuple[UploadChunk, LogPosition]]:
    """Yield each chunk, with the position of the last audit entry in it or an earlier chunk."""
    locks = state.history.list_locks() + state.store.list_unacknowledged_locks()
    chunk = UploadChunk(state.store.list_unacknowledged_tombstones(), locks)
    size_bytes = 0
    position = last_pruned
    for local_enrolment in filter(None, map(state.history.get_enrolment, enrolled_subject_ids)):
        if size_bytes >= CHUNK_BYTES:
            yield chunk, position
            chunk = UploadChunk()
            size_bytes = 0
        chunk.enrolments.append(local_enrolment.enrolment)
        size_bytes += len(local_enrolment.enrolment.signatures)
    for number, record in state.audit_log.iter_entries(last_pruned.number, last_written.number):
        if size_bytes >= CHUNK_BYTES:
            yield chunk, position
            chunk = UploadChunk()
            size_bytes = 0
        chunk.audit_entries.append(record)
        size_bytes += len(record.signed) + len(record.sealed_detail or b"")
        position = LogPosition(number, record.hash)
    yield chunk, position
