"""Cutting the cells into many small pieces, each of which lies within one cluster."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels, renumber
from dsmeans.clustering.kmeans import lloyd
from dsmeans.clustering.partition import rare_weights, split
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.graph import contract, join_while_light
from dsmeans.kernels.links import neighbours

# The columns of a contact. Those before SADDLE add up over its links, and the others are the least.
LINKS, MUTUAL, CLOSE, DENSITY, SADDLE, SHORTEST, STRETCH, REACH, CELL, OTHER_CELL = range(10)

_NEIGHBOURS = 10
# A cell's step is the distance to its fourth neighbour, or 4 times its own radius if that is less.
_STEP_RANK, _OWN_STEP = 4, 4.0
# X-Means' clusters are cut about once more, plus a few cuts for the case that it found none.
_SPARE_PARTS = 8
# A piece grows until it has this many rows, and its share of the cells.
MIN_ROWS = 5
_MAX_PIECES = 320


@dataclass(frozen=True, eq=False)
class Pieces:
    """Cells, the piece that each is in, and where pieces touch."""

    cells: Cells  # counts are evidence, and variances include the blur
    rows: np.ndarray  # (m,) each cell's rows, repeats included
    blur: np.ndarray  # (d,) the variance within which values are not told apart
    radius: np.ndarray  # (m,) the mean squared distance to a cell's neighbours
    step: np.ndarray  # (m,) the log of the distance at which it has rows near it
    density: np.ndarray  # (m,) the log of the density around it, 0 at the median
    dimension: float  # in how many directions rows vary, seen from nearby
    near: np.ndarray  # (m, k) its neighbours, with the cell itself for any beyond its step
    piece: np.ndarray  # (m,)
    component: np.ndarray  # for each piece, the cluster of X-Means that holds it
    ends: np.ndarray  # (c, 2) pieces that touch
    contacts: np.ndarray  # (c, 10)

    @classmethod
    def of(cls, cells: Cells, rows: np.ndarray, blur: np.ndarray, components: np.ndarray) -> Self:
        """From two or more scaled cells, and X-Means' labels."""
        m, k, news = len(cells), min(_NEIGHBOURS, len(cells) - 1), cells.count
        points = cells.mean
        if blur.any():  # A cell's nearest may all share its whole number, until they are shaken.
            shakes = np.random.default_rng(0).uniform(-1, 1, points.shape)
            points = points + np.sqrt(3 * blur) * shakes
        cells = replace(cells, variance=cells.variance + blur)
        index, squared = neighbours(points, k)
        record_distances(m * m // 2)
        squared += 1e-12

        ones, spread = np.ones(k), cells.spread
        length, radius = np.log(squared) / 2, squared @ ones / k + spread
        dimension = float(np.clip(1 / ((length[:, -1].mean() - length.mean()) + 1e-9), 1, 12))
        density = np.log(news.take(index) @ ones + news) - min(dimension, 4) / 2 * np.log(radius)
        density = (density + density.take(index) @ ones / k) / 2
        density -= np.sort(density)[m // 2]
        step = squared[:, min(_STEP_RANK, k) - 1]
        is_full = news >= MIN_ROWS
        step = np.where(is_full, np.clip(_OWN_STEP**2 * spread, step / 100, step), step)
        step = np.log(step) / 2

        part = _parts(cells, components)
        own = np.repeat(np.arange(m), k).reshape(m, k)
        stretch = length - np.minimum(step[:, None], step.take(index))
        inside = np.flatnonzero((stretch < 0.1) & (part[:, None] == part.take(index)))
        inside = inside[length.take(inside).argsort()]
        weights = np.minimum(news / MIN_ROWS, _MAX_PIECES / m)
        links = np.column_stack([own.take(inside), index.take(inside)])
        piece = renumber(join_while_light(links, weights))

        across = np.flatnonzero(piece[:, None] != piece.take(index))
        a, b, length = own.take(across), index.take(across), length.take(across)
        is_mutual = squared.take(across) <= squared[:, -1].take(b)
        counts = np.column_stack([np.ones(len(a)), is_mutual, across % k < _STEP_RANK])
        leaps = _leaps(points, piece, np.column_stack([piece[a], piece[b]]))
        a, b, length = (np.append(*both) for both in zip((a, b, length), leaps, strict=True))
        values = np.full((len(a), OTHER_CELL + 1), 1e-3)
        values[: len(counts), :DENSITY] = counts
        values[:, DENSITY] = values[:, LINKS] * (density[a] + density[b]) / 2
        values[:, SADDLE] = -np.minimum(density[a], density[b])
        values[:, SHORTEST], values[:, STRETCH] = length, length - np.minimum(step[a], step[b])
        values[:, REACH] = np.maximum(length, np.maximum(step[a], step[b]))
        values[:, CELL], values[:, OTHER_CELL] = a, b
        ends, contacts = contract(np.column_stack([a, b]), values, SADDLE, piece)

        component = np.zeros(n_labels(piece), np.int32)
        component[piece] = components
        return cls(
            cells,
            rows,
            blur,
            radius,
            step,
            density,
            dimension,
            np.where(stretch < 0.1, index, own)[:, :_STEP_RANK],
            piece,
            component,
            ends,
            contacts,
        )


def _leaps(
    points: np.ndarray, piece: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Links between near pieces that no path joins, since a gap may be chance. And their logs."""
    some = np.zeros(n_labels(piece), np.int64)
    some[piece] = np.arange(len(piece))
    island = join_while_light(ends.astype(np.int64), np.zeros(len(some)))
    if (island == island[0]).all():
        return some[:0], some[:0], np.empty(0)
    index, squared = neighbours(points[some], min(_STEP_RANK, len(some) - 1))
    a, rank = np.nonzero(island[:, None] != island[index])
    return some[a], some[index[a, rank]], np.log(squared[a, rank] + 1e-12) / 2


def _parts(cells: Cells, components: np.ndarray) -> np.ndarray:
    """Round parts of X-Means' clusters. In many columns they see what neighbours cannot."""
    n_parts = 2 * n_labels(components) + _SPARE_PARTS
    weights, fewest = rare_weights(cells), 2 * MIN_ROWS
    parts = split(cells, n_parts, start=components, weights=weights, min_rows=fewest, iterations=4)
    return lloyd(cells, cells.merge(parts).mean, 3).labels * n_parts + components
