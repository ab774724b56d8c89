"""Backup and restore. A backup is a zip of `age` files, which other tools can open.

The passphrase encrypts a key that is generated for the backup. That key encrypts the files, as
streams.
"""

import hashlib
import logging
import re
import shutil
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyrage

from edge.common.files import (
    TEMPORARY_NAME_PATTERN,
    is_directory,
    is_existing_path,
    open_atomic_writer,
)
from edge.common.output_files import OutputFile
from edge.errors import FormatError, InvalidArgumentError, PadsignError
from trainer.fleet import backup_history, restore_review
from trainer.fleet.collect import acquire_drive_lock
from trainer.fleet.errors import (
    BackupNotReplacedError,
    BackupWriteError,
    RestoreDirectoryNotEmptyError,
    WrongPassphraseError,
)
from trainer.workspace import keyring, pushes, snapshots
from trainer.workspace.database import Workspace

logger = logging.getLogger(__name__)

BACKUP_FORMAT = 2
MIN_PASSPHRASE_CHARACTERS = 12
_COMMENT_PREFIX = b"padsign backup "  # The format number follows it.
_KEY_MEMBER_NAME = "key.age"
_FINGERPRINT_MEMBER_NAME = "fleet"  # unencrypted; since format 2
_MAX_HEADER_MEMBER_BYTES = 4096
_RESTORE_SERIAL_INCREMENT = 1_000_000  # more than the number of pushes since any backup
_WORKSPACE_FILE_PATTERN = re.compile(
    rf"{re.escape(Workspace.FILE_NAME)}(-wal|-shm|-journal)?|{re.escape(keyring.ROOT_KEY_FILE)}|"
    + TEMPORARY_NAME_PATTERN
)


@dataclass(frozen=True, slots=True)
class _BackupHeader:
    """The part of a backup that can be read without the passphrase."""

    encrypted_key: bytes
    fleet_fingerprint: str | None  # None in format 1

    @property
    def backup_id(self) -> bytes:
        """It is unique in both formats, because each backup has a new key."""
        return hashlib.sha256(self.encrypted_key).digest()[:16]


def create_backup(workspace: Workspace, path: Path, passphrase: str) -> bool:
    """Write a backup to `path`. Return whether it includes the root key."""
    if len(passphrase) < MIN_PASSPHRASE_CHARACTERS:
        raise InvalidArgumentError(
            "the passphrase is too short", f"use {MIN_PASSPHRASE_CHARACTERS} characters or more"
        )
    if path.resolve().is_relative_to(workspace.directory.resolve()):
        raise InvalidArgumentError(f"{path} is inside the workspace", "name a path on another disk")
    fleet_fingerprint = keyring.get_keyring(workspace).fingerprint
    with acquire_drive_lock(workspace):
        output_file = OutputFile(
            path,
            is_own_output=partial(_is_earlier_backup, workspace, passphrase),
            exists_cause="exists and is no padsign backup",
            exists_remedy="name a new file",
        )
        identity = pyrage.x25519.Identity.generate()
        encrypted_key = pyrage.passphrase.encrypt(
            str(identity).encode(), _normalise_passphrase(passphrase)
        )
        header = _BackupHeader(encrypted_key, fleet_fingerprint)
        backup_history.record_backup(workspace, header.backup_id)
        has_root_key = keyring.has_root_key(workspace)
        try:
            with (
                snapshots.create_snapshot_file(workspace) as snapshot_path,
                output_file.open_atomic() as file,
                zipfile.ZipFile(file, "w") as archive,
            ):
                snapshots.write_snapshot(workspace, snapshot_path)
                archive.comment = _COMMENT_PREFIX + str(BACKUP_FORMAT).encode()
                # A ZipInfo has a fixed date. A zip cannot hold a clock's date before 1980.
                archive.writestr(zipfile.ZipInfo(_KEY_MEMBER_NAME), encrypted_key)
                archive.writestr(zipfile.ZipInfo(_FINGERPRINT_MEMBER_NAME), fleet_fingerprint)
                _encrypt_member(archive, Workspace.FILE_NAME, snapshot_path, identity)
                if has_root_key:
                    root_key_path = workspace.directory / keyring.ROOT_KEY_FILE
                    _encrypt_member(archive, keyring.ROOT_KEY_FILE, root_key_path, identity)
        except pyrage.EncryptError as error:
            raise BackupWriteError(f"{path} was not written ({error})", "check the disk") from None
    logger.info("wrote a backup")
    return has_root_key


def _encrypt_member(
    archive: zipfile.ZipFile, file_name: str, source_path: Path, identity: pyrage.x25519.Identity
) -> None:
    member_info = zipfile.ZipInfo(f"{file_name}.age")
    with (
        source_path.open("rb") as plaintext_file,
        archive.open(member_info, "w", force_zip64=True) as ciphertext_file,
    ):
        pyrage.encrypt_io(plaintext_file, ciphertext_file, [identity.to_public()])


