"""The rows of the open epoch, summarized in bounded memory."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.protocol.release.waiting import Waiting

# Rows with entities are taken this many at a time, which bounds the memory that a batch needs.
_BLOCK_ROWS = 16_384


def scale_for(cells: Cells, scale: Scale | bool) -> Scale:
    """The scale given, or else the cells' own: by column for True, the same for all for False."""
    return scale if isinstance(scale, Scale) else Scale.of(completed(cells), per_column=scale)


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
    """A chunk whose floor counts entities, so each piece stays one row of one entity."""

    def __init__(self, start: Waiting, epoch: int, max_cells: int, scale: Scale | bool):
        self._waiting = start
        self._epoch, self._max_cells, self._scale = epoch, max_cells, scale

    def add(self, rows: np.ndarray, entities: np.ndarray | None) -> None:
        assert entities is not None
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            self._waiting += Waiting.of(Cells.from_rows(rows[block]), self._epoch, entities[block])
            # Thinning only at twice the size spreads its cost over many small batches.
            if len(self._waiting) > 2 * self._waiting.limit(self._max_cells):
                scale = scale_for(self._waiting.cells, self._scale)
                self._waiting = self._waiting.shrunk(self._max_cells, scale)

    def waiting(self) -> Waiting:
        return self._waiting
