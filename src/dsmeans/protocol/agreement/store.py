"""The digests of the window: a set that only grows, until an epoch or a member leaves.

A site has one place in each epoch. Should it ever fill that twice, having lost its state, the two
digests may share rows, so every store keeps the same one of them.
"""

from collections.abc import Callable, Iterator

from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.messages import Holding
from dsmeans.protocol.wire.format import fingerprint
from dsmeans.protocol.wire.roster import Roster, indices, pack_members


class _Shelf:
    """The digests of one epoch, by the index of their site."""

    def __init__(self, roster: Roster):
        self.digests: dict[int, Digest] = {}
        self.missing = roster.everyone
        self.fingerprint = 0
        self.n_rows = 0


class Store:
    def __init__(self, roster: Roster, window: int, newest: int):
        self.roster = roster
        self.newest = newest
        self._window = window
        self._shelves: dict[int, _Shelf] = {}
        self._bare = _Shelf(roster)

    def __iter__(self) -> Iterator[Digest]:
        """The digests by epoch, then by site: the same order wherever the same ones are held."""
        for epoch in sorted(self._shelves):
            digests = self._shelves[epoch].digests
            yield from map(digests.__getitem__, sorted(digests))

    def epochs(self) -> list[int]:
        return sorted(self._shelves)

    def get(self, site: str, epoch: int) -> Digest | None:
        return self._shelf(epoch).digests.get(self.roster.index[site])

    def admits(self, digest: Digest) -> bool:
        """Whether the digest is a member's, and of a closed epoch in the window."""
        return 0 <= self.newest - digest.epoch < self._window and digest.site in self.roster.index

    def add(self, digest: Digest) -> bool:
        """Keep a digest that the store admits, and tell whether that changed anything."""
        shelf = self._shelves.get(digest.epoch)
        if shelf is None:
            shelf = self._shelves[digest.epoch] = _Shelf(self.roster)
        index = self.roster.index[digest.site]
        rival = shelf.digests.get(index)
        if rival is None:
            shelf.missing ^= 1 << index
        elif (rival.incarnation, rival.fingerprint) <= (digest.incarnation, digest.fingerprint):
            return False
        else:
            shelf.fingerprint ^= rival.fingerprint
            shelf.n_rows -= rival.n_rows
        shelf.digests[index] = digest
        shelf.fingerprint ^= digest.fingerprint
        shelf.n_rows += digest.n_rows
        return True

    def slide(self, newest: int) -> None:
        self.newest = newest
        self._shelves = {e: s for e, s in self._shelves.items() if newest - e < self._window}

    def under(self, roster: Roster, keep: Callable[[Digest], bool]) -> "Store":
        """The digests that remain under another roster."""
        store = Store(roster, self._window, self.newest)
        for digest in self:
            if store.admits(digest) and keep(digest):
                store.add(digest)
        return store

    def missing(self, epoch: int) -> int:
        return self._shelf(epoch).missing

    def select(self, epoch: int, members: int) -> list[Digest]:
        """Those digests of an epoch that are held and belong to `members`."""
        shelf = self._shelf(epoch)
        return [shelf.digests[i] for i in indices(members & ~shelf.missing & self.roster.everyone)]

    def holding(self, epoch: int) -> Holding:
        shelf = self._shelf(epoch)
        return Holding(epoch, pack_members(shelf.missing), shelf.fingerprint)

    def fingerprints(self) -> tuple[int, int]:
        """That of the epochs before the newest, and the cover, as a `Standing` gives them."""
        whole = n_rows = 0
        for shelf in self._shelves.values():
            whole ^= shelf.fingerprint
            n_rows += shelf.n_rows
        cover = fingerprint(b"%d %d %d" % (self.newest, self.roster.fingerprint, whole))
        return whole ^ self._shelf(self.newest).fingerprint, cover if n_rows else 0

    def _shelf(self, epoch: int) -> _Shelf:
        return self._shelves.get(epoch, self._bare)
