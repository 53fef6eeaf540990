"""A network in rounds, which carries the very bytes that nodes would send.

As in PeerSim's cycles, each site that is up acts once a round, in random order. A conversation
runs to its end at once, unless one of its messages is lost or delayed.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence

from dsmeans.protocol.site import Site
from dsmeans.simulation.settings import Settings

# Sees every message sent: its sender, its receiver and its bytes.
Tap = Callable[[str, str, bytes], None]
_Message = tuple[int, int, bytes]


class Network:
    def __init__(self, names: Sequence[str], settings: Settings, tap: Tap | None):
        # Sites enter here when they join.
        self.sites: dict[int, Site] = {}
        self.bytes_sent = [0] * len(names)
        self._names, self._settings, self._tap = names, settings, tap
        self._index = {name: i for i, name in enumerate(names)}
        self._is_reliable = not (settings.loss or settings.duplicate or settings.delay)
        self._random = random.Random(settings.seed)
        self._in_flight: defaultdict[int, list[_Message]] = defaultdict(list)

    def run_round(self, round_: int, now: float, sides: list[int | None]) -> list[Site]:
        """Run one round among the sites that have a side, and give those sites."""
        late = self._in_flight.pop(round_, [])
        self._random.shuffle(late)
        self._deliver(late, round_, now, sides)
        up = [i for i in self.sites if sides[i] is not None]
        self._random.shuffle(up)
        for caller in up:
            for peer, data in self.sites[caller].tick(now):
                self._deliver(
                    self._send((caller, self._index[peer], data), round_), round_, now, sides
                )
        return [self.sites[i] for i in up]

    def _deliver(
        self, due: list[_Message], round_: int, now: float, sides: list[int | None]
    ) -> None:
        while due:
            sender, receiver, data = due.pop()
            if sides[receiver] is None or sides[sender] != sides[receiver]:
                continue
            answer = self.sites[receiver].receive(self._names[sender], data, now)
            if answer is not None:
                due += self._send((receiver, sender, answer), round_)

    def _send(self, message: _Message, round_: int) -> list[_Message]:
        """Count a message, and give the copies of it that arrive in this round."""
        sender, receiver, data = message
        self.bytes_sent[sender] += len(data)
        if self._tap:
            self._tap(self._names[sender], self._names[receiver], data)
        if self._is_reliable:
            return [message]
        settings, rng = self._settings, self._random
        if rng.random() < settings.loss:
            return []
        for _ in range(1 + (rng.random() < settings.duplicate)):
            self._in_flight[round_ + rng.randint(0, settings.delay)].append(message)
        return self._in_flight.pop(round_, [])
