"""Finding the nearest centre for each row of a block."""

from typing import Any

import numpy as np

from dsmeans.clustering.frame.scale import Scale
from dsmeans.kernels.nearest import Targets, search

MAX_BLOCK_ROWS = 32_000
_IN_ORDER = np.arange(MAX_BLOCK_ROWS, dtype=np.uint32)
_WHOLE = np.array([0, np.iinfo(np.int64).max])  # one run, or one span
# Up to this many times the finest distance, a squared norm leaves that distance three digits.
_MAX_NORM = 4000


class Flat:
    """The nearest centre under a scale, by comparing with all of them.

    Blocks of rows are C-ordered, read-only, and float32 or float64.
    """

    def __init__(
        self,
        centers: np.ndarray,
        scale: Scale,
        finest: float = 0.0,
        *,
        columns: slice = slice(0, None),
        spans: np.ndarray | None = None,
    ) -> None:
        """`finest` is the least squared scaled distance that must come out nearly right."""
        self.shape, self.distances_per_row = centers.shape, len(centers)
        points = scale.points(centers)[:, columns].astype(np.float32, order="C")
        bases, by_norms = np.zeros(len(points), np.float32), False
        if finest:
            norms = np.einsum("ij,ij->i", points, points)
            if by_norms := bool(norms.max() < _MAX_NORM * finest):
                bases += norms
        targets = Targets(
            columns.start,
            np.array(scale.center[columns], np.float64),
            1 / scale.spread[columns],
            points,
            by_norms,
            bases,
            _WHOLE if spans is None else spans,
        )
        # Numba takes a microsecond longer to recognize a named tuple.
        self.targets: tuple[Any, ...] = tuple(targets)

    def search(self, rows: np.ndarray, index: np.ndarray, distance: np.ndarray) -> None:
        """Write each row's centre and squared scaled distance, which is infinite for a bad row."""
        n = len(rows)
        everything = _IN_ORDER[:n] if n <= MAX_BLOCK_ROWS else np.arange(n, dtype=np.uint32)
        self.search_among(everything, rows, index, distance)

    def search_among(
        self, among: np.ndarray, rows: np.ndarray, index: np.ndarray, distance: np.ndarray
    ) -> None:
        """An exact `search` for some of the rows, whose positions are uint32."""
        search(rows, among, _WHOLE, self.targets, index, distance)
