"""Whether the last USB drive and each terminal have every change, derived from stored state alone.

Changes to users have revisions. Everything else in an update is compared by digest with what the
pushes recorded. No user's record is read, so the administration UI can poll it.
"""

from dataclasses import dataclass

import msgspec

from edge.common.crypto import compute_digest
from trainer.fleet import enrolments, restore_review
from trainer.fleet.supervisors import get_supervisors
from trainer.workspace import terminals
from trainer.workspace.change_log import has_changes
from trainer.workspace.database import FLEET_ID_CHANNEL, TOMBSTONE_CHANNEL, Workspace
from trainer.workspace.erasures import get_legal_holds, list_unfinished_erasures
from trainer.workspace.keyring import get_keyring
from trainer.workspace.models import count_untrained_users
from trainer.workspace.pushes import find_push_id
from trainer.workspace.supervisors import SupervisorRecord
from trainer.workspace.terminals import TerminalRecord

_ATTEMPTED_PUSH_KEY = "attempted push"
_COMPLETED_PUSH_KEY = "completed push"


class PartVersion(msgspec.Struct, frozen=True, array_like=True):
    digest: bytes
    first_serial: int  # Every push since this one had the same digest.


class TerminalContents(msgspec.Struct, frozen=True, array_like=True):
    parts: dict[str, PartVersion]  # by the name that `padsign fleet` shows
    base_revision: int  # The update need not hold the changes up to this revision.
    resolved_enrolments: frozenset[bytes]


class PushContents(msgspec.Struct, frozen=True):
    revision: int
    holds_digest: bytes
    reviewed_serial: int  # A terminal with a later push that the desktop did not make refuses it.
    terminals: dict[str, TerminalContents]  # by fingerprint


class CompletedPush(msgspec.Struct, frozen=True):
    serial: int
    id: bytes
    path: str
    contents: PushContents


@dataclass(frozen=True, slots=True)
class TerminalBacklog:
    """What a terminal lacks, according to its last receipt."""

    has_user_changes: bool  # erasures included
    missing_parts: list[str]
    has_rejections: bool  # It rejected an update, a model or the settings.

    @property
    def needs_update(self) -> bool:
        return self.has_user_changes or bool(self.missing_parts)

    @property
    def is_empty(self) -> bool:
        return not (self.needs_update or self.has_rejections)


@dataclass(frozen=True, slots=True)
class DeliveryStatus:
    update: int | None  # the serial of the last completed push, if one is recorded
    path: str | None  # where that push was written
    is_drive_current: bool  # A push now would add nothing to that one.
    untrained_count: int
    unfinished_erasure_count: int
    backlogs: dict[str, TerminalBacklog]  # of the active terminals, by fingerprint


def describe_push(
    workspace: Workspace, active_terminals: list[TerminalRecord], serial: int
) -> PushContents:
    """Describe what a push with `serial` would write for `active_terminals`."""
    workspace.require_transaction()
    previous_push = workspace.get_metadata(_ATTEMPTED_PUSH_KEY, PushContents)
    previous_contents = previous_push.terminals if previous_push else {}
    settings_digest = _compute_digest(workspace.get_settings())
    revocations_digest = _compute_digest(sorted(terminals.list_revoked_fingerprints(workspace)))
    supervisors = get_supervisors(workspace)
    supervisor_digests = {
        groups: _compute_supervisors_digest(supervisors, groups)
        for groups in {terminal.groups for terminal in active_terminals}
    }
    contents = {}
    for terminal in active_terminals:
        fingerprint = terminal.keys.fingerprint
        part_digests = {
            "groups": _compute_digest((terminal.groups, terminal.group_change_serial)),
            "settings": settings_digest,
            "supervisors": supervisor_digests[terminal.groups],
            "revocations": revocations_digest,
        }
        resolved_subject_ids = enrolments.list_resolved_subject_ids(workspace, terminal)
        contents[fingerprint] = TerminalContents(
            parts=_assign_part_versions(part_digests, previous_contents.get(fingerprint), serial),
            base_revision=terminals.get_installed_revision(workspace, terminal),
            resolved_enrolments=frozenset(resolved_subject_ids),
        )
    holds_digest = _compute_digest(sorted(get_legal_holds(workspace)))
    reviewed_serial = restore_review.get_push_history(workspace).reviewed_serial
    return PushContents(workspace.get_revision(), holds_digest, reviewed_serial, contents)


def _compute_supervisors_digest(
    supervisors: dict[str, SupervisorRecord], groups: tuple[str, ...]
) -> bytes:
    authorised_codes = [
        (name, supervisor.code_fingerprint)
        for name, supervisor in supervisors.items()
        if supervisor.is_authorised_for(groups)
    ]
    return _compute_digest(authorised_codes)


