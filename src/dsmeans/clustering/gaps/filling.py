"""Filling gaps, so that clusters can be looked for in complete cells.

A row takes its missing values from a row that is like it in the others (a hot deck: Andridge and
Little 2010). The values are real ones and differ from row to row, so neither they nor a pattern of
gaps make a cluster. They serve only to find the clusters: rows are labelled without them.
"""

from functools import partial

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS, Cells, as_floats, read_only
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.nearest.by_seen import BySeen
from dsmeans.clustering.partition import compress
from dsmeans.clustering.sampling import one_from_each_stretch
from dsmeans.kernels.threads import map_in_threads

# Each so many rows choose among other donors, drawn at random. So a donor is taken about once, and
# a row that could be in two clusters goes to either as often as it should.
_TAKERS, _DONORS = 256, 192
# The rows farthest from their donors may be of a cluster that had none, and choose again.
_FAR_SHARE, _MORE_DONORS = 0.04, 2048
# A row has no like among the donors if they are this many times as far as other takers, in squares.
_UNLIKE = 3.0
# Copied values make no pile while they are less than this share of a row.
COPIED_SHARE = 0.25
# Copies would pile up at their donors. For each copy of the average donor, they are scattered over
# so many more neighbours, and up to so many times the usual way.
_NEIGHBOURS, _WIDEST_SCATTER, _MOST_COPIES = 10, 1.6, 5
# A trial on this many rows tells which columns are noise, and would only mislead the choice.
_TRIAL_ROWS = 1024
_NOISE_WEIGHT = 0.15
# Beyond this many times a column's range, offsets grow as their logarithm. They must fit float32.
_LINEAR_RANGE = 4.0


