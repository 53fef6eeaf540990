"""Making one epoch's digest together: when a pool begins, what a site adds, and how it ends."""

import math
import random
from collections.abc import Container, Sequence

from dsmeans.protocol.site import Call
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.clock import Clock
from dsmeans.protocol.sums.course import Course, Host
from dsmeans.protocol.sums.leader import Leader, could_have_more_talliers
from dsmeans.protocol.sums.member import Member
from dsmeans.protocol.sums.messages import (
    MAX_TURNS,
    NOTE,
    PAIR,
    SALT_BYTES,
    Note,
    PairAnswer,
    PairQuestion,
    Partial,
    Question,
    Turnout,
)
from dsmeans.protocol.sums.order import Order
from dsmeans.protocol.sums.pair import Pair
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.sums.passes.pool import TALLIERS
from dsmeans.protocol.sums.relay import ROUNDS_PER_LEVEL, Relay
from dsmeans.protocol.sums.stock import Stock
from dsmeans.protocol.wire.format import BadMessage, fingerprint
from dsmeans.protocol.wire.roster import Roster

# The site in place p of an epoch's order leads if no one has after this many times log2(1 + p)
# rounds. That is time enough to hear of the first, and short even if half the sites are gone.
_ROUNDS_PER_PLACE = 4
# Two sites pool alone only if each has rows for a cell in each cluster, and for at least so many.
_FEWEST_PAIR_CELLS = 8


