"""A site's identity: an Ed25519 key, and a certificate for it that the roster lists.

There is no certificate authority. The same key opens TLS connections and signs digests. The
certificate also names the site's key for masks, which is derived from it.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.x509.oid import NameOID

from dsmeans.errors import InputError
from dsmeans.node.config.private import read_secret, write_secret
from dsmeans.protocol.keys import KEY_BYTES, Keyring, private_key

# A peer with a slow clock should be told about its clock, not about a certificate from the future.
BACKDATING = timedelta(days=30)
# Keeps a digest's signature from ever passing as the signature of a handshake or a certificate.
SIGNING_CONTEXT = b"dsmeans digest 1\0"
_MASK_KEY = "urn:dsmeans:x25519:"


class Certificate:
    """A roster certificate. It can vouch for its own key and for no other."""

    def __init__(self, pem: str) -> None:
        try:
            parsed = x509.load_pem_x509_certificate(pem.encode())
            constraints = parsed.extensions.get_extension_for_class(x509.BasicConstraints).value
        except (ValueError, x509.ExtensionNotFound):
            raise InputError("the certificate is damaged, or not from `dsmeans join`") from None
        key = parsed.public_key()
        if constraints.ca or not isinstance(key, Ed25519PublicKey):
            raise InputError("the certificate must hold an Ed25519 key and must not be a CA")
        self.key = key
        self.mask_key = _mask_key(parsed)
        self.der = parsed.public_bytes(serialization.Encoding.DER)
        self.expires = parsed.not_valid_after_utc
        self.fingerprint = parsed.fingerprint(hashes.SHA256()).hex()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Certificate) and self.der == other.der

    def has_expired(self, now: float) -> bool:
        return now > self.expires.timestamp()


def _mask_key(certificate: x509.Certificate) -> bytes | None:
    """None in a certificate of version 0.1."""
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for name in extension.value.get_values_for_type(x509.UniformResourceIdentifier):
                if found := re.fullmatch(f"{_MASK_KEY}([0-9a-f]{{{2 * KEY_BYTES}}})", name):
                    return bytes.fromhex(found[1])
    return None


def mask_keys(roster: Mapping[str, Certificate]) -> dict[str, bytes]:
    return {name: key for name, certificate in roster.items() if (key := certificate.mask_key)}


def keyring(key: Ed25519PrivateKey, roster: Mapping[str, Certificate]) -> Keyring:
    return Keyring(private_key(key.private_bytes_raw()), mask_keys(roster))


class Signer:
    """Signs as this site, and verifies against a roster that may be replaced at any time."""

    def __init__(self, key: Ed25519PrivateKey, roster: Mapping[str, Certificate]) -> None:
        self._key = key
        self.roster = roster

    def sign(self, data: bytes) -> bytes:
        return self._key.sign(SIGNING_CONTEXT + data)

    def verify(self, site: str, data: bytes, signature: bytes) -> bool:
        try:
            self.roster[site].key.verify(signature, SIGNING_CONTEXT + data)
        except (KeyError, InvalidSignature):
            return False
        return True


def create_key(path: Path) -> Ed25519PrivateKey:
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_secret(path, pem)
    return key


def load_key(path: Path) -> Ed25519PrivateKey:
    pem = read_secret(path)
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not a key made by `dsmeans join`")
    return key


def issue_certificate(key: Ed25519PrivateKey, name: str, expires: datetime) -> str:
    """A self-signed certificate, as PEM."""
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    mask_key = private_key(key.private_bytes_raw()).public_key().public_bytes_raw()
    names = x509.SubjectAlternativeName(
        [x509.UniformResourceIdentifier(_MASK_KEY + mask_key.hex())]
    )
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - BACKDATING)
        .not_valid_after(expires)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(names, critical=False)
        .sign(key, algorithm=None)
    )
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