def _is_earlier_backup(workspace: Workspace, passphrase: str, path: Path) -> bool:
    """Return False if `path` is no backup. Raise BackupNotReplacedError if it must be kept."""
    if not _is_backup(path):
        return False
    try:
        header = _read_header(path)
        if header.fleet_fingerprint is not None:
            backup_history.check_ancestry(workspace, header.fleet_fingerprint, header.backup_id)
            return True
        identity = _decrypt_identity(header.encrypted_key, passphrase)
        with snapshots.create_snapshot_file(workspace) as snapshot_path:
            with _open_archive(path) as archive, snapshot_path.open("wb") as plaintext_file:
                ciphertext_file = archive.open(f"{Workspace.FILE_NAME}.age")
                pyrage.decrypt_io(ciphertext_file, plaintext_file, [identity])
            backup_history.check_format_1_ancestry(workspace, snapshot_path, header.backup_id)
    except PadsignError as error:
        raise BackupNotReplacedError(
            f"{path} is not replaced, so name a new file: {error.cause}", error.remedy
        ) from error
    return True


def restore_backup(path: Path, directory: Path, passphrase: str) -> None:
    """Atomically create a workspace in `directory`, which must be empty or absent."""
    if is_existing_path(directory) and (not is_directory(directory) or any(directory.iterdir())):
        raise RestoreDirectoryNotEmptyError(
            f"{directory} is not empty", "move it away, or name another with --workspace"
        )
    directory = directory.resolve()
    staging_directory = directory.with_name(f".{directory.name}.restoring")
    _delete_interrupted_restore(staging_directory)
    staging_directory.mkdir(mode=0o700, parents=True)
    try:
        backup_id = _extract_backup(path, staging_directory, passphrase)
        with Workspace(staging_directory) as workspace:
            _start_recovery(workspace, backup_id)
        if is_existing_path(directory):
            directory.rmdir()
        staging_directory.rename(directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    logger.info("restored a workspace from a backup")


def _start_recovery(workspace: Workspace, backup_id: bytes) -> None:
    """Move the serial and the key generation past any that were used since the backup."""
    snapshots.enable_wal(workspace)
    with workspace.open_transaction():
        backup_history.record_restore(workspace, backup_id)
        new_serial = workspace.get_serial() + _RESTORE_SERIAL_INCREMENT
        restore_review.start_review(workspace, new_serial)
        pushes.set_serial(workspace, new_serial)
        pushes.delete_pushes(workspace)
        keyring.set_recovering(workspace, True)
    if keyring.has_root_key(workspace):
        keyring.rotate_signing_key(workspace, distrust_old_keys=False)


def _delete_interrupted_restore(staging_directory: Path) -> None:
    if not is_existing_path(staging_directory):
        return
    file_names = [path.name for path in staging_directory.iterdir()]
    if not all(map(_WORKSPACE_FILE_PATTERN.fullmatch, file_names)):
        raise RestoreDirectoryNotEmptyError(
            f"{staging_directory} holds files that `restore` did not write", "move it away"
        )
    shutil.rmtree(staging_directory)


def _extract_backup(path: Path, output_directory: Path, passphrase: str) -> bytes:
    """Return the backup's id."""
    if not _is_backup(path.resolve(strict=True)):
        raise FormatError(f"{path} is no padsign backup, or is truncated", "name a backup")
    header = _read_header(path)
    identity = _decrypt_identity(header.encrypted_key, passphrase)
    with _open_archive(path) as archive:
        file_names = [Workspace.FILE_NAME]
        if f"{keyring.ROOT_KEY_FILE}.age" in archive.namelist():
            file_names.append(keyring.ROOT_KEY_FILE)
        for file_name in file_names:
            with (
                archive.open(f"{file_name}.age") as ciphertext_file,
                open_atomic_writer(output_directory / file_name) as plaintext_file,
            ):
                pyrage.decrypt_io(ciphertext_file, plaintext_file, [identity])
    return header.backup_id


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Convert any failure to read or decrypt a member into FormatError."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, KeyError, EOFError, RuntimeError, pyrage.DecryptError) as error:
        raise FormatError(f"{path} is damaged ({error})", "use another backup") from None


def _read_header(path: Path) -> _BackupHeader:
    with _open_archive(path) as archive:
        version = archive.comment.removeprefix(_COMMENT_PREFIX)
        if version not in (b"1", str(BACKUP_FORMAT).encode()):
            raise FormatError(f"{path} is from a newer padsign", "upgrade this one")
        encrypted_key = archive.open(_KEY_MEMBER_NAME).read(_MAX_HEADER_MEMBER_BYTES)
        if version == b"1":
            return _BackupHeader(encrypted_key, None)
        fingerprint_bytes = archive.open(_FINGERPRINT_MEMBER_NAME).read(_MAX_HEADER_MEMBER_BYTES)
        return _BackupHeader(encrypted_key, fingerprint_bytes.decode(errors="replace"))


def _decrypt_identity(encrypted_key: bytes, passphrase: str) -> pyrage.x25519.Identity:
    try:
        key_bytes = pyrage.passphrase.decrypt(encrypted_key, _normalise_passphrase(passphrase))
    except pyrage.DecryptError as error:
        raise WrongPassphraseError(
            f"the passphrase does not open this backup ({error})",
            "type it again, or check PADSIGN_PASSPHRASE",
        ) from None
    return pyrage.x25519.Identity.from_str(key_bytes.decode())


def _normalise_passphrase(passphrase: str) -> str:
    return unicodedata.normalize("NFC", passphrase)


def _is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment.startswith(_COMMENT_PREFIX)
    except zipfile.BadZipFile, IsADirectoryError:
        return False
