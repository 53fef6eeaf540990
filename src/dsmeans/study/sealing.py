"""Messages as files that only members can read, and that only their author can have made.

A message is encrypted under a key of its own, which is wrapped for each member under the secret
that it shares with the author. The author signs the whole. Nothing is drawn at random: the key is a
keyed hash of the message, so a message that is sealed again gives the same file.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from dsmeans.node.config.identity import Certificate, Signer, keyring
from dsmeans.protocol.keys import KEY_BYTES, Entropy
from dsmeans.protocol.wire.format import BadMessage, Format
from dsmeans.study.messages import MESSAGE, Message

# It is signed too, so no signature passes as that of a digest or a question.
MAGIC = b"dsmeans study\n"
NOT_A_STUDY_FILE = "it is not a file of a study"
_SIGNATURE_BYTES = 64
# Each key encrypts one message.
_NONCE = bytes(12)
_MOST_NAME_CHARACTERS = 32


class _Sealed(msgspec.Struct, array_like=True):
    author: str
    keys: dict[str, bytes]
    ciphertext: bytes


_SEALED = Format("file of a study", _Sealed, version=1)


@dataclass(frozen=True, eq=False)
class StudyFile:
    author: str
    message: Message
    data: bytes

    @property
    def name(self) -> str:
        """Only for people, as a file is known by its content. Any file system can hold it."""
        author = re.sub(r"[^A-Za-z0-9]+", "_", self.author)[:_MOST_NAME_CHARACTERS]
        return f"{author}-{self.message.label}-{file_id(self.data).hex()[:12]}.dsmeans"


def file_id(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


class Seal:
    """One member's means to make files and to open them."""

    def __init__(self, site: str, key: Ed25519PrivateKey, roster: Mapping[str, Certificate]):
        self.site, self.keys, self._signer = site, keyring(key, roster), Signer(key, roster)

    def entropy(self, purpose: str, about: bytes) -> Entropy:
        """Bytes that no one else can guess, and that are the same whenever `about` is."""
        context, n_draws = f"study {purpose}\0".encode() + hashlib.sha256(about).digest(), 0

        def draw(n_bytes: int) -> bytes:
            nonlocal n_draws
            n_draws += 1
            return self.keys.stream(self.site, context + n_draws.to_bytes(8), n_bytes)

        return draw

    def close(self, message: Message) -> StudyFile:
        plaintext = MESSAGE.encode(message)
        key = self.entropy("file key", plaintext)(KEY_BYTES)
        keys = {member: aes_key_wrap(self._shared(member), key) for member in message.plan.members}
        body = _SEALED.encode(
            _Sealed(self.site, keys, AESGCM(key).encrypt(_NONCE, plaintext, None))
        )
        return StudyFile(self.site, message, MAGIC + body + self._signer.sign(MAGIC + body))

    def open(self, data: bytes) -> StudyFile:
        """Raises BadMessage, with the reason in a user's words."""
        signed, signature = data[:-_SIGNATURE_BYTES], data[-_SIGNATURE_BYTES:]
        if not MAGIC.startswith(data[: len(MAGIC)]):
            raise BadMessage(NOT_A_STUDY_FILE)
        body = signed[len(MAGIC) :]
        try:
            sealed = _SEALED.decode(body)
        except BadMessage:
            is_newer = body and not _SEALED.claims(body)
            cause = "from another version of dsmeans" if is_newer else "not yet whole"
            raise BadMessage(f"it is damaged, or {cause}") from None
        author = sealed.author
        if author not in self.keys.roster:
            raise BadMessage(f"its author, {author[:64]!r}, is not in this site's roster")
        if not self._signer.verify(author, signed, signature):
            raise BadMessage(f"it is damaged, or not signed with the roster's key for {author}")
        try:
            key = aes_key_unwrap(self._shared(author), sealed.keys[self.site])
            plaintext = AESGCM(key).decrypt(_NONCE, sealed.ciphertext, None)
        except (KeyError, InvalidUnwrap, InvalidTag, ValueError):
            raise BadMessage(f"{author} made it with a roster that lacks this site") from None
        return StudyFile(author, MESSAGE.decode(plaintext), data)

    def _shared(self, member: str) -> bytes:
        return self.keys.stream(member, b"study key wrap", KEY_BYTES)
