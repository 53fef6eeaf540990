"""Two ways to find a row's centre without comparing it with all of them."""

from functools import cached_property

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.kmeans import lloyd
from dsmeans.clustering.partition import split
from dsmeans.clustering.search import Flat
from dsmeans.kernels.labels import sort_by_label
from dsmeans.kernels.links import nearest_others
from dsmeans.kernels.nearest import confirm, search

_CENTERS_PER_HUB = 20
MIN_CENTERS_FOR_HUBS = 4 * _CENTERS_PER_HUB
# A guess is worth making if it is right for this share of the rows. That takes centres this many
# deviations apart in the columns looked at.
_GOOD_GUESSES = 0.8
_GUESS_GAP = 4.0
MIN_ROWS_TO_GUESS = 1024
# Checking a guess costs as much as this many products in a search, plus so many for each column.
_CHECK_COST = 350, 10
# Hubs read each row twice before that, which takes this many products in all to pay.
_MIN_PRODUCTS_FOR_HUBS = 1000


class ByHubs(Flat):
    """A near centre, not always the nearest: the nearest hub first, then one of that hub's."""

    def __init__(self, centers: np.ndarray, scale: Scale, finest: float = 0.0) -> None:
        super().__init__(centers, scale, finest)
        points = Cells.from_rows(scale.points(centers))
        hubs = points.merge(split(points, len(centers) // _CENTERS_PER_HUB)).mean
        hub_of_center = renumber(lloyd(points, hubs, 2).labels)
        hubs = Cells.from_rows(centers).merge(hub_of_center).mean
        order, spans = sort_by_label(hub_of_center, len(hubs))
        self._hubs = Flat(hubs, scale, finest)
        self._by_hub = Flat(centers.take(order, axis=0), scale, finest, spans=spans)
        self._center_at = order.astype(np.int32)
        self.distances_per_row = len(hubs) + len(centers) // len(hubs)

    def search(self, rows: np.ndarray, index: np.ndarray, distance: np.ndarray) -> None:
        self._hubs.search(rows, index, distance)
        order, runs = sort_by_label(index, self._hubs.shape[0])
        search(rows, order, runs, self._by_hub.targets, index, distance)
        index[:] = self._center_at.take(index)


class ByGuess(Flat):
    """The nearest centre, guessed from a few columns or by hubs where clusters are far apart.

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
        unsure = confirm(rows, *self._in_type[rows.dtype.type], safe, index, distance)
        self.search_among(unsure, rows, index, distance)

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")  # A guess that overflows is not confirmed.
    def _in_type(self) -> dict[type, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """What `confirm` takes, for rows of either type."""
        found: dict[type, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        for kind in (np.float32, np.float64):
            origin, factor = self._scale.center.astype(kind), (1 / self._scale.spread).astype(kind)
            found[kind] = origin, factor, ((self._centers - origin) * factor).astype(kind)
        return found

    @cached_property
    def _plan(self) -> tuple[Flat, np.ndarray] | None:
        """The search that guesses and each centre's safe distance, if guessing pays."""
        (k, d), points = self.shape, self._scale.points(self._centers)
        widest = min(d // 2, d - (_CHECK_COST[0] + _CHECK_COST[1] * d) // k)
        by_hubs = k >= MIN_CENTERS_FOR_HUBS and k * d >= _MIN_PRODUCTS_FOR_HUBS
        if widest < 3 and not by_hubs:
            return None
        safe = 0.249 * nearest_others(points)[1]
        roomy = safe > self._spreads * (1 + 2 / np.sqrt(d))
        telling, width = np.append(0, points.var(axis=0).cumsum()), 3
        while width <= widest:
            first = int((telling[width:] - telling[:-width]).argmax())
            columns = slice(first, first + width)
            gaps = nearest_others(points[:, columns].copy())[1]
            if self._shares @ (roomy & (gaps > _GUESS_GAP**2 * self._spreads / d)) >= _GOOD_GUESSES:
                return Flat(self._centers, self._scale, np.inf, columns=columns), safe
            width += 1 + width // 4
        if by_hubs and self._shares @ roomy >= _GOOD_GUESSES:
            return ByHubs(self._centers, self._scale, np.inf), safe
        return None
