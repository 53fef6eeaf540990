"""A site of the `sums` protocol.

1. Chunk       `Stock` keeps each epoch's rows until a digest holds them.
2. Summarize   `Pooling` runs the paper's distributed K-Means on masked, noisy sums. Its last pass
               is the epoch's digest, which `AgreeingSite` gossips to all.
3 to 5         `AgreeingSite` refits when a digest comes, and agrees.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.errors import InputError
from dsmeans.protocol.agreement.difference import Difference
from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.messages import GOSSIP, Gossip, Ping
from dsmeans.protocol.agreement.site import AgreeingSite
from dsmeans.protocol.events import Released, Summed
from dsmeans.protocol.release.pieces import MAX_STRATA, Pieces
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.site import Call, Contribution
from dsmeans.protocol.sums.books import Books
from dsmeans.protocol.sums.coverage import POOL, Pooled, PoolRecord, read_pooled
from dsmeans.protocol.sums.messages import NOTE, PAIR, Pass
from dsmeans.protocol.sums.own_part import own_and_others
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.sums.passes.question import Outcome, most_cells
from dsmeans.protocol.sums.passes.spans import in_spans
from dsmeans.protocol.sums.pooling import Pooling
from dsmeans.protocol.sums.stock import Stock
from dsmeans.protocol.wire.format import Format
from dsmeans.protocol.wire.roster import Roster

_ROSTER = Format("record of a roster", tuple[str, ...], version=1)
_ROSTER_PREFIX = "roster/"


class SumsSite(AgreeingSite):
    opens_with_standing = False

    def __init__(self, setup: Setup, now: float, records: Mapping[str, bytes] | None = None):
        if setup.keys is None:
            raise InputError("the sums protocol needs each site's keys")
        self.max_cells = most_cells(setup.terms.fit)
        super().__init__(setup, now, records)

    def _restore(self, records: Mapping[str, bytes]) -> None:
        stored = (_ROSTER.decode(v) for k, v in records.items() if k.startswith(_ROSTER_PREFIX))
        # By fingerprint: the present one, and those that digests in the window were made under.
        self._rosters = {r.fingerprint: r for r in (*map(self._roster_of, stored), self._roster)}
        self._stock = Stock(self._intake, records)
        self.books = Books(self.terms, self._roster)
        self._pooling = self._new_pooling()
        self._has_new_digest = self._must_tell = False
        super()._restore(records)
        self._review()

    @property
    def _roster(self) -> Roster:
        return self._store.roster

    @property
    def _most_digest_cells(self) -> int:
        return 2 * MAX_STRATA * self.max_cells

    def _new_pooling(self) -> Pooling | None:
        """A site that has been struck off its own roster takes no part."""
        if self.name not in self._roster.index:
            return None
        return Pooling(self, self._roster, self._stock)

    def set_peers(self, peers: Iterable[str]) -> None:
        super().set_peers(peers)
        vars(self).pop("_callable", None)

    def set_roster(self, roster: Iterable[str], now: float) -> None:
        super().set_roster(roster, now)
        self._rosters[self._roster.fingerprint] = self._roster
        self._pooling, self._has_new_digest = self._new_pooling(), True
        self._review()

    # Rows

    def _release(self, epochs: list[int], now: float) -> None:
        self._stock.fill(epochs)
        self._review()

    def _slide(self) -> None:
        super()._slide()
        self._review()

    def _review(self) -> None:
        """Bring all that follows from the digests up to date."""
        books, newest = self.books, self._store.newest
        books.update([*map(self._read_pool, self._store)], self._roster, newest)
        index = self._roster.index.get(self.name, len(self._roster))
        oldest = newest - self.terms.window + 1
        self._stock.review(oldest, lambda epoch: bool(books.coverage.members(epoch) >> index & 1))
        self._forget_cached()

    # Pools

    def _round(self, now: float) -> list[Call]:
        self._must_tell, pooling = False, self._pooling
        notes = pooling.run_round(self.peers, self._callable, self._random, now) if pooling else []
        if not notes:
            return super()._round(now)
        self._timer.count_round(self._is_stale)
        return notes

    def _hurry(self) -> list[Call]:
        calls = self._pooling.hurry(self._callable) if self._pooling else []
        must_tell, self._must_tell = self._must_tell, False
        return calls + (self._calls(is_eager=True) if must_tell else [])

    @property
    def deadline(self) -> float:
        is_urgent = self._must_tell or (self._pooling and self._pooling.urgent(self._callable))
        return 0.0 if is_urgent else super().deadline

    @cached_property
    def _callable(self) -> frozenset[str]:
        return frozenset(self.peers)

    def _answer(self, peer: str, data: bytes, now: float) -> bytes | None:
        pooling = self._pooling
        if NOTE.claims(data) and peer in self._roster.index:
            note = NOTE.decode(data)
            reply = pooling.answer(peer, note, now) if pooling else None
            has_news = note.standing != self.standing_fingerprint
            return reply or (self._gossip() if has_news else None)
        if PAIR.claims(data) and peer in self._roster.index:
            reply = pooling.answer_in_pair(peer, PAIR.decode(data), now) if pooling else None
            # The two may not meet again for long, so they end by trading digests.
            return reply or self._gossip()
        answer = super()._answer(peer, data, now)
        # An idle site that cannot be called hears of a pool when it calls and has no other news.
        if pooling and answer and peer not in self._callable and pooling.is_active:
            return pooling.call(peer).data if isinstance(GOSSIP.decode(answer), Ping) else answer
        return answer

    def _gossip(self) -> bytes:
        return GOSSIP.encode(Gossip(0, self._standing))

    def holds(self, basis: list[tuple[int, str]]) -> bool:
        oldest, store = self.epoch - self.terms.window, self._store
        return all(e < oldest or (s in self._roster.index and store.get(s, e)) for e, s in basis)

    def give(self, pass_: Pass) -> tuple[list[int], np.ndarray]:
        request, question, stock = pass_.request, pass_.request.question, self._stock
        epochs = [epoch for epoch in stock.waiting() if epoch <= request.epoch]
        sums = question.sums(in_spans(stock.pieces(epochs), request.spans))
        if epochs:
            stock.count_pass([] if isinstance(question, RowCount) else epochs)
            kind, talliers = type(question).__name__, tuple(request.talliers)
            self._events.append(
                Summed(request.epoch, pass_.name, kind, talliers, stock.n_rows(epochs), len(sums))
            )
            self._forget_cached()
        return epochs, sums

    def publish(
        self, epoch: int, outcome: Outcome, token: bytes, covered: dict[int, bytes]
    ) -> None:
        pool = PoolRecord(token, self._roster.fingerprint, covered, outcome.kinds)
        self._keep([self._seal(Released(epoch, outcome.cells, outcome.strata), POOL.encode(pool))])

    # Digests

    def _learn(self, gossip: Gossip) -> None:
        if gossip.digests:
            self._rosters |= {r.fingerprint: r for r in map(self._roster_of, gossip.pool_rosters)}
        super()._learn(gossip)

    def _reply(self, gossip: Gossip, difference: Difference) -> Gossip | None:
        if reply := super()._reply(gossip, difference):
            rosters = {self._read_pool(digest).roster for digest in difference.to_send}
            reply.pool_rosters = [
                r.names for r in rosters if r.fingerprint != gossip.standing.roster
            ]
        return reply

    def _check(self, data: bytes) -> Digest | None:
        digest = super()._check(data)
        return digest and self._read_pool(digest).digest

    def _read_pool(self, digest: Digest) -> Pooled:
        n_columns = len(self.terms.columns)
        return self.setup.memo.get(
            Pooled, digest, lambda: read_pooled(digest, self._rosters, n_columns)
        )

    def _keep(self, digests: list[Digest]) -> None:
        if not digests:
            return
        super()._keep(digests)
        self._has_new_digest = self._must_tell = True
        self._review()
        for pooled in map(self._read_pool, digests):
            if self._pooling:
                self._pooling.end(pooled.token)
            digest = pooled.digest
            if pooled.epochs_of(self.name):
                self._events.append(
                    Released(digest.epoch, digest.cells, digest.strata, pooled.names)
                )

    def _counted(self) -> list[Digest]:
        return [pooled.digest for pooled in self.books.coverage.counted]

    @property
    def _awaits_digests(self) -> bool:
        return not self._timer.is_calm

    @property
    def _is_pooling(self) -> bool:
        return self._pooling is not None and self._pooling.is_active

    def _is_refit_due(self) -> bool:
        """At once for a new digest. For rows that have left the window, only if none is coming."""
        has_new_digest, self._has_new_digest = self._has_new_digest, False
        return has_new_digest or (self._timer.is_calm and not self._is_pooling)

    def _contributions_to(self, digest: Digest) -> list[Contribution]:
        pooled = self._read_pool(digest)
        covered = pooled.covered.items() if digest.n_rows else ()
        return [
            Contribution(s, e, None) for e, some in covered for s in pooled.roster.names_of(some)
        ]

    # What the site shows

    @property
    def settled(self) -> bool:
        return super().settled and not (self._pooling and self._pooling.is_awaited)

    def contributions(self) -> list[Contribution]:
        """A site knows its own rows, and only that."""
        own = set(self._stock.covered())
        return [
            c._replace(rows=self._stock.n_rows([c.epoch]))
            if c.site == self.name and c.epoch in own
            else c
            for c in super().contributions()
        ]

    def _own_rows_in_window(self) -> float:
        return self._stock.n_rows(self._stock.covered())

    def _closed_rows_waiting(self) -> float:
        return self._stock.n_rows(self._stock.uncovered())

    def waiting_cells(self) -> Cells:
        closed = self._stock.pieces(self._stock.uncovered()).values()
        return Cells.concatenate([super().waiting_cells(), *(pieces.cells for pieces in closed)])

    def columns_apart(self) -> list[str]:
        """The site finds the others' rows by taking its own out of the last pool that it was in."""
        for pooled in reversed(self.books.coverage.counted):
            epochs = [e for e in pooled.epochs_of(self.name) if e in self._stock.covered()]
            if (strata := self._stock.pieces(epochs)) and len(cells := pooled.digest.cells):
                if parts := own_and_others(Pieces.concatenate([*strata.values()]), cells):
                    return self._named_apart(*parts)
                break
        return []

    # Records

    def _more_records(self) -> dict[str, bytes]:
        rosters = {pooled.roster for pooled in self.books.pools}
        records = {f"{_ROSTER_PREFIX}{r.fingerprint}": _ROSTER.encode(r.names) for r in rosters}
        return records | self._stock.records()
