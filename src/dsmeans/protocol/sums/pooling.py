"""Making one epoch's digest together: when a pool begins, what a site adds, and how it ends."""

import math
import random
from collections.abc import Container, Sequence
from typing import Protocol

from dsmeans.clustering.model import Model
from dsmeans.protocol.events import Summed
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.site import Call
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.books import Books
from dsmeans.protocol.sums.clock import Clock
from dsmeans.protocol.sums.leader import Leader, Opened
from dsmeans.protocol.sums.member import Member
from dsmeans.protocol.sums.messages import (
    MAX_TURNS,
    NOTE,
    TOKEN_BYTES,
    Note,
    Partial,
    Question,
    Turnout,
)
from dsmeans.protocol.sums.order import Order
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.sums.passes.question import Outcome
from dsmeans.protocol.sums.passes.spans import in_spans, plan_spans
from dsmeans.protocol.sums.relay import ROUNDS_PER_LEVEL, Relay
from dsmeans.protocol.sums.stock import Stock
from dsmeans.protocol.wire.format import BadMessage, fingerprint
from dsmeans.protocol.wire.roster import Roster, pack_members

# The site in place p of an epoch's order leads if no one has after this many times log2(1 + p)
# rounds. That is time enough to hear of the first, and short even if half the sites are gone.
_ROUNDS_PER_PLACE = 4


class Host(Protocol):
    """What a pool needs of its site."""

    may_release: bool
    backlog_epoch: int | None
    model: Model | None

    @property
    def awaits_backlog(self) -> bool: ...

    def holds(self, basis: list[tuple[int, str]]) -> bool:
        """Whether it has these digests, by epoch and site, as far as they are in the window."""

    def record(self, summed: Summed) -> None: ...

    def publish(
        self, epoch: int, outcome: Outcome, token: bytes, covered: dict[int, bytes]
    ) -> None:
        """Make a pool's digest."""


