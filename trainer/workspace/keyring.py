"""The fleet's keys: creation, rotation of the online signing key, and export of the root key."""

import copy
import hmac
import logging
import time
from pathlib import Path

import msgspec

from edge.common.crypto import (
    KEY_BYTES,
    SecretKeys,
    compute_fingerprint,
    derive_verifying_key,
    generate_key,
)
from edge.common.files import (
    is_directory,
    is_existing_path,
    is_regular_file,
    read_bounded_file,
    write_file_atomically,
)
from edge.errors import FormatError
from edge.protocol.manifest import FleetKey
from trainer.workspace.database import Workspace
from trainer.workspace.errors import (
    RootKeyDestinationError,
    RootKeyMismatchError,
    RootKeyMissingError,
)
from trainer.workspace.pushes import delete_pushes

logger = logging.getLogger(__name__)

ROOT_KEY_FILE = "root.key"  # outside the database, because only key rotation reads it
KEYRING_METADATA_KEY = "keys"
_TAG_BYTES = 16


class Keyring(msgspec.Struct, frozen=True):
    current_key: FleetKey = msgspec.field(name="current")
    # They authenticate tombstones. They never change, so every backup has them.
    recovery_keys: SecretKeys = msgspec.field(name="lifelong")
    # By generation. Audit details are encrypted to them.
    retired_keys: dict[int, SecretKeys] = msgspec.field(name="retired", default_factory=dict)
    # An older generation may be compromised, so recovery ignores what it signed.
    min_trusted_generation: int = msgspec.field(name="trusted_from", default=0)
    # The highest on any USB drive. If it exceeds the current one, this workspace is from a backup.
    max_seen_generation: int = msgspec.field(name="newest_seen", default=0)
    # The workspace was restored, and not every terminal has confirmed an update since.
    is_recovering: bool = msgspec.field(name="catching_up", default=False)

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.current_key.root_key)

    @property
    def is_current_key_superseded(self) -> bool:
        return self.max_seen_generation > self.current_key.generation

    @property
    def id_key(self) -> bytes:
        """The key of the id hashes that terminals get. It reveals nothing about the other tags."""
        return self._compute_mac(b"fleet ids\0")

    def get_secret_keys(self, generation: int) -> SecretKeys | None:
        if generation == self.current_key.generation:
            return self.current_key.secret_keys
        return self.retired_keys.get(generation)

    def compute_tombstone_tag(self, subject_id: bytes) -> bytes:
        return self._compute_mac(b"tombstone\0" + subject_id)[:_TAG_BYTES]

    def compute_name_tag(self, user_name: str) -> bytes:
        """Return the keyed hash by which an id is recognised without being stored."""
        return self._compute_mac(b"name\0" + user_name.encode())[:_TAG_BYTES]

    def _compute_mac(self, message: bytes) -> bytes:
        return hmac.digest(self.recovery_keys.signing_key, message, "sha256")


def get_keyring(workspace: Workspace) -> Keyring:
    return workspace.get_required_metadata(KEYRING_METADATA_KEY, Keyring)


def save_keyring(workspace: Workspace, keyring: Keyring) -> None:
    workspace.set_metadata(KEYRING_METADATA_KEY, keyring)


def initialise_workspace(directory: Path) -> bool:
    """Create a workspace and its keys. Return False, and change nothing, if there is one."""
    with Workspace(directory, create=True) as workspace, workspace.open_transaction():
        if workspace.get_metadata(KEYRING_METADATA_KEY, Keyring):
            return False
        root_key_path = directory / ROOT_KEY_FILE
        if not is_existing_path(root_key_path):  # never overwritten: terminals may have pinned it
            write_file_atomically(root_key_path, generate_key())
        key = FleetKey.from_root_secret(_read_root_key(root_key_path), _get_next_generation(0))
        save_keyring(workspace, Keyring(key, SecretKeys.generate_random()))
    logger.info("created a workspace")
    return True


