"""One site's part in one pass: it hands the question down a tree, and the masked sums up.

The tree is the `Order` of the pool. A site that its parent there does not reach takes the question
from any other, and gives its sums to that one. So a site that is down delays no one for long.
"""

from collections.abc import Iterable

from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.messages import SALT_BYTES, Partial, Pass, Turnout
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.protocol.wire.roster import Roster, pack_members, unpack_members

# Rounds that a relay waits for each level of the tree below it.
ROUNDS_PER_LEVEL = 2


class Relay:
    def __init__(
        self,
        pass_: Pass,
        parent: str | None,
        invited: Iterable[str],
        awaited: Iterable[str],
        height: int,
        clock: float,
    ):
        self.pass_, self.parent, self.height, self.began = pass_, parent, height, clock
        # Those that have yet to be sent the question, and those whose sums are still to come.
        self.uninvited = dict.fromkeys(invited)
        self.awaited = dict.fromkeys(awaited)
        # By the site that they came from, this one included.
        self.parts: dict[str, Partial] = {}
        self.members = 0
        self.has_answered = False
        # The members in this site's sums that its parent holds, and that it was last sent.
        self.n_acknowledged = self._n_sent = 0
        self.grew = clock
        # A tallier's one share, with the turnout that it is for.
        self.shared: tuple[Turnout, bytes] | None = None
        self._total: Partial | None = None

    def take(self, site: str, partial: Partial, clock: float) -> None:
        self.awaited.pop(site, None)
        if size(partial) > self.n_held(site):
            self.parts[site], self.grew, self._total = partial, clock, None
            self.members = sum(map(_members, self._disjoint()))

    def n_held(self, site: str) -> int:
        return size(self.parts[site]) if site in self.parts else 0

    def total(self) -> Partial:
        if self._total is None:
            self._total = _added(self._disjoint())
        return self._total

    def has_news(self, clock: float, *, again: bool) -> bool:
        """Whether there are sums to send, or to send `again`, and no more are worth waiting for."""
        is_whole = self.has_answered and not self.awaited
        is_ready = is_whole or clock - self.began >= ROUNDS_PER_LEVEL * max(self.height, 1)
        n_known = self.n_acknowledged if again else self._n_sent
        return is_ready and self.members.bit_count() > n_known

    def send(self) -> Partial:
        self._n_sent = size(self.total())
        return self.total()

    def _disjoint(self) -> list[Partial]:
        """A site that restarts may answer through two relays, and must count once."""
        chosen, members = [], 0
        for partial in sorted(self.parts.values(), key=size, reverse=True):
            if not members & _members(partial):
                chosen.append(partial)
                members |= _members(partial)
        return chosen


def size(partial: Partial) -> int:
    return _members(partial).bit_count()


def check_turnout(turnout: Turnout, roster: Roster, floor: int) -> int:
    """Its members."""
    members = unpack_members(turnout.members)
    if not 0 < members <= roster.everyone or turnout.floor < floor:
        raise BadMessage("sums are of sites outside the roster, or under the floor")
    if len(turnout.salts) != SALT_BYTES * members.bit_count():
        raise BadMessage("sums do not come with one salt for each site")
    return members


def check_partial(partial: Partial, pass_: Pass, roster: Roster, floor: int) -> None:
    members = check_turnout(partial.turnout, roster, floor)
    masks.check_length(partial.vector, len(pass_.request.question.noise))
    for epoch, some in partial.covered.items():
        if epoch > pass_.request.epoch or unpack_members(some) & ~members:
            raise BadMessage("sums claim rows that are not theirs")


def _members(partial: Partial) -> int:
    return unpack_members(partial.turnout.members)


def _added(partials: list[Partial]) -> Partial:
    if len(partials) == 1:
        return partials[0]
    covered: dict[int, int] = {}
    for partial in partials:
        for epoch, members in partial.covered.items():
            covered[epoch] = covered.get(epoch, 0) | unpack_members(members)
    salts = {m: salt for partial in partials for m, salt in partial.turnout.salt_of_each().items()}
    turnout = Turnout.of(salts, max(partial.turnout.floor for partial in partials))
    packed = {epoch: pack_members(members) for epoch, members in sorted(covered.items())}
    return Partial(turnout, packed, masks.add(partial.vector for partial in partials))
