"""The rows that a stream remembers: all of them, the last chunks, or a stretch of time."""

from collections import deque
from collections.abc import Callable

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.durations import cut_window
from dsmeans.errors import InputError


class ChunkWindow:
    """The last `n_chunks` chunks, the one that is being filled among them. With None, all rows."""

    def __init__(self, new_summary: Callable[[], Summarizer], n_chunks: int | None, size: int):
        if size < 1 or (n_chunks is not None and n_chunks < 1):
            raise InputError("window and chunk_size must be at least 1")
        self._new_summary, self._size = new_summary, None if n_chunks is None else size
        self._closed: deque[Cells] = deque(maxlen=(n_chunks or 1) - 1)
        self._open, self._open_rows = new_summary(), 0

    @property
    def n_rows(self) -> float:
        return self._open.n_rows + sum(chunk.n_rows for chunk in self._closed)

    def add(self, rows: Rows, weights: np.ndarray | None, times: np.ndarray | None) -> int:
        """Absorb checked rows. Returns how many were too old, which none is."""
        if self._size is None:
            self._open.add_checked(rows, weights)
            return 0
        if times is not None:
            raise InputError('with time, the window is a duration, such as window="7d"')
        start = 0
        while start < len(rows):
            if self._open_rows == self._size:
                self._closed.append(self._open.cells())
                self._open, self._open_rows = self._new_summary(), 0
            at = slice(start, min(start + self._size - self._open_rows, len(rows)))
            self._open.add_checked(rows[at], None if weights is None else weights[at])
            self._open_rows += at.stop - start
            start = at.stop
        return 0

    def add_few(self, rows: np.ndarray) -> bool:
        is_within_chunk = self._size is None or self._open_rows + len(rows) <= self._size
        if is_done := is_within_chunk and self._open.add_few(rows):
            self._open_rows += len(rows)
        return is_done

    def resume(self, cells: Cells) -> None:
        """Begin with rows that count as one chunk."""
        self._open.add_cells(cells)
        self._open_rows = self._size or 0

    def cells(self) -> Cells:
        return Cells.concatenate([*self._closed, self._open.cells()])


class TimeWindow:
    """The epochs up to that of the newest row. Which rows they hold does not depend on order."""

    def __init__(self, new_summary: Callable[[], Summarizer], seconds: float):
        self._new_summary = new_summary
        self._epoch_seconds, self._n_epochs = cut_window(seconds)
        self._undated = new_summary()
        self._epochs: dict[int, Summarizer] = {}
        # The cells of the epochs that have had no row since they were last read.
        self._read: dict[int, Cells] = {}

    @property
    def n_rows(self) -> float:
        return self._undated.n_rows + sum(summary.n_rows for summary in self._epochs.values())

    def add(self, rows: Rows, weights: np.ndarray | None, times: np.ndarray | None) -> int:
        """Absorb checked rows. Returns how many were too old."""
        if not len(rows):
            return 0
        if times is None:
            raise InputError("a window of time needs each row's time: partial_fit(X, time=...)")
        epochs = (times // self._epoch_seconds).astype(np.int64)
        first, last = int(epochs.min()), int(epochs.max())
        is_recent = epochs > max([last, *self._epochs]) - self._n_epochs
        if not self._epochs:
            self._epochs[last], self._undated = self._undated, self._new_summary()
        table = rows[:]
        for epoch in np.unique(epochs[is_recent]).tolist():
            at = slice(None) if first == last else np.flatnonzero(epochs == epoch)
            self._open(epoch).add_checked(table[at], None if weights is None else weights[at])
        return int(np.count_nonzero(~is_recent))

    def add_few(self, rows: np.ndarray) -> bool:
        return False

    def resume(self, cells: Cells) -> None:
        """Begin with rows that count as of the newest time in the next batch."""
        self._undated.add_cells(cells)

    def cells(self) -> Cells:
        for epoch in self._epochs.keys() - self._read.keys():
            self._read[epoch] = self._epochs[epoch].cells()
        dated = (self._read[epoch] for epoch in sorted(self._read))
        return Cells.concatenate([self._undated.cells(), *dated])

    def _open(self, epoch: int) -> Summarizer:
        """The summary of an epoch that is about to get rows. The window moves up to reach it."""
        if epoch > (newest := max(self._epochs)):
            # Few rows will follow for that epoch, so the room in which they wait is given up.
            cells, self._epochs[newest] = self._epochs[newest].cells(), self._new_summary()
            self._epochs[newest].add_cells(cells)
            self._read.pop(newest, None)
            for old in [old for old in self._epochs if old <= epoch - self._n_epochs]:
                del self._epochs[old]
                self._read.pop(old, None)
        self._read.pop(epoch, None)
        return self._epochs.setdefault(epoch, self._new_summary())
