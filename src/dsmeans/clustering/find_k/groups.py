"""Groups of pieces as they merge: what each holds, and where they touch."""

from dataclasses import replace

import numpy as np

from dsmeans.clustering.cells import FULL_CELL, Cells
from dsmeans.clustering.find_k.pieces import CELL, LINKS, SADDLE, Pieces
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.graph import contract
from dsmeans.kernels.labels import sort_by_label
from dsmeans.kernels.pairs import measure_pairs, scatter
from dsmeans.kernels.vectors import padded


class Groups:
    """A group goes by the name of one of its pieces. Arrays have an entry for every name."""

    merged: Cells  # weighed by evidence
    size: np.ndarray  # that evidence
    rows: np.ndarray
    in_columns: Cells  # as `Pieces.columns`
    levels: Cells  # its cells, by their density, their step, and their share of an X-Means cluster
    ends: np.ndarray  # (c, 2) groups that touch, the smaller first
    contacts: np.ndarray

    def __init__(self, pieces: Pieces, first: np.ndarray) -> None:
        """Start from the int32 groups `first` of the pieces."""
        cells, near, n = pieces.cells, pieces.near, len(first)
        weight = cells.count / max(1, cells.n_rows / (FULL_CELL * len(cells)))
        self.pieces, self.group = pieces, np.arange(n, dtype=np.int32)
        self.ends, self.contacts = pieces.ends, pieces.contacts
        self._cells = weight, cells.mean, cells.variance, cells.spread, near.radius
        component = pieces.component[pieces.piece]
        share = weight / np.bincount(component, weight)[component]
        levels = Cells.from_rows(np.column_stack([near.density, near.step, share]))
        each = replace(cells, count=weight), pieces.columns.cells, levels
        self._of_pieces = [own.merge(pieces.piece) for own in each]
        self._rows = np.bincount(pieces.piece, pieces.rows)
        self._scatter = np.zeros((n * cells.n_columns, padded(cells.n_columns)))
        self.regroup(first, np.ones(n, bool))

    def regroup(self, renamed: np.ndarray, stale: np.ndarray) -> None:
        """Give each group a new name, or -1 to leave it out. `stale` are the names that grow."""
        self.group = np.where(self.group < 0, self.group, renamed.take(self.group))
        self.merged, self.in_columns, self.levels = (
            own.merge(self.group, len(renamed)) for own in self._of_pieces
        )
        self.size = self.merged.count
        self.rows = np.bincount(self.group + 1, self._rows, len(renamed) + 1)[1:]
        ends, self.contacts = contract(self.ends, self.contacts, SADDLE, renamed)
        sizes = self.size.take(ends)
        self.ends = np.where(sizes[:, :1] > sizes[:, 1:], ends[:, ::-1], ends)
        self._of_cell = self.group.take(self.pieces.piece)
        scatter(*self._cells[:3], self._of_cell, self.merged.mean, stale, self._scatter)

    def weight_of_contacts(self) -> np.ndarray:
        """A product that grows with each of the two groups, and with the links between them."""
        return self.size[self.ends[:, 0]] * self.size[self.ends[:, 1]] * self.contacts[:, LINKS]

    def least(self, column: int) -> np.ndarray:
        """For each group, the least that any of its contacts has in a column."""
        least = np.full(len(self.size), np.inf)
        np.minimum.at(least, self.ends.ravel(), self.contacts[:, column].repeat(2))
        return least

    def geometry(self, which: np.ndarray) -> np.ndarray:
        """The logs of what `measure_pairs` finds for some contacts."""
        ends = self.ends.take(which, axis=0)
        order, runs = sort_by_label(self._of_cell + 1, len(self.size) + 1)
        groups = self.size, self.merged.mean, self._scatter, order, runs[1:]
        touching = self.contacts[which, CELL:].astype(np.int64)
        record_distances(4 * self.levels.count.take(ends).sum())
        found = measure_pairs(self._cells, groups, ends, touching, self.pieces.blur[None])
        return np.log(np.fmin(np.fmax(found, 1e-30), 1e30))
