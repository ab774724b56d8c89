"""Pair with a fleet, apply the update on a USB drive, and recover from an interrupted update."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

from edge.common.crypto import SecretKeys
from edge.common.identifiers import normalise_name, validate_new_name
from edge.errors import EXPECTED_ERRORS, get_error_code
from edge.protocol.drive import UpdateDrive, get_update_chunk_name
from edge.protocol.errors import (
    DriveEmptyError,
    DriveLimitError,
    DriveNotMountedError,
    InsufficientSpaceError,
    RetiredKeyError,
    TerminalNotApprovedError,
    TerminalRevokedError,
    UpdateRejectedError,
)
from edge.protocol.manifest import Manifest, ManifestHeader, verify_manifest, verify_manifest_header
from edge.protocol.pairing import sign_pairing_request
from edge.protocol.payloads import UpdateChunk
from edge.protocol.update_plan import InstalledUpdate, UpdatePlan, plan_update
from edge.storage.state import TerminalState
from edge.storage.store import TerminalIdentity
from edge.updates.install import install_chunks, retry_unsupported_models
from edge.updates.integrity import delete_corrupt_enrolments, scan_user_records
from edge.updates.uploads import write_receipt

logger = logging.getLogger(__name__)

ProgressCallback = Callable[[float], None]  # receives the completed fraction


@dataclass(slots=True)
class UpdateResult:
    is_applied: bool = False
    rejection_error: UpdateRejectedError | None = None
    unsupported_user_names: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    corrupt_user_count: int = 0
    has_receipt: bool = False
    receipt_problem: str | None = None

    def list_warnings(self) -> list[str]:
        warnings = list(self.problems)
        for name in self.unsupported_user_names:
            warnings.append(f"this padsign cannot run the new model of {name!r}; upgrade it")
        if self.corrupt_user_count:
            warnings.append(
                f"users whose stored model is corrupt: {self.corrupt_user_count}; take this USB "
                "drive to the desktop, whose next push replaces them"
            )
        if self.receipt_problem:
            warnings.append(self.receipt_problem)
        return warnings


def pair_terminal(state_directory: Path, drive: UpdateDrive, name: str) -> None:
    """Pin the drive's root key and write a pairing request. Pairing again keeps all keys."""
    name = normalise_name(name)
    manifest_bytes = drive.read_manifest()
    header = verify_manifest_header(manifest_bytes, pinned_root=None)
    with TerminalState(state_directory, create=True) as state, state.store.open_transaction():
        if identity := state.store.find_identity():
            verify_manifest_header(manifest_bytes, identity.root_key)
            if identity.secret_keys.public_keys.fingerprint in header.metadata.revoked_fingerprints:
                raise TerminalRevokedError
            if name != identity.name:
                validate_new_name(name)
            identity = replace(identity, name=name)
        else:
            validate_new_name(name)
            identity = TerminalIdentity(name, header, SecretKeys.generate_random())
            state.audit_log.initialise_bounds()
        state.store.set_identity(identity)
        _write_pairing_request(drive, identity)
    logger.info("wrote a pairing request")


def apply_update(
    state: TerminalState, drive: UpdateDrive, progress: ProgressCallback = lambda _: None
) -> UpdateResult:
    """Install the update on `drive` atomically, and write a receipt to it.

    A rejection is audited and returned in the result. It is raised only if there is no update.
    """
    finish_update(state)  # A new update would overwrite the record of an unfinished one.
    result = UpdateResult()
    header = None
    try:
        manifest_bytes = drive.read_manifest()
        header = verify_manifest_header(manifest_bytes, state.store.get_identity().root_key)
        manifest = verify_manifest(manifest_bytes, header)
        result.is_applied = _install_update(state, drive, header, manifest, progress)
    except DriveNotMountedError, DriveEmptyError:
        raise
    except UpdateRejectedError as error:
        result.rejection_error = error
        _record_rejection(state, error)
    if result.is_applied:
        _reconcile_installed_update(state)
    _collect_problems(state, result)
    _write_response(state, drive, header, result)
    return result


def finish_update(state: TerminalState) -> None:
    """Complete earlier updates: retry unsupported models, and recover from a power cut.

    It runs when the daemon starts and before each update, and is idempotent.
    """
    try:
        retry_unsupported_models(state.store)
        if _reconcile_installed_update(state):
            logger.info("finished an interrupted update")
    except EXPECTED_ERRORS as error:
        logger.warning("recovery of the previous update failed: %s", get_error_code(error))
        raise


