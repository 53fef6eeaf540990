"""What catches rows: a centre and a reach for each of some cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.nearest.router import Absorbed, Router
from dsmeans.clustering.nearest.shortcuts import MIN_CENTERS_FOR_HUBS, ByHubs
from dsmeans.clustering.sampling import median, one_from_each_stretch, pick, spread_evenly
from dsmeans.clustering.search import Flat
from dsmeans.clustering.summary.reach import fresh_spread, narrowness, tail_factor

# A cell reaches as far as all but about e^-5 of its rows.
_RARITY = 5.0
# In many directions, a row's distances from the centres differ widely by chance. Structure is faint
# if it adds less than this many times that noise to the distance from another cluster.
_MANY_DIRECTIONS = 16
_FAINT = 8.0
# Rounds of K-Means that bring faint structure out, each on other rows.
_TRAINING_ROUNDS = 8
_TRAINING_ROWS = 8192


@dataclass(frozen=True)
class Net:
    cells: Cells
    scale: Scale

    def catch(self, rows: np.ndarray, weights: np.ndarray | None) -> Absorbed:
        return self._router.absorb(rows, weights, self._reach, self._usual)

    def trained(self, rows: np.ndarray, weights: np.ndarray | None) -> "Net":
        """The net with each centre moved to the rows that it catches, again and again."""
        net, size = self, min(_TRAINING_ROWS, 2 * len(rows) // 3)
        for seed in range(1, 1 + _TRAINING_ROUNDS):
            at = one_from_each_stretch(len(rows), size, seed)
            cells = net.catch(pick(rows, at), None if weights is None else weights[at]).cells
            if cells.count.any():
                net = Net(cells.take(cells.count > 0), self.scale)
        return net

    @cached_property
    def is_faint(self) -> bool:
        """Whether a row is hardly nearer to the cells of its own cluster than to others."""
        narrow = median(self._narrowness)
        if narrow >= 1 / _MANY_DIRECTIONS:
            return False
        own = median(self._spread / (1 + 1 / np.maximum(self.cells.count, 1)))
        return bool(self._scaled.pooled().spread[0] - own < _FAINT * own * np.sqrt(narrow))

    @cached_property
    def _router(self) -> Router:
        finder = Flat if self._usual is None else ByHubs
        return Router(finder(self.cells.mean, self.scale, self._reach.min()))

    @cached_property
    def _reach(self) -> np.ndarray:
        spread = np.maximum(self._spread, median(self._spread))
        # Centres are rounded to float32, so even a repeated row is at some distance from its own.
        rounding = 1e-12 * (1 + np.einsum("ij,ij->i", self._scaled.mean, self._scaled.mean))
        return spread * tail_factor(self._narrowness, _RARITY) + rounding

    @cached_property
    def _usual(self) -> float | None:
        """With hubs, the reach that serves nine rows in ten. Others may have taken a wrong one."""
        if len(self.cells) < MIN_CENTERS_FOR_HUBS or self.is_faint:
            return None
        return float(np.sort(self._reach[spread_evenly(self.cells.count, 100)])[90])

    @cached_property
    def _scaled(self) -> Cells:
        return self.scale.apply(self.cells)

    @cached_property
    def _spread(self) -> np.ndarray:
        return fresh_spread(self._scaled)

    @cached_property
    def _narrowness(self) -> np.ndarray:
        return narrowness(self._scaled)
