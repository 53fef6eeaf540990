"""Anti-entropy: what a peer's message shows that each of the two sites lacks."""

import random
from dataclasses import dataclass, field

from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.messages import DIGEST_BUDGET_BYTES, Gossip, Holding
from dsmeans.protocol.agreement.store import Store
from dsmeans.protocol.wire.roster import unpack_members


@dataclass
class Difference:
    # The digests that the peer lacks.
    to_send: list[Digest] = field(default_factory=list)
    # The members of which the peer holds a digest that this site lacks, in any epoch compared.
    lacking: int = 0
    # Whether the earlier epochs differ in a way that only this site's list of them can settle.
    must_list: bool = False


def compare(store: Store, older: int, gossip: Gossip, window: int) -> Difference:
    """Compare a store, whose earlier epochs have the fingerprint `older`, with a peer's."""
    theirs, difference = gossip.standing, Difference()
    if theirs.roster != store.roster.fingerprint and gossip.roster is None:
        return Difference(must_list=True)
    holdings = {holding.epoch: holding for holding in [*(gossip.older or ()), theirs.newest]}
    epochs = set(holdings)
    if gossip.older is not None:
        epochs.update(store.epochs())
    elif theirs.older != older:
        difference.must_list = True
    last = min(store.newest, theirs.newest.epoch)
    first = max(store.newest, theirs.newest.epoch) - window + 1
    for epoch in sorted((e for e in epochs if first <= e <= last), reverse=True):
        wanted, lacking = _compare_epoch(store, epoch, holdings.get(epoch), gossip.roster)
        difference.to_send += store.select(epoch, wanted)
        difference.lacking |= lacking
        difference.must_list |= bool(lacking) and epoch != store.newest
    return difference


def _compare_epoch(
    store: Store, epoch: int, holding: Holding | None, their_roster: list[str] | None
) -> tuple[int, int]:
    """The members whose digests the peer wants, and those whose digests it could give."""
    roster, mine = store.roster, store.missing(epoch)
    missing = -1 if holding is None else unpack_members(holding.missing)
    if their_roster is not None:
        return (
            roster.translate(missing, their_roster),
            roster.translate(~missing, their_roster) & mine,
        )
    if holding and missing == mine and holding.fingerprint != store.holding(epoch).fingerprint:
        # The same places hold different digests. That is rare, so trade them all.
        return roster.everyone, roster.everyone & ~mine
    return missing, ~missing & mine


def within_budget(digests: list[Digest], rng: random.Random) -> list[bytes]:
    """The digests that fit one message."""
    encoded = [digest.data for digest in digests]
    if sum(map(len, encoded)) <= DIGEST_BUDGET_BYTES:
        return encoded
    # A random choice keeps peers that answer at the same time from all sending the same ones.
    shuffled = rng.sample(digests, len(digests))
    chosen: list[bytes] = []
    room = DIGEST_BUDGET_BYTES
    for digest in shuffled:
        if len(digest.data) <= room or not chosen:
            chosen.append(digest.data)
            room -= len(digest.data)
    return chosen
