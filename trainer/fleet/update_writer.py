"""Encrypt the changes into chunks on a USB drive, and build the manifest that lists them."""

import msgspec

from edge.common.crypto import PublicKeys, compute_digest, encrypt_chunk, generate_key
from edge.protocol.drive import UpdateDrive, get_update_chunk_name
from edge.protocol.manifest import ChunkDescriptor, Envelope, KnownPushes, Manifest
from edge.protocol.payloads import TerminalRules, UpdateChunk
from trainer.common.progress import ProgressCallback, iter_with_progress
from trainer.fleet import enrolments, restore_review
from trainer.fleet.changes import group_into_chunks, read_changes
from trainer.fleet.model_repair import is_user_corrupt
from trainer.fleet.state_summary import create_state_summary
from trainer.fleet.supervisors import get_supervisors
from trainer.workspace.change_log import count_changes
from trainer.workspace.database import FLEET_ID_CHANNEL, TOMBSTONE_CHANNEL, Workspace
from trainer.workspace.keyring import Keyring
from trainer.workspace.pushes import list_push_ids
from trainer.workspace.terminals import TerminalRecord, get_installed_revision

# A channel of the change log, or the groups of a terminal, which name the channel of its rules.
type _Channel = str | tuple[str, ...]


class UpdateWriter:
    """Writes one update. Each channel has a content key, which only its recipients get."""

    def __init__(self, workspace: Workspace, drive: UpdateDrive, keyring: Keyring) -> None:
        self.model_count = 0
        self.corrupt_user_names: list[str] = []  # No chunk is written after the first of them.
        self._workspace = workspace
        self._drive = drive
        self._keyring = keyring
        self._channel_keys: dict[_Channel, tuple[int, bytes]] = {}  # the number and the content key
        self._descriptors: list[ChunkDescriptor] = []

    def write_chunks(
        self, active_terminals: list[TerminalRecord], progress: ProgressCallback | None
    ) -> Manifest:
        workspace = self._workspace
        workspace.require_transaction()
        base_revisions = self._get_base_revisions(active_terminals)
        for groups in {terminal.groups for terminal in active_terminals}:
            self._write_chunk(groups, UpdateChunk(self._build_rules(groups)), None)
        change_count = sum(
            count_changes(workspace, channel, revision)
            for channel, revision in base_revisions.items()
        )
        changes = read_changes(workspace, self._keyring, base_revisions)
        changes = iter_with_progress(changes, change_count, "writing", "change", progress)
        for channel, revision, chunk in group_into_chunks(changes):
            self._write_chunk(channel, chunk, revision)
        return self._build_manifest(active_terminals, base_revisions)

    def _get_base_revisions(self, active_terminals: list[TerminalRecord]) -> dict[str, int]:
        """Return, for each channel, the lowest revision that a recipient has installed."""
        base_revisions: dict[str, int] = {}
        for terminal in active_terminals:
            revision = get_installed_revision(self._workspace, terminal)
            for group in terminal.groups:
                base_revisions[group] = min(revision, base_revisions.get(group, revision))
        if base_revisions:
            base_revisions[FLEET_ID_CHANNEL] = min(base_revisions.values())
        base_revisions[TOMBSTONE_CHANNEL] = 0  # A restored workspace needs all tombstones.
        return base_revisions

    def _build_rules(self, groups: tuple[str, ...]) -> TerminalRules:
        workspace = self._workspace

        def is_member(user_name: str) -> bool:
            user_row_id = workspace.find_user_row_id(user_name)
            if user_row_id is None:
                return False
            return not set(groups).isdisjoint(workspace.get_user_groups(user_row_id))

        code_digests = {
            name: supervisor.code_digest
            for name, supervisor in get_supervisors(workspace).items()
            if supervisor.is_authorised_for(groups)
        }
        settings = workspace.get_settings().filter_user_parameters(is_member)
        return TerminalRules(settings, code_digests, self._keyring.id_key)

    def _write_chunk(self, channel: _Channel, chunk: UpdateChunk, revision: int | None) -> None:
        self.corrupt_user_names += [
            user.name or "" for user in chunk.users if is_user_corrupt(user)
        ]
        if self.corrupt_user_names:
            return
        if channel not in self._channel_keys:
            self._channel_keys[channel] = (len(self._channel_keys), generate_key())
        channel_number, content_key = self._channel_keys[channel]
        ciphertext = encrypt_chunk(content_key, len(self._descriptors), chunk)
        digest = compute_digest(ciphertext)
        self._descriptors.append(ChunkDescriptor(digest, len(ciphertext), channel_number, revision))
        self._drive.write_chunk(get_update_chunk_name(digest), ciphertext)
        self.model_count += sum(1 for user in chunk.users if user.model)

    def _build_manifest(
        self, active_terminals: list[TerminalRecord], base_revisions: dict[str, int]
    ) -> Manifest:
        keyring = self._keyring
        history = restore_review.get_push_history(self._workspace)
        summary = create_state_summary(self._workspace, history.lineage)
        recovery_envelope = Envelope(
            content_keys=self._get_content_keys(TOMBSTONE_CHANNEL),
            base_revision=0,
            state_summary=msgspec.msgpack.encode(summary),
        )
        recipients: list[tuple[PublicKeys, Envelope]] = [
            (keyring.recovery_keys.public_keys, recovery_envelope)
        ]
        for terminal in active_terminals:
            recipients.append((terminal.keys, self._build_envelope(terminal, base_revisions)))
        sealed_envelopes = {
            public_keys.fingerprint: public_keys.seal_message("envelope", envelope)
            for public_keys, envelope in recipients
        }
        push_ids = list_push_ids(self._workspace)
        known_pushes = KnownPushes(
            reviewed_serial=history.reviewed_serial,
            other_ids=sorted(history.own_pushes.keys() - push_ids),
            min_generation=0 if keyring.is_recovering else keyring.min_trusted_generation,
        )
        return Manifest(push_ids, sealed_envelopes, self._descriptors, known_pushes)

    def _build_envelope(self, terminal: TerminalRecord, base_revisions: dict[str, int]) -> Envelope:
        channels = (TOMBSTONE_CHANNEL, FLEET_ID_CHANNEL, *terminal.groups)
        return Envelope(
            content_keys=self._get_content_keys(terminal.groups, *channels),
            base_revision=max(base_revisions[channel] for channel in channels),
            groups=terminal.groups,
            acknowledged_position=terminal.acknowledged_position,
            resolved_subject_ids=enrolments.list_resolved_subject_ids(self._workspace, terminal),
        )

    def _get_content_keys(self, *channels: _Channel) -> dict[int, bytes]:
        """Return the keys of those `channels` that have a chunk, by channel number."""
        return dict(
            self._channel_keys[channel] for channel in channels if channel in self._channel_keys
        )