class Pooling:
    def __init__(
        self, setup: Setup, roster: Roster, stock: Stock, books: Books, host: Host, first_epoch: int
    ):
        """`first_epoch` is open now. An earlier life may have answered passes up to that one."""
        assert setup.keys is not None
        self._setup, self._roster, self._stock, self._books = setup, roster, stock, books
        self._host, self._keys, self._first_epoch = host, setup.keys, first_epoch
        public = b"".join(map(setup.keys.roster.__getitem__, roster.names))
        self._fingerprint = fingerprint(public) ^ roster.fingerprint
        self._clock = Clock(setup.pace)
        self._member = Member(setup, roster, self._clock)
        self._leader: Leader | None = None
        self._heard_wanted: int | None = None
        # When this site found that a pool is wanted and none is under way.
        self._leaderless_since: float | None = None
        # Of a pool that has not ended. If its leader is gone, the next one goes on from here.
        self._last_question: Question | None = None
        self._last_spans: list[int] = []

    @property
    def is_active(self) -> bool:
        return bool(self._leader or self._member.live_key) or self._is_wanted

    @property
    def _is_wanted(self) -> bool:
        """An epoch has one pool, and late rows join the next, unless that is too long to wait."""
        books, setup = self._books, self._setup
        if not books.leaders:
            return self._heard_wanted == books.newest or bool(self._stock.waiting())
        is_pressing = books.newest in (setup.terms.last_epoch, self._host.backlog_epoch)
        may_lead = is_pressing and setup.name not in books.leaders
        return may_lead and bool(self._stock.waiting())

    def end(self, token: bytes) -> None:
        """The digest of a pool has come."""
        self._member.end(token)
        self._last_question = None

    # Notes

    def run_round(
        self, peers: Sequence[str], callable_: Container[str], rng: random.Random
    ) -> list[Call]:
        """Call some peers at random, and those next to this site in the tree."""
        if not self.is_active:
            self._clock.rest()
            return []
        probed = rng.sample(peers, min(self._setup.pace.contacts, len(peers)))
        self._clock.run_round(len(probed))
        self._work()
        owing = self._leader.owing() if self._leader else []
        called = dict.fromkeys([*self.urgent(callable_), *self._member.partners(), *owing, *probed])
        return [self.call(peer, peer in probed) for peer in called if peer in callable_]

    def urgent(self, callable_: Container[str]) -> list[str]:
        """The peers that need not wait for the next round."""
        peers = self._member.urgent() + (self._leader.urgent() if self._leader else [])
        return [peer for peer in dict.fromkeys(peers) if peer in callable_]

    def hurry(self, callable_: Container[str]) -> list[Call]:
        return [self.call(peer) for peer in self.urgent(callable_)]

    def call(self, peer: str, is_probe: bool = False) -> Call:
        return Call(peer, NOTE.encode(self._note(peer, None, is_probe)))

    def answer(self, peer: str, note: Note) -> bytes | None:
        if note.roster != self._fingerprint:
            return None
        pass_ = self._member.read(note)
        # Salts rest on this: no earlier life has answered a pass of an epoch that is yet to open.
        if pass_ and pass_.request.epoch > self._books.newest + 1:
            raise BadMessage(
                f"a pass is about epoch {pass_.request.epoch}, which lies in the future"
            )
        self._clock.hear(peer, note)
        self._member.hear(peer, note, pass_)
        if note.wanted == self._books.newest:
            self._heard_wanted = note.wanted
        if self._leader:
            self._leader.hear(peer, note)
        self._work()
        if note.turn + 1 == MAX_TURNS:
            return None
        reply = self._note(peer, note, note.is_probe and note.turn == 0)
        has_payload = reply.request or reply.partial or reply.to_open or reply.share
        wants_request = reply.needs_request and note.has_request and note.key == reply.key
        is_owed = note.turn == 0 or note.partial or note.request
        return NOTE.encode(reply) if has_payload or wants_request or is_owed else None

    def _note(self, peer: str, theirs: Note | None, is_probe: bool) -> Note:
        member, turn = self._member, theirs.turn + 1 if theirs else 0
        note = Note(turn, is_probe, self._fingerprint, member.life, member.term)
        if self._is_wanted and not self._books.leaders:
            note.wanted = self._books.newest
        member.fill(note, peer, theirs)
        if self._leader:
            self._leader.fill(note, peer)
        return note

    # Leading

    def _work(self) -> None:
        """Do all that needs no further note."""
        if not self._host.may_release:
            return
        self._review_leader()
        while True:
            if self._leader:
                may_be_alone = self._clock.is_alone and self._books.is_overdue(
                    self._stock.waiting()
                )
                self._leader.work(self._books.newest, self._books.basis, may_be_alone)
            if (relay := self._member.relay) and not relay.has_answered:
                self._add_own_sums(relay)
            if not (self._leader and (opened := self._leader.opened())):
                return
            self._follow(self._leader, opened)

    def _follow(self, leader: Leader, opened: Opened) -> None:
        epoch, model, terms = opened.request.epoch, self._host.model, self._setup.terms
        n_clusters = model.n_clusters if model else 0
        step = self._books.follow(opened, n_clusters if leader.n_opened == 1 else None)
        if opened.request.question == RowCount(by_lateness=True):
            leader.spans = plan_spans(opened.sums, n_clusters, opened.rules)
        if step is not None and not isinstance(step, Outcome):
            leader.ask(step)
            return
        if epoch <= self._books.newest - terms.window:
            leader.ask(opened.request.question)  # It has outlasted its rows, so is not the last.
            return
        # With no cells, the rows wait for the next epoch's, unless there is none.
        outcome = step or Outcome.empty(len(terms.columns))
        covered = opened.covered if len(outcome.cells) or epoch == terms.last_epoch else {}
        self._leader = None
        self._host.publish(epoch, outcome, leader.token, covered)

    def _review_leader(self) -> None:
        member, now = self._member, self._clock.now
        key = member.live_key
        if self._leader and self._leader.is_superseded:
            self._leader = None
        # A site that restarted while it led need not wait to find that the leader is gone.
        is_orphaned = key is not None and key.leader == member.index and not self._leader
        # A site leads once in an epoch, and saves that turn for its own backlog.
        may_lead = self._is_wanted and not self._host.awaits_backlog
        if self._leader or (key and not is_orphaned) or not may_lead:
            self._leaderless_since = None
            return
        if self._leaderless_since is None:
            self._leaderless_since = now
        order = Order(len(self._roster), b"%d" % self._books.newest)
        delay = _ROUNDS_PER_PLACE * math.log2(1 + order.place(member.index))
        if is_orphaned or now - self._leaderless_since >= delay:
            if key:
                member.end(key.token)
            question = self._last_question or self._books.first_question()
            spans = self._last_spans if self._last_question else []
            self._leader = Leader(
                self._setup, self._roster, member, self._clock, order, question, spans
            )

    # Answering

    def _add_own_sums(self, relay: Relay) -> None:
        pass_, setup, now = relay.pass_, self._setup, self._clock.now
        request, question = pass_.request, pass_.request.question
        if not isinstance(question, RowCount):
            self._last_question, self._last_spans = question, request.spans
        # A leader that is its own only tallier could read this site's sums.
        is_hidden = len(request.talliers) > 1 or setup.name in request.talliers
        # A site whose clock is a moment behind waits for its epoch to close.
        is_early = request.epoch > self._books.newest and now - relay.began < ROUNDS_PER_LEVEL
        if is_early or not (is_hidden and self._host.holds(request.basis)):
            return
        epochs = [epoch for epoch in self._stock.waiting() if epoch <= request.epoch]
        sums = question.sums(in_spans(self._stock.pieces(epochs), request.spans))
        salt = setup.entropy(TOKEN_BYTES) if request.epoch <= self._first_epoch else b""
        talliers, index = tuple(request.talliers), self._member.index
        vector = masks.masked(sums, self._keys, setup.name, talliers, pass_.name, salt)
        me = pack_members(1 << index)
        turnout = Turnout(me, {index: salt} if salt else {}, setup.floor)
        relay.take(setup.name, Partial(turnout, dict.fromkeys(epochs, me), vector), now)
        relay.has_answered = True
        if epochs:
            self._stock.count_pass([] if isinstance(question, RowCount) else epochs)
            kind, n_rows = type(question).__name__, self._stock.n_rows(epochs)
            self._host.record(Summed(request.epoch, pass_.name, kind, talliers, n_rows, len(sums)))
