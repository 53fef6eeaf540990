"""Orders of the members that all can work out: who leads, who tallies and who relays."""

import math

from dsmeans.protocol.wire.format import fingerprint

# Sums travel up a tree. Wider is quicker, and makes the leader send more copies of its question.
FAN_OUT = 10


class Order:
    """Members 0 to n − 1, shuffled by a seed. With `first`, that member comes first."""

    def __init__(self, n: int, seed: bytes, first: int | None = None):
        stride, start = divmod(fingerprint(seed), n)
        while math.gcd(stride, n) != 1:
            stride += 1
        self._n, self._start = n, start if first is None else first
        self._stride, self._inverse = stride % n, pow(stride, -1, n)

    def place(self, member: int) -> int:
        return (member - self._start) * self._inverse % self._n

    def member(self, place: int) -> int:
        return (self._start + place * self._stride) % self._n

    def parent(self, member: int) -> int | None:
        place = self.place(member)
        return self.member((place - 1) // FAN_OUT) if place else None

    def children(self, member: int) -> list[int]:
        first = FAN_OUT * self.place(member) + 1
        return [self.member(place) for place in range(first, min(first + FAN_OUT, self._n))]

    def height(self, member: int) -> int:
        """The levels of the tree below a member."""
        place, height = self.place(member), 0
        while (place := FAN_OUT * place + 1) < self._n:
            height += 1
        return height
