"""Rows to a bounded number of cells, in one pass.

Each row joins a near cell. A row beyond the reach of every cell becomes a cell of its own, which is
how rare clusters, drift and sorted input all get their share. When those pile up, the closest cells
are merged to make room.

Rows with gaps are filled from their block. Where that has few rows, or no value in a column, they
are kept apart as cells with NaN, which a fit fills when it has all the others.
"""

from dataclasses import dataclass, replace

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import MAX_VALUE, are_usable, as_rows, as_weights, check_values
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import (
    COPIED_SHARE,
    compress_filled,
    filled,
    filled_from,
    filled_rows,
    has_gaps,
)
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.nearest.router import merge_aligned
from dsmeans.clustering.partition import FEW_COLUMNS, compress, partition
from dsmeans.clustering.sampling import one_from_each_stretch, pick
from dsmeans.clustering.summary.catchment import Net
from dsmeans.kernels.intake import append

# Rows are absorbed a full block at a time, so the cells do not depend on the size of batches.
_BLOCK_ROWS = 1 << 16
_BLOCK_VALUES = 1 << 22
# Rows sampled for each new cell, to decide where the cells go.
_SAMPLE_PER_CELL = 4
_MAX_ROUNDS = 4
# Where structure is faint, a centre of few rows is mostly noise. So one cell in this many is made.
_FAINT_SHARE = 4


def default_max_cells(n_columns: int) -> int:
    """In few dimensions cells trace the shape of each cluster; in many, no number of them can."""
    return 2048 if n_columns <= FEW_COLUMNS else 1024


