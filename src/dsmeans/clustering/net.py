"""What catches rows: a centre and a reach for each of some cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.reach import fresh_spread, median, narrowness, tail_factor
from dsmeans.clustering.router import Absorbed, Router
from dsmeans.clustering.sampling import spread_evenly
from dsmeans.clustering.scale import Scale
from dsmeans.clustering.search import Flat
from dsmeans.clustering.shortcuts import MIN_CENTERS_FOR_HUBS, ByHubs

# A cell reaches as far as all but about e^-5 of its rows.
_RARITY = 5.0
# In many directions, the distances from a row to all centres differ by chance. Structure is faint
# if it adds less than this many deviations of that noise to the distance from another cluster.
_MANY_DIRECTIONS = 32
_FAINT = 20.0


class _Mesh(NamedTuple):
    router: Router
    reach: np.ndarray
    usual: float | None  # a row that is farther out may have taken a wrong hub


@dataclass(frozen=True)
class Net:
    cells: Cells
    scale: Scale

    def catch(self, rows: np.ndarray, weights: np.ndarray | None) -> Absorbed:
        router, reach, usual = self._mesh
        return router.absorb(rows, weights, reach, usual)

    @cached_property
    def _mesh(self) -> _Mesh:
        scaled = self.scale.apply(self.cells)
        spread, narrow = fresh_spread(scaled), narrowness(scaled)
        typical, usual_narrow = median(spread), median(narrow)
        # Centres are rounded to float32, so even a repeated row is at some distance from its own.
        rounding = 1e-12 * (1 + np.einsum("ij,ij->i", scaled.mean, scaled.mean))
        reach = np.maximum(spread, typical) * tail_factor(narrow, _RARITY) + rounding
        if usual_narrow < 1 / _MANY_DIRECTIONS:
            n = np.maximum(scaled.count, 1)
            own = median(spread / (1 + 1 / n))
            if scaled.pooled().spread[0] - own < _FAINT * own * np.sqrt(usual_narrow):
                # Hubs would mislead. And rows would flock to the centres with the least error,
                # whatever their cluster, so all centres are given the error of a single row.
                handicaps = own * (1 - 1 / n)
                finder = Flat(self.cells.mean, self.scale, reach.min(), handicaps)
                return _Mesh(Router(finder), reach + handicaps, None)
        kind = Flat if len(scaled) < MIN_CENTERS_FOR_HUBS else ByHubs
        usual = float(np.sort(reach[spread_evenly(scaled.count, 100)])[90])  # for nine rows in ten
        return _Mesh(Router(kind(self.cells.mean, self.scale, reach.min())), reach, usual)
