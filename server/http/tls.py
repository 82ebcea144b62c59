"""TLS for HTTP: with the user's certificate, or with one that the state folder keeps."""

import hashlib
import ipaddress
import ssl
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cladon.protocol.errors import InputError
from cladon.protocol.files import write_private

CERTIFICATE, KEY = "tls-certificate.pem", "tls-key.pem"


def context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{certificate} and {key or 'the key in it'} must be a certificate and its unencrypted"
            f" key, as PEM: {error.strerror}."
        ) from None
    return tls


def own_certificate(
    folder: Path, names: Collection[str], *, renew: bool
) -> tuple[ssl.SSLContext, str]:
    """The folder's self-signed certificate, and the fingerprint by which clients know it."""
    if renew or not (folder / CERTIFICATE).exists():
        _make(folder, names)
    tls = context(folder / CERTIFICATE, folder / KEY)
    certificate = ssl.PEM_cert_to_DER_cert((folder / CERTIFICATE).read_text())
    return tls, hashlib.sha256(certificate).hexdigest()


def _make(folder: Path, names: Collection[str]) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    def alternative(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name.encode("idna").decode())

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Cladon coordinator")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName(map(alternative, names)), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_private(folder / KEY, secret.decode())
    write_private(folder / CERTIFICATE, certificate.public_bytes(pem).decode())
