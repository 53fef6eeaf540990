"""Cells: the count, mean and per-column variance of some rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from dsmeans.kernels.accumulate import accumulate, make_sums, merge, moments
from dsmeans.kernels.labels import close_gaps, count_labels

# Fewer rows than this are no cluster, and say nothing of their own spread.
MIN_ROWS = 5
# A cell with so many rows is known well enough. More would make every ripple a valley.
FULL_CELL = 32

_NO_WEIGHTS = np.empty(0)
_NO_VARIANCES = np.empty((0, 0))


@dataclass(frozen=True, eq=False, init=False)
class Cells:
    """m cells of d columns, in float64. A row is a cell of count 1 and variance 0."""

    count: np.ndarray  # (m,)
    mean: np.ndarray  # (m, d)
    variance: np.ndarray  # (m, d), about the mean and divided by the count

    def __init__(self, count: Any, mean: Any, variance: Any) -> None:
        vars(self).update(count=plain(count), mean=plain(mean), variance=plain(variance))

    @classmethod
    def from_rows(cls, rows: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """One cell for each row of (n, d), which is copied."""
        count = np.ones(len(rows)) if weights is None else np.array(weights, np.float64)
        return cls(count, np.array(rows, np.float64, order="C"), np.zeros(np.shape(rows)))

    @classmethod
    def empty(cls, n_columns: int) -> Self:
        return cls.from_rows(np.empty((0, n_columns)))

    @classmethod
    def concatenate(cls, parts: Iterable["Cells"]) -> Self:
        fields = zip(*((part.count, part.mean, part.variance) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.count)

    @property
    def n_rows(self) -> float:
        return float(np.add.reduce(self.count))

    @property
    def n_columns(self) -> int:
        return self.mean.shape[1]

    @property
    def spread(self) -> np.ndarray:
        """(m,): the mean squared distance of each cell's rows from its mean."""
        return self.variance.dot(_ones(self.variance.shape[1]))

    def take(self, members: Any) -> "Cells":
        """The cells at some indices, mask or slice."""
        at = np.arange(len(self))[members]  # NumPy takes rows much faster than it indexes them
        return Cells(self.count[at], self.mean.take(at, axis=0), self.variance.take(at, axis=0))

    def in_columns(self, kept: np.ndarray) -> "Cells":
        """The cells in the columns of a mask."""
        if kept.all():
            return self
        return Cells(self.count, self.mean[:, kept], self.variance[:, kept])

    def merge(self, labels: np.ndarray, n_groups: int | None = None) -> "Cells":
        """One cell for each label from 0 up. Negative labels are left out; unused ones count 0."""
        labels = plain(labels, np.int32)
        used = count_labels(labels)
        if labels.shape != self.count.shape or (n_groups is not None and used > n_groups):
            raise ValueError("each cell needs one label, below n_groups")
        k = used if n_groups is None else int(n_groups)
        return Cells(*merge(self.count, self.mean, self.variance, labels, k))

    def pooled(self) -> "Cells":
        """All the rows as one cell."""
        return self.merge(np.zeros(len(self), np.int32), 1)


class Sums:
    """Cells in the making."""

    def __init__(self, n_cells: int, n_columns: int) -> None:
        self._count = np.zeros(n_cells)
        self._sums, self._n_columns = make_sums(n_cells, n_columns), n_columns

    def add(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        variances: np.ndarray = _NO_VARIANCES,
    ) -> None:
        """Add C-ordered rows to the cells named by int32 `labels`, which are not checked."""
        weights = _NO_WEIGHTS if weights is None else weights
        accumulate(read_only(rows), weights, variances, labels, self._count, self._sums)

    def cells(self) -> Cells:
        return Cells(self._count.copy(), *moments(self._count, self._sums, self._n_columns))


def plain(values: Any, dtype: type = np.float64) -> np.ndarray:
    """A C-ordered, writable array: the one kind for which kernels are compiled."""
    array: np.ndarray = np.asarray(values, dtype)
    return array if array.flags.carray else array.copy()


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Numba would compile once for each kind of array."""
    view = array.view()
    view.setflags(write=False)
    return view


def as_floats(rows: np.ndarray) -> np.ndarray:
    """Rows as the kernels take them: read-only, in C order, and float32 or float64."""
    return read_only(np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else float))


def renumber(labels: np.ndarray) -> np.ndarray:
    """Labels 0, 1, 2... without gaps, in the same order. -1 stays."""
    return close_gaps(plain(labels, np.int32))


def n_labels(labels: np.ndarray) -> int:
    """One more than the highest label."""
    return count_labels(plain(labels, np.int32))


@cache
def _ones(n: int) -> np.ndarray:
    return np.ones(n)