class Pooling:
    def __init__(self, host: Host, roster: Roster, stock: Stock):
        setup = host.setup
        assert setup.keys is not None
        self._setup, self._roster, self._stock, self._books = setup, roster, stock, host.books
        self._host, self._keys = host, setup.keys
        public = b"".join(map(setup.keys.roster.__getitem__, roster.names))
        self._fingerprint = fingerprint(public) ^ roster.fingerprint
        self._clock = Clock(setup.pace)
        self._member = Member(setup, roster, self._clock)
        self._leader: Leader | None = None
        self._pair: Pair | None = None
        self._heard_wanted: int | None = None
        # When this site found that a pool is wanted and none is under way.
        self._leaderless_since: float | None = None
        # Of a pool that has not ended. If its leader is gone, the next one goes on from here.
        self._last_asked: tuple[Question, list[int]] | None = None

    @property
    def is_active(self) -> bool:
        return bool(self._leader or self._member.live_key) or self._is_wanted

    @property
    def is_awaited(self) -> bool:
        """Whether this site waits for a pool's end, rather than just helping others to theirs."""
        return self.is_active and bool(self._stock.waiting() or not self._books.leaders)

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
        self._last_asked = None

    # Notes

    def run_round(
        self, peers: Sequence[str], callable_: Container[str], rng: random.Random, now: float
    ) -> list[Call]:
        """Call some peers at random, and those next to this site in the tree."""
        self._review_pair(now)
        if not self.is_active:
            self._clock.rest()
            return []
        # A site that has its place in a pass looks for no one, and one call keeps its clock going.
        has_place = (
            self._member.live_key and self._member.relay and not (self._leader or self._pair)
        )
        probed = rng.sample(peers, min(1 if has_place else self._setup.pace.contacts, len(peers)))
        self._clock.run_round(len(probed), now)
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

    def answer(self, peer: str, note: Note, now: float) -> bytes | None:
        if note.roster != self._fingerprint:
            return None
        pass_ = self._member.read(note)
        if pass_ and pass_.request.epoch > self._books.newest + 1:
            raise BadMessage(
                f"a pass is about epoch {pass_.request.epoch}, which lies in the future"
            )
        self._clock.hear(peer, note)
        self._review_pair(now)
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
        if has_payload or wants_request or is_owed:
            return NOTE.encode(reply)
        question = note.is_stranded and self._may_ask and self._pair and self._pair.ask(peer, now)
        return PAIR.encode(question) if question else None

    def _note(self, peer: str, theirs: Note | None, is_probe: bool) -> Note:
        member, turn = self._member, theirs.turn + 1 if theirs else 0
        standing = self._host.standing_fingerprint
        note = Note(turn, is_probe, self._fingerprint, member.life, member.term, standing)
        if self._is_wanted and not self._books.leaders:
            note.wanted = self._books.newest
        note.is_stranded = self._pair is not None
        member.fill(note, peer, theirs)
        if self._leader:
            self._leader.fill(note, peer)
        return note

    # Pairs

    def answer_in_pair(
        self, peer: str, message: PairQuestion | PairAnswer, now: float
    ) -> bytes | None:
        self._review_pair(now)
        reply: PairQuestion | PairAnswer | None = None
        if self._pair and isinstance(message, PairQuestion):
            reply = self._pair.answer(peer, message, now)
        elif self._pair and isinstance(message, PairAnswer) and self._may_ask:
            reply = self._pair.follow(peer, message, now)
        return PAIR.encode(reply) if reply else None

    @property
    def _may_ask(self) -> bool:
        """A site makes one digest in an epoch."""
        has_turn = self._setup.name not in self._books.leaders and not self._host.awaits_backlog
        return has_turn and not self._leader

    def _review_pair(self, now: float) -> None:
        is_stranded = self._clock.is_slow(now) and self._has_rows_at_risk(now)
        self._pair = (self._pair or Pair(self._host, self._roster)) if is_stranded else None

    def _has_rows_at_risk(self, now: float) -> bool:
        """Whether enough rows for a pair wait, and some have missed a whole epoch's pool."""
        terms, model, epochs = self._setup.terms, self._host.model, self._stock.waiting()
        if not (epochs and self._host.may_release):
            return False
        is_old = now / terms.epoch_seconds - epochs[0] >= max(terms.window / 2, 2)
        n_cells = max(model.n_clusters if model else 0, _FEWEST_PAIR_CELLS)
        return is_old and self._stock.n_rows(epochs) >= n_cells * self._setup.floor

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
            if not ((leader := self._leader) and (opened := leader.opened())):
                return
            if leader.course.follow(opened):
                leader.ask()
            else:
                self._leader = None

    def _review_leader(self) -> None:
        member, now = self._member, self._clock.now
        key = member.live_key
        if self._leader and self._leader.is_superseded:
            self._leader = None
        # A site that restarted while it led need not wait to find that the leader is gone.
        is_orphaned = key is not None and key.leader == member.index
        # A leader that reaches only one site gives way to it, if that one reaches more.
        request = member.relay.pass_.request if key and member.relay else None
        takes_over = is_orphaned or (request and could_have_more_talliers(request, self._clock))
        # A site leads once in an epoch, and saves that turn for its own backlog.
        may_lead = self._is_wanted and not self._host.awaits_backlog
        if self._leader or (key and not takes_over) or not may_lead:
            self._leaderless_since = None
            return
        if self._leaderless_since is None:
            self._leaderless_since = now
        order = Order(len(self._roster), b"%d" % self._books.newest)
        delay = _ROUNDS_PER_PLACE * math.log2(1 + order.place(member.index))
        if takes_over or now - self._leaderless_since >= delay:
            if key:
                member.end(key.token)
            course = Course(self._host, *(self._last_asked or (self._books.first_question(), [])))
            self._leader = Leader(self._setup, self._roster, member, self._clock, order, course)

    # Answering

    def _add_own_sums(self, relay: Relay) -> None:
        pass_, setup, now = relay.pass_, self._setup, self._clock.now
        request, question = pass_.request, pass_.request.question
        if not isinstance(question, RowCount):
            self._last_asked = question, request.spans
        # The leader picks the talliers. With fewer, it would need fewer accomplices to read sums.
        is_hidden = len(request.talliers) >= TALLIERS or setup.name in request.talliers
        # A site whose clock is a moment behind waits for its epoch to close.
        is_early = request.epoch > self._books.newest and now - relay.began < ROUNDS_PER_LEVEL
        if is_early or not (is_hidden and self._host.holds(request.basis)):
            return
        epochs, sums = self._host.give(pass_)
        salt, talliers = setup.entropy(SALT_BYTES), tuple(request.talliers)
        vector = masks.masked(sums, self._keys, setup.name, talliers, pass_.name, salt)
        turnout = Turnout.of({self._member.index: salt}, setup.floor)
        relay.take(
            setup.name, Partial(turnout, dict.fromkeys(epochs, turnout.members), vector), now
        )
        relay.has_answered = True
