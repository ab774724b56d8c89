"""A terminal's secret files, and databases whose values are encrypted under the store key."""

import hmac
import logging
import os
import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from edge.common.crypto import KEY_BYTES, NONCE_BYTES
from edge.common.database import Database
from edge.common.files import is_existing_path, write_file_atomically
from edge.errors import CorruptRecordError
from edge.storage.errors import SecretTooShortError, StoreKeyMissingError

logger = logging.getLogger(__name__)

STORE_KEY_FILE = "store-key"


def get_store_key_path(state_directory: Path) -> Path:
    """Return the path of the systemd credential if it exists, or else one in `state_directory`."""
    if credentials_directory := os.environ.get("CREDENTIALS_DIRECTORY"):
        credential_path = Path(credentials_directory, STORE_KEY_FILE)
        if is_existing_path(credential_path):
            return credential_path
    return state_directory / STORE_KEY_FILE


def ensure_secret_file(path: Path, *, renew: bool = False) -> str:
    """Return the random text in the private file `path`. Create it if absent, or with `renew`."""
    if renew or not is_existing_path(path):
        write_file_atomically(path, secrets.token_urlsafe(KEY_BYTES).encode())
    text = path.read_text().strip()
    if len(text) < KEY_BYTES:
        raise SecretTooShortError(path)
    return text


class EncryptedDatabase(Database):
    """A value's label is its associated data, so one user's row cannot replace another's.

    The first word of a label is the record type. The remainder may identify a user or a request.
    """

    def __init__(self, directory: Path, *, create: bool = False, dry_run: bool = False) -> None:
        super().__init__(directory, create=create, dry_run=dry_run)
        key_path = get_store_key_path(directory)
        is_new = create and not self.fetch_scalar("SELECT 1 FROM facts")
        if is_new and not is_existing_path(key_path):
            ensure_secret_file(key_path)
        store_key = key_path.read_bytes() if is_existing_path(key_path) else b""
        if len(store_key) < KEY_BYTES:
            self.sql.close()
            raise StoreKeyMissingError(directory)
        derived_keys = HKDF(SHA256(), 2 * KEY_BYTES, None, b"padsign store").derive(store_key)
        self._cipher = ChaCha20Poly1305(derived_keys[:KEY_BYTES])
        self._blind_index_key = derived_keys[KEY_BYTES:]
        self._logged_corrupt_types: set[str] = set()

    def set_cache_size(self, size_kib: int) -> None:
        self.sql.execute(f"PRAGMA cache_size = -{size_kib}")

    def set_busy_timeout(self, timeout_ms: int) -> None:
        self.sql.execute(f"PRAGMA busy_timeout = {timeout_ms}")

    def compute_blind_index(self, text: str) -> bytes:
        """Return a lookup key that does not disclose `text`."""
        return hmac.digest(self._blind_index_key, text.encode(), "sha256")[:16]

    def encode(self, label: str, value: object) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        # The nonce goes last. SQLite may leave stray copies of a long row's start, but it zeroes
        # the rest on deletion, and without the nonce the start cannot be decrypted.
        return self._cipher.encrypt(nonce, super().encode(label, value), label.encode()) + nonce

    def decode[T](self, label: str, data: bytes, value_type: type[T]) -> T:
        try:  # A corrupt column may not even hold bytes.
            nonce = data[-NONCE_BYTES:]
            plaintext = self._cipher.decrypt(nonce, data[:-NONCE_BYTES], label.encode())
        except InvalidTag, ValueError, TypeError:
            record_type = label.split()[0]
            self._log_corrupt_record(record_type)
            raise CorruptRecordError(
                f"the store at {self.directory} does not open with its key: its record "
                f"{record_type!r} is corrupt, or the key is another terminal's",
                "keep the directory, which holds the uncollected audit log, check the key, and "
                "insert a new USB drive",
            ) from None
        return super().decode(label, plaintext, value_type)

    def _log_corrupt_record(self, record_type: str) -> None:
        """Log each type once, because the daemon reads some records every few seconds."""
        if record_type not in self._logged_corrupt_types:
            self._logged_corrupt_types.add(record_type)
            logger.warning("%s has a corrupt record of type %r", self.FILE_NAME, record_type)

    def decode_if_intact[T](self, label: str, data: bytes | None, value_type: type[T]) -> T | None:
        """Return None if `data` is absent or corrupt."""
        try:
            return None if data is None else self.decode(label, data, value_type)
        except CorruptRecordError:
            return None

    def get_metadata_if_intact[T](self, name: str, value_type: type[T]) -> T | None:
        """Read a value that a later write replaces, so that its corruption blocks nothing."""
        data = self.fetch_scalar("SELECT value FROM facts WHERE name = ?", name)
        return self.decode_if_intact(name, data, value_type)
