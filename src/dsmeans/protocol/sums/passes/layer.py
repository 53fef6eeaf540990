"""The frames of one stratum in one pass.

Each row goes to the nearest centre. Clipping would hide a new group that lies far from all centres,
so such rows are also summed in *shells*: a few wide frames, which tell roughly where they are.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps.scarce import pooled
from dsmeans.clustering.kmeans import nearest
from dsmeans.protocol.release.frames import CLIP, Frames
from dsmeans.protocol.release.noise import COUNT_NOISE
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.sums.passes.question import Kinds, Rules

# Each shell is four times as wide as the last. The first has a unit of half the columns' spread.
_LEVELS, _GROWTH, _FIRST_UNIT = 22, 4.0, 0.5
# Most far rows are in the first two, so there each of several centres has its own.
_NEAR_LEVELS, _LANDMARKS = 2, 16
# A Gaussian row is seldom more than this many units beyond the typical distance from its centre.
_FAR_UNITS = 4.0
# At most one row in so many is far by chance.
_ROWS_PER_STRAY = 50
# A mean square of more than this share of the most that it can be is mostly of clipped rows.
_MOSTLY_CLIPPED = 0.6
# Among many columns some are clipped by chance, and the others still place the cell.
_ASTRAY_COLUMNS = 0.1
# A pass fits well enough if no more of the rows than this were badly served by their frames,
# and too few for a cluster, in floors, were outside them.
_MISFIT_SHARE, _LOST_FLOORS = 0.1, 7
# A noisy count of values under this is taken for none.
_LEAST_PRESENT = 0.5


class Reading(NamedTuple):
    cells: Cells  # One for each centre, with its count as it came.
    far: Cells  # Where to look for groups that have no centre.
    # For each cell, whether most of its rows were clipped, so that its mean is unknown.
    is_astray: np.ndarray
    n_overlapping: float  # The entities that have rows in both halves of a cell.

    def is_misfit(self, rules: Rules) -> bool:
        """Whether many rows were outside their frames, or in cells that are far too light."""
        count = self.cells.count
        most = max(_MISFIT_SHARE * self.cells.n_rows, rules.sure_count)
        is_lost = count[self.is_astray].sum() > min(most, _LOST_FLOORS * rules.floor)
        return bool(is_lost or count[count < rules.floor / 2].sum() > most)


class Layer:
    def __init__(self, expected: Cells, scale: Scale, kinds: Kinds):
        is_whole = np.isin(np.arange(expected.n_columns), kinds.whole)
        self.frames = Frames(expected, scale.spread, is_whole)
        self._scale, self._gappy = scale, list(kinds.gappy)
        self._by_entity = kinds.overlap is not None
        self._points = scale.points(expected.mean)
        self._landmarks = np.arange(0, len(expected), -(-len(expected) // _LANDMARKS))

    @cached_property
    def noise(self) -> np.ndarray:
        counts = np.full(len(self.frames) * (len(self._gappy) + self._by_entity), COUNT_NOISE)
        return np.concatenate([self.frames.noise.ravel(), self._shells.noise.ravel(), counts])

    def labels(self, cells: Cells) -> np.ndarray:
        """The nearest centre or, for a cell with gaps, one that is drawn by its chance.

        The nearest by the other columns would as often be at a cluster's edge as in its middle.
        """
        points = self._scale.points(cells.mean)
        labels = nearest(np.nan_to_num(points), self._points)[0].astype(np.int64)
        gapped, rng = np.flatnonzero(np.isnan(points).any(axis=1)), np.random.default_rng(0)
        if len(gapped):
            is_seen, values = ~np.isnan(points[gapped]), np.nan_to_num(points[gapped])
            sharpness = (self._scale.spread / self.frames.unit) ** 2
            costs = is_seen @ (sharpness * self._points**2 - np.log(sharpness)).T
            costs += values**2 @ sharpness.T - 2 * values @ (sharpness * self._points).T
            costs -= 2 * (np.log(self.frames.expected.count) + rng.gumbel(size=costs.shape))
            labels[gapped] = costs.argmin(axis=1)
        return labels

    def sums(self, pieces: Pieces) -> np.ndarray:
        labels = self.labels(pieces.cells)
        counts = np.zeros((len(self.frames), len(self._gappy) + self._by_entity))
        if self._gappy:
            lacks = np.isnan(pieces.cells.mean[:, self._gappy])
            np.add.at(
                counts[:, : len(self._gappy)], labels, pieces.weights(labels)[:, None] * lacks
            )
        if self._by_entity:
            counts[:, -1] = self._overlapping(pieces, labels)
        parts = self.frames.sums(pieces, labels), self._far_sums(pieces, labels), counts
        return np.concatenate([part.ravel() for part in parts])

    def read(self, sums: np.ndarray, rules: Rules) -> Reading:
        frames, shells = self.frames, self._shells
        near, far, counts = np.split(sums, np.cumsum([frames.noise.size, shells.noise.size]))
        near, gaps = near.reshape(frames.noise.shape), np.zeros(frames.unit.shape)
        counts = counts.reshape(len(frames), -1)
        gaps[:, self._gappy] = counts[:, : len(self._gappy)]
        cells = frames.read(near, rules.unknown_rows, gaps)
        present = np.maximum(near[:, :1] - gaps, _LEAST_PRESENT)
        squares = near[:, 1 + cells.n_columns :] / present
        if self._gappy:
            cells = pooled(cells, self._scale.points(cells.mean), present - _LEAST_PRESENT, gaps)
        is_clipped = (squares > _MOSTLY_CLIPPED * CLIP**2) & (present > rules.sure_count)
        wider = np.maximum(cells.variance, np.maximum(frames.unit, self._typical_unit) ** 2)
        variance = np.where(is_clipped, wider, cells.variance)
        groups = self._far_groups(far.reshape(shells.noise.shape), cells.n_rows, rules)
        n_overlapping = counts[:, len(self._gappy) :].sum()
        cells = Cells(cells.count, cells.mean, variance)
        # A frame that was merely narrower than the others has still placed its rows.
        is_astray = (is_clipped & (frames.unit >= 0.9 * self._typical_unit)).mean(
            axis=1
        ) > _ASTRAY_COLUMNS
        return Reading(cells, groups, is_astray, n_overlapping)

    def _overlapping(self, pieces: Pieces, labels: np.ndarray) -> np.ndarray:
        """For each cell, the entities that would count in both halves if it were split."""
        widest = np.argmax(self.frames.unit / self._scale.spread, axis=1)[labels]
        side = self.frames.offsets(pieces.cells, labels)[np.arange(len(labels)), widest] > 0
        halves = pieces.counts(2 * labels + side, 2 * len(self.frames))
        return halves[::2] + halves[1::2] - pieces.counts(labels, len(self.frames))

    @cached_property
    def _shells(self) -> Frames:
        """The near levels for one landmark after another, and then the far levels."""
        near = np.tile(np.arange(_NEAR_LEVELS), len(self._landmarks))
        level = np.append(near, np.arange(_NEAR_LEVELS, _LEVELS))
        around = np.zeros(len(level), np.int64)
        around[: len(near)] = np.repeat(self._landmarks, _NEAR_LEVELS)
        unit = _FIRST_UNIT * _GROWTH ** level[:, None] * self._scale.spread
        expected = Cells(np.zeros(len(level)), self.frames.expected.mean[around], unit**2)
        return Frames(expected, self._scale.spread, np.zeros(unit.shape[1], bool))

    @cached_property
    def _typical_unit(self) -> np.ndarray:
        return np.median(self.frames.unit, axis=0)

    @cached_property
    def _reach(self) -> np.ndarray:
        """(k,) in squared units. In few columns, a cell at a cluster's edge has a long tail."""
        count, d = self.frames.expected.count, self.frames.expected.n_columns
        return (np.sqrt(d) + _FAR_UNITS + 2 * np.log(count) / d) ** 2

    def _far_sums(self, pieces: Pieces, labels: np.ndarray) -> np.ndarray:
        offset = pieces.cells.mean - self.frames.expected.mean[labels]
        offset /= np.maximum(self.frames.unit[labels], self._typical_unit)
        is_far = np.nansum(np.clip(offset, -1e9, 1e9) ** 2, axis=1) > self._reach[labels]
        if not is_far.any():
            return np.zeros(self._shells.noise.shape)
        far = pieces.take(is_far)
        landmark = nearest_by_present(self._scale, far.cells.mean, self._points[self._landmarks])
        first = _NEAR_LEVELS * landmark
        level = self._level(far.cells, first)
        # The far shells all lie around the first landmark, so the level is reckoned from there.
        is_beyond = level >= _NEAR_LEVELS
        level[is_beyond] = np.maximum(self._level(far.cells, 0 * first)[is_beyond], _NEAR_LEVELS)
        first[is_beyond] = _NEAR_LEVELS * (len(self._landmarks) - 1)
        return self._shells.sums(far, first + level)

    def _level(self, cells: Cells, innermost: np.ndarray) -> np.ndarray:
        """The first level, around each one's `innermost` shell, that would not clip it."""
        units = np.nanmax(np.abs(self._shells.offsets(cells, innermost)), axis=1)
        return np.searchsorted(CLIP * _GROWTH ** np.arange(_LEVELS - 1), units)

    def _far_groups(self, sums: np.ndarray, n_rows: float, rules: Rules) -> Cells:
        """A group is taken to be as tight as its sums allow. If it is not, it will be far again."""
        shells = self._shells
        # The near shells also catch the tails of ordinary clusters.
        strays = np.full(len(sums), min(rules.floor, n_rows / _ROWS_PER_STRAY))
        strays[_NEAR_LEVELS * len(self._landmarks) :] = 0
        found = sums[:, 0] > np.maximum(strays + rules.sure_count, rules.floor - 0.5)
        count, unit = sums[found, :1], shells.unit[found]
        shift, square = np.hsplit(sums[found, 1:] / count, 2)
        error, square_error = np.hsplit(
            np.sqrt(rules.unknown_rows) * shells.noise[found, 1:] / count, 2
        )
        doubt = 2 * np.hypot(square_error, 2 * shift * error)
        own_variance = square - shift**2 - doubt
        variance = np.maximum(
            np.maximum(own_variance, (1.5 * error) ** 2) * unit**2, self._typical_unit**2
        )
        mean = shells.expected.mean[found] + shift * unit
        # In a column that the noise spans and in which nothing shows, the group is as other rows.
        usual = np.minimum(self.frames.expected.pooled().variance, (4 * self._scale.spread) ** 2)
        is_usual = (np.abs(shift) < 4 * error) & (square - shift**2 < 2 * doubt)
        is_usual &= (error * unit) ** 2 > usual
        mean = np.where(is_usual, np.median(self.frames.expected.mean, axis=0), mean)
        variance = np.where(is_usual, usual, variance)
        return Cells(count[:, 0], mean, variance)


def nearest_by_present(scale: Scale, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each row's nearest scaled centre, by the columns in which it has a value."""
    is_gap = np.isnan(rows)
    points = scale.points(np.where(is_gap, scale.center, rows))
    labels = nearest(points, centres)[0].astype(np.int64)
    if (some := is_gap.any(axis=1)).any():
        labels[some] = (~is_gap[some] @ (centres**2).T - 2 * points[some] @ centres.T).argmin(
            axis=1
        )
    return labels
