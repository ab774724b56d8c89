"""The store key, which systemd-creds keeps sealed to this computer."""

import os
import secrets
from pathlib import Path

from edge.appliance.errors import KeySealingError, SealedKeyMissingError
from edge.appliance.system import (
    SEALED_KEY_PATH,
    STATE_DIRECTORY,
    STORE_KEY_NAME,
    is_paired,
    run_program,
)
from edge.common.files import is_existing_path, write_file_atomically

TPM_DEVICE = Path("/dev/tpmrm0")
_KEY_BYTES = 32
_REINSTALL_REMEDY = "run `sudo padsign-edge uninstall --erase`, install, and pair again"


def unseal_store_key() -> bytes:
    """Return the key. Inside one of padsign's units, systemd has already decrypted it."""
    if credentials_directory := os.environ.get("CREDENTIALS_DIRECTORY"):
        credential_path = Path(credentials_directory, STORE_KEY_NAME)
        if is_existing_path(credential_path):
            return credential_path.read_bytes()
    remedy = (
        "the store key decrypts only with the TPM and the machine id that it was sealed with. "
        f"If those are lost, {_REINSTALL_REMEDY}"
    )
    arguments = ("decrypt", f"--name={STORE_KEY_NAME}", SEALED_KEY_PATH, "-")
    return run_program("systemd-creds", *arguments, remedy=remedy)


def ensure_store_key(*, use_tpm: bool) -> str:
    """Generate and seal the key unless it exists, and return a description of the outcome.

    If the terminal was paired before it became an appliance, its plaintext key is sealed and
    then deleted.
    """
    plaintext_path = STATE_DIRECTORY / STORE_KEY_NAME
    if is_existing_path(SEALED_KEY_PATH):
        outcome = "kept"
    elif is_paired() and not is_existing_path(plaintext_path):
        raise SealedKeyMissingError(state_directory=STATE_DIRECTORY, key_path=SEALED_KEY_PATH)
    else:
        if is_existing_path(plaintext_path):
            key = plaintext_path.read_bytes()
        else:
            key = secrets.token_bytes(_KEY_BYTES)
        bind_to_tpm = use_tpm and is_existing_path(TPM_DEVICE)
        _seal_key(key, bind_to_tpm=bind_to_tpm)
        outcome = "bound to the TPM" if bind_to_tpm else "kept on this disk, with no TPM"
    if is_existing_path(plaintext_path) and plaintext_path.read_bytes() == unseal_store_key():
        plaintext_path.unlink()
    return outcome


def _seal_key(key: bytes, *, bind_to_tpm: bool) -> None:
    if bind_to_tpm:
        # No firmware or kernel extends PCR 23. systemd 252 cannot unseal a key with no PCR.
        key_options = ["--with-key=host+tpm2", "--tpm2-pcrs=23"]
        remedy = "to use the TPM, `apt install tpm2-tools`; to do without, install with --no-tpm"
    else:
        key_options = ["--with-key=host"]
        remedy = "padsign needs systemd 250 or later, and free space on the disk"
    arguments = (f"--name={STORE_KEY_NAME}", "-", "-")
    sealed_key = run_program(
        "systemd-creds", "encrypt", *key_options, *arguments, stdin_bytes=key, remedy=remedy
    )
    unsealed_key = run_program(
        "systemd-creds", "decrypt", *arguments, stdin_bytes=sealed_key, remedy=remedy
    )
    if unsealed_key != key:
        raise KeySealingError(remedy)
    os.sync()  # The file is useless unless the host's secret and the machine id are on disk too.
    write_file_atomically(SEALED_KEY_PATH, sealed_key)
