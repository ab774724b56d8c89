"""A terminal's request to join a fleet. Anyone can write one, so approval needs its fingerprint."""

import msgspec

from edge.common.crypto import (
    KEY_BYTES,
    PublicKeys,
    SecretKeys,
    compute_fingerprint,
    sign_message,
    verify_message,
)
from edge.protocol.errors import convert_message_errors


class PairingRequest(msgspec.Struct, frozen=True):
    name: str
    fleet_fingerprint: str = msgspec.field(name="fleet")  # of the root key that the terminal pinned
    keys: PublicKeys


def sign_pairing_request(name: str, root_key: bytes, secret_keys: SecretKeys) -> bytes:
    request = PairingRequest(name, compute_fingerprint(root_key), secret_keys.public_keys)
    return request.keys.verifying_key + sign_message(secret_keys.signing_key, "request", request)


@convert_message_errors()
def verify_pairing_request(data: bytes) -> PairingRequest | None:
    """Return None if `data` has no key, or is signed by another key than the one that it names."""
    verifying_key = data[:KEY_BYTES]
    if len(verifying_key) < KEY_BYTES:
        return None
    request = verify_message(verifying_key, "request", data[KEY_BYTES:], PairingRequest)
    return request if request.keys.verifying_key == verifying_key else None
