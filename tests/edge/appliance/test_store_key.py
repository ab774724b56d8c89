"""Sealing of the store key, with a fake systemd-creds."""

import os

import pytest

from edge.appliance import store_key, system
from edge.appliance.errors import KeySealingError, SealedKeyMissingError


@pytest.fixture(autouse=True)
def recorded_arguments(tmp_path, monkeypatch):
    """The arguments of all calls to systemd-creds, whose fake reverses its input."""
    arguments = []

    def run_systemd_creds(*command, remedy, stdin_bytes=b""):
        arguments.extend(command)
        return (stdin_bytes or store_key.SEALED_KEY_PATH.read_bytes())[::-1]

    state_directory = tmp_path / "state"
    state_directory.mkdir()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))  # as in another unit
    monkeypatch.setattr(os, "sync", lambda: None)
    monkeypatch.setattr(system, "STATE_DIRECTORY", state_directory)
    monkeypatch.setattr(store_key, "STATE_DIRECTORY", state_directory)
    monkeypatch.setattr(store_key, "SEALED_KEY_PATH", tmp_path / "key")
    monkeypatch.setattr(store_key, "TPM_DEVICE", tmp_path / "tpm")
    monkeypatch.setattr(store_key, "run_program", run_systemd_creds)
    return arguments


def test_new_key_is_bound_to_tpm_and_constant_pcr(recorded_arguments):
    store_key.TPM_DEVICE.touch()

    store_key.ensure_store_key(use_tpm=True)

    assert {"--with-key=host+tpm2", "--tpm2-pcrs=23"} < set(recorded_arguments)
    assert len(store_key.unseal_store_key()) == 32


def test_existing_key_is_kept():
    store_key.ensure_store_key(use_tpm=True)
    original_key = store_key.unseal_store_key()

    assert store_key.ensure_store_key(use_tpm=True) == "kept"
    assert store_key.unseal_store_key() == original_key


def test_plaintext_key_of_paired_terminal_is_sealed_and_deleted():
    (system.STATE_DIRECTORY / "terminal.sqlite").touch()
    key = bytes(range(43))
    plaintext_path = system.STATE_DIRECTORY / "store-key"
    plaintext_path.write_bytes(key)

    store_key.ensure_store_key(use_tpm=True)

    assert store_key.unseal_store_key() == key
    assert not plaintext_path.exists()


def test_key_that_does_not_unseal_is_not_stored(monkeypatch):
    monkeypatch.setattr(store_key, "run_program", lambda *_, **__: b"another key")

    with pytest.raises(KeySealingError):
        store_key.ensure_store_key(use_tpm=True)

    assert not store_key.SEALED_KEY_PATH.exists()


def test_lost_key_of_paired_terminal_is_not_regenerated():
    (system.STATE_DIRECTORY / "terminal.sqlite").touch()

    with pytest.raises(SealedKeyMissingError):
        store_key.ensure_store_key(use_tpm=True)

    assert not store_key.SEALED_KEY_PATH.exists()
