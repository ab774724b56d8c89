"""Keys as raw bytes, and the standard operations on them: Ed25519, HPKE, ChaCha20-Poly1305."""

import hashlib
import secrets
from typing import Annotated, Self

import msgspec
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from edge.errors import PadsignError

KEY_BYTES = 32
NONCE_BYTES = 12
_ID_BYTES = 16
_SIGNATURE_BYTES = 64
_HPKE_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)

KeyBytes = Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
Digest = KeyBytes
RandomId = Annotated[bytes, msgspec.Meta(min_length=_ID_BYTES, max_length=_ID_BYTES)]


class InvalidMessageError(PadsignError):
    """A message has a wrong signature, does not decrypt, or does not match its schema."""

    code = "invalid_message"


def generate_key() -> bytes:
    """Return a secret key for any of the three algorithms, which all accept 32 random bytes."""
    return secrets.token_bytes(KEY_BYTES)


def generate_id() -> bytes:
    """Return a random id, which discloses nothing about what it identifies."""
    return secrets.token_bytes(_ID_BYTES)


def compute_digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def compute_fingerprint(public_key: bytes) -> str:
    """Return 128 bits of SHA-256, in groups of four digits for comparison by eye."""
    return compute_digest(public_key)[:16].hex("-", 2)


def derive_verifying_key(signing_key: bytes) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(signing_key).public_key().public_bytes_raw()


def sign_message(signing_key: bytes, purpose: str, value: object) -> bytes:
    """Return a signature followed by `value` as MessagePack.

    `purpose` is signed too, so that one type of message cannot be substituted for another.
    """
    body = msgspec.msgpack.encode(value)
    private_key = Ed25519PrivateKey.from_private_bytes(signing_key)
    return private_key.sign(_encode_purpose(purpose) + body) + body


def verify_message[T](verifying_key: bytes, purpose: str, signed: bytes, value_type: type[T]) -> T:
    """Check the signature before parsing. Raise InvalidMessageError if either step fails."""
    signature = signed[:_SIGNATURE_BYTES]
    body = signed[_SIGNATURE_BYTES:]
    public_key = Ed25519PublicKey.from_public_bytes(verifying_key)
    try:
        public_key.verify(signature, _encode_purpose(purpose) + body)
    except InvalidSignature:
        raise InvalidMessageError(f"the signature on its {purpose} is wrong") from None
    return parse_message(body, purpose, value_type)


def parse_unverified_message[T](purpose: str, signed: bytes, value_type: type[T]) -> T:
    """Skip the signature check, for a message that was verified earlier or is only displayed."""
    return parse_message(signed[_SIGNATURE_BYTES:], purpose, value_type)


def parse_message[T](body: bytes, description: str, value_type: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(body, type=value_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidMessageError(f"its {description} cannot be read: {error}") from None


def _encode_purpose(purpose: str) -> bytes:
    return f"padsign {purpose}\0".encode()


class PublicKeys(msgspec.Struct, frozen=True):
    """The public keys of a terminal, or the desktop's online public keys."""

    verifying_key: KeyBytes = msgspec.field(name="verifying")
    encryption_key: KeyBytes = msgspec.field(name="encrypting")

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.verifying_key + self.encryption_key)

    def seal_message(self, purpose: str, value: object) -> bytes:
        recipient_key = X25519PublicKey.from_public_bytes(self.encryption_key)
        plaintext = msgspec.msgpack.encode(value)
        return _HPKE_SUITE.encrypt(plaintext, recipient_key, info=_encode_purpose(purpose))


class SecretKeys(msgspec.Struct, frozen=True):
    signing_key: KeyBytes = msgspec.field(name="signing")
    decryption_key: KeyBytes = msgspec.field(name="decrypting")

    @classmethod
    def generate_random(cls) -> Self:
        return cls(generate_key(), generate_key())

    @property
    def public_keys(self) -> PublicKeys:
        encryption_key = X25519PrivateKey.from_private_bytes(self.decryption_key).public_key()
        return PublicKeys(derive_verifying_key(self.signing_key), encryption_key.public_bytes_raw())

    def unseal_message[T](self, purpose: str, ciphertext: bytes, value_type: type[T]) -> T:
        """Decrypt and parse. Raise InvalidMessageError if either step fails."""
        private_key = X25519PrivateKey.from_private_bytes(self.decryption_key)
        try:
            plaintext = _HPKE_SUITE.decrypt(ciphertext, private_key, info=_encode_purpose(purpose))
        except InvalidTag:
            raise InvalidMessageError(f"its {purpose} does not decrypt") from None
        return parse_message(plaintext, purpose, value_type)


def encrypt_chunk(content_key: bytes, chunk_index: int, value: object) -> bytes:
    """`chunk_index` is the nonce. It is unique, because a `content_key` serves only one push."""
    nonce = chunk_index.to_bytes(NONCE_BYTES)
    return ChaCha20Poly1305(content_key).encrypt(nonce, msgspec.msgpack.encode(value), None)


def decrypt_chunk[T](
    content_key: bytes, chunk_index: int, ciphertext: bytes, value_type: type[T]
) -> T:
    nonce = chunk_index.to_bytes(NONCE_BYTES)
    try:
        plaintext = ChaCha20Poly1305(content_key).decrypt(nonce, ciphertext, None)
    except InvalidTag:
        raise InvalidMessageError("an update chunk does not decrypt") from None
    return parse_message(plaintext, "update chunk", value_type)
