"""Step 2, first part: an epidemic election of the starting centroids (paper §4.2, thesis §3.2).

Each site nominates K of its cells and draws a ticket, and the highest ticket spreads. If its
holder has fewer than K cells, the next tickets fill the places that are left.

No site can know that the epidemic is over. It closes its election after O(log N) rounds, and a
closed result beats an open one, so a site that comes late cannot make the others start again.
"""

import math
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.paper.messages import Ballot, Standing, read_points, write_points
from dsmeans.protocol.paper.options import MAX_K, Election
from dsmeans.protocol.wire.format import BadMessage

TICKET_BITS = 32


@dataclass(frozen=True, eq=False)
class Candidates:
    """The best candidates that a site has heard of, the highest ticket first."""

    tickets: np.ndarray  # (k,)
    points: np.ndarray  # (k, d)
    is_closed: bool = False

    @classmethod
    def nominate(cls, cells: Cells, k: int, election: Election, rng: random.Random) -> Self:
        chosen = rng.sample(range(len(cells)), min(k, len(cells)))
        n_tickets = len(chosen) if election == "centroid" else 1
        tickets = sorted((rng.getrandbits(TICKET_BITS) for _ in range(n_tickets)), reverse=True)
        return cls(np.resize(np.array(tickets, np.int64), len(chosen)), cells.mean[chosen])

    @classmethod
    def agreed(cls, points: np.ndarray) -> Self:
        """Starting centroids that all sites were given, so that there is nothing to elect."""
        return cls(np.zeros(len(points), np.int64), points, is_closed=True)

    @classmethod
    def read(cls, ballot: Ballot, n_columns: int) -> Self:
        n_points = sum(ballot.run_lengths)
        if len(ballot.tickets) != len(ballot.run_lengths) or n_points > MAX_K:
            raise BadMessage("a ballot's tickets do not match its centroids")
        if ballot.is_closed and not n_points:
            raise BadMessage("a closed ballot has no centroids")
        points = read_points(ballot.points, n_points, n_columns)
        tickets = np.repeat(np.array(ballot.tickets, np.int64), ballot.run_lengths)
        return cls(tickets, points, ballot.is_closed)

    def ballot(self, epoch: int, *, is_answer: bool = False) -> Ballot:
        return Ballot(epoch, self.is_closed, *self._runs, write_points(self.points), is_answer)

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.is_closed, len(self.tickets), int(self.tickets.sum()))

    def merge(self, other: "Candidates", k: int) -> "Candidates":
        """The candidates of a site that holds these and hears of `other`."""
        if self.is_closed or other.is_closed:
            return other if other.standing > self.standing else self
        unheard = ~np.isin(other.tickets, self.tickets, kind="sort")
        tickets = np.concatenate([self.tickets, other.tickets[unheard]])
        best = np.argsort(-tickets, kind="stable")[:k]
        return Candidates(tickets[best], np.concatenate([self.points, other.points[unheard]])[best])

    def close(self) -> Self:
        return replace(self, is_closed=True)

    @cached_property
    def _runs(self) -> tuple[list[int], list[int]]:
        tickets, lengths = np.unique(self.tickets, return_counts=True)
        return tickets[::-1].tolist(), lengths[::-1].tolist()


def election_rounds(n_sites: int, contacts: int) -> int:
    """In a round a site calls `contacts` peers and is called by about as many."""
    return math.ceil(math.log(n_sites, 1 + 2 * contacts))
