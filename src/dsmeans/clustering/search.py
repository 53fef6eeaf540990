"""Three ways to find the centre for each row of a block, each with less work than the last."""

from functools import cached_property

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.scale import Scale
from dsmeans.kernels.labels import sort_by_label
from dsmeans.kernels.links import link_neighbours
from dsmeans.kernels.nearest import Targets, confirm, search

MAX_BLOCK_ROWS = 1 << 15
_IN_ORDER = np.arange(MAX_BLOCK_ROWS, dtype=np.uint32)
_WHOLE = np.array([0, np.iinfo(np.int64).max])  # one run, or one span
_NO_NORMS = np.empty(0, np.float32)
# A guess is worth making if it is right for this share of the rows. That takes centres this many
# deviations apart in the columns looked at.
_GOOD_GUESSES = 0.8
_GUESS_GAP = 4.0
MIN_ROWS_TO_GUESS = 1024
# Checking a guess costs as much as this many products in a search, plus so many for each column.
_CHECK_COST = 350, 10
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
        columns: slice = slice(0, None),
        spans: np.ndarray | None = None,
    ) -> None:
        """`finest` is the least squared scaled distance that must come out nearly right."""
        self.shape, self.distances_per_row = centers.shape, len(centers)
        points = scale.points(centers)[:, columns].astype(np.float32, order="C")
        norms = np.einsum("ij,ij->i", points, points) if finest else _NO_NORMS
        targets = Targets(
            columns.start,
            np.array(scale.center[columns], np.float64),
            1 / scale.spread[columns],
            points,
            norms if finest and norms.max() < _MAX_NORM * finest else _NO_NORMS,
            _WHOLE if spans is None else spans,
        )
        # Numba takes a microsecond longer to recognize a named tuple.
        self.targets, self._factor = tuple(targets), targets.factor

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


class ByHubs(Flat):
    """A near centre, not always the nearest: the nearest hub first, then one of that hub's."""

    def __init__(
        self, centers: np.ndarray, scale: Scale, hub_of_center: np.ndarray, finest: float = 0.0
    ) -> None:
        super().__init__(centers, scale, finest)
        hubs = Cells.from_rows(centers).merge(hub_of_center).mean
        order, spans = sort_by_label(hub_of_center, len(hubs))
        self._hubs, self._by_hub = (
            Flat(hubs, scale, finest),
            Flat(centers[order], scale, finest, spans=spans),
        )
        self._center_at = order.astype(np.int32)
        self.distances_per_row = len(hubs) + len(centers) // len(hubs)

    def search(self, rows: np.ndarray, index: np.ndarray, distance: np.ndarray) -> None:
        self._hubs.search(rows, index, distance)
        order, runs = sort_by_label(index, self._hubs.shape[0])
        search(rows, order, runs, self._by_hub.targets, index, distance)
        index[:] = self._center_at.take(index)


class ByGuess(Flat):
    """The nearest centre, guessed from a few columns where clusters are far apart.

    A row that is nearer to a centre than half the way to any other can have no nearer one. Only
    the rows that fail this check are compared with all centres.
    """

    def __init__(self, cells: Cells, spreads: np.ndarray, scale: Scale) -> None:
        """The centres are the means of `cells`, whose rows lie at these mean squared distances."""
        super().__init__(cells.mean, scale, spreads.min())
        self._centers, self._scale = cells.mean, scale
        self._shares, self._spreads = cells.count / cells.n_rows, spreads

    def search(self, rows: np.ndarray, index: np.ndarray, distance: np.ndarray) -> None:
        if len(rows) < MIN_ROWS_TO_GUESS or self._plan is None:
            super().search(rows, index, distance)
            return
        guess, safe = self._plan
        guess.search(rows, index, distance)
        unsure = confirm(rows, self._centers, self._factor, safe, index, distance)
        self.search_among(unsure, rows, index, distance)

    @cached_property
    def _plan(self) -> tuple[Flat, np.ndarray] | None:
        """The search that guesses and each centre's safe distance, if guessing pays."""
        (k, d), points = self.shape, self._scale.points(self._centers)
        widest = min(d // 2, d - (_CHECK_COST[0] + _CHECK_COST[1] * d) // k)
        if widest < 3:
            return None
        safe = 0.249 * link_neighbours(points, 1)[1][:, 0]
        roomy = safe > self._spreads * (1 + 2 / np.sqrt(d))
        telling, width = np.append(0, points.var(axis=0).cumsum()), 3
        while width <= widest:
            first = int((telling[width:] - telling[:-width]).argmax())
            columns = slice(first, first + width)
            gaps = link_neighbours(points[:, columns].copy(), 1)[1][:, 0]
            if self._shares @ (roomy & (gaps > _GUESS_GAP**2 * self._spreads / d)) >= _GOOD_GUESSES:
                return Flat(self._centers, self._scale, np.inf, columns), safe
            width += 1 + width // 4
        return None
