"""Clusters as a person reads them: in the user's units, with what sets each apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column, restore

_MAX_TRAITS = 3
# Half a standard deviation is about the least difference that shows in a plot.
_MIN_DEVIATION = 0.5


@dataclass(frozen=True)
class Trait:
    column: str
    deviation: float  # the cluster's mean less that of all other rows, in the column's own spread


@dataclass(frozen=True, eq=False)
class Cluster:
    id: int
    size: int  # rows
    center: np.ndarray  # (d,) the mean; of a log column, the mean of the logs, restored
    spread: np.ndarray  # (d,) the standard deviation; of a log column, half the range of ± one
    traits: tuple[Trait, ...]  # the columns that set it apart, the most telling first


def describe(ids: np.ndarray, totals: Cells, columns: Sequence[Column]) -> dict[int, Cluster]:
    deviation = np.sqrt(totals.variance)
    width = restore(totals.mean + deviation, columns) - restore(totals.mean - deviation, columns)
    spreads = np.where([column.log for column in columns], width / 2, deviation)
    centers = restore(totals.mean, columns).copy()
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
    telling = np.argsort(-np.abs(deviations), kind="stable")[:_MAX_TRAITS]
    return tuple(
        Trait(columns[j].name, float(deviations[j]))
        for j in telling
        if abs(deviations[j]) >= _MIN_DEVIATION
    )
