"""Versioned MessagePack, for all that a site sends or stores."""

import hashlib
import zlib
from types import UnionType
from typing import Annotated, Generic, TypeVar

import msgspec

# Room for a reply's budget and the largest model. Transports refuse more before reading it.
MAX_MESSAGE_BYTES = 64 * 2**20

# Bounded so that sums of them still fit MessagePack's 64 bits.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Epoch = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
Fingerprint = Annotated[int, msgspec.Meta(ge=0)]

T = TypeVar("T")


class BadMessage(ValueError):
    """Bytes that break the protocol. The message is one line and names the cause."""


class Format(Generic[T]):
    """One version byte, then a value of a type that msgspec checks."""

    def __init__(self, name: str, kind: type[T] | UnionType, version: int):
        self._name = name
        self._version = bytes([version])
        self._decoder: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(kind)

    def encode(self, value: T) -> bytes:
        return self._version + msgspec.msgpack.encode(value)

    def claims(self, data: bytes) -> bool:
        return data[:1] == self._version

    def decode(self, data: bytes) -> T:
        if len(data) > MAX_MESSAGE_BYTES:
            raise BadMessage(f"{self._name} of {len(data):,} bytes is over {MAX_MESSAGE_BYTES:,}")
        if not self.claims(data):
            raise BadMessage(f"{self._name} is not of version {self._version[0]}")
        try:
            return self._decoder.decode(data[1:])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadMessage(f"malformed {self._name}: {error}") from error


def deflate(data: bytes) -> bytes:
    """Compress without zlib's header and checksum, which would be a tenth of a small digest."""
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


def inflate(data: bytes, max_bytes: int = MAX_MESSAGE_BYTES) -> bytes:
    inflater = zlib.decompressobj(wbits=-zlib.MAX_WBITS)
    try:
        inflated = inflater.decompress(data, max_bytes)
    except zlib.error as error:
        raise BadMessage(f"malformed compressed data: {error}") from error
    if not inflater.eof:
        raise BadMessage(f"compressed data is cut short, or holds over {max_bytes:,} bytes")
    return inflated


def fingerprint(data: bytes) -> int:
    """64 bits that tell honest sites' data apart. Signatures, not these, stop forgery."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
