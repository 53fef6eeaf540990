"""Clusters as a person reads them: in the user's units, with what sets each apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column

_MAX_TRAITS = 3
# Half a standard deviation is about the least difference that shows in a plot.
_MIN_DEVIATION = 0.5


@dataclass(frozen=True)
class Trait:
    column: str
    deviation: float  # the cluster's mean less that of all other rows, in the column's own spread
    level: str | None = None  # of a category: the one that the cluster has more of than others do


@dataclass(frozen=True, eq=False)
class Cluster:
    id: int
    size: int  # rows
    center: np.ndarray  # (d,) the mean; of a level, its share of the rows
    spread: np.ndarray  # (d,) the standard deviation
    traits: tuple[Trait, ...]  # the columns that set it apart, the most telling first


def describe(
    ids: np.ndarray, totals: Cells, amounts: Cells, columns: Sequence[Column]
) -> dict[int, Cluster]:
    """`totals` are as clustered, and `amounts` in the user's units."""
    centers, spreads = amounts.mean.copy(), np.sqrt(amounts.variance)
    return {
        int(id_): Cluster(int(id_), round(size), center, spread, _traits(apart, columns))
        for id_, size, center, spread, apart in zip(
            ids, totals.count, centers, spreads, _deviations(totals), strict=True
        )
    }


def _deviations(totals: Cells) -> np.ndarray:
    everything = totals.pooled()
    share_of_others = 1 - totals.count[:, None] / everything.count
    unit = share_of_others * np.sqrt(everything.variance)
    offsets = totals.mean - everything.mean
    return np.divide(offsets, unit, out=np.zeros_like(offsets), where=unit > 0)


def _traits(deviations: np.ndarray, columns: Sequence[Column]) -> tuple[Trait, ...]:
    """A category is named once, by a level that the cluster has and not by one that it lacks."""
    is_level = [column.level is not None for column in columns]
    strength = np.where(is_level, deviations, np.abs(deviations))
    traits: dict[str, Trait] = {}
    for j in np.argsort(-strength, kind="stable"):
        if strength[j] < _MIN_DEVIATION or len(traits) == _MAX_TRAITS:
            break
        name = columns[j].name
        traits.setdefault(name, Trait(name, float(deviations[j]), columns[j].level))
    return tuple(traits.values())
