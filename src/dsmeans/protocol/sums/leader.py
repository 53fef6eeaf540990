"""Leading a pool: ask, gather the masked sums, have the talliers open them, and ask again.

A leader is a turn, not an office. It stores nothing, and if it fails, another site goes on from the
last question.
"""

from dsmeans.protocol.setup import Setup
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.books import Opened
from dsmeans.protocol.sums.clock import Clock
from dsmeans.protocol.sums.course import Course
from dsmeans.protocol.sums.member import Member
from dsmeans.protocol.sums.messages import Key, Note, Partial, Request, sign_request
from dsmeans.protocol.sums.order import Order
from dsmeans.protocol.sums.passes.pool import TALLIERS
from dsmeans.protocol.sums.relay import ROUNDS_PER_LEVEL, Relay
from dsmeans.protocol.wire.roster import Roster, unpack_members

# Rounds to look for a full set of talliers, before a pool with one other site will do.
_SEARCH_ROUNDS = 3
# Rounds with no new sums, beyond what relays wait, after which the missing sites are left out.
_QUIET_ROUNDS = 3
# Rounds after which a silent tallier is replaced.
_TALLY_ROUNDS = 6


def could_have_more_talliers(request: Request, clock: Clock) -> bool:
    """Whether this site could lead a pass that all may answer, where this one is just for two."""
    return len(request.talliers) < TALLIERS <= 1 + len(clock.in_contact())


class Leader:
    def __init__(
        self,
        setup: Setup,
        roster: Roster,
        member: Member,
        clock: Clock,
        order: Order,
        course: Course,
    ):
        self._setup, self._roster, self._member, self._clock = setup, roster, member, clock
        self._order, self.course = order, course
        self._key: Key | None = None
        self._talliers: dict[str, bytes] = {}
        # Talliers that gave no share. They may be in contact and still unable to.
        self._failed: set[str] = set()
        # Those that have answered any pass of this pool. The first pass waits for everyone.
        self._awaited = 0
        self.ask()

    def ask(self) -> None:
        """Leave the last pass, so that `work` begins one on the course's question."""
        self._since = self._clock.now
        self._relay: Relay | None = None
        # Once the pass is closed: its total, and the talliers' shares.
        self._total: Partial | None = None
        self._shares: dict[str, bytes] = {}
        self._told: set[str] = set()

    @property
    def is_superseded(self) -> bool:
        key = self._member.live_key
        return key is not None and key.token != self.course.token

    def work(self, epoch: int, basis: list[tuple[int, str]], may_be_alone: bool) -> None:
        """Begin the pass, if it has not begun and there are talliers."""
        self._talliers = self._talliers or self._choose_talliers(may_be_alone)
        if self._relay is None and self._talliers:
            self._key = key = self._next_key()
            request = Request(
                key, epoch, self._talliers, basis, self.course.question, self.course.spans
            )
            pass_ = self._member.decode(sign_request(request, self._setup.signer))
            self._relay = self._member.begin(pass_)

    def opened(self) -> Opened | None:
        """The result of the pass, once there is one. A pass that fails is asked again."""
        relay = self._relay
        if relay is None or not (self._total or self._close(relay)):
            return None
        assert self._total
        if self._shares.keys() == self._talliers.keys():
            if (sums := masks.opened(self._total.vector, self._shares.values())) is not None:
                if could_have_more_talliers(relay.pass_.request, self._clock):
                    self._talliers, self._awaited = {}, 0
                rules = relay.pass_.rules(self._setup.terms, self._total.turnout.floor)
                return Opened(relay.pass_.request, sums, rules, self._total.covered)
        elif self._clock.now - self._since <= _TALLY_ROUNDS and not self._has_lost_a_tallier:
            return None
        self._failed.update(self.owing())
        self._talliers = {}
        self.ask()
        return None

    def hear(self, peer: str, note: Note) -> None:
        if note.share is not None and note.key == self._key and peer in self.owing():
            self._shares[peer] = note.share

    def fill(self, note: Note, peer: str) -> None:
        if self._total and peer in self.owing():
            note.to_open = self._total.turnout
            self._told.add(peer)

    def owing(self) -> list[str]:
        """The talliers whose shares are due."""
        return [t for t in self._talliers if t not in self._shares] if self._total else []

    def urgent(self) -> list[str]:
        return [tallier for tallier in self.owing() if tallier not in self._told]

    def _choose_talliers(self, may_be_alone: bool) -> dict[str, bytes]:
        lives, wanted = self._clock.in_contact(), min(TALLIERS, len(self._roster)) - 1
        others = sorted(
            lives, key=lambda s: (s in self._failed, self._order.place(self._roster.index[s]))
        )
        has_searched = self._clock.now - self._since >= _SEARCH_ROUNDS
        if len(others) >= wanted or (has_searched and (others or may_be_alone)):
            return {self._setup.name: self._member.life, **{t: lives[t] for t in others[:wanted]}}
        return {}

    def _next_key(self) -> Key:
        last, heard = self._key, self._member.key
        is_highest = last and last == heard and last.term == self._member.term
        term = self._member.term + (not is_highest)
        priority, number = -self._order.place(self._member.index), last.number + 1 if last else 0
        return Key(term, priority, self._member.index, self.course.token, number)

    def _close(self, relay: Relay) -> bool:
        """Take no more sums, if all that are expected have come or no more are coming."""
        now, members = self._clock.now, relay.members
        levels = ROUNDS_PER_LEVEL * relay.height
        is_quiet = now - relay.grew >= levels + _QUIET_ROUNDS
        is_late = now - relay.began >= levels + self._setup.pace.patience_rounds
        is_whole = not (self._awaited or self._roster.everyone) & ~members
        if not (is_whole or is_quiet or is_late):
            return False
        if not members or not (share := self._member.share(relay, relay.total().turnout)):
            self._talliers, self._awaited = {}, 0
            self.ask()
            return False
        self._total, self._shares, self._since = relay.total(), {self._setup.name: share}, now
        self._awaited |= unpack_members(self._total.turnout.members)
        return True

    @property
    def _has_lost_a_tallier(self) -> bool:
        return any(self._clock.life_of(t) not in (None, self._talliers[t]) for t in self.owing())
