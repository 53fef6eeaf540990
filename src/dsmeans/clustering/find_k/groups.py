"""What the merge rule is told about two neighbouring groups. All of it is logs of ratios."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k import pieces as contact
from dsmeans.clustering.find_k.pieces import MIN_ROWS, Pieces
from dsmeans.clustering.work import record_distances
from dsmeans.kernels import pairs as pair
from dsmeans.kernels.graph import contract
from dsmeans.kernels.labels import sort_by_label
from dsmeans.kernels.vectors import padded

# Evidence is scaled down to this many rows for each cell. More would make every ripple a valley.
_MAX_ROWS_PER_CELL = 32
# Measures are cut off here, where they have long been decisive.
_LIMIT = 9.0
# The measures that are also averaged over X-Means' clusters, to tell what kind of table this is.
_OF_TABLE = [pair.APART, pair.WIDE_DIP, pair.WIDE_ERRORS, pair.TAILS, pair.FLAT_B, pair.OPTIMISM]
_OF_TABLE += [pair.PROFILE + 4]


class Groups:
    """Groups of pieces, each named by one of its pieces, and the contacts between them."""

    def __init__(self, pieces: Pieces) -> None:
        cells, n = pieces.cells, len(pieces.component)
        self._pieces, self._spread = pieces, cells.spread
        self._weight = cells.count / max(1, cells.n_rows / (_MAX_ROWS_PER_CELL * len(cells)))
        ones = np.ones(len(cells))
        # Taken for cells, these give the mean and variance of density and step in any group.
        levels = np.column_stack([pieces.density, pieces.step])
        self._levels = Cells(ones, levels, 0 * levels).merge(pieces.piece)
        self._own = Cells(self._weight, cells.mean, cells.variance).merge(pieces.piece)
        self._rows = np.bincount(pieces.piece, pieces.rows)
        self._scatter = np.zeros((n * cells.n_columns, padded(cells.n_columns)))
        self._components = self._own.merge(pieces.component)
        self._table = self._describe_table()
        self.group, self.ends, self.contacts = np.arange(n, dtype=np.int32), *self._of_pieces()
        self.regroup(self.group, np.ones(n, bool))

    def regroup(self, renamed: np.ndarray, stale: np.ndarray) -> None:
        """Give each group a new name, or -1 to leave it out. `stale` are the names that change."""
        pieces, n = self._pieces, len(renamed)
        self.group = np.append(renamed, np.int32(-1))[self.group]
        ends, self.contacts = contract(self.ends, self.contacts, contact.SADDLE, renamed)
        self._merged, self._level = (
            self._own.merge(self.group, n),
            self._levels.merge(self.group, n),
        )
        self.size, self.rows = (
            self._merged.count,
            np.bincount(self.group + 1, self._rows, n + 1)[1:],
        )
        is_swapped = self.size[ends[:, 0]] > self.size[ends[:, 1]]
        self.ends = np.where(is_swapped[:, None], ends[:, ::-1], ends)
        self._of_cell = self.group[pieces.piece]
        cells = self._weight, pieces.cells.mean, pieces.cells.variance
        pair.scatter(*cells, self._of_cell, self._merged.mean, stale, self._scatter)

    def measure(self, which: np.ndarray) -> np.ndarray:
        """(p, measures) for some contacts, whose `ends` have the smaller group first."""
        ends, contacts = self.ends.take(which, axis=0), self.contacts.take(which, axis=0)
        shape, each, leading = self._geometry(ends, contacts), *self._describe_groups()
        a, b = each.take(ends[:, 0], axis=0), each.take(ends[:, 1], axis=0)
        (_, _, _, _, out_a, dense_a, _, step_a), (_, _, _, _, out_b, dense_b, _, step_b) = (
            a.T[:8],
            b.T[:8],
        )
        links, saddle = contacts[:, contact.LINKS], -contacts[:, contact.SADDLE]
        counts, border = (
            np.log1p(contacts[:, : contact.DENSITY]),
            contacts[:, contact.DENSITY] / links,
        )
        shortest, reach = contacts[:, contact.SHORTEST], contacts[:, contact.REACH]
        touch = [
            counts[:, 0] - out_a,
            counts[:, 0] - out_b,
            saddle - dense_a,
            saddle - dense_b,
            border - dense_a,
            border - dense_b,
            shortest - step_a,
            shortest - step_b,
            reach - step_a,
            reach - step_b,
            contacts[:, contact.STRETCH],
            leading[ends[:, 0]] == leading[ends[:, 1]],
        ]
        shape[:, pair.SPREAD_A : pair.SPREAD_B + 1] -= self._usual_spread
        table = np.broadcast_to(self._table, (len(ends), len(self._table)))
        found = [shape, a[:, :7], a[:, 8:], b[:, :7], b[:, 8:], counts, np.array(touch).T, table]
        return np.concatenate(found, axis=1, dtype=np.float32).clip(-_LIMIT, _LIMIT)

    def _of_pieces(self) -> tuple[np.ndarray, np.ndarray]:
        return self._pieces.ends, self._pieces.contacts

    def _geometry(self, ends: np.ndarray, contacts: np.ndarray) -> np.ndarray:
        pieces, n = self._pieces, len(self.size)
        order, runs = sort_by_label(self._of_cell + 1, n + 1)
        cells = self._weight, pieces.cells.mean, pieces.cells.variance, self._spread, pieces.radius
        groups = self.size, self._merged.mean, self._scatter, order, runs[1:]
        touching = contacts[:, contact.CELL :].astype(np.int64)
        record_distances(4 * self._level.count.take(ends).sum())
        found = pair.measure_pairs(cells, groups, ends, touching, pieces.blur[None])
        return np.log(np.fmin(np.fmax(found, 1e-30), 1e30))

    def _describe_groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Measures of each group, and the cluster of X-Means that holds most of it."""
        n, k, level = len(self.size), len(self._components), self._level
        held = self.group >= 0
        codes, at = np.unique((self.group * k + self._pieces.component)[held], return_inverse=True)
        shared = np.bincount(at, self._own.count[held])
        by_share = shared.argsort(kind="stable")
        leading, most = np.zeros(n, np.int64), np.zeros(n)
        owner = codes[by_share] // k
        leading[owner], most[owner] = codes[by_share] % k, shared[by_share]
        links = np.bincount(self.ends.ravel(), self.contacts[:, contact.LINKS].repeat(2), n)
        size, n_cells = np.maximum(self.size, 1e-9), np.maximum(level.count, 1)
        each = np.array(
            [
                size,
                n_cells,
                size / self._own.n_rows,
                np.minimum(self.rows, 100) + 1e-9,
                1 + links,
                n_cells,
                level.variance[:, 0] + 0.02,
                n_cells,
                level.variance[:, 1] + 0.005,
                1.05 - most / size,
                most / self._components.count[leading] + 0.05,
                size * k / self._own.n_rows,
                self.rows / self._rows.sum() + 1e-4,
            ]
        )
        each = np.log(each)
        each[5], each[7] = level.mean.T
        return each.T.copy(), leading

    def _describe_table(self) -> np.ndarray:
        """How large the table is, and how well like round clusters describe it."""
        pieces, components = self._pieces, self._components
        n, (k, d) = len(pieces.component), components.mean.shape
        shares = components.count / components.n_rows
        spreads, sizes = np.log(components.spread / d + 1e-12), np.log(components.count)
        self._usual_spread = shares @ spreads
        unlike = [
            shares @ (spreads - self._usual_spread) ** 2,
            shares @ (sizes - shares @ sizes) ** 2,
        ]
        self.group, self.ends, self.contacts = np.arange(n, dtype=np.int32), *self._of_pieces()
        self.regroup(pieces.component, np.ones(n, bool))
        # Each cluster is measured against the one that it touches most.
        by_links, strongest = self.contacts[:, contact.LINKS].argsort(kind="stable"), np.full(n, -1)
        strongest[self.ends[by_links].ravel()] = by_links.repeat(2)
        which, typical = strongest[strongest >= 0], np.zeros(len(_OF_TABLE))
        if len(which):
            shape = self._geometry(self.ends[which], self.contacts[which])
            typical = shape[:, _OF_TABLE].clip(-_LIMIT, _LIMIT).mean(axis=0)
        m, total = len(pieces.cells), components.n_rows
        sizes = np.log([total, m, d, pieces.dimension, k, *np.add(unlike, 0.003), 1 + len(which)])
        return np.concatenate([sizes, typical, _lumpiness(pieces)])


def _lumpiness(pieces: Pieces) -> np.ndarray:
    """Signs that cells hold whole clusters: some are tight, and others wide in a few columns."""
    cells, found = pieces.cells, np.zeros(3)
    if len(at := np.flatnonzero(cells.count >= MIN_ROWS)):
        variance = cells.variance.take(at, axis=0) + 1e-4 * pieces.radius[at, None]
        spread = variance.mean(axis=1)
        room = np.sort(np.log(pieces.radius[at] / spread))
        uneven = np.log(spread).mean() - np.log(variance).mean()
        found[:] = room[len(at) // 2], room[9 * len(at) // 10], np.log(uneven + 0.01)
    return found