def has_gaps(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and values.size > 0 and bool(np.isnan(values.min()))


def filled_rows(rows: np.ndarray) -> np.ndarray:
    """A copy of (n, d) rows, in which only the columns that have no value at all are NaN."""
    return np.take_along_axis(rows, _sources(rows, len(rows), np.ones(len(rows))), axis=0)


def filled_from(rows: np.ndarray, donors: np.ndarray, scale: Scale) -> np.ndarray:
    """`filled_rows` in a tenth of the time, from some complete `donors` and the complete rows.

    Each row must have a value. One that has no like among them gets values that do not suit it.
    """
    rows, d = np.array(as_floats(rows)), rows.shape[1]
    gaps, is_taker = np.flatnonzero(np.isnan(rows)), np.zeros(len(rows), bool)
    is_taker[gaps // d] = True
    rng, takers = np.random.default_rng(0), np.flatnonzero(is_taker).astype(np.uint32)
    whole = rng.permutation(np.flatnonzero(~is_taker))[: 2 * len(donors)]
    donors = np.concatenate([donors, rows.take(whole, axis=0)])
    donors = donors.take(rng.permutation(len(donors)), axis=0)
    chosen, distance = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.float32)
    for n_among in (_DONORS, _MORE_DONORS):
        finder = BySeen(donors, scale, n_among=n_among)
        search = partial(finder.search_among, rows=read_only(rows), index=chosen, distance=distance)
        map_in_threads(search, np.array_split(takers, 2))
        takers = takers[np.argsort(-distance[takers])[: int(_FAR_SHARE * len(takers))]]
    rows.put(gaps, donors[chosen[gaps // d], gaps % d])
    return rows


def filled(cells: Cells, *donors: Cells) -> Cells:
    """`filled_rows` for cells, which may also take values from `donors`."""
    if not has_gaps(cells.mean):
        return cells
    every = Cells.concatenate([cells, *donors])
    sources = _sources(every.mean, len(cells), every.count)
    mean, variance = (np.take_along_axis(v, sources, 0) for v in (every.mean, every.variance))
    return Cells(cells.count, mean, variance)


def completed(cells: Cells, *donors: Cells) -> Cells:
    """`filled`, with 0 in a column that has no value at all."""
    if not has_gaps(cells.mean):
        return cells
    cells = filled(cells, *donors)
    return Cells(cells.count, np.nan_to_num(cells.mean), cells.variance)


def compress_filled(cells: Cells, max_cells: int, per_column: bool) -> Cells:
    """`compress`, for cells that may have gaps. A column without a value stays so."""
    if len(cells) <= max_cells:
        return cells
    is_absent, cells = np.isnan(cells.mean).all(axis=0), completed(cells)
    cells = compress(cells, max_cells, Scale.of(cells, per_column=per_column))
    return Cells(cells.count, np.where(is_absent, np.nan, cells.mean), cells.variance)


def _sources(values: np.ndarray, n_takers: int, counts: np.ndarray) -> np.ndarray:
    """(n_takers, d): for each value of the first rows, the row to take it from."""
    trial = values[one_from_each_stretch(len(values), min(len(values), _TRIAL_ROWS))]
    center, spread = _bulk(trial)
    frame = Frame.of(Cells.from_rows(_filled_at_random(trial)), per_column=True, select=True)
    weights = np.where(frame.used | frame.is_copy, 1, _NOISE_WEIGHT).astype(np.float32)
    return _draw(_Deck(_points(values, center, spread), weights, counts), n_takers)


def _filled_at_random(rows: np.ndarray) -> np.ndarray:
    """This weakens the ties between columns, but makes none that were not there."""
    is_gap = np.isnan(rows)
    places = np.random.default_rng(0).random(rows.shape) * (len(rows) - is_gap.sum(axis=0))
    drawn = np.take_along_axis(np.sort(rows, axis=0), places.astype(int), axis=0)
    return np.nan_to_num(np.where(is_gap, drawn, rows))


def _bulk(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and spread, with its farthest values pulled in."""
    ordered, n_seen = np.sort(rows, axis=0), np.count_nonzero(~np.isnan(rows), axis=0)
    low, high = np.take_along_axis(ordered, np.stack([n_seen // 25, n_seen * 24 // 25]), axis=0)
    tamed = np.where(low < high, np.clip(ordered, low, high), ordered).astype(np.float64)
    center = np.nansum(tamed, axis=0) / np.maximum(n_seen, 1)
    spread = np.sqrt(np.nansum((tamed - center) ** 2, axis=0) / np.maximum(n_seen, 1))
    return center, np.where(spread > 0, spread, 1)


def _points(values: np.ndarray, center: np.ndarray, spread: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        points = ((values - center) / (_LINEAR_RANGE * spread)).astype(np.float32)
    return np.arcsinh(np.clip(points, -1e9, 1e9, out=points), out=points) * _LINEAR_RANGE


def _draw(deck: "_Deck", n_takers: int) -> np.ndarray:
    """Column by column, the emptiest first. A row takes all that its donor can give it."""
    d = deck.points.shape[1]
    takers = deck.as_takers(np.arange(n_takers))
    sources = np.repeat(np.arange(n_takers, dtype=np.int32)[:, None], d, axis=1)
    is_moved, n_gaps = np.zeros(sources.shape, bool), np.count_nonzero(deck.is_gap, axis=0)
    for j in np.argsort(-n_gaps, kind="stable")[: np.count_nonzero(n_gaps)]:
        givers, lacking = np.flatnonzero(~deck.is_gap[:, j]), np.flatnonzero(takers[:, j] == 0)
        if not len(givers) or not len(lacking):
            continue
        givers, lacking = deck.rng.permutation(givers), deck.rng.permutation(lacking)
        own = takers.take(lacking, axis=0)
        donor, distance = deck.donors(own, givers)
        is_taken = (own[:, :d] == 0) & ~deck.is_gap.take(donor, axis=0)
        if len(unlike := deck.unlike(own, lacking, distance, len(givers))):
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


class _Deck:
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
        n_donors = min(_DONORS, len(givers) // 2 + 8)
        donor, distance = _choose(takers, self._offers, givers, n_donors)
        far = np.argsort(-distance)[: 8 + int(_FAR_SHARE * len(takers))]
        donor[far], distance[far] = _choose(takers[far], self._offers, givers[::-1], _MORE_DONORS)
        return donor, distance

    def unlike(
        self, takers: np.ndarray, rows: np.ndarray, distance: np.ndarray, n_givers: int
    ) -> np.ndarray:
        """The takers of a cluster that has no donor. Those of others would cut it up."""
        half, found = len(rows) // 2, [np.empty(0, int)]
        for is_first in (True, False)[: 2 * (half >= MIN_ROWS)]:
            is_own = (np.arange(len(rows)) < half) == is_first
            at = np.flatnonzero(is_own & (distance > _NOISE_WEIGHT))
            fellow = _choose(takers[at], self._offers, rows[~is_own], min(_DONORS, n_givers))[1]
            found.append(at[distance[at] > _UNLIKE * fellow])
        return np.concatenate(found)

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
            n_near = min(_DONORS, n_near)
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
