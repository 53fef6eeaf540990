"""What every site does in a pool: follow the newest pass, answer it, relay it and perhaps tally it.

Passes are taken in the order of their keys, and never gone back to. So in one life a site answers a
pass once and gives one share of it. A later life answers under a new salt, and gives no share.
"""

from dsmeans.protocol.setup import Setup
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.clock import Clock
from dsmeans.protocol.sums.messages import TOKEN_BYTES, Key, Note, Pass, Turnout, read_pass
from dsmeans.protocol.sums.order import Order
from dsmeans.protocol.sums.relay import ROUNDS_PER_LEVEL, Relay, check_partial, check_turnout
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.protocol.wire.roster import Roster, unpack_members

# With no new pass for so many times a site's patience, the leader is taken to be gone.
_LEADER_PATIENCES = 2


class Member:
    def __init__(self, setup: Setup, roster: Roster, clock: Clock):
        assert setup.keys is not None
        self._setup, self._keys, self._roster, self._clock = setup, setup.keys, roster, clock
        self.index = roster.index[setup.name]
        self.life = setup.entropy(TOKEN_BYTES)
        self.term = 0
        # The highest key heard of, and this site's part in that pass once it has the question.
        self.key: Key | None = None
        self.relay: Relay | None = None
        self._heard_at = 0.0
        self._is_over = False
        # A pool keeps its tree from pass to pass.
        self._last_relay: Relay | None = None
        self._has_asked = False

    @property
    def live_key(self) -> Key | None:
        waited = self._clock.now - self._heard_at
        is_gone = waited > _LEADER_PATIENCES * self._setup.pace.patience_rounds
        return None if self._is_over or is_gone else self.key

    def end(self, token: bytes) -> None:
        """The pool with this token is over."""
        if self.key and self.key.token == token:
            self._is_over, self.relay, self._last_relay = True, None, None

    # Notes in

    def read(self, note: Note) -> Pass | None:
        """Check a note, and give the pass in it."""
        if note.key and note.key.leader >= len(self._roster):
            raise BadMessage("a pass is led from outside the roster")
        floor = self._setup.terms.min_rows
        if self.relay and note.key == self.key:
            if note.partial:
                check_partial(note.partial, self.relay.pass_, self._roster, floor)
            if note.to_open:
                check_turnout(note.to_open, self._roster, floor)
            if note.share is not None:
                masks.check_length(note.share, len(self.relay.pass_.request.question.noise))
        if note.request is None or note.key is None:
            return None
        pass_ = self.decode(note.request)
        leader, request = self._roster.names[note.key.leader], pass_.request
        if request.key != note.key or not pass_.is_signed(leader, self._setup.signer):
            raise BadMessage(f"a question is not signed by {leader!r}, who leads its pass")
        if not request.talliers.keys() <= self._roster.index.keys():
            raise BadMessage("a pass has talliers from outside the roster")
        return pass_

    def decode(self, data: bytes) -> Pass:
        return self._setup.memo.get(Pass, data, lambda: read_pass(data, self._setup.terms))

    def hear(self, peer: str, note: Note, pass_: Pass | None) -> None:
        self.term = max(self.term, note.term)
        if note.key and (self.key is None or note.key > self.key):
            self._move_to(note.key)
        if note.key is None or note.key != self.live_key:
            return
        if pass_ and self.relay is None:
            self._join(pass_, peer)
        elif relay := self.relay:
            if note.partial:
                relay.take(peer, note.partial, self._clock.now)
            elif note.is_child and peer not in relay.parts:
                relay.awaited[peer] = None
            elif note.has_request:
                relay.awaited.pop(peer, None)
            if peer == relay.parent:
                relay.n_acknowledged = note.n_held

    def begin(self, pass_: Pass) -> Relay:
        """Take part in a pass that this site leads."""
        self._move_to(pass_.request.key)
        return self._join(pass_, None)

    def _move_to(self, key: Key) -> None:
        is_same_pool = self.key is not None and self.key.token == key.token
        self._last_relay = (self.relay or self._last_relay) if is_same_pool else None
        self.key, self.relay, self.term = key, None, max(self.term, key.term)
        self._heard_at, self._is_over, self._has_asked = self._clock.now, False, False

    def _join(self, pass_: Pass, parent: str | None) -> Relay:
        tree, own = self._tree(pass_.request.key), (self._setup.name, parent)
        children = [self._roster.names[child] for child in tree.children(self.index)]
        talliers = [] if parent else list(pass_.request.talliers)
        known = list(self._last_relay.parts) if self._last_relay else children
        invited, awaited = (
            [site for site in dict.fromkeys(talliers + sites) if site not in own]
            for sites in (known + children, known)
        )
        self.relay = Relay(
            pass_, parent, invited, awaited, tree.height(self.index), self._clock.now
        )
        return self.relay

    def _tree(self, key: Key) -> Order:
        return Order(len(self._roster), key.token, first=key.leader)

    # Notes out

    def fill(self, note: Note, peer: str, theirs: Note | None) -> None:
        """Add to a note what this site has for a peer, in reply to `theirs` or to open a call."""
        note.key, relay = self.live_key, self.relay
        if note.key is None:
            return
        if relay is None:
            is_overdue = self._clock.now - self._heard_at >= ROUNDS_PER_LEVEL
            note.needs_request = is_overdue or peer == self._usual_parent(note.key)
            self._has_asked |= note.needs_request and theirs is None
            return
        note.has_request, note.is_child = True, peer == relay.parent
        note.n_held = relay.n_held(peer)
        is_in_step = theirs is not None and theirs.key == note.key
        if theirs is None:
            lacks_request = peer in relay.uninvited
        else:
            is_expected = theirs.needs_request or peer in relay.awaited or peer in relay.uninvited
            lacks_request = is_expected and not (is_in_step and theirs.has_request)
        relay.uninvited.pop(peer, None)
        if lacks_request:
            note.request = relay.pass_.data
        elif (
            theirs and is_in_step and theirs.to_open and self._roster.index[peer] == note.key.leader
        ):
            note.share = self.share(relay, theirs.to_open)
        elif note.is_child and relay.has_news(self._clock.now, again=is_in_step):
            note.partial = relay.send()

    def urgent(self) -> list[str]:
        """The peers for which this site has something new."""
        key, relay = self.live_key, self.relay
        if key is None:
            return []
        if relay is None:
            return [] if self._has_asked else list(filter(None, [self._usual_parent(key)]))
        has_news = relay.parent and relay.has_news(self._clock.now, again=False)
        return [*relay.uninvited, *([relay.parent] if relay.parent and has_news else [])]

    def partners(self) -> list[str]:
        """The peers to call in each round, as they may be unable to call, or a note may be lost."""
        key, relay = self.live_key, self.relay
        if key is None or relay is None:
            return list(filter(None, [self._usual_parent(key)])) if key else []
        partners = [*relay.awaited, *relay.parts]
        if relay.parent and relay.has_news(self._clock.now, again=True):
            partners.append(relay.parent)
        if self._setup.name in relay.pass_.request.talliers:
            partners.append(self._roster.names[key.leader])
        return partners

    def _usual_parent(self, key: Key) -> str | None:
        if self._last_relay:
            return self._last_relay.parent
        parent = self._tree(key).parent(self.index)
        return None if parent is None else self._roster.names[parent]

    # Tallying

    def share(self, relay: Relay, turnout: Turnout) -> bytes | None:
        """This site's share of a pass, for the first turnout asked about and for no other."""
        pass_, setup = relay.pass_, self._setup
        talliers, members = pass_.request.talliers, unpack_members(turnout.members)
        has_company = members.bit_count() > 1 or len(talliers) == 1
        if relay.shared is None and talliers.get(setup.name) == self.life and has_company:
            salts = {self._roster.names[i]: salt for i, salt in turnout.salt_of_each().items()}
            rows = masks.noise_of_each(max(turnout.floor, setup.terms.min_rows), len(talliers))
            noise = pass_.request.question.noise
            share = masks.share(
                noise, rows, setup.entropy, self._keys, setup.name, salts, pass_.name
            )
            relay.shared = turnout, share
        return relay.shared[1] if relay.shared and relay.shared[0] == turnout else None
