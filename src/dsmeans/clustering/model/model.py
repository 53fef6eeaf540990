"""The model: clusters with lasting ids, and what is needed to label a row."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dsmeans import notebook
from dsmeans.clustering.categories import encode, has_levels
from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import (
    Column,
    as_table,
    check_values,
    has_logs,
    is_named_as,
    is_ready,
    names_of,
    transform_lazily,
)
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import has_gaps
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import json_format, outliers
from dsmeans.clustering.model.amounts import amounts_of
from dsmeans.clustering.model.assemble import assemble
from dsmeans.clustering.model.events import Event
from dsmeans.clustering.model.explain import Cluster, describe
from dsmeans.clustering.model.outline import Outline
from dsmeans.clustering.nearest.by_seen import BySeen, ToEach
from dsmeans.clustering.nearest.router import Blocks, Router
from dsmeans.clustering.nearest.shortcuts import MIN_ROWS_TO_GUESS, ByGuess
from dsmeans.clustering.sampling import pick_lazily
from dsmeans.clustering.search import Flat
from dsmeans.clustering.summary.reach import fresh_spread, narrowness, tail_factor
from dsmeans.clustering.work import record_distances
from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.kernels.nearest import label

MAX_CLUSTERS = 4096
# A cluster is rare if the median row's is this many times as large.
_RARE = 8
# Among 10⁸ Gaussian rows, about one lies beyond a prototype's reach.
_RARITY = 15.0
# With a gap in so many first rows, a search for complete ones would mostly be in vain.
_PROBED_ROWS = 16


def check_number(name: str, n_clusters: object) -> None:
    if not isinstance(n_clusters, Integral) or not 1 <= int(n_clusters) <= MAX_CLUSTERS:
        raise InputError(f"{name} must be 1 to {MAX_CLUSTERS}, not {n_clusters!r}")


def check_enough_rows(n_distinct: int, n_clusters: int) -> None:
    if n_distinct < n_clusters:
        raise InputError(f"cannot make {n_clusters} clusters of {n_distinct} distinct rows")


class Merge(NamedTuple):
    kept: int
    absorbed: int
    cost: float  # the rise in the scaled sum of squares


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A row belongs to the cluster of its nearest prototype, under the model's scale.

    Methods take raw rows: a data frame, or (n, d) with the columns in the order of `columns`.
    NaN is a gap. A row with no value at all gets the id -1, and NaN for all else.
    """

    columns: tuple[Column, ...]
    scale: Scale
    ids: np.ndarray  # (K,) ascending
    totals: Cells  # the rows of each cluster, in the order of `ids`
    prototypes: Cells  # at least one for each cluster
    prototype_ids: np.ndarray
    units: np.ndarray  # for each prototype, the mean squared scaled distance of its rows
    knots: np.ndarray  # the distances, in those units, at which scores reach `outliers.LEVELS`
    next_id: int  # above every id that this lineage has used
    outline: Outline
    events: tuple[Event, ...] = ()  # since the parent model
    # How many clusters the rows may hold, each with its chance. Empty if nothing says.
    alternatives: list[tuple[int, float]] = field(default_factory=list)
    contributors: tuple[str, ...] = ()  # of a study: the sites whose rows it describes
    # With log columns, `totals` in the user's units, where more is known than `outline` tells.
    amounts: Cells | None = None

    def __repr__(self) -> str:
        n_columns = len(names_of(self.columns))
        return f"Model({self.n_clusters} clusters, {self.n_rows} rows, {n_columns} columns)"

    def _repr_html_(self) -> str:
        """The report, for a notebook."""
        return notebook.to_html(self)

    @property
    def n_clusters(self) -> int:
        return len(self.ids)

    @property
    def n_rows(self) -> int:
        return round(self.totals.n_rows)

    @property
    def centers(self) -> np.ndarray:
        """(K, d) in the user's units, in the order of `ids`."""
        return self.user_totals.mean.copy()

    @cached_property
    def user_totals(self) -> Cells:
        """`totals` in the user's units."""
        mean = self.totals.mean  # A consortium's noise may take a share past 0 or 1.
        mean = np.where([column.level is None for column in self.columns], mean, mean.clip(0, 1))
        if not has_logs(self.columns):
            return replace(self.totals, mean=mean)
        if (amounts := self.amounts) is None:
            clusters = self.prototype_clusters[self.outline.prototype]
            amounts = amounts_of(self.outline.parts, self.columns).merge(clusters)
        is_logged = [column.log for column in self.columns]
        return Cells(
            self.totals.count,
            np.where(is_logged, amounts.mean, mean),
            np.where(is_logged, amounts.variance, self.totals.variance),
        )

    @cached_property
    def clusters(self) -> dict[int, Cluster]:
        return describe(self.ids, self.totals, self.user_totals, self.columns)

    def predict(self, rows: Any) -> np.ndarray:
        """Each row's cluster id."""
        if (labels := self.predict_few(rows)) is not None:
            return labels
        rows = self._table(rows)
        labels = self.router.label(transform_lazily(rows, self.columns), self._renamed)
        return self._ids(*self.nearest(rows)) if labels is None else labels

    def predict_few(self, rows: Any) -> np.ndarray | None:
        """`predict` in one compiled call, or None unless `rows` are a few, and plainly good."""
        if not (is_ready(rows) and (n := len(rows)) < MIN_ROWS_TO_GUESS and self._raw_targets):
            return None
        if not len(index := label(rows, self._raw_targets)):
            return None
        record_distances(n * len(self.units))
        return index if self._renamed is None else self._renamed.take(index)

    def outlier_score(self, rows: Any) -> np.ndarray:
        """For each row, the share of ordinary rows that lie nearer their prototype: 0 to 1."""
        return self.label(rows)[1]

    def label(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """`predict` and `outlier_score` in one pass."""
        index, distance = self.nearest(rows)
        scores = outliers.score(distance / self.units[index], self.knots)
        if (rarity := self._rarity) is not None:
            scores = np.maximum(scores, 1 - rarity[index] * (1 - scores / 2))
        return self._ids(index, distance), scores

    def predict_proba(self, rows: Any) -> np.ndarray:
        """(n, K): each cluster's chance, in `ids` order, if prototypes are like Gaussians."""
        parts = self.scale.apply(self.prototypes)
        within = parts.count @ parts.variance / parts.n_rows
        # The variance in the directions that rows vary in.
        variance = within @ within / (within.sum() or 1) + self.floor / len(within)
        steepness = np.float32(min(0.5 / variance, 1e30))

        @np.errstate(over="ignore")
        def chances(squares: np.ndarray) -> np.ndarray:
            # Weights too small to matter would be slow to compute with.
            logs = (squares.min(axis=0) - squares) * steepness
            weights = np.exp(logs.clip(-80, 0, out=logs), out=logs).astype(np.float64)
            return np.multiply(weights, 1 / weights.sum(axis=0), out=weights)

        return self._by_cluster(rows, chances)

    def distances(self, rows: Any) -> np.ndarray:
        """(n, K): the scaled distance to each cluster's nearest prototype, in `ids` order."""
        return self._by_cluster(rows, np.sqrt)

    def _by_cluster(self, rows: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """What `finish` makes of the (K, n) squared distances, transposed."""
        check_values(rows := self._table(rows), self.columns)
        found, to_each = np.empty((len(rows), self.n_clusters)), self._to_each

        def task(blocks: Blocks) -> None:
            for at, block in blocks:
                found[at] = finish(to_each.squares(block)).T[: len(block)]

        Router(to_each, self.n_clusters).run(task, transform_lazily(rows, self.columns))
        return found

    @property
    def merges(self) -> tuple[Merge, ...]:
        """The order in which clusters would merge, down to one."""
        scaled, cluster = self.scale.apply(self.totals), self._cluster_of_leaf()
        count, mean, merges = scaled.count.copy(), scaled.mean.copy(), []
        for pair in self.outline.tree.joins[self.outline.tree.n_leaves - self.n_clusters :]:
            a, b = sorted(cluster[pair].tolist(), key=lambda at: (-count[at], at))
            share, gap = count[b] / (count[a] + count[b]), mean[b] - mean[a]
            merges.append(Merge(int(self.ids[a]), int(self.ids[b]), count[a] * share * (gap @ gap)))
            count[a], mean[a], cluster[cluster == b] = count[a] + count[b], mean[a] + share * gap, a
        return tuple(merges)

    @property
    def merge_chances(self) -> np.ndarray:
        """For each of `merges`, the chance that its two sides are one cluster, or NaN."""
        return self.outline.tree.chances[self.outline.tree.n_leaves - self.n_clusters :].copy()

    def recut(self, n_clusters: int) -> Self:
        """The model with exactly `n_clusters`, fewer or more, and ids from 0 by size."""
        check_number("n_clusters", n_clusters)
        if n_clusters <= self.n_clusters:
            model = self.coarsen(n_clusters)
            by_size = (-model.totals.count).argsort(kind="stable").argsort()
            return replace(model.with_ids(by_size), next_id=n_clusters, events=())
        outline = self.outline.with_leaves(n_clusters, self.scale)
        check_enough_rows(outline.tree.n_leaves, n_clusters)
        fields = assemble(outline, n_clusters, self.scale, self.floor)
        totals = fields["totals"]  # of a sample perhaps, and without strays
        fields["totals"] = replace(totals, count=totals.count * self.totals.n_rows / totals.n_rows)
        return replace(self, **fields, events=(), amounts=None)

    def coarsen(self, n_clusters: int) -> Self:
        """The model after enough of `merges` to leave `n_clusters`."""
        if n_clusters not in range(1, self.n_clusters + 1):
            raise InputError(
                f"cannot make {n_clusters} clusters by merging: the model has {self.n_clusters}"
            )
        ids = self.ids.copy()
        for kept, absorbed, _ in self.merges[: self.n_clusters - int(n_clusters)]:
            ids[ids == absorbed] = kept
        return self.with_ids(ids)

    def with_ids(self, ids: np.ndarray) -> Self:
        """The model with a new id for each cluster. Clusters given the same id become one."""
        distinct, places = np.unique(ids, return_inverse=True)
        return replace(
            self,
            ids=distinct,
            totals=self.totals.merge(places),
            amounts=None if self.amounts is None else self.user_totals.merge(places),
            prototype_ids=ids[self.prototype_clusters],
        )

    def to_bytes(self) -> bytes:
        """Versioned JSON. Equal models give equal bytes."""
        return json_format.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**json_format.decode(data))

    def save(self, path: str | os.PathLike[str]) -> None:
        with write_atomically(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with Path(path).open("rb") as file:
            data = file.read(json_format.MAX_BYTES + 1)
        try:
            return cls.from_bytes(data)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @cached_property
    def router(self) -> Router:
        return Router(self._finder)

    @cached_property
    def prototype_clusters(self) -> np.ndarray:
        """For each prototype, the position of its cluster in `ids`."""
        return np.searchsorted(self.ids, self.prototype_ids)

    @cached_property
    def reach(self) -> np.ndarray:
        """For each prototype, the squared scaled distance beyond which a row is not one of its."""
        gaussian = tail_factor(narrowness(self.scale.apply(self.prototypes)), _RARITY)
        # Heavy tails go on as the last two tenfold steps in rarity would have them.
        return self.units * np.maximum(gaussian, self.knots[-1] ** 3 / self.knots[-3] ** 2)

    def ids_of(self, prototypes: np.ndarray) -> np.ndarray:
        """Overwrite positions of prototypes with their ids."""
        if (ids := self._renamed) is not None:
            for start in range(0, len(prototypes), 1 << 16):
                block = prototypes[start : start + (1 << 16)]
                block[:] = ids.take(block)
        return prototypes

    def claim(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the position of its nearest cluster, and whether it lies within it."""
        index, distance = self.search(cells.mean)
        within = distance <= (self.reach - self.units)[index] / 2
        return self.prototype_clusters[index], within

    @cached_property
    def _finder(self) -> Flat:
        return ByGuess(self.prototypes, self.units, self.scale)

    @cached_property
    def _by_seen(self) -> Router:
        variances = self.scale.apply(self.prototypes).variance
        return Router(BySeen(self.prototypes.mean, self.scale, variances))

    @cached_property
    def _to_each(self) -> ToEach:
        return ToEach(self.prototypes, self.prototype_clusters, self.scale)

    @cached_property
    def _raw_targets(self) -> tuple[Any, ...]:
        """What raw rows are compared with. Empty if they must be transformed first."""
        return () if has_logs(self.columns) else self._finder.targets

    @cached_property
    def _renamed(self) -> np.ndarray | None:
        ids = self.prototype_ids.astype(np.int32)
        return None if np.array_equal(ids, np.arange(len(ids))) else ids

    @cached_property
    def floor(self) -> float:
        """The part of each unit that stands for the columns' resolution."""
        return max(
            float((self.units - fresh_spread(self.scale.apply(self.prototypes))).min()), 1e-12
        )

    @cached_property
    def _rarity(self) -> np.ndarray | None:
        """For a prototype of a rare cluster, the share of rows in clusters no larger than its."""
        sizes = np.sort(self.totals.count)
        shares = sizes.cumsum() / self.totals.n_rows
        is_rare = _RARE * self.totals.count < sizes[shares.searchsorted(0.5)]
        share = shares[sizes.searchsorted(self.totals.count, "right") - 1]
        return np.where(is_rare, share, np.inf)[self.prototype_clusters] if is_rare.any() else None

    def _cluster_of_leaf(self) -> np.ndarray:
        """For each leaf of the tree, the position of its cluster in `ids`."""
        cluster = np.zeros(self.outline.tree.n_leaves, np.int64)
        cluster[self.outline.leaf] = self.prototype_clusters[self.outline.prototype]
        return cluster

    def nearest(self, rows: Any, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each raw row's prototype, and its squared scaled distance, to three digits or `exact`."""
        rows = self._table(rows)
        index, distance = self.search(transform_lazily(rows, self.columns), exact)
        if (distance == np.inf).any():
            check_values(rows, self.columns, np.flatnonzero(distance == np.inf))
            np.minimum(distance, np.finfo(np.float32).max, out=distance)
        return index, distance

    def search(self, rows: Rows, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """`nearest`, for transformed rows. The distance of a bad one is infinite."""
        if exact or has_gaps(rows[:_PROBED_ROWS]):
            return self._by_seen.nearest(rows)
        index, distance = self.router.nearest(rows)
        if len(bad := np.flatnonzero(distance == np.inf)):
            index[bad], distance[bad] = self._by_seen.nearest(pick_lazily(rows, bad))
        return index, distance

    def _ids(self, index: np.ndarray, distance: np.ndarray) -> np.ndarray:
        ids = self.ids_of(index)
        ids[np.isnan(distance)] = -1
        return ids

    def _table(self, rows: Any) -> Rows:
        if is_named_as(rows, self.columns):
            return encode(rows, self.columns)
        if has_levels(self.columns) and np.shape(rows)[-1:] != (len(self.columns),):
            raise InputError("the model has categories, so it needs a frame with named columns")
        return as_table(rows, len(self.columns))
