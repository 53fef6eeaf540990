"""Choosing the row that each gap takes its value from."""

import numpy as np

# Each so many rows choose among other donors, drawn at random. So a donor is taken about once, and
# a row that could be in two clusters goes to either as often as it should.
_TAKERS, DONORS = 256, 192
# The rows farthest from their donors may be of a cluster that had none, and choose again.
_FAR_SHARE, MORE_DONORS = 0.04, 2048
# A row has no like among the donors if they are this many times as far as other takers, in squares.
_UNLIKE = 3.0
# Copied values make no pile while they are less than this share of a row.
COPIED_SHARE = 0.25
# Copies would pile up at their donors. For each copy of the average donor, they are scattered over
# so many more neighbours, and up to so many times the usual way.
_NEIGHBOURS, _WIDEST_SCATTER, _MOST_COPIES = 10, 1.6, 5
# A column of noise counts this much in the choice.
NOISE_WEIGHT = 0.15


def draw(deck: "Deck", n_takers: int) -> np.ndarray:
    """Column by column. A row takes all that its donor can give it.

    The emptiest come last, since their values are the least sure and would mislead later choices.
    """
    d = deck.points.shape[1]
    takers = deck.as_takers(np.arange(n_takers))
    sources = np.repeat(np.arange(n_takers, dtype=np.int32)[:, None], d, axis=1)
    is_moved, n_gaps = np.zeros(sources.shape, bool), np.count_nonzero(deck.is_gap, axis=0)
    for j in np.argsort(n_gaps, kind="stable")[np.count_nonzero(n_gaps == 0) :]:
        givers, lacking = np.flatnonzero(~deck.is_gap[:, j]), np.flatnonzero(takers[:, j] == 0)
        if not len(givers) or not len(lacking):
            continue
        givers, lacking = deck.rng.permutation(givers), deck.rng.permutation(lacking)
        own = takers.take(lacking, axis=0)
        donor, distance = deck.donors(own, givers)
        is_taken = (own[:, :d] == 0) & ~deck.is_gap.take(donor, axis=0)
        if len(unlike := deck.unlike(own, lacking, distance, givers)):
            donor[unlike], is_taken[unlike] = deck.usual(j, givers, len(unlike)), np.arange(d) == j
        is_copy = is_taken.sum(axis=1) >= COPIED_SHARE * d
        shifts = np.zeros(is_taken.shape, np.float32)
        if is_copy.any():
            shifts[is_copy] = deck.shifts(donor[is_copy], givers) * is_taken[is_copy]
        own[:, :d] += is_taken
        own[:, d:] += is_taken * deck.points.take(donor, axis=0) + shifts
        takers[lacking], is_moved[lacking] = own, is_moved[lacking] | (shifts != 0)
        sources[lacking] = np.where(is_taken, donor[:, None], sources.take(lacking, axis=0))
    for j in np.flatnonzero(is_moved.any(axis=0)).tolist():
        moved = np.flatnonzero(is_moved[:, j])
        sources[moved, j] = deck.nearest_in_column(j, takers[moved, d + j], sources[moved, j])
    return sources