def rotate_signing_key(
    workspace: Workspace, root_key_path: Path | None = None, *, distrust_old_keys: bool = True
) -> None:
    """Certify a new online signing key. A terminal that has seen it refuses the old ones.

    Only a workspace that is recovering from its own later updates keeps trusting the old keys.
    """
    with workspace.open_transaction():
        keyring = get_keyring(workspace)
        root_secret = _read_fleet_root_key(
            keyring, root_key_path or workspace.directory / ROOT_KEY_FILE
        )
        old_key = keyring.current_key
        generation = _get_next_generation(max(old_key.generation, keyring.max_seen_generation))
        min_trusted_generation = generation if distrust_old_keys else keyring.min_trusted_generation
        new_keyring = copy.replace(
            keyring,
            current_key=FleetKey.from_root_secret(root_secret, generation),
            retired_keys=keyring.retired_keys | {old_key.generation: old_key.secret_keys},
            min_trusted_generation=min_trusted_generation,
        )
        save_keyring(workspace, new_keyring)
        delete_pushes(workspace)  # A full snapshot undoes what a compromised key may have signed.
    logger.info("rotated the online signing key to generation %d", generation)


def set_recovering(workspace: Workspace, is_recovering: bool) -> None:
    """While it is recovering, a workspace trusts what any of its keys signed."""
    save_keyring(workspace, copy.replace(get_keyring(workspace), is_recovering=is_recovering))


def has_root_key(workspace: Workspace) -> bool:
    return is_existing_path(workspace.directory / ROOT_KEY_FILE)


def move_root_key(workspace: Workspace, destination: Path) -> Path:
    """Write the root key to `destination`, read it back, and only then delete the original.

    `destination` is a directory or a .key file. Return the path of the file.
    """
    source_path = workspace.directory / ROOT_KEY_FILE
    root_secret = _read_fleet_root_key(get_keyring(workspace), source_path)
    if not (is_directory(destination) or destination.suffix == ".key"):
        raise RootKeyDestinationError(
            f"{destination} is not a directory", "mount it, or name a file that ends in .key"
        )
    destination_path = _get_key_file_path(destination)
    if destination_path.resolve().is_relative_to(workspace.directory.resolve()):
        raise RootKeyDestinationError(
            f"{destination_path} is inside the workspace", "name a path on a removable disk"
        )
    if not is_existing_path(destination_path):
        write_file_atomically(destination_path, root_secret)
    is_verified = (
        is_regular_file(destination_path)
        and destination_path.stat().st_size == len(root_secret)
        and destination_path.read_bytes() == root_secret
    )
    if not is_verified:
        raise RootKeyDestinationError(f"{destination_path} holds something else", "name a new file")
    source_path.unlink()
    logger.info("moved the root key out of the workspace")
    return destination_path


def _get_next_generation(previous_generation: int) -> int:
    """The clock can only raise it, so that a restored workspace passes keys that it never saw."""
    return max(previous_generation + 1, time.time_ns() // 1000)


def _get_key_file_path(path: Path) -> Path:
    return path / ROOT_KEY_FILE if is_directory(path) else path


def _read_fleet_root_key(keyring: Keyring, path: Path) -> bytes:
    """Read the root key from the file or directory `path`, and check that it is this fleet's."""
    path = _get_key_file_path(path)
    if not is_existing_path(path):
        raise RootKeyMissingError(
            f"the root key is not at {path}",
            "mount the disk that it was moved to, and give `padsign keys rotate` its path with "
            "--root",
        )
    root_secret = _read_root_key(path)
    if derive_verifying_key(root_secret) != keyring.current_key.root_key:
        raise RootKeyMismatchError(
            f"{path} is another fleet's root key", f"name that of {keyring.fingerprint}"
        )
    return root_secret


def _read_root_key(path: Path) -> bytes:
    if path.stat().st_size != KEY_BYTES:
        raise FormatError(f"{path} is not a padsign key", f"name the file {ROOT_KEY_FILE}")
    return read_bounded_file(path, KEY_BYTES)
