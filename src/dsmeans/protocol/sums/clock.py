"""How long a site has waited in a pool, and whom it has heard from.

Silence is also what a lossy network sounds like. So time passes only as calls to random peers are
answered: by one round when all of a round's are. Waits then stretch by themselves where messages
are lost or sites are often down, and a site that is cut off takes no one for dead.
"""

from dsmeans.protocol.setup import Pace
from dsmeans.protocol.sums.messages import Note

# A member heard from within so many rounds is in contact.
_CONTACT_ROUNDS = 2
# A site that hears nothing for so many times its patience is alone.
_ALONE_PATIENCES = 3
# Waits that stretch further make passes too slow. Losing 30% of messages stretches them twofold.
_MOST_STRETCH = 3


class Clock:
    def __init__(self, pace: Pace):
        self.now = 0.0
        self._pace = pace
        # When a pool came to be wanted: in seconds, and by this clock.
        self._began: tuple[float, float] | None = None
        self._alone_rounds = _ALONE_PATIENCES * pace.patience_rounds
        self._silent_rounds = 0
        self._per_answer = 0.0
        self._heard: dict[str, tuple[float, bytes]] = {}

    @property
    def is_alone(self) -> bool:
        return self._silent_rounds >= self._alone_rounds

    def is_slow(self, seconds: float) -> bool:
        """Whether it has fallen far behind real time, which is now at `seconds`."""
        began_seconds, began = self._began or (seconds, self.now)
        n_rounds = (seconds - began_seconds) / self._pace.round_seconds
        return n_rounds > max(self._pace.patience_rounds, _MOST_STRETCH * (self.now - began))

    def run_round(self, n_probes: int, seconds: float) -> None:
        self._began = self._began or (seconds, self.now)
        # A site that can call no one keeps time by its own rounds, while others call it.
        if self.is_alone or not (n_probes or self._silent_rounds):
            self.now += 1
        self._silent_rounds += 1
        self._per_answer = 1 / max(n_probes, 1)

    def rest(self) -> None:
        """No pool is wanted, so what was heard will be stale by the next."""
        self._silent_rounds, self._heard, self._began = 0, {}, None

    def hear(self, peer: str, note: Note) -> None:
        if note.is_probe and note.turn == 1:
            self.now += self._per_answer
        self._silent_rounds, self._heard[peer] = 0, (self.now, note.life)

    def in_contact(self) -> dict[str, bytes]:
        """Each member's life."""
        heard = self._heard.items()
        return {peer: life for peer, (at, life) in heard if self.now - at <= _CONTACT_ROUNDS}

    def life_of(self, peer: str) -> bytes | None:
        return self._heard[peer][1] if peer in self._heard else None
