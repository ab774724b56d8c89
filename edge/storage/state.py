"""A terminal's state directory, with the queries that span its model store and its history."""

import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any, Self

from edge.common.crypto import compute_fingerprint
from edge.common.identifiers import get_comparison_key
from edge.errors import CorruptRecordError, UnknownUserError
from edge.protocol.locks import get_subject_locks, list_active_locks
from edge.protocol.payloads import LockRecord, UserRecord
from edge.storage.audit_log import AuditLog
from edge.storage.errors import CorruptUserError
from edge.storage.history import HistoryDatabase
from edge.storage.store import ModelStore

MIN_FREE_BYTES = 16 * 1024**2  # Verification stops below this, which leaves room to prune the log.
_SUBJECTS_PER_TRANSACTION = 500


class TerminalState:
    def __init__(self, directory: Path, *, create: bool = False, dry_run: bool = False) -> None:
        self.directory = directory
        with ExitStack() as stack:
            self.store = stack.enter_context(ModelStore(directory, create=create, dry_run=dry_run))
            self.history = stack.enter_context(
                HistoryDatabase(directory, create=create, dry_run=dry_run)
            )
            self._exit_stack = stack.pop_all()
        self.audit_log = AuditLog(self.store, self.history)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def get_free_bytes(self) -> int:
        return shutil.disk_usage(self.directory).free

    def is_name_in_use(self, name: str) -> bool:
        """Return whether `name`, or an id in conflict with it, is in use here or in any group."""
        if self.store.find_subject_id(name) or self.store.find_subject_ids_by_name(name):
            return True
        local_names = map(self.get_user_name, self.history.list_enrolled_subject_ids())
        if get_comparison_key(name) in map(get_comparison_key, filter(None, local_names)):
            return True
        return bool(self.history.find_enrolled_subject_id(name))

    def is_provisional(self, subject_id: bytes) -> bool:
        """Return whether the subject was enrolled here and no update has shown the acceptance."""
        return not self.store.has_subject(subject_id)

    def get_user_name(self, subject_id: bytes | None) -> str | None:
        if not subject_id:
            return None
        if local_enrolment := self.history.get_enrolment(subject_id):
            return local_enrolment.enrolment.name
        return self.store.get_user_name(subject_id)

    def get_user(self, name: str) -> UserRecord:
        """Return the desktop's record, or the local enrolment until the desktop sends a model."""
        stored_id = self.store.find_subject_id(name)
        local_id = self.history.find_enrolled_subject_id(name)
        try:
            if user := self.store.get_user(name):
                return user
        except CorruptRecordError:
            self.store.get_identity()  # This raises if the key is wrong, which is another fault.
            raise CorruptUserError(name, stored_id or b"") from None
        if local_id and (user := self._get_local_user(name, local_id, stored_id)):
            return user
        if stored_id and self.store.get_unsupported_user(stored_id):
            raise UnknownUserError(
                f"the model of {name!r} needs a newer padsign", "upgrade it here"
            )
        raise UnknownUserError(
            f"{name!r} is not on this terminal",
            "check the id, or enrol and train them on the desktop and bring a new USB drive",
        )

    def _get_local_user(
        self, name: str, local_id: bytes, stored_id: bytes | None
    ) -> UserRecord | None:
        if not stored_id and set(self.store.find_subject_ids_by_name(name)) - {local_id}:
            raise UnknownUserError(
                f"the enrolment of {name!r} at this terminal is in conflict with another one in "
                "the fleet",
                "the administrator must accept or decline it, and push a new USB drive",
            )
        if stored_id not in (None, local_id) or self.store.get_tombstone(local_id):
            return None
        local_enrolment = self.history.get_enrolment(local_id)
        if local_enrolment and local_enrolment.enrolment.name == name:
            return UserRecord(local_id, (), name, local_enrolment.model)
        return None

    def get_subject_id(self, name: str) -> bytes:
        """Unlike `get_user`, this needs no intact model, so a supervisor can still override."""
        try:
            return self.get_user(name).subject_id
        except CorruptUserError as error:
            if self.store.get_user_name(error.subject_id) != name:
                raise
            return error.subject_id

    def list_active_locks(self, subject_id: bytes) -> list[LockRecord]:
        """Return the subject's active locks, from both the store and the history."""
        stored_locks = get_subject_locks(self.store, subject_id)
        desktop_lock_ids = {lock.id for lock in stored_locks if lock.by_desktop}
        local_locks = get_subject_locks(self.history, subject_id)
        # A local record cannot release the desktop's lock, though format 1 wrote such records.
        return list_active_locks(
            [*stored_locks, *(lock for lock in local_locks if lock.id not in desktop_lock_ids)]
        )

    def get_lock_ids(self, subject_id: bytes) -> frozenset[bytes]:
        """Return the ids of the subject's active and released locks."""
        stored_locks = get_subject_locks(self.store, subject_id)
        local_locks = get_subject_locks(self.history, subject_id)
        return frozenset(lock.id for lock in stored_locks + local_locks)

    def get_status(self) -> dict[str, Any]:
        identity = self.store.get_identity()
        installed = self.store.get_installed_update()
        settings = self.store.get_rules().settings
        last_pruned, last_written = self.audit_log.get_bounds()
        return {
            "name": identity.name,
            "fingerprint": identity.secret_keys.public_keys.fingerprint,
            "fleet_fingerprint": compute_fingerprint(identity.root_key),
            "update": self.store.get_serial(),
            "groups": list(installed.groups) if installed else [],
            "users": self.store.count_models(),
            "enrolled_here": len(self.history.list_enrolled_subject_ids()),
            "refused_models": len(self.store.list_unsupported_subject_ids()),
            "method": settings.method,
            "policy": settings.policy,
            "refresh": settings.adaptation_enabled,
            "audit_entries": last_written.number,
            "audit_unacknowledged": last_written.number - last_pruned.number,
        }

    def reconcile_history(self, resolved_subject_ids: Iterable[bytes]) -> None:
        """Delete the history that the installed update has made obsolete. It is idempotent."""
        removed_ids = self.store.list_unreconciled_subject_ids()
        for batch in batched(removed_ids, _SUBJECTS_PER_TRANSACTION, strict=False):
            with self.history.open_transaction():
                for subject_id in batch:
                    self._purge_subject(subject_id)
        with self.history.open_transaction():
            self._delete_resolved_enrolments(set(resolved_subject_ids))
            self._delete_acknowledged_locks()
        if removed_ids:
            self.history.checkpoint_wal()
            with self.store.open_transaction():
                self.store.mark_reconciled(removed_ids)

    def _delete_resolved_enrolments(self, resolved_ids: set[bytes]) -> None:
        """An enrolment stays while this release cannot run the model that replaces it."""
        local_ids = set(self.history.list_enrolled_subject_ids())
        unsupported_ids = set(self.store.list_unsupported_subject_ids())
        for subject_id in resolved_ids & (local_ids - unsupported_ids):
            self.history.delete_enrolment(subject_id)
            self._purge_subject(subject_id)

    def _delete_acknowledged_locks(self) -> None:
        for lock in self.history.list_locks():
            is_acknowledged = any(
                stored_lock.id == lock.id and stored_lock.is_released >= lock.is_released
                for stored_lock in get_subject_locks(self.store, lock.subject_id)
            )
            if is_acknowledged or self.store.get_tombstone(lock.subject_id):
                self.history.delete_lock(lock)

    def _purge_subject(self, subject_id: bytes) -> None:
        """Delete the history of a subject who was erased, or is no longer on this terminal."""
        tombstone = self.store.get_tombstone(subject_id)
        is_present = self.store.has_subject(subject_id) or self.history.get_enrolment(subject_id)
        if tombstone or not is_present:
            self.history.delete_subject_history(subject_id)
        if tombstone and not tombstone.has_legal_hold:
            self.audit_log.erase_details(subject_id)
