"""Whose rows each pooled digest holds, and which digests count.

A site that does not hear how a pool ended gives its rows to the next, so two digests can share
rows. All sites keep both, and count the same one. Whoever is left out gives its rows again.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec

from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.sums.messages import Token
from dsmeans.protocol.sums.passes.question import Kinds, Outcome
from dsmeans.protocol.wire.format import BadMessage, Epoch, Fingerprint, Format
from dsmeans.protocol.wire.roster import Roster, unpack_members


class PoolRecord(msgspec.Struct, array_like=True):
    token: Token
    roster: Fingerprint
    # For each epoch, the members whose rows of it are in the cells. Empty if there were too few.
    covered: dict[Epoch, bytes]
    kinds: Kinds


POOL = Format("pool of a digest", PoolRecord, version=1)


@dataclass(frozen=True, eq=False)
class Pooled:
    """A digest, with its members as sets of the roster that it was made under."""

    digest: Digest
    token: bytes
    roster: Roster
    covered: dict[int, int]
    kinds: Kinds

    @cached_property
    def n_chunks(self) -> int:
        return sum(members.bit_count() for members in self.covered.values())

    @cached_property
    def names(self) -> tuple[str, ...]:
        everyone = 0
        for members in self.covered.values():
            everyone |= members
        return tuple(self.roster.names_of(everyone))

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.digest.cells, self.digest.strata, self.kinds)

    def epochs_of(self, site: str) -> list[int]:
        index = self.roster.index.get(site, len(self.roster))
        return [epoch for epoch, members in self.covered.items() if members >> index & 1]


def read_pooled(digest: Digest, rosters: Mapping[int, Roster], n_columns: int) -> Pooled:
    record = POOL.decode(digest.pool)
    if (roster := rosters.get(record.roster)) is None:
        raise BadMessage("a digest came without the roster that it was made under")
    covered = {epoch: unpack_members(members) for epoch, members in record.covered.items()}
    listed = record.kinds.whole + record.kinds.gappy
    if any(e > digest.epoch for e in covered) or not all(0 <= j < n_columns for j in listed):
        raise BadMessage("a digest claims later rows than its own, or other columns")
    if digest.n_rows and not (covered and all(covered.values())):
        raise BadMessage("a digest has cells of no one's rows")
    return Pooled(digest, record.token, roster, covered, record.kinds)


class Coverage:
    """Of some digests, those that count: the fullest first, and none that repeats a chunk."""

    def __init__(self, pools: Iterable[Pooled], roster: Roster):
        self._covered: dict[int, int] = {}
        self.counted: list[Pooled] = []
        for pooled in sorted(pools, key=_merit, reverse=True):
            names = pooled.roster.names
            covered = {e: roster.translate(some, names) for e, some in pooled.covered.items()}
            if not self.overlaps(covered):
                self.counted.append(pooled)
                for epoch, members in covered.items():
                    self._covered[epoch] = self.members(epoch) | members
        self.counted.sort(key=lambda pooled: (pooled.digest.epoch, _merit(pooled)))

    def members(self, epoch: int) -> int:
        return self._covered.get(epoch, 0)

    def overlaps(self, covered: Mapping[int, int]) -> bool:
        return any(self.members(epoch) & members for epoch, members in covered.items())


def _merit(pooled: Pooled) -> tuple[bool, int, int]:
    return pooled.digest.n_rows > 0, pooled.n_chunks, pooled.digest.fingerprint
