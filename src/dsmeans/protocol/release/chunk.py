"""The rows of the open epoch, summarized in bounded memory."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.partition import partition
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.protocol.release.entities import Entities
from dsmeans.protocol.release.waiting import Waiting

# Rows with entities are merged this many at a time, which bounds the memory that a batch needs.
_BLOCK_ROWS = 16_384


def scale_for(cells: Cells, scale: Scale | bool) -> Scale:
    """The scale given, or else the cells' own: by column for True, the same for all for False."""
    return scale if isinstance(scale, Scale) else Scale.of(cells, per_column=scale)


class RowChunk:
    """A chunk whose floor counts rows."""

    def __init__(self, start: Waiting, epoch: int, max_cells: int, scale: Scale | bool):
        self._epoch = epoch
        self._summarizer = Summarizer(start.cells.n_columns, max_cells=max_cells, scale=scale)
        if len(start):
            self._summarizer.add_cells(start.cells)

    def add(self, rows: np.ndarray, entities: np.ndarray | None) -> None:
        self._summarizer.add_checked(rows, None)

    def waiting(self) -> Waiting:
        # A node reads after every batch. Unflushed, each read would redo all rows of the block.
        self._summarizer.flush()
        return Waiting.of(self._summarizer.cells(), self._epoch)


class EntityChunk:
    """A chunk whose floor counts entities, so it must know which cell took each row."""

    def __init__(self, start: Waiting, epoch: int, max_cells: int, scale: Scale | bool, floor: int):
        self._waiting = start
        self._epoch, self._max_cells, self._scale, self._floor = epoch, max_cells, scale, floor

    def add(self, rows: np.ndarray, entities: np.ndarray | None) -> None:
        assert entities is not None
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            cells = Cells.from_rows(rows[block])
            pairs = Entities(np.arange(len(cells)), entities[block])
            self._waiting += Waiting.of(cells, self._epoch, pairs)
            # Merging only at twice the size spreads its cost over many small batches.
            if len(self._waiting) > 2 * self._max_cells:
                self._waiting = shrink(self._waiting, self._max_cells, self._scale, self._floor)

    def waiting(self) -> Waiting:
        return self._waiting


def shrink(waiting: Waiting, max_cells: int, scale: Scale | bool, floor: int) -> Waiting:
    labels = partition(waiting.cells, max_cells, scale_for(waiting.cells, scale))
    return waiting.merge(labels, floor)
