"""Each cell's nearest others, and how crowded it is there."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS, Cells
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.links import neighbours

_NEIGHBOURS = 10
# A cell's step is the distance to its fourth neighbour, or 4 times its own radius if that is less.
STEP_RANK, _OWN_STEP = 4, 4.0
# A link is short if its log length passes a step by less than this.
_SLACK = 0.1
# Density is reckoned in at most so many dimensions, or the noise of distances would swamp it.
_MAX_DIMENSION = 4


@dataclass(frozen=True, eq=False)
class Neighbours:
    points: np.ndarray  # (m, d) where the cells were taken to be
    index: np.ndarray  # (m, k) nearest first
    length: np.ndarray  # (m, k) the log of the distance
    radius: np.ndarray  # (m,) the mean squared distance
    step: np.ndarray  # (m,) the log of the distance at which a cell has rows near it
    density: np.ndarray  # (m,) the log of the density around it, 0 at the median
    dimension: float  # in how many directions rows vary, seen from nearby (Levina and Bickel)

    @classmethod
    def of(cls, cells: Cells, blur: np.ndarray) -> Self:
        """Of two or more scaled cells, whose variances include the `blur`."""
        m, k, points = len(cells), min(_NEIGHBOURS, len(cells) - 1), cells.mean
        if blur.any():  # A cell's nearest may all share its whole number, until they are shaken.
            shakes = np.random.default_rng(0).uniform(-1, 1, points.shape)
            points = points + np.sqrt(3 * blur) * shakes
        index, squared = neighbours(points, k)
        record_distances(m * m // 2)
        squared += 1e-12

        ones, spread = np.ones(k), cells.spread
        length, radius = np.log(squared) / 2, squared @ ones / k + spread
        dimension = float(np.clip(1 / (length[:, -1].mean() - length.mean() + 1e-9), 1, 12))
        volume = min(dimension, _MAX_DIMENSION) / 2 * np.log(radius)
        density = np.log(cells.count.take(index) @ ones + cells.count) - volume
        density = (density + density.take(index) @ ones / k) / 2
        density -= np.sort(density)[m // 2]

        step = squared[:, min(STEP_RANK, k) - 1]
        own_step = np.clip(_OWN_STEP**2 * spread, step / 100, step)
        step = np.log(np.where(cells.count >= MIN_ROWS, own_step, step)) / 2
        return cls(points, index, length, radius, step, density, dimension)

    @property
    def is_short(self) -> np.ndarray:
        """(m, k): whether a link is hardly longer than the steps at both its ends."""
        return self.length - np.minimum(self.step[:, None], self.step.take(self.index)) < _SLACK

    def doubt(self, labels: np.ndarray) -> np.ndarray:
        """(m,): the share of the cells right beside each that have another label, but for -1."""
        around = labels.take(self.index[:, :STEP_RANK])
        is_beside = self.length[:, :STEP_RANK] < self.step[:, None] + _SLACK
        is_other = (around != labels[:, None]) & (around >= 0) & is_beside
        return is_other @ np.full(around.shape[1], 1 / around.shape[1])
