"""The messages of the protocol. Each says all that its receiver needs, so none keeps a session."""

from typing import Annotated

import msgspec

from dsmeans.protocol.wire.format import Count, Epoch, Fingerprint, Format

# Two turns compare, two more trade older digests, two a model. The rest is for long catch-ups.
MAX_TURNS = 8
# A message stops adding digests at this size, so a catch-up never holds a connection for long.
DIGEST_BUDGET_BYTES = 4 * 2**20


class Holding(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Which digests of one epoch a site holds."""

    epoch: Epoch
    # Bit i, little-endian, is set if the digest of the roster's i-th member is missing.
    missing: bytes
    # The exclusive or of the fingerprints of those held.
    fingerprint: Fingerprint


class Stamp(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Enough about a model to rank it without fetching it."""

    epoch: Epoch
    cover: Fingerprint
    # The rows covered by each of its ancestors, summed, and those that it covers itself.
    inherited: Count
    rows: Count
    fingerprint: Fingerprint


class Standing(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where a site stands, in under a hundred bytes."""

    roster: Fingerprint
    # The last closed epoch, which is where news is.
    newest: Holding
    # The fingerprint of all digests of earlier epochs.
    older: Fingerprint
    # Stands for the epoch, the roster and all digests held. 0 if those hold no rows.
    cover: Fingerprint
    model: Stamp | None
    # No model known to this site has an id this high: before the newest epoch, and up to it.
    ids_before: Count
    ids_now: Count
    # Its last refit outlasted the epoch, so its models may never be of the digests that it holds.
    is_overloaded: bool


class Gossip(msgspec.Struct, tag=0, array_like=True, omit_defaults=True, gc=False):
    turn: Annotated[int, msgspec.Meta(ge=0, lt=MAX_TURNS)]
    standing: Standing
    digests: list[bytes] = []
    # The sender's earlier epochs, when it may lack something in them.
    older: list[Holding] | None = None
    # The sender's model, when the receiver's standing shows that it would adopt it.
    edition: bytes | None = None
    # The sender's roster, when the receiver has another and so cannot read the bits.
    roster: list[str] | None = None
    # The rosters by which pooled digests name their members, if the receiver has another.
    pool_rosters: list[tuple[str, ...]] = []


class Ping(msgspec.Struct, tag=1, array_like=True, gc=False):
    """All that two sites with no news say: the fingerprint of a standing, there and back."""

    standing: Fingerprint
    is_answer: bool


GOSSIP: Format[Gossip | Ping] = Format("message", Gossip | Ping, version=1)
