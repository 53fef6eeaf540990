"""The space in which clusters are looked for, and X-Means' round clusters in it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.scores import Criterion
from dsmeans.clustering.find_k.xmeans import xmeans
from dsmeans.clustering.frame.scale import LEAST_VARIANCE, Scale, variance_within
from dsmeans.clustering.sampling import normal_draws

# Of more columns than this, only as many principal axes are kept.
_MAX_AXES = 24
_POWER_STEPS = 2
# X-Means is run again while its clusters are out of round by more than this, as a log.
_ROUND_ENOUGH = 0.06
_MAX_RESCALINGS = 3


class Space(NamedTuple):
    cells: Cells
    blur: np.ndarray  # (d,) the variance within which values are not told apart

    def divided(self, spread: np.ndarray) -> "Space":
        return Space(Scale(0 * spread, spread).apply(self.cells), self.blur / spread**2)

    def thinned(self) -> "Space":
        """In every so many of its columns, which are enough to tell what they are like."""
        cells, some = self.cells, slice(None, None, 1 + len(self.blur) // (2 * _MAX_AXES))
        return Space(
            Cells(cells.count, cells.mean[:, some], cells.variance[:, some]), self.blur[some]
        )

    def projected(self) -> "Space":
        """On the axes along which the cells differ most."""
        cells = self.cells
        if cells.n_columns <= _MAX_AXES:
            return self
        offsets = cells.mean - cells.count @ cells.mean / cells.n_rows
        offsets = (offsets * np.sqrt(cells.count / cells.n_rows)[:, None]).astype(np.float32)
        axes = normal_draws(cells.n_columns, _MAX_AXES).astype(np.float32)
        for _ in range(1 + _POWER_STEPS):
            axes = np.linalg.qr(offsets.T @ (offsets @ axes))[0]
        along = offsets @ axes
        axes = (axes @ np.linalg.eigh(along.T @ along)[1][:, ::-1]).astype(float)
        turned = Cells(cells.count, cells.mean @ axes, cells.variance @ axes**2)
        return Space(turned, self.blur @ axes**2)


def round_clusters(
    space: Space, criterion: Criterion, max_clusters: int, rescale: bool
) -> tuple[np.ndarray, Space]:
    """X-Means' labels and, with `rescale`, the space in which its clusters are round.

    A column's spread over all rows depends on how the clusters lie, so dividing by it stretches
    round clusters.
    """
    labels = None
    for _ in range(1 + _MAX_RESCALINGS):
        # With four times the blur, BIC sees no gain in parting neighbouring whole numbers.
        cells = replace(space.cells, variance=space.cells.variance + 4 * space.blur)
        _, labels, groups = xmeans(
            cells, criterion=criterion, max_clusters=max_clusters, start=labels
        )
        if not rescale:
            break
        variance = variance_within(groups)
        if not variance.any():
            break
        space = space.divided(within := np.sqrt(variance + LEAST_VARIANCE * variance.mean()))
        if np.log(within).std() < _ROUND_ENOUGH:
            break
    assert labels is not None
    return labels, space
