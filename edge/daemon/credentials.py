"""The access tokens of the screen and of remote clients, and the TLS certificate."""

from datetime import UTC, datetime
from pathlib import Path

from edge.common.files import is_existing_path, write_file_atomically
from edge.storage.encrypted_database import ensure_secret_file

TLS_COMMON_NAME = "padsign"  # Clients pin the certificate, so this need not be the host name.


def ensure_access_token(state_directory: Path, role: str, *, renew: bool = False) -> str:
    """Return the token of `role`, which is `screen` or `till`. Create it if it is absent."""
    return ensure_secret_file(state_directory / f"{role}-token", renew=renew)


def ensure_tls_file(state_directory: Path) -> Path:
    """Return the path of the PEM file with the key and certificate. Create it if it is absent."""
    path = state_directory / "tls.pem"
    if not is_existing_path(path):
        write_file_atomically(path, _generate_self_signed_pem())
    return path


def read_tls_certificate(state_directory: Path) -> str:
    """Return the certificate as PEM, without the private key."""
    pem_text = ensure_tls_file(state_directory).read_text()
    return pem_text[pem_text.index("-----BEGIN CERTIFICATE") :]


def _generate_self_signed_pem() -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    private_key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, TLS_COMMON_NAME)])
    certificate = (
        x509.CertificateBuilder(name, name, private_key.public_key(), x509.random_serial_number())
        # The terminal's clock may be wrong, and nothing renews the certificate.
        .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(TLS_COMMON_NAME)]), critical=False)
        .sign(private_key, hashes.SHA256())
    )
    private_key_pem = private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private_key_pem + certificate.public_bytes(Encoding.PEM)
