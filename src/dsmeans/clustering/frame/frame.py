"""The one step that decides how columns are measured."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.redundancy import families, originals
from dsmeans.clustering.frame.relevance import cells_read, telling_columns
from dsmeans.clustering.frame.resolution import MEASURE_LEVELS, Lattice
from dsmeans.clustering.frame.scale import (
    LEAST_VARIANCE,
    Scale,
    say_of,
    variance_within,
    with_tails_tamed,
)
from dsmeans.clustering.sampling import one_from_each_stretch
from dsmeans.kernels.ahead import compile_ahead

# A column that is not used counts this many times less. A row that is far out in it still shows.
_MUTED = 32.0


@dataclass(frozen=True, eq=False)
class Frame:
    scale: Scale
    per_column: bool  # or all columns share one spread
    step: np.ndarray  # (d,) the spacing of each column's values, scaled, or 0
    blur: np.ndarray  # (d,) the scaled variance within which values are not told apart
    levels: np.ndarray  # (d,) how many distinct values each shows
    used: np.ndarray  # (d,) whether clusters are looked for in it
    is_copy: np.ndarray  # (d,) whether it only repeats a used column

    @classmethod
    def of(
        cls, cells: Cells, *, per_column: bool, select: bool, family: np.ndarray | None = None
    ) -> Self:
        """With `select`, columns that tell nothing are not used.

        Columns of one `family` are the levels of a category. Unless given, the values tell which.
        """
        compile_ahead()  # Every way to a model begins with a frame.
        m, most = len(cells), cells_read(cells.n_columns)
        some = cells if m <= most else cells.take(one_from_each_stretch(m, most))
        scale = Scale.of(cells, per_column=per_column)
        step, levels, ties = Lattice.of(some, scale.spread * per_column)
        if family is not None:  # A rare level may fill no cell, and so show no step.
            is_level = np.bincount(family)[family] > 1
            step, levels = np.where(is_level, 1, step), np.where(is_level, 2, levels)
        if per_column:  # or a rare flag would outweigh every other column
            scale = Scale(scale.center, np.maximum(scale.spread, step / 2))
        step = step / scale.spread
        # A value that many rows share is a floor or a default, and no thin cluster.
        blur = np.maximum(step**2 / 12, ties**2 * per_column)
        used = (cells.mean != cells.mean[0]).any(axis=0) | cells.variance.any(axis=0)
        own, original = np.arange(len(used)), np.arange(len(used))
        if select and np.count_nonzero(used) > 1:
            scaled, is_flag = scale.apply(some), (levels == 2) & (step > 0)
            family = families(some.mean, is_flag) if family is None else family
            original[used] = own[used][originals(scaled.in_columns(used).mean, is_flag[used])]
            used &= original == own
            used[used] = telling_columns(
                scaled.in_columns(used), step[used], is_flag[used], family[used]
            )
        return cls(scale, per_column, step, blur, levels, used, used[original] & ~used)

    @property
    def muting_scale(self) -> Scale:
        """The scale under which to make cells."""
        return Scale(self.scale.center, self.scale.spread * np.where(self.used, 1, _MUTED))

    def levelled(self, cells: Cells) -> Cells:
        """The cells with one mean in each column that tells nothing, so that no border uses it."""
        if not (is_idle := ~self.used & ~self.is_copy).any():
            return cells
        level = np.where(is_idle, cells.pooled().mean, cells.mean)
        return Cells(cells.count, level, cells.variance + (cells.mean - level) ** 2)

    def model_scale(self, cells: Cells, labels: np.ndarray) -> tuple[Scale, float]:
        """Each column's spread within the clusters, and the squared distance that steps blur."""
        blur, spread = 2 * self.blur * self.scale.spread**2, self.scale.spread
        tamed = replace(with_tails_tamed(self.scale.apply(cells)), count=say_of(cells))
        within = variance_within(tamed.merge(labels)) + 2 * self.blur
        if self.per_column and within[self.used].any():
            within += LEAST_VARIANCE * within[self.used].mean() * self.used
            spread = spread * np.sqrt(np.where(within > 0, within, 1))
        spread = spread * np.where(self.is_copy, _MUTED, 1)
        # The step between a few values is no resolution, unless they are whole numbers.
        is_whole = np.isclose(self.step * self.scale.spread, 1)
        blur = blur * ((self.levels >= MEASURE_LEVELS) | is_whole)
        return Scale(self.scale.center, spread), float((blur / spread**2).sum()) + 1e-12
