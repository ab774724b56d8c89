"""Read the changes since a revision from the workspace, and group them into update chunks."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from edge.protocol.locks import get_subject_locks
from edge.protocol.payloads import (
    CHUNK_BYTES,
    FleetUserId,
    Tombstone,
    UpdateChunk,
    UserRecord,
    compute_id_tag,
)
from trainer.workspace.change_log import iter_changes
from trainer.workspace.database import FLEET_ID_CHANNEL, TOMBSTONE_CHANNEL, Workspace
from trainer.workspace.enrolments import find_name_in_use
from trainer.workspace.erasures import is_erased_under_hold
from trainer.workspace.keyring import Keyring
from trainer.workspace.models import list_adapted_templates
from trainer.workspace.users import find_user_by_subject_id

_CHANGE_OVERHEAD_BYTES = 64  # the approximate size of a change without its model and templates

type _ChangeContent = UserRecord | Tombstone | FleetUserId


class ChangeRecord(NamedTuple):
    channel: str
    revision: int
    content: _ChangeContent


def read_changes(
    workspace: Workspace, keyring: Keyring, base_revisions: dict[str, int]
) -> Iterator[ChangeRecord]:
    """Yield, for each channel in `base_revisions`, the changes after its revision."""
    id_key = keyring.id_key
    content: _ChangeContent
    for channel, base_revision in base_revisions.items():
        for revision, subject_id in iter_changes(workspace, channel, base_revision):
            if channel == TOMBSTONE_CHANNEL:
                tag = keyring.compute_tombstone_tag(subject_id)
                content = Tombstone(subject_id, tag, is_erased_under_hold(workspace, subject_id))
            elif channel == FLEET_ID_CHANNEL:
                content = _read_fleet_id(workspace, id_key, subject_id)
            else:
                content = _read_user(workspace, channel, subject_id)
            yield ChangeRecord(channel, revision, content)


def _read_fleet_id(workspace: Workspace, id_key: bytes, subject_id: bytes) -> FleetUserId:
    user_name = find_name_in_use(workspace, subject_id)
    return FleetUserId(subject_id, compute_id_tag(id_key, user_name) if user_name else None)


def _read_user(workspace: Workspace, group: str, subject_id: bytes) -> UserRecord:
    """If the user has left `group`, the record holds only their current groups."""
    user = find_user_by_subject_id(workspace, subject_id)
    assert user is not None  # An erasure deletes the subject's changes.
    groups = workspace.get_user_groups(user.row_id)
    if group not in groups:
        return UserRecord(subject_id, groups)
    model = workspace.find_model(user.row_id) or b""
    templates = tuple(list_adapted_templates(workspace, user.row_id))
    locks = get_subject_locks(workspace, subject_id)
    return UserRecord(
        subject_id, groups, user.name, model, templates, locks, user.replaced_after_serial
    )


def group_into_chunks(changes: Iterator[ChangeRecord]) -> Iterator[tuple[str, int, UpdateChunk]]:
    """Yield each chunk of about CHUNK_BYTES, after its channel and its last change's revision."""
    for channel, channel_changes in groupby(changes, key=lambda change: change.channel):
        chunk = UpdateChunk()
        size_bytes = 0
        for _, revision, content in channel_changes:
            match content:
                case UserRecord():
                    chunk.users.append(content)
                    size_bytes += len(content.model) + sum(map(len, content.adapted_templates))
                case Tombstone():
                    chunk.tombstones.append(content)
                case FleetUserId():
                    chunk.fleet_ids.append(content)
            size_bytes += _CHANGE_OVERHEAD_BYTES
            if size_bytes >= CHUNK_BYTES:
                yield channel, revision, chunk
                chunk = UpdateChunk()
                size_bytes = 0
        if size_bytes:
            yield channel, revision, chunk
