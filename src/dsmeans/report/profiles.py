"""Each cluster's size, and what sets it apart, in the user's units."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.explain import Cluster, Trait
from dsmeans.report.shown_columns import ShownColumn
from dsmeans.report.wording import number

# The page lists the largest clusters only, so that its size is bounded.
MAX_LISTED = 500
# A table of more columns than this is no longer read.
MAX_COLUMNS = 24
# A centre this many standard deviations from the mean gets the deepest shade.
_DEEPEST_SHADE = 2.5


class Value(NamedTuple):
    """Of a logged column, the mean is taken of the logarithms, and so is a typical value."""

    center: str
    spread: str  # one standard deviation to either side, in words
    shade: float  # -1 far below the mean of all rows, to 1 far above


class Difference(NamedTuple):
    """One trait. Positions are percentages of the range that all clusters span."""

    place: int  # of the column in the table
    column: ShownColumn
    direction: str
    value: Value
    others: str  # the mean of all other rows
    low_at: float
    high_at: float
    others_at: float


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
    model: Model,
    shown: Sequence[ShownColumn],
    telling: list[int],
    sizes: Mapping[int, int] | None = None,
) -> list[Profile]:
    """The largest clusters, largest first. `sizes` replaces the model's own counts."""
    rows = {
        id_: c.size if sizes is None else sizes.get(id_, 0) for id_, c in model.clusters.items()
    }
    n_rows, reader = max(1, sum(rows.values())), _Reader(model, shown)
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


def named_columns(profiles: list[Profile]) -> set[int]:
    return {difference.place for profile in profiles for difference in profile.differences}


class _Reader:
    """Reads one cluster against all the others."""

    def __init__(self, model: Model, shown: Sequence[ShownColumn]) -> None:
        totals, everything = model.totals, model.totals.pooled()
        self._row = {id_: i for i, id_ in enumerate(model.ids.tolist())}
        self._column = {column.name: j for j, column in enumerate(model.columns)}
        self._shown, self._shades = shown, _shades(totals)
        self._means, self._deviations = totals.mean, np.sqrt(totals.variance)
        offsets, rest = totals.mean - everything.mean, everything.count - totals.count
        weights = totals.count / np.where(rest > 0, rest, 1)
        self._others = everything.mean - offsets * weights[:, None]

        means, deviations = self._means, self._deviations
        marks = np.stack([means - deviations, means + deviations, self._others])
        low, width = marks.min(axis=(0, 1)), np.ptp(marks, axis=(0, 1))
        self._positions = (100 * (marks - low) / np.where(width > 0, width, 1)).round(1)

    def value(self, cluster: Cluster, j: int) -> Value:
        i, column = self._row[cluster.id], self._shown[j]
        mean, deviation = float(self._means[i, j]), float(self._deviations[i, j])
        shade = float(self._shades[i, j])
        if not column.is_logged or not deviation:
            spread = f"± {number(deviation, deviation)}" if deviation else ""
            return Value(number(column.restore(mean), deviation), spread, shade)
        low, typical, high = (column.restore(mean + side * deviation) for side in (-1, 0, 1))
        step = min(typical - low, high - typical)
        return Value(number(typical, step), f"({number(low, step)} to {number(high, step)})", shade)

    def difference(self, cluster: Cluster, trait: Trait) -> Difference:
        i, j = self._row[cluster.id], self._column[trait.column]
        column = self._shown[j]
        others = column.restore(self._others[i, j])
        gap = abs(others - column.restore(self._means[i, j]))
        # Enough digits to tell the two apart, and to tell a small mean from zero.
        precision = min(gap, max(abs(others), gap / 1000))
        return Difference(
            j,
            column,
            "higher" if trait.deviation > 0 else "lower" if trait.deviation else "about average",
            self.value(cluster, j),
            number(others, precision),
            *self._positions[:, i, j].tolist(),
        )
