"""Sending any number of rows to their centres, on all cores, and making cells on the way."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from dsmeans.clustering.cells import Cells, Sums, as_floats
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.search import MAX_BLOCK_ROWS, Flat
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.accumulate import mark_far
from dsmeans.kernels.threads import map_in_threads, shares

Result = TypeVar("Result")
Blocks = Iterator[tuple[slice, np.ndarray]]

# A block of rows is searched and then summed while it is still in the CPU's cache. A length that is
# a power of two would make a frame's columns fight for the same lines of it.
_BLOCK_VALUES = 500_000
# Each task has sums of its own, which must stay small beside its rows.
_ROWS_PER_CENTER = 4


class Absorbed(NamedTuple):
    labels: np.ndarray  # (n,) each row's centre
    cells: Cells  # for each centre, its rows within reach
    far: np.ndarray  # positions of the other rows, those that are not finite among them


class Router:
    def __init__(self, finder: Flat, n_results: int = 0) -> None:
        """`n_results` is how many values are made for each row, beyond one or two."""
        self._finder, width = finder, finder.shape[1] + 2 * n_results
        self._block_rows = max(1024, min(MAX_BLOCK_ROWS, _BLOCK_VALUES // width))

    def nearest(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's centre, and its squared scaled distance, which is infinite for a bad row."""
        index, distance = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)

        def task(blocks: Blocks) -> None:
            for at, block in blocks:
                self._finder.search(block, index[at], distance[at])

        self.run(task, rows)
        return index, distance

    def label(self, rows: Rows, names: np.ndarray | None) -> np.ndarray | None:
        """Each row's centre, or that centre's entry in `names`. None if a row seems bad."""
        labels = np.empty(len(rows), np.int32)

        def task(blocks: Blocks) -> bool:
            for at, block in blocks:
                distance = np.empty(len(block), np.float32)
                self._finder.search(block, labels[at], distance)
                if names is not None:
                    labels[at] = names.take(labels[at])
                if distance[distance.argmax()] == np.inf:
                    return False
            return True

        return labels if all(self.run(task, rows)) else None

    def absorb(
        self,
        rows: Rows,
        weights: np.ndarray | None,
        reach: np.ndarray,
        usual: float | None = None,
    ) -> Absorbed:
        """Route rows, and sum those within their centre's `reach`, a squared scaled distance.

        For a search that is not exact, rows beyond reach or the `usual` distance get one that is.
        """
        finder, index = self._finder, np.empty(len(rows), np.int32)
        reach = np.minimum(reach, np.finfo(np.float32).max)

        def task(blocks: Blocks) -> tuple[Cells, np.ndarray]:
            sums, far = Sums(*finder.shape), [np.empty(0, np.intp)]
            for at, block in blocks:
                found, distance = index[at], np.empty(len(block), np.float32)
                finder.search(block, found, distance)
                if usual is not None:
                    doubtful = mark_far(found, distance, np.minimum(reach, usual))[1]
                    finder.search_among(doubtful, block, found, distance)
                near, missed = mark_far(found, distance, reach)
                sums.add(block, near, None if weights is None else weights[at])
                far.append(missed.astype(np.intp) + at.start)
            return sums.cells(), np.concatenate(far)

        parts, far = zip(*self.run(task, rows), strict=True)
        return Absorbed(index, merge_aligned(*parts), np.concatenate(far))

    def run(self, task: Callable[[Blocks], Result], rows: Rows) -> list[Result]:
        """The result of `task` for each share of the rows, which it gets a block at a time."""
        n, size = len(rows), self._block_rows
        record_distances(n * self._finder.distances_per_row)
        if n <= size:
            return [task(_blocks(rows, range(0, n, size)))]
        least = 1 + _ROWS_PER_CENTER * self._finder.shape[0] // size
        return map_in_threads(
            task, [_blocks(rows, own) for own in shares(range(0, n, size), least)]
        )


def _blocks(rows: Rows, starts: range) -> Blocks:
    for start in starts:
        at = slice(start, start + starts.step)
        yield at, as_floats(rows[at])


def merge_aligned(*parts: Cells) -> Cells:
    """The first cells of all parts merged, then the second ones, and so on."""
    if len(parts) == 1:
        return parts[0]
    sums, labels = Sums(*parts[0].mean.shape), np.arange(len(parts[0]), dtype=np.int32)
    for part in parts:
        sums.add(part.mean, labels, part.count, part.variance)
    return sums.cells()