class Summarizer:
    """Absorbs any number of rows in bounded memory.

    `scale` is the scale under which cells are compact: True for the rows' own, False for none.
    """

    def __init__(
        self, n_columns: int, *, max_cells: int | None = None, scale: bool | Scale = True
    ) -> None:
        self._sketch = _Sketch.empty(n_columns, max_cells or default_max_cells(n_columns), scale)
        self._block_rows = _block_rows(n_columns)
        self._rows = np.empty((0, n_columns))
        self._weights = np.ones(0)
        self._waiting = 0
        self.n_rows = 0.0

    def add(self, rows: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Absorb (n, d) rows. If any is bad, none is absorbed."""
        rows = as_rows(rows, self._rows.shape[1])
        weights = as_weights(weights, len(rows))
        check_values(rows)
        self.add_checked(rows, weights)

    def add_checked(self, rows: Rows, weights: np.ndarray | None) -> None:
        """`add`, for a caller that has made its checks."""
        self.n_rows += len(rows) if weights is None else float(weights.sum())
        start = 0
        while start < len(rows):
            at = slice(start, start + self._block_rows - self._waiting)
            if weights is None:
                self._take(rows[at], None)
            else:
                held = np.flatnonzero(weights[at])
                self._take(rows[at].take(held, axis=0), weights[at][held])
            start = at.stop

    def add_few(self, rows: np.ndarray) -> bool:
        """`add` for rows that are `is_ready`, in one compiled call. Returns whether it could."""
        has_room = self._waiting + len(rows) < len(self._rows)
        if is_done := has_room and append(rows, self._rows, self._waiting, MAX_VALUE):
            self._waiting += len(rows)
            self.n_rows += len(rows)
        return is_done

    def add_cells(self, cells: Cells) -> None:
        """Absorb rows that are summarized already."""
        self.n_rows += cells.n_rows
        self._sketch = self._sketch.with_cells(cells.take(cells.count > 0))

    def cells(self) -> Cells:
        """All rows so far, in at most `max_cells` cells, and as many more that have gaps."""
        waiting = slice(self._waiting)
        return self._sketch.with_rows(self._rows[waiting], self._weights[waiting]).cells()

    def flush(self) -> None:
        """Absorb the rows that wait for a full block, so that later reads need not do so again."""
        waiting = slice(self._waiting)
        self._sketch = self._sketch.with_rows(self._rows[waiting], self._weights[waiting])
        self._weights[waiting], self._waiting = 1, 0

    def _take(self, rows: np.ndarray, weights: np.ndarray | None) -> None:
        if len(rows) == self._block_rows:
            self._sketch = self._sketch.with_rows(rows, weights)
            return
        end = self._waiting + len(rows)
        if end > len(self._rows):
            self._resize(min(4 * end, self._block_rows))
        self._rows[self._waiting : end] = rows
        if weights is not None:
            self._weights[self._waiting : end] = weights
        self._waiting = end
        if end == self._block_rows:
            self.flush()

    def _resize(self, size: int) -> None:
        rows, weights = np.empty((size, self._rows.shape[1])), np.ones(size)
        waiting = slice(self._waiting)
        rows[waiting], weights[waiting] = self._rows[waiting], self._weights[waiting]
        self._rows, self._weights = rows, weights

    def __getstate__(self) -> dict[str, object]:
        waiting = slice(self._waiting)
        return vars(self) | {"_rows": self._rows[waiting], "_weights": self._weights[waiting]}


def summarize(rows: Rows, weights: np.ndarray | None, max_cells: int, scale: bool) -> Cells:
    """Checked rows in at most `max_cells` cells."""
    d = rows.shape[1]
    if weights is None and len(rows) < _block_rows(d):  # spare them the copy to wait in
        return _Sketch.empty(d, max_cells, scale).with_rows(rows[:], None).cells()
    summarizer = Summarizer(d, max_cells=max_cells, scale=scale)
    summarizer.add_checked(rows, weights)
    return summarizer.cells()


def summarize_sample(rows: Rows, picked: np.ndarray, max_cells: int, scale: bool) -> Cells | None:
    """The rows `picked`, in at most `max_cells` cells. None if a value is not usable."""
    n_blocks = -(-len(picked) // _block_rows(rows.shape[1]))
    sketch = _Sketch.empty(rows.shape[1], max_cells, scale)
    for at in (picked[first::n_blocks] for first in range(n_blocks)):
        if not are_usable(block := pick(rows, at)):
            return None
        sketch = sketch.with_rows(block, None)
    return sketch.cells()


def _block_rows(n_columns: int) -> int:
    return max(1024, min(_BLOCK_ROWS, _BLOCK_VALUES // n_columns))


def _some(
    rows: np.ndarray, weights: np.ndarray | None, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    return pick(rows, at), None if weights is None else weights[at]


@dataclass(frozen=True)
class _Sketch:
    """The rows absorbed so far. Immutable, so a read can go ahead on a copy."""

    caught: Cells  # one for each cell of the net, some perhaps empty
    loose: Cells  # those that the net does not know yet
    gapped: Cells  # those that still have NaN
    donors: np.ndarray  # the latest guides of rows with gaps, filled
    net: Net | None
    max_cells: int
    scale: bool | Scale

    @classmethod
    def empty(cls, n_columns: int, max_cells: int, scale: bool | Scale) -> "_Sketch":
        nothing = Cells.empty(n_columns)
        return cls(nothing, nothing, nothing, nothing.mean, None, max_cells, scale)

    def with_rows(self, rows: np.ndarray, weights: np.ndarray | None) -> "_Sketch":
        sketch, sample_size = self, _SAMPLE_PER_CELL * self.max_cells
        if has_gaps(rows):
            is_gap = np.isnan(rows)
            if len(empty := np.flatnonzero(np.einsum("ij->i", ~is_gap) == 0)):
                rows, weights = _some(rows, weights, np.delete(np.arange(len(rows)), empty))
            if len(rows) <= sample_size or np.count_nonzero(is_gap) >= COPIED_SHARE * is_gap.size:
                rows = filled_rows(rows) if len(rows) > self.max_cells else rows
                if has_gaps(rows):
                    return self.with_cells(Cells.from_rows(rows, weights))
        if self.net is not None and len(rows):
            sketch, rows, weights = self._catch(rows, weights)
        for _ in range(_MAX_ROUNDS):
            if len(rows) <= sample_size:
                break
            # Too many to be cells: a sample of them says where to widen the net.
            at = one_from_each_stretch(len(rows), sample_size)
            guides = filled(Cells.from_rows(*_some(rows, weights, at)))
            if has_gaps(guides.mean):
                break
            if has_gaps(rows):
                donors = np.concatenate([guides.mean, sketch.donors[:sample_size]])
                sketch = replace(sketch, donors=donors)
            sketch = sketch._with_new_net(guides)
            if sketch.net and sketch.net.is_faint and not sketch.caught.count.any():
                sketch = sketch._with_trained_net(guides, sketch._filled(rows), weights)
            sketch, rows, weights = sketch._catch(rows, weights)
        return sketch.with_cells(Cells.from_rows(rows, weights)) if len(rows) else sketch

    def _with_gapped_cells(self, cells: Cells) -> "_Sketch":
        is_gapped = np.isnan(cells.mean).any(axis=1)
        sketch = self.with_cells(cells.take(~is_gapped))
        gapped = Cells.concatenate([self.gapped, cells.take(is_gapped)])
        if len(gapped) <= self.max_cells:
            return replace(sketch, gapped=gapped)
        if has_gaps((gapped := filled(gapped, sketch._all())).mean):
            fewer = compress_filled(gapped, self.max_cells * 7 // 8 or 1, self.scale is not False)
            return replace(sketch, gapped=fewer)
        return replace(sketch, gapped=Cells.empty(cells.n_columns)).with_cells(gapped)

    def with_cells(self, cells: Cells) -> "_Sketch":
        if has_gaps(cells.mean):
            return self._with_gapped_cells(cells)
        sketch = replace(self, loose=Cells.concatenate([self.loose, cells]))
        return sketch if len(sketch.loose) <= self.max_cells else sketch._with_new_net()

    def _with_new_net(self, *guides: Cells) -> "_Sketch":
        """All cells merged into a net that also covers `guides`, which are not absorbed."""
        held = self._all()
        cells = Cells.concatenate([held, *guides]) if len(held) else guides[0]
        scale = self._scale_of(cells)
        # Some room is left for loose cells, so that most reads need merge none.
        labels = partition(cells, self.max_cells * 7 // 8 or 1, scale)
        net = Net(cells.merge(labels), scale)
        caught = held.merge(labels[: len(held)], len(net.cells))
        return replace(self, caught=caught, loose=Cells.empty(cells.n_columns), net=net)

    def _with_trained_net(
        self, guides: Cells, rows: np.ndarray, weights: np.ndarray | None
    ) -> "_Sketch":
        """For a sketch that holds nothing yet."""
        assert self.net is not None
        cells = compress(guides, max(1, self.max_cells // _FAINT_SHARE), self.net.scale)
        net = Net(cells, self.net.scale).trained(rows, weights)
        return replace(self, caught=replace(net.cells, count=0 * net.cells.count), net=net)

    def cells(self) -> Cells:
        cells = self._all()
        if len(cells) > self.max_cells:
            cells = compress(cells, self.max_cells, self._scale_of(cells))
        return Cells.concatenate([cells, self.gapped]) if len(self.gapped) else cells

    def _catch(
        self, rows: np.ndarray, weights: np.ndarray | None
    ) -> tuple["_Sketch", np.ndarray, np.ndarray | None]:
        """The sketch with the rows that its net reaches, and the other rows with their weights."""
        assert self.net is not None
        _, caught, far = self.net.catch(self._filled(rows), weights)
        sketch = replace(self, caught=merge_aligned(self.caught, caught))
        return sketch, *_some(rows, weights, far)

    def _filled(self, rows: np.ndarray) -> np.ndarray:
        """No net reaches a row that keeps its gaps, and seldom one that is wrongly filled."""
        if self.net is None or not len(self.donors) or not has_gaps(rows):
            return rows
        return filled_from(rows, self.donors, self.net.scale)

    def _all(self) -> Cells:
        return Cells.concatenate([self.caught.take(self.caught.count > 0), self.loose])

    def _scale_of(self, cells: Cells) -> Scale:
        if isinstance(self.scale, Scale):
            return self.scale
        return Frame.of(cells, per_column=self.scale, select=self.scale).muting_scale
