"""Each cluster's size, and what sets it apart, in the user's units."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import restore
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.explain import Cluster, Trait
from dsmeans.report.wording import number

# The page lists the largest clusters only, so that its size is bounded.
MAX_LISTED = 500
# A table or menu of more columns than this is no longer read.
MAX_COLUMNS = 24
# A centre this many standard deviations from the mean gets the deepest shade.
_DEEPEST_SHADE = 2.5


class Difference(NamedTuple):
    """One trait. Positions are percentages of the range that all clusters span."""

    column: str
    direction: str
    center: str
    spread: str
    others: str  # the mean of all other rows
    low_at: float
    high_at: float
    others_at: float


class Value(NamedTuple):
    center: str
    spread: str
    shade: float  # -1 far below the mean of all rows, to 1 far above


class Profile(NamedTuple):
    id: int
    size: int
    share: float
    differences: list[Difference]
    values: list[Value]  # of the telling columns, in the table's order


def telling_columns(model: Model) -> list[int]:
    """Up to `MAX_COLUMNS` columns, those in which the clusters differ most first."""
    # Large clusters count for more, but not for so much that the small ones have no say.
    telling = np.sqrt(model.totals.count) @ np.abs(_shades(model.totals))
    return np.argsort(-telling, kind="stable")[:MAX_COLUMNS].tolist()


def _shades(totals: Cells) -> np.ndarray:
    everything = totals.pooled()
    deepest = _DEEPEST_SHADE * np.sqrt(everything.variance)
    return ((totals.mean - everything.mean) / np.where(deepest > 0, deepest, 1)).clip(-1, 1)


def profiles_of(
    model: Model, telling: list[int], sizes: Mapping[int, int] | None = None
) -> list[Profile]:
    """The largest clusters, largest first. `sizes` replaces the model's own counts."""
    rows = {
        id_: c.size if sizes is None else sizes.get(id_, 0) for id_, c in model.clusters.items()
    }
    n_rows, reader = max(1, sum(rows.values())), _Reader(model)
    # No column sets a cluster in the middle apart, but the reader still wants to know where it is.
    plain = [Trait(model.columns[j].name, 0) for j in telling[:2]]
    return [
        Profile(
            id_,
            rows[id_],
            rows[id_] / n_rows,
            [
                reader.difference(model.clusters[id_], t)
                for t in model.clusters[id_].traits or plain
            ],
            [reader.value(model.clusters[id_], j) for j in sorted(telling)],
        )
        for id_ in sorted(rows, key=lambda id_: -rows[id_])[:MAX_LISTED]
    ]


class _Reader:
    """Reads one cluster against all the others."""

    def __init__(self, model: Model) -> None:
        totals, everything = model.totals, model.totals.pooled()
        self._row = {id_: i for i, id_ in enumerate(model.ids.tolist())}
        self._column = {column.name: j for j, column in enumerate(model.columns)}
        self._shades = _shades(totals)
        offsets, rest = totals.mean - everything.mean, everything.count - totals.count
        others = everything.mean - offsets * (totals.count / np.where(rest > 0, rest, 1))[:, None]
        self._others = restore(others, model.columns)

        deviation = np.sqrt(totals.variance)
        marks = np.stack([totals.mean - deviation, totals.mean + deviation, others])
        low, width = marks.min(axis=(0, 1)), np.ptp(marks, axis=(0, 1))
        self._positions = (100 * (marks - low) / np.where(width > 0, width, 1)).round(1)

    def value(self, cluster: Cluster, j: int) -> Value:
        center, spread = float(cluster.center[j]), float(cluster.spread[j])
        shade = float(self._shades[self._row[cluster.id], j])
        return Value(number(center, spread), number(spread, spread), shade)

    def difference(self, cluster: Cluster, trait: Trait) -> Difference:
        i, j = self._row[cluster.id], self._column[trait.column]
        value, others = self.value(cluster, j), float(self._others[i, j])
        gap = abs(others - float(cluster.center[j]))
        # Enough digits to tell the two apart, and to tell a small mean from zero.
        precision = min(gap, max(abs(others), gap / 1000))
        return Difference(
            trait.column,
            "higher" if trait.deviation > 0 else "lower" if trait.deviation else "about average",
            value.center,
            value.spread,
            number(others, precision),
            *self._positions[:, i, j].tolist(),
        )