def _assign_part_versions(
    part_digests: dict[str, bytes], previous_contents: TerminalContents | None, serial: int
) -> dict[str, PartVersion]:
    """An unchanged part keeps its previous version. Any other starts at `serial`."""
    previous_versions = previous_contents.parts if previous_contents else {}
    versions = {}
    for name, digest in part_digests.items():
        previous_version = previous_versions.get(name)
        if previous_version and previous_version.digest == digest:
            versions[name] = previous_version
        else:
            versions[name] = PartVersion(digest, serial)
    return versions


def record_attempt(workspace: Workspace, contents: PushContents) -> None:
    """It must precede the manifest's write: a terminal may install a push that then fails."""
    with workspace.open_transaction():
        workspace.set_metadata(_ATTEMPTED_PUSH_KEY, contents)


def record_completion(workspace: Workspace, push: CompletedPush) -> None:
    with workspace.open_transaction():
        workspace.set_metadata(_COMPLETED_PUSH_KEY, push)


def get_delivery_status(workspace: Workspace) -> DeliveryStatus:
    workspace.require_transaction()
    active_terminals = terminals.list_active_terminals(workspace)
    next_contents = describe_push(workspace, active_terminals, workspace.get_serial() + 1)
    last_push = workspace.get_metadata(_COMPLETED_PUSH_KEY, CompletedPush)
    is_drive_current = (
        last_push is not None
        and _is_installable(workspace, last_push)
        and _has_contents(last_push.contents, next_contents)
    )
    unfinished_count = len(list_unfinished_erasures(workspace))
    backlogs = {}
    for terminal in active_terminals:
        fingerprint = terminal.keys.fingerprint
        contents = next_contents.terminals[fingerprint]
        backlogs[fingerprint] = _get_backlog(workspace, terminal, contents, unfinished_count)
    return DeliveryStatus(
        update=last_push.serial if last_push else None,
        path=last_push.path if last_push else None,
        is_drive_current=is_drive_current,
        untrained_count=count_untrained_users(workspace),
        unfinished_erasure_count=unfinished_count,
        backlogs=backlogs,
    )


def _is_installable(workspace: Workspace, push: CompletedPush) -> bool:
    """Return False after a key rotation or a restore, and once a later push is known."""
    return (
        find_push_id(workspace, push.serial) == push.id
        and not get_keyring(workspace).is_current_key_superseded
        and restore_review.get_push_history(workspace).review is None
    )


def _has_contents(written: PushContents, required: PushContents) -> bool:
    return (
        written.revision == required.revision
        and written.holds_digest == required.holds_digest
        and written.reviewed_serial == required.reviewed_serial
        and written.terminals.keys() == required.terminals.keys()
        and all(
            _has_terminal_contents(written.terminals[fingerprint], contents)
            for fingerprint, contents in required.terminals.items()
        )
    )


def _has_terminal_contents(written: TerminalContents, required: TerminalContents) -> bool:
    return (
        written.parts == required.parts
        and written.base_revision <= required.base_revision
        and written.resolved_enrolments >= required.resolved_enrolments
    )


def _get_backlog(
    workspace: Workspace,
    terminal: TerminalRecord,
    contents: TerminalContents,
    unfinished_erasure_count: int,
) -> TerminalBacklog:
    report = terminal.status_report
    erasure_revision = terminals.get_erasure_revision(workspace, terminal)
    has_user_changes = (
        unfinished_erasure_count > 0
        or has_changes(workspace, TOMBSTONE_CHANNEL, erasure_revision)
        or any(has_changes(workspace, group, contents.base_revision) for group in terminal.groups)
    )
    return TerminalBacklog(
        has_user_changes=has_user_changes,
        missing_parts=_list_missing_parts(workspace, terminal, contents),
        has_rejections=bool(report and (report.problems or report.unsupported_subject_ids)),
    )


def _list_missing_parts(
    workspace: Workspace, terminal: TerminalRecord, contents: TerminalContents
) -> list[str]:
    update = terminal.installed_update
    report = terminal.status_report
    if not (update and report and terminals.has_installed_known_update(workspace, terminal)):
        return ["a full update"]
    names = [name for name, part in contents.parts.items() if part.first_serial > update.serial]
    # A terminal keeps its own enrolment for as long as it cannot run the desktop's model.
    if contents.resolved_enrolments.difference(report.unsupported_subject_ids):
        names.append("enrolment decisions")
    if has_changes(workspace, FLEET_ID_CHANNEL, update.revision):
        names.append("the list of enrolled ids")
    return names


def _compute_digest(value: object) -> bytes:
    return compute_digest(msgspec.msgpack.encode(value, order="deterministic"))[:16]
