"""One site's stream: chunks, a window over them, and a model with lasting ids."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import (
    Column,
    as_table,
    as_weights,
    check_values,
    is_ready,
    transform,
)
from dsmeans.clustering.fit import FitOptions, fit_cells
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import Model
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.errors import InputError


class Stream:
    """Absorbs rows, and fits a model only when one is read.

    With a `window`, the model covers the last `window` chunks of `chunk_size` rows, the one that
    is being filled among them. The clusters do not depend on when the model is read; ids and
    events are relative to the last model that was.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        options: FitOptions = FitOptions(),  # noqa: B008 (frozen)
        *,
        window: int | None = None,
        chunk_size: int = 10_000,
    ) -> None:
        if chunk_size < 1 or (window is not None and window < 1):
            raise InputError("window and chunk_size must be at least 1")
        self.columns, self.options = tuple(columns), options
        self._chunk_size = None if window is None else chunk_size
        self._closed: deque[Cells] = deque(maxlen=(window or 1) - 1)
        self._open, self._open_rows = self._new_chunk(), 0
        self._logged = any(column.log for column in columns)
        self._model: Model | None = None
        self._stale = True

    @property
    def n_rows(self) -> float:
        """The rows in the window."""
        return self._open.n_rows + sum(chunk.n_rows for chunk in self._closed)

    def add(self, rows: Rows, weights: np.ndarray | None = None) -> None:
        """Absorb (n, d) raw rows. If any is bad, none is absorbed."""
        rows = as_table(rows, len(self.columns))
        weights = as_weights(weights, len(rows))
        check_values(rows, self.columns)
        rows = transform(rows, self.columns)
        if self._chunk_size is None:
            self._open.add_checked(rows, weights)
            self._stale |= len(rows) > 0
            return
        start = 0
        while start < len(rows):
            if self._open_rows == self._chunk_size:
                self._closed.append(self._open.cells())
                self._open, self._open_rows = self._new_chunk(), 0
            room = self._chunk_size - self._open_rows
            at = slice(start, min(start + room, len(rows)))
            self._open.add_checked(rows[at], None if weights is None else weights[at])
            self._open_rows += at.stop - start
            self._stale, start = True, at.stop

    def add_few(self, rows: Any) -> bool:
        """`add` with little overhead, if the rows are a few and plainly good. Returns whether."""
        if self._logged or not is_ready(rows) or not (n := len(rows)):
            return False
        is_within_chunk = self._chunk_size is None or self._open_rows + n <= self._chunk_size
        if not (is_within_chunk and self._open.add_few(rows)):
            return False
        self._open_rows += n
        self._stale = True
        return True

    def resume(self, cells: Cells, model: Model) -> None:
        """Go on from a finished fit, whose rows count as one chunk."""
        self._open.add_cells(cells)
        self._open_rows = self._chunk_size or 0
        self._model, self._stale = model, False

    def cells(self) -> Cells:
        """The rows in the window."""
        return Cells.concatenate([*self._closed, self._open.cells()])

    def model(self) -> Model:
        if self._stale or self._model is None:
            self._model = fit_cells(
                self.cells(),
                self.options,
                columns=self.columns,
                parent=self._model,
            )
            self._stale = False
        return self._model

    def _new_chunk(self) -> Summarizer:
        d = len(self.columns)
        return Summarizer(d, max_cells=self.options.max_cells(d), scale=self.options.scale)
