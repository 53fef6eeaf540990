"""Each cluster's size, and what sets it apart, in the user's units."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.explain import Cluster, Trait
from dsmeans.report.shown_columns import ShownColumn
from dsmeans.report.wording import number, share

# The page lists the largest clusters only, so that its size is bounded.
MAX_LISTED = 500
# A table of more columns than this is no longer read.
MAX_COLUMNS = 24
# A centre this many standard deviations from the mean gets the deepest shade.
_DEEPEST_SHADE = 2.5


class Value(NamedTuple):
    """A mean in the user's units, a level's share of the rows, or a typical value."""

    center: str
    spread: str  # one standard deviation to either side, in words
    shade: float  # -1 far below the mean of all rows, to 1 far above


class Difference(NamedTuple):
    """One trait. Positions are percentages of the range that all clusters span."""

    place: int  # of the column in the table
    column: ShownColumn
    direction: str
    value: Value
    others: str  # the mean of all other rows, or on a log scale their typical value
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
    plain = [Trait(model.columns[j].name, 0, model.columns[j].level) for j in telling[:2]]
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


def _mean_of_others(totals: Cells) -> np.ndarray:
    everything = totals.pooled()
    offsets, rest = totals.mean - everything.mean, everything.count - totals.count
    return everything.mean - offsets * (totals.count / np.where(rest > 0, rest, 1))[:, None]


def _shown(column: ShownColumn, mean: float) -> float:
    return column.restore(mean) if column.is_typical else float(mean)


class _Reader:
    """Reads one cluster against all the others."""

    def __init__(self, model: Model, shown: Sequence[ShownColumn]) -> None:
        totals = model.totals
        self._row = {id_: i for i, id_ in enumerate(model.ids.tolist())}
        self._column = {(column.name, column.level): j for j, column in enumerate(model.columns)}
        self._shown, self._shades = shown, _shades(totals)
        self._amounts, self._others = model.user_totals, _mean_of_others(totals)

        means, deviations = totals.mean, np.sqrt(totals.variance)
        marks = np.stack([means - deviations, means + deviations, self._others])
        low, width = marks.min(axis=(0, 1)), np.ptp(marks, axis=(0, 1))
        self._positions = (100 * (marks - low) / np.where(width > 0, width, 1)).round(1)

    def value(self, cluster: Cluster, j: int) -> Value:
        i, column = self._row[cluster.id], self._shown[j]
        mean, deviation = (
            float(self._amounts.mean[i, j]),
            float(self._amounts.variance[i, j] ** 0.5),
        )
        shade = float(self._shades[i, j])
        if column.is_level:
            return Value(share(min(max(mean, 0), 1)), "", shade)
        if not column.is_typical or not deviation:
            spread = f"± {number(deviation, deviation)}" if deviation else ""
            return Value(number(_shown(column, mean), deviation), spread, shade)
        low, typical, high = (column.restore(mean + side * deviation) for side in (-1, 0, 1))
        step = min(typical - low, high - typical)
        return Value(number(typical, step), f"({number(low, step)} to {number(high, step)})", shade)

    def difference(self, cluster: Cluster, trait: Trait) -> Difference:
        i, j = self._row[cluster.id], self._column[trait.column, trait.level]
        column = self._shown[j]
        others = column.restore(self._others[i, j])
        gap = abs(others - _shown(column, self._amounts.mean[i, j]))
        # Enough digits to tell the two apart, and to tell a small mean from zero.
        precision = min(gap, max(abs(others), gap / 1000))
        words = ("more often", "less often") if column.is_level else ("higher", "lower")
        return Difference(
            j,
            column,
            words[trait.deviation < 0] if trait.deviation else "about average",
            self.value(cluster, j),
            share(min(max(round(others, 6), 0), 1))
            if column.is_level
            else number(others, precision),
            *self._positions[:, i, j].tolist(),
        )
