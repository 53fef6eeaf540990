"""Rows and cells with their gaps filled."""

from functools import partial

import numpy as np

from dsmeans.clustering.cells import FULL_CELL, Cells, as_floats, read_only
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps.deck import DONORS, MORE_DONORS, NOISE_WEIGHT, Deck, draw, n_far
from dsmeans.clustering.gaps.scarce import is_scarce, smoothed
from dsmeans.clustering.nearest.by_seen import BySeen
from dsmeans.clustering.partition import compress
from dsmeans.clustering.sampling import one_from_each_stretch
from dsmeans.kernels.threads import map_in_threads

# A trial on this many rows tells which columns are noise, and would only mislead the choice.
_TRIAL_ROWS = 1024
# Beyond this many times a column's range, offsets grow as their logarithm. They must fit float32.
_LINEAR_RANGE = 4.0


def has_gaps(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and values.size > 0 and bool(np.isnan(values.min()))


def filled_rows(rows: np.ndarray) -> np.ndarray:
    """A copy of (n, d) rows, in which only the columns that have no value at all are NaN."""
    return _taken(rows, _sources(rows, len(rows), counts := np.ones(len(rows))), counts)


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
    for n_among in (DONORS, MORE_DONORS):
        finder = BySeen(donors, scale, n_among=n_among)
        search = partial(finder.search_among, rows=read_only(rows), index=chosen, distance=distance)
        map_in_threads(search, np.array_split(takers, 2))
        takers = takers[np.argsort(-distance[takers])[: n_far(len(takers))]]
    rows.put(gaps, donors[chosen[gaps // d], gaps % d])
    return rows


def filled(cells: Cells, *donors: Cells) -> Cells:
    """`filled_rows` for cells, which may also take values from `donors`."""
    if not has_gaps(cells.mean):
        return cells
    every = Cells.concatenate([cells, *donors])
    sources = _sources(every.mean, len(cells), every.count)
    variance = np.take_along_axis(every.variance, sources, axis=0)
    return Cells(cells.count, _taken(every.mean, sources, every.count), variance)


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
    weights = np.where(frame.used | frame.is_copy, 1, NOISE_WEIGHT).astype(np.float32)
    return draw(Deck(_points(values, center, spread), weights, counts), n_takers)


def _taken(values: np.ndarray, sources: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The first rows, with the values of their `sources`, smoothed where those are few."""
    full, n_gaps = np.take_along_axis(values, sources, axis=0), np.isnan(values).sum(axis=0)
    scarce = np.flatnonzero(is_scarce(len(values) - n_gaps, n_gaps) & (n_gaps < len(values)))
    if len(scarce):
        every = np.concatenate([full, values[len(full) :]])
        points = np.nan_to_num(_points(every, *_bulk(every))).astype(float)
        others = np.delete(points, scarce, axis=1)
        for j in scarce.tolist():
            is_gap = np.isnan(values[:, j])
            seen = np.flatnonzero(~is_gap)
            lacking = is_gap[: len(full)] & (counts[sources[:, j]] < FULL_CELL)
            donors = seen.searchsorted(sources[lacking, j])
            full[lacking, j] = smoothed(values[seen, j], others[seen], points[seen, j], donors)
    return full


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
