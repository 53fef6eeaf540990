"""What all passes have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.protocol.release.frames import cannot_be_whole
from dsmeans.protocol.release.noise import sure_count
from dsmeans.protocol.release.pieces import MAX_STRATA, Pieces

# A pool has this many cells at most, unless the fit allows more than half as many clusters.
_MOST_CELLS = 512
# Cells are split only into parts of this many rows above the floor, so that few fall below it.
_SPARE_ROWS = 2

# One site's rows, by stratum.
Strata = Mapping[int, Pieces]
Finite = Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]


@dataclass(frozen=True)
class Rules:
    """What it takes to read the sums of a pass."""

    n_columns: int
    floor: int
    fit: FitOptions
    # The noise in the opened sums is that of so many rows.
    unknown_rows: float
    by_entity: bool = False
    # Of the most cells that a pool may have.
    cell_share: float = 1.0

    @property
    def most_cells(self) -> int:
        return int(self.cell_share * most_cells(self.fit))

    @property
    def cell_rows(self) -> int:
        return self.floor + _SPARE_ROWS

    @property
    def sure_count(self) -> float:
        return sure_count(self.unknown_rows)


def most_cells(fit: FitOptions) -> int:
    return max(_MOST_CELLS, 2 * fit.max_clusters)


class Kinds(msgspec.Struct, array_like=True, frozen=True):
    """What earlier passes have shown about the rows."""

    # The columns that hold only whole numbers, and those that have gaps.
    whole: tuple[int, ...] = ()
    gappy: tuple[int, ...] = ()
    # The share of a cell's entities that have rows in both of its halves. None without entities.
    overlap: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


class Totals(NamedTuple):
    """The counts with which the sums of a pass begin."""

    rows: np.ndarray  # by stratum
    fractions: np.ndarray  # by column: the rows that are no whole numbers there
    gaps: np.ndarray  # by column

    @staticmethod
    def size(n_columns: int) -> int:
        return MAX_STRATA + 2 * n_columns

    @classmethod
    def of(cls, strata: Strata, n_columns: int) -> Self:
        rows, fractions, gaps = np.zeros(MAX_STRATA), np.zeros(n_columns), np.zeros(n_columns)
        for stratum, pieces in strata.items():
            weights = pieces.weights()
            rows[stratum] = weights.sum()
            fractions += weights @ cannot_be_whole(pieces.cells)
            gaps += weights @ np.isnan(pieces.cells.mean)
        return cls(rows, fractions, gaps)

    @classmethod
    def read(cls, sums: np.ndarray, rules: Rules) -> tuple[Self, np.ndarray]:
        """The totals, with those that may be only noise as 0, and the sums that follow them."""
        counts, rest = np.split(sums, [cls.size(rules.n_columns)])
        counts = np.where(counts > rules.sure_count, counts, 0)
        return cls(*np.split(counts, [MAX_STRATA, MAX_STRATA + rules.n_columns])), rest

    @property
    def n_rows(self) -> float:
        return float(self.rows.sum())

    def kinds(self, overlap: float | None) -> Kinds:
        whole, gappy = np.flatnonzero(self.fractions == 0), np.flatnonzero(self.gaps)
        return Kinds(tuple(whole.tolist()), tuple(gappy.tolist()), overlap)


class Outcome(NamedTuple):
    """The cells of a pool's last pass: rounded, and each at or above the floor."""

    cells: Cells
    strata: np.ndarray  # (m,)
    kinds: Kinds

    @classmethod
    def empty(cls, n_columns: int) -> Self:
        return cls(Cells.empty(n_columns), np.zeros(0, np.int64), Kinds())
