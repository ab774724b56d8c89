"""Import the terminals' uploads from a USB drive. Each upload is imported atomically, and once."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from edge.common.crypto import compute_digest, compute_fingerprint
from edge.protocol.drive import UpdateDrive, get_upload_chunk_name
from edge.protocol.errors import DriveCorruptError, UpdateRejectedError, convert_message_errors
from edge.protocol.manifest import UpdateMetadata, verify_manifest_header
from edge.protocol.receipt import TerminalStatusReport, UploadChunk, verify_receipt
from trainer.common.progress import ProgressCallback, iter_with_progress
from trainer.fleet import enrolments, pairing, recovery
from trainer.fleet.audit_logs import import_audit_entries, record_log_problems
from trainer.fleet.errors import DriveLockTimeoutError, ForeignDriveError
from trainer.fleet.user_status import import_adapted_template, import_terminal_locks
from trainer.workspace import terminals
from trainer.workspace.archive import DRIVE_LOCK_FILE
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import get_keyring
from trainer.workspace.terminals import TerminalRecord
from trainer.workspace.users import mark_subject_changed

logger = logging.getLogger(__name__)

_LOCK_TIMEOUT_S = 30


@dataclass(slots=True)
class CollectionResult:
    """The field names are the keys of `padsign collect --json`. Each integer is a count."""

    terminals: list[str] = field(default_factory=list)
    entries: int = 0
    enrolments: int = 0
    templates: int = 0
    locks: int = 0
    unlocks: int = 0
    relocked: int = 0  # desktop locks that a terminal had released
    erased_again: int = 0  # erased subjects that a restore had brought back
    disputed: int = 0  # enrolled users for whom a terminal holds an untrusted tombstone
    conflicts: list[str] = field(default_factory=list)  # ids of enrolments in conflict
    requests: list[str] = field(default_factory=list)  # terminals that wait to be approved
    ignored: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def acquire_drive_lock(workspace: Workspace) -> AbstractContextManager[object]:
    """Serialise pushes, collections and backups. The lock is reentrant within a thread."""
    lock = FileLock(workspace.directory / DRIVE_LOCK_FILE, mode=0o600, is_singleton=True)
    try:
        return lock.acquire(timeout=_LOCK_TIMEOUT_S)
    except Timeout:
        raise DriveLockTimeoutError from None


def check_drive_fleet(workspace: Workspace, drive: UpdateDrive) -> None:
    """Raise PadsignError for a wrong directory or another fleet's drive that has no receipt.

    Collecting from either would only report that there is nothing new.
    """
    if drive.list_terminal_fingerprints("receipt"):
        return
    header = verify_manifest_header(drive.read_manifest(), pinned_root=None)
    if header.root_key != get_keyring(workspace).current_key.root_key:
        raise ForeignDriveError(compute_fingerprint(header.root_key))


def collect_uploads(
    workspace: Workspace, drive: UpdateDrive, progress: ProgressCallback | None = None
) -> CollectionResult:
    drive.require_mounted()
    with acquire_drive_lock(workspace):
        result = CollectionResult(erased_again=recovery.reconcile_drive(workspace, drive))
        fingerprints = drive.list_terminal_fingerprints("receipt")
        for fingerprint in iter_with_progress(
            fingerprints, len(fingerprints), "collecting", "terminal", progress
        ):
            result = _collect_terminal(workspace, drive, fingerprint, result)
        recovery.finish_recovery_if_synced(workspace)
    pairing_requests = pairing.list_pairing_requests(workspace, drive)
    result.requests = sorted(request.name for request in pairing_requests)
    pending_enrolments = enrolments.list_pending_enrolments(workspace)
    result.conflicts = enrolments.list_conflicting_names(pending_enrolments)
    logger.info(
        "collected %d audit entries from %d terminals", result.entries, len(result.terminals)
    )
    return result


def approve_terminal(
    workspace: Workspace,
    drive: UpdateDrive,
    name: str,
    fingerprint: str,
    *,
    groups: Sequence[str],
    replace: bool,
) -> TerminalRecord:
    """With `replace`, collect first: the old terminal's uploads are ignored once it is revoked."""
    if replace:
        collect_uploads(workspace, drive)
    return pairing.approve_pairing_request(
        workspace, drive, name, fingerprint, groups=groups, replace=replace
    )


def _collect_terminal(
    workspace: Workspace, drive: UpdateDrive, fingerprint: str, previous_result: CollectionResult
) -> CollectionResult:
    """Return `previous_result` extended by one terminal's upload, or by its rejection."""
    result = deepcopy(previous_result)  # A rollback discards the counts too.
    try:
        with workspace.open_transaction(), convert_message_errors():
            is_imported = _import_upload(workspace, drive, fingerprint, result)
    except UpdateRejectedError as error:
        logger.info("rejected the upload of %s: %s", fingerprint, error.code)
        terminal = terminals.find_terminal(workspace, fingerprint)
        terminal_name = terminal.name if terminal else fingerprint
        cause = error.reason if isinstance(error, DriveCorruptError) else error
        previous_result.errors.append(
            f"nothing was taken from {terminal_name} ({cause}); it keeps its data, so bring it a "
            "new USB drive"
        )
        return previous_result
    if is_imported:
        drive.delete_uploads(fingerprint)
    return result


