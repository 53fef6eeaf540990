"""The secret that each two members share, and the streams of random bytes that come from it."""

from collections.abc import Callable, Mapping
from typing import Self

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

# Gives so many random bytes: `os.urandom` on a node, and a seeded source in a simulation.
Entropy = Callable[[int], bytes]

KEY_BYTES = 32


class Keyring:
    """A site's own X25519 key, and the public ones of a roster that may be replaced at any time."""

    def __init__(self, private: X25519PrivateKey, roster: Mapping[str, bytes]):
        self._private = private
        self.roster = roster
        self._secrets: dict[bytes, bytes] = {}

    @classmethod
    def for_all(cls, secrets: Mapping[str, bytes]) -> dict[str, Self]:
        """The keyrings of a whole consortium, for a simulation."""
        keys = {name: private_key(secret) for name, secret in secrets.items()}
        roster = {name: key.public_key().public_bytes_raw() for name, key in keys.items()}
        return {name: cls(key, roster) for name, key in keys.items()}

    def stream(self, peer: str, context: bytes, n_bytes: int) -> bytes:
        """Bytes that only this site and `peer` can make, and that differ with the context."""
        public = self.roster[peer]
        if public not in self._secrets:
            self._secrets[public] = self._private.exchange(
                X25519PublicKey.from_public_bytes(public)
            )
        key = _derive(self._secrets[public], b"dsmeans mask 1\0" + context)
        # Each key makes one stream, so its counter may start at zero.
        return Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor().update(bytes(n_bytes))


def private_key(secret: bytes) -> X25519PrivateKey:
    """The key for masks that belongs to a site's secret, and tells nothing about that secret."""
    return X25519PrivateKey.from_private_bytes(_derive(secret, b"dsmeans key for masks 1"))


def _derive(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(hashes.SHA256(), KEY_BYTES, salt=None, info=purpose).derive(secret)