def _install_update(
    state: TerminalState,
    drive: UpdateDrive,
    header: ManifestHeader,
    manifest: Manifest,
    progress: ProgressCallback,
) -> bool:
    """Write the update in one transaction of the store. Return False if it is already installed."""
    store = state.store
    store.checkpoint_wal()  # An update that was killed may have left a large write-ahead log.
    with store.open_transaction():
        identity = store.get_identity()
        min_generation = identity.desktop_certificate.generation
        installed = store.get_installed_update()
        plan = plan_update(header, manifest, identity.secret_keys, min_generation, installed)
        if plan is None:
            return False
        envelope = plan.envelope
        if envelope.acknowledged_position:  # Prune first, because a full disk needs the space.
            state.audit_log.prune_entries(envelope.acknowledged_position)
        _check_free_space(state, drive, plan)
        problems = install_chunks(store, plan, _iter_chunks(drive, plan, progress))
        update = InstalledUpdate(header, envelope.groups)
        store.set_installed_update(update, problems, envelope.resolved_subject_ids)
    logger.info("applied update %d", header.metadata.serial)
    return True


def _reconcile_installed_update(state: TerminalState) -> bool:
    """Run the steps that follow the store's commit. Return False if they have already run."""
    store = state.store
    installed = store.get_installed_update()
    resolved_subject_ids = store.get_unfinished_resolved_ids()
    if installed is None or resolved_subject_ids is None:
        return False
    state.reconcile_history(resolved_subject_ids)
    state.audit_log.record_applied_update(installed.header.metadata.id)
    with store.open_transaction():
        if store.get_installed_update() == installed:  # Another process may have installed one.
            store.mark_update_finished()
    store.checkpoint_wal()
    state.history.checkpoint_wal()
    return True


def _check_free_space(state: TerminalState, drive: UpdateDrive, plan: UpdatePlan) -> None:
    update_bytes = sum(chunk.size_bytes for chunk in plan.chunks.values())
    if update_bytes > drive.limits.max_update_bytes:
        raise DriveLimitError("the update", drive.limits.max_update_bytes)
    required_bytes = 2 * update_bytes  # once in the write-ahead log, and once in the store
    free_bytes = state.get_free_bytes()
    if required_bytes > free_bytes:
        raise InsufficientSpaceError(required_bytes=required_bytes, free_bytes=free_bytes)


def _iter_chunks(
    drive: UpdateDrive, plan: UpdatePlan, progress: ProgressCallback
) -> Iterator[UpdateChunk]:
    for completed_count, (chunk_index, descriptor) in enumerate(plan.chunks.items()):
        progress(completed_count / len(plan.chunks))
        logger.debug("reading chunk %d of %d bytes", chunk_index, descriptor.size_bytes)
        file_name = get_update_chunk_name(descriptor.digest)
        yield plan.open_chunk(chunk_index, drive.read_chunk(file_name))


def _record_rejection(state: TerminalState, error: UpdateRejectedError) -> None:
    logger.warning("refused an update: %s", error.code)
    state.store.checkpoint_wal()  # The rolled-back pages still occupy the write-ahead log.
    with state.history.open_transaction():
        state.audit_log.append_entry("update", "refused", note=str(error))


def _collect_problems(state: TerminalState, result: UpdateResult) -> None:
    """Run the integrity scan, and add the store's problems to `result`."""
    store = state.store
    scan_user_records(state)
    delete_corrupt_enrolments(state)
    result.corrupt_user_count = len(state.history.list_corrupt_subject_ids())
    result.problems = store.get_update_problems()
    result.unsupported_user_names = [
        store.get_user_name(subject_id) or "" for subject_id in store.list_unsupported_subject_ids()
    ]
    if result.unsupported_user_names:
        logger.warning("models that need a newer release: %d", len(result.unsupported_user_names))


def _write_response(
    state: TerminalState, drive: UpdateDrive, header: ManifestHeader | None, result: UpdateResult
) -> None:
    """Write a pairing request, a receipt or both. `header` is None if it failed verification."""
    error = result.rejection_error
    if isinstance(error, TerminalNotApprovedError | RetiredKeyError):
        with contextlib.suppress(OSError):  # A desktop restored from a backup may need it again.
            _write_pairing_request(drive, state.store.get_identity())
    if header is None or isinstance(error, TerminalNotApprovedError | TerminalRevokedError):
        return
    problems = [*result.problems, str(error)] if error else result.problems
    result.has_receipt, result.receipt_problem = write_receipt(state, drive, header, problems)


def _write_pairing_request(drive: UpdateDrive, identity: TerminalIdentity) -> None:
    request = sign_pairing_request(identity.name, identity.root_key, identity.secret_keys)
    drive.write_pairing_request(identity.secret_keys.public_keys.fingerprint, request)
