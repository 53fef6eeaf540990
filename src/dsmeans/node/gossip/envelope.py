"""What goes around every message: enough to tell whether two sites should be talking at all."""

import hashlib
import math
from typing import Annotated

import msgspec
from aiohttp import StreamReader

from dsmeans.node.config.consortium import Charter
from dsmeans.protocol.wire.format import MAX_MESSAGE_BYTES

VERSION = 2
PATH = "/gossip"
# The longest that one request and its reply may take.
EXCHANGE_SECONDS = 30.0
# The slack holds the charter, which names every column.
MAX_ENVELOPE_BYTES = MAX_MESSAGE_BYTES + (1 << 20)
MAX_MISSING = 100

Stamp = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Hash = Annotated[str, msgspec.Meta(max_length=64)]


class Refused(Exception):
    """What a peer sent cannot be used. The text says why."""


class TooLarge(Refused):
    def __init__(self) -> None:
        super().__init__(f"a message may have at most {MAX_ENVELOPE_BYTES:,} bytes")


class Envelope(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = VERSION
    clock: float
    charter_hash: Hash
    charter: Charter | None = None  # In full only until the sites are known to share it.
    stamp: Stamp = 0  # Rises each time that the sender lets a new release out.
    your_stamp: Stamp = 0  # The highest that the sender has seen from the recipient.
    model_hash: Hash | None = None
    # Members that only dial out, and have stopped calling the sender.
    missing: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_MISSING)] = ()
    message: bytes = b""  # The protocol's. Empty in a greeting.
    refusal: str | None = None  # In a reply: why the request was not taken.


class _AnyVersion(msgspec.Struct):
    version: int


def encode(envelope: Envelope) -> bytes:
    return msgspec.msgpack.encode(envelope)


def decode(data: bytes) -> Envelope:
    try:
        version = msgspec.msgpack.decode(data, type=_AnyVersion).version
        if version != VERSION:
            older = "that site" if version < VERSION else "this site"
            raise Refused(
                f"it speaks version {version} of the wire format, and this site {VERSION}; "
                f"upgrade dsmeans at {older}"
            )
        envelope = msgspec.msgpack.decode(data, type=Envelope)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refused(f"malformed message: {error}") from None
    if not math.isfinite(envelope.clock):
        raise Refused("malformed message: its clock is not a finite number")
    return envelope


async def receive(stream: StreamReader, announced: int | None) -> Envelope:
    if announced is not None and announced > MAX_ENVELOPE_BYTES:
        raise TooLarge
    data = bytearray()
    async for chunk in stream.iter_any():
        data += chunk
        if len(data) > MAX_ENVELOPE_BYTES:
            raise TooLarge
    return decode(bytes(data))


def hash_charter(charter: Charter) -> str:
    return hashlib.sha256(msgspec.json.encode(charter)).hexdigest()[:32]
