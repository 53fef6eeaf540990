"""Cutting the cells into many small pieces, each of which lies within one cluster."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS, Cells, n_labels, renumber
from dsmeans.clustering.find_k.neighbours import STEP_RANK, Neighbours
from dsmeans.clustering.find_k.space import Space
from dsmeans.clustering.kmeans import lloyd
from dsmeans.clustering.partition import rare_weights, split
from dsmeans.kernels.graph import contract, join_while_light
from dsmeans.kernels.links import neighbours

# A contact is all the links between two groups, and these are its columns. Those before SADDLE are
# sums over the links, and the others the least. The two cells are those of the least REACH.
LINKS, MUTUAL, CLOSE, INSIDE, DENSITY = range(5)
SADDLE, SHORTEST, STRETCH, REACH, CELL, OTHER_CELL = range(5, 11)

# X-Means' clusters are cut about once more, plus a few cuts for the case that it found none.
_SPARE_PARTS = 8
# A piece grows until it has MIN_ROWS, and its share of the cells.
_MAX_PIECES = 320


@dataclass(frozen=True, eq=False)
class Pieces:
    """Cells, the piece that each is in, and where pieces touch."""

    cells: Cells  # counts are evidence, and variances include the blur
    rows: np.ndarray  # (m,) each cell's rows, repeats included
    blur: np.ndarray  # (d,) the variance within which values are not told apart
    columns: Space  # the cells in some of the table's own columns, without the blur
    near: Neighbours
    piece: np.ndarray  # (m,)
    component: np.ndarray  # for each piece, the cluster of X-Means that holds it
    ends: np.ndarray  # (c, 2) pieces that touch
    contacts: np.ndarray  # (c, 11)

    @classmethod
    def of(cls, space: Space, columns: Space, rows: np.ndarray, components: np.ndarray) -> Self:
        """From two or more cells, and X-Means' labels."""
        cells = replace(space.cells, variance=space.cells.variance + space.blur)
        near = Neighbours.of(cells, space.blur)
        piece = _grow(cells, near, _parts(cells, components))
        component = np.zeros(n_labels(piece), np.int32)
        component[piece] = components
        contacts = _contacts(near, piece, components)
        return cls(cells, rows, space.blur, columns, near, piece, component, *contacts)


def _parts(cells: Cells, components: np.ndarray) -> np.ndarray:
    """Round parts of X-Means' clusters. In many columns they see what neighbours cannot."""
    n_parts = 2 * n_labels(components) + _SPARE_PARTS
    weights, fewest = rare_weights(cells), 2 * MIN_ROWS
    parts = split(cells, n_parts, start=components, weights=weights, min_rows=fewest, iterations=4)
    return lloyd(cells, cells.merge(parts).mean, 3).labels * n_parts + components


def _grow(cells: Cells, near: Neighbours, part: np.ndarray) -> np.ndarray:
    """Each cell's piece, by following short links within a part, the shortest first."""
    links = np.flatnonzero(near.is_short & (part[:, None] == part.take(near.index)))
    links = links[near.length.take(links).argsort()]
    ends = np.column_stack([links // near.index.shape[1], near.index.take(links)])
    weights = np.minimum(cells.count / MIN_ROWS, _MAX_PIECES / len(cells))
    return renumber(join_while_light(ends, weights))


def _contacts(
    near: Neighbours, piece: np.ndarray, components: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    links = np.flatnonzero(piece[:, None] != piece.take(near.index))
    (a, rank), b = np.divmod(links, near.index.shape[1]), near.index.take(links)
    length = near.length.take(links)
    counts = np.ones(len(a)), length <= near.length[:, -1].take(b), rank < STEP_RANK
    leaps = _leaps(near.points, piece, np.column_stack([piece[a], piece[b]]))
    a, b, length = (np.append(*both) for both in zip((a, b, length), leaps, strict=True))

    values = np.full((OTHER_CELL + 1, len(a)), 1e-3)  # A leap counts for next to nothing.
    values[:INSIDE, : len(links)] = counts
    values[INSIDE] = values[LINKS] * (components.take(a) == components.take(b))
    density, step = near.density.take([a, b]), near.step.take([a, b])
    values[DENSITY] = values[LINKS] * (density[0] + density[1]) / 2
    values[SADDLE] = -np.minimum(*density)
    values[SHORTEST], values[STRETCH] = length, length - np.minimum(*step)
    values[REACH] = np.maximum(length, np.maximum(*step))
    values[CELL], values[OTHER_CELL] = a, b
    return contract(np.column_stack([a, b]), values.T.copy(), SADDLE, piece)


def _leaps(
    points: np.ndarray, piece: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ends and log lengths of links between near pieces that no path joins. A gap may be chance."""
    some = np.zeros(n_labels(piece), np.int64)
    some[piece] = np.arange(len(piece))
    island = join_while_light(ends.astype(np.int64), np.zeros(len(some)))
    if (island == island[0]).all():
        return some[:0], some[:0], np.empty(0)
    index, squared = neighbours(points[some], min(STEP_RANK, len(some) - 1))
    a, rank = np.nonzero(island[:, None] != island[index])
    return some[a], some[index[a, rank]], np.log(squared[a, rank] + 1e-12) / 2