def _import_upload(
    workspace: Workspace, drive: UpdateDrive, fingerprint: str, result: CollectionResult
) -> bool:
    """Add the upload to `workspace` and `result`. Return False if it is ignored."""
    terminal = terminals.find_terminal(workspace, fingerprint)
    if terminal is None:
        result.ignored.append(f"{fingerprint}: not approved")
        return False
    if terminal.is_revoked:
        result.ignored.append(f"{terminal.name}: revoked")
        return False
    receipt_bytes = drive.read_receipt(fingerprint)
    receipt_digest = compute_digest(receipt_bytes)
    if receipt_digest == terminal.receipt_digest:
        logger.debug("the receipt of %s is already imported", fingerprint)
        return True
    keyring = get_keyring(workspace)
    receipt = verify_receipt(terminal.keys, receipt_bytes)
    header = verify_manifest_header(receipt.signed_header, keyring.current_key.root_key)
    logger.debug("verified the receipt of %s, for update %d", fingerprint, header.metadata.serial)
    recovery.reconcile_header(workspace, header)
    secret_keys = keyring.get_secret_keys(receipt.key_generation)
    if secret_keys is None:
        reason = "encrypted to a key that was made after this workspace's backup"
        result.ignored.append(f"{terminal.name}: {reason}")
        return False
    report = secret_keys.unseal_message("report", receipt.sealed_report, TerminalStatusReport)
    terminal.disputed_subject_ids = []
    for chunk_digest in report.chunk_digests:
        sealed_chunk = drive.read_chunk(get_upload_chunk_name(fingerprint, chunk_digest))
        if compute_digest(sealed_chunk) != chunk_digest:
            raise DriveCorruptError("an upload chunk does not have the signed digest")
        chunk = secret_keys.unseal_message("parcel", sealed_chunk, UploadChunk)
        _import_chunk(workspace, terminal, chunk, result)
    _record_lost_entries(workspace, terminal, report)
    record_log_problems(workspace, terminal, report.last_uploaded_entry)
    previous_report = terminal.status_report
    # Drives can be collected in any order.
    if previous_report is None or report.ordering_key >= previous_report.ordering_key:
        installed_update = header.metadata if receipt.is_installed else None
        _apply_status_report(workspace, terminal, report, installed_update)
        terminal.receipt_digest = receipt_digest
    terminals.save_terminal(workspace, terminal)
    result.disputed += len(terminal.disputed_subject_ids)
    result.terminals.append(terminal.name)
    return True


def _import_chunk(
    workspace: Workspace, terminal: TerminalRecord, chunk: UploadChunk, result: CollectionResult
) -> None:
    result.erased_again += recovery.reconcile_tombstones(workspace, chunk.tombstones)
    terminal.disputed_subject_ids += recovery.lock_disputed_subjects(workspace, chunk.tombstones)
    for enrolment in chunk.enrolments:
        if enrolments.import_enrolment(workspace, terminal, enrolment):
            result.enrolments += 1
    lock_changes = import_terminal_locks(workspace, chunk.locks)
    result.locks += lock_changes.lock_count
    result.unlocks += lock_changes.unlock_count
    result.relocked += lock_changes.relock_count
    for entry, detail in import_audit_entries(workspace, terminal, chunk.audit_entries):
        result.entries += 1
        if not (detail and detail.is_adapted):
            continue
        if import_adapted_template(workspace, terminal, entry, detail):
            result.templates += 1


def _record_lost_entries(
    workspace: Workspace, terminal: TerminalRecord, report: TerminalStatusReport
) -> None:
    """After a restore, record the entries that only the lost workspace had acknowledged."""
    position = terminal.acknowledged_position
    acknowledged_number = position.number if position else 0
    if report.last_pruned_number > acknowledged_number and get_keyring(workspace).is_recovering:
        terminal.lost_entry_ranges.append((acknowledged_number + 1, report.last_pruned_number))


def _apply_status_report(
    workspace: Workspace,
    terminal: TerminalRecord,
    report: TerminalStatusReport,
    installed_update: UpdateMetadata | None,
) -> None:
    terminal.status_report = report
    terminal.acknowledged_position = report.last_uploaded_entry
    terminal.installed_update = installed_update
    terminal.last_seen = datetime.now(UTC).isoformat(timespec="seconds")
    for subject_id in report.corrupt_subject_ids:  # The next push then carries them again.
        mark_subject_changed(workspace, subject_id)