class Deck:
    """The rows as donors. A taker is a row of 1 for each value that it has, and then its values."""

    def __init__(self, points: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
        self.rng, self.is_gap = np.random.default_rng(0), np.isnan(points)
        self.points = np.where(self.is_gap, np.float32(0), points * weights)
        # A taker times this is the squared distance, but for the taker's own square. In a column
        # that a donor lacks, it counts as any row would.
        self._offers = np.hstack([self.points**2 + self.is_gap * weights**2, -2 * self.points])
        self._is_small = counts < _NEIGHBOURS  # A larger cell has a spread of its own.

    def as_takers(self, rows: np.ndarray) -> np.ndarray:
        seen = ~self.is_gap.take(rows, axis=0)
        return np.hstack([seen, self.points.take(rows, axis=0)], dtype=np.float32)

    def donors(self, takers: np.ndarray, givers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each taker's donor, and their mean squared distance in a column."""
        n_donors = min(DONORS, len(givers) // 2 + 8)
        donor, distance = _choose(takers, self._offers, givers, n_donors)
        far = np.argsort(-distance)[: n_far(len(takers))]
        donor[far], distance[far] = _choose(takers[far], self._offers, givers[::-1], MORE_DONORS)
        return donor, distance

    def unlike(
        self, takers: np.ndarray, rows: np.ndarray, distance: np.ndarray, givers: np.ndarray
    ) -> np.ndarray:
        """The takers of a cluster that has no donor. Those of other clusters would cut it up."""
        at = np.flatnonzero(distance > NOISE_WEIGHT)
        if len(at) <= (by_chance := n_far(len(rows))):
            return at[:0]
        half, n_fellows = len(rows) // 2, min(DONORS, len(givers))
        sides = (at[at < half], rows[half:]), (at[at >= half], rows[:half])
        near = [_choose(takers[own], self._offers, others, n_fellows)[1] for own, others in sides]
        bar = np.maximum(_UNLIKE * np.concatenate(near), NOISE_WEIGHT)
        at, bar = at[is_far := distance[at] > bar], bar[is_far]
        at = at[_choose(takers[at], self._offers, givers, MORE_DONORS)[1] > bar]
        return at if len(at) > by_chance else at[:0]

    def usual(self, j: int, givers: np.ndarray, n: int) -> np.ndarray:
        """Some of the givers whose values in a column lie closest together."""
        givers, width = givers[self.points[givers, j].argsort()], len(givers) // _NEIGHBOURS
        ordered = self.points[givers, j]
        first = (ordered[width:] - ordered[: len(givers) - width]).argmin()
        return givers[first + self.rng.integers(width + 1, size=n)]

    def shifts(self, donors: np.ndarray, givers: np.ndarray) -> np.ndarray:
        """What to add to each copy of a donor.

        Halfway to a neighbour, and as much again at random, keeps a cluster's variance as it is.
        """
        shifts = np.zeros((len(donors), self.points.shape[1]), np.float32)
        if len(copied := donors[is_small := self._is_small[donors]]):
            copies = min(len(donors) / len(np.unique(donors)), _MOST_COPIES)
            n_near = max(int(len(givers) / (_NEIGHBOURS * copies)), _NEIGHBOURS)
            n_near = min(DONORS, n_near)
            takers, among = self.as_takers(copied), np.roll(givers, len(givers) // 2)
            near = _choose(takers, self._offers, among, n_near, min(n_near, _TAKERS))[0]
            is_shared = ~(self.is_gap[near] | self.is_gap[copied])
            offsets = (self.points[near] - self.points[copied]) * is_shared
            lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
            # A neighbour much farther than the closer ones is of another cluster.
            offsets *= lengths <= _WIDEST_SCATTER * copies * np.quantile(lengths, 0.25)
            shifts[is_small] = offsets * (1 + self.rng.standard_normal(offsets.shape)) / 2
        return shifts

    def nearest_in_column(self, j: int, values: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Rows that have about these values, so that whole numbers stay whole. A flag stays put."""
        seen = np.flatnonzero(~self.is_gap[:, j])
        seen = seen[self.points[seen, j].argsort()]
        ordered = self.points[seen, j]
        if np.count_nonzero(np.diff(ordered)) < 2:
            return donors
        return seen[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)]


def n_far(n_takers: int) -> int:
    """So many are far from their donors by chance."""
    return 8 + int(_FAR_SHARE * n_takers)


def _choose(
    takers: np.ndarray,
    offers: np.ndarray,
    givers: np.ndarray,
    n_donors: int,
    n_takers: int = _TAKERS,
) -> tuple[np.ndarray, np.ndarray]:
    """Each taker's nearest among the next few of the shuffled `givers`, and its distance."""
    chosen, least = np.empty(len(takers), np.int32), np.empty(len(takers), np.float32)
    turns = np.arange(min(n_donors, len(givers)))
    for number, start in enumerate(range(0, len(takers), n_takers)):
        at, donors = (
            slice(start, start + n_takers),
            givers.take(turns + number * n_donors, mode="wrap"),
        )
        products = takers[at] @ offers.take(donors, axis=0).T
        best = products.argmin(axis=1)
        chosen[at], least[at] = donors[best], products[np.arange(len(best)), best]
    seen, values = takers[:, : (d := takers.shape[1] // 2)], takers[:, d:]
    return chosen, (least + np.einsum("ij,ij->i", values, values)) / (seen @ np.ones(d) + 1e-9)
