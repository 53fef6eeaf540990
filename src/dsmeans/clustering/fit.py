"""From cells, or from rows in memory, to a model: steps 3 and 5 of DS-Means."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.columns import (
    Column,
    are_usable,
    as_table,
    as_weights,
    check_values,
    transform,
    unnamed_columns,
)
from dsmeans.clustering.find_k.estimate import Grouping, estimate
from dsmeans.clustering.find_k.valleys import MIN_CLUSTER_ROWS
from dsmeans.clustering.frame.resolution import merge_copies
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.assemble import assemble
from dsmeans.clustering.model.labelling import take_census
from dsmeans.clustering.model.lineage import inherit
from dsmeans.clustering.partition import FEW_COLUMNS, compress
from dsmeans.clustering.probes import Probes, confirm_clusters
from dsmeans.clustering.sampling import one_from_each_stretch, pick_lazily
from dsmeans.clustering.summary.summarizer import (
    default_max_cells,
    summarize,
    summarize_in_layers,
    summarize_sample,
)
from dsmeans.errors import ClusterCapWarning, InputError

MAX_CLUSTERS = 4096
# A sample will do if it gives each cluster 8 cells of 32 rows, on average: enough to see valleys.
_SAMPLE_PER_CELL = 32
_CELLS_PER_CLUSTER = 8
# If not, all the cells that a fit may have get so many rows that more would hardly move them.
_LARGE_SAMPLE_PER_CELL = 128


@dataclass(frozen=True)
class FitOptions:
    max_clusters: int = 256
    criterion: Literal["valley", "bic", "aic"] = "valley"
    scale: bool = True  # whether each column is measured by its own spread
    seed: int = 0

    def __post_init__(self) -> None:
        if (
            not isinstance(self.max_clusters, Integral)
            or not 1 <= self.max_clusters <= MAX_CLUSTERS
        ):
            raise InputError(f"max_clusters must be 1 to {MAX_CLUSTERS}, not {self.max_clusters!r}")
        if self.criterion not in ("valley", "bic", "aic"):
            raise InputError(f"criterion must be valley, bic or aic, not {self.criterion!r}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed must be a whole number, 0 or more, not {self.seed!r}")

    def max_cells(self, n_columns: int) -> int:
        return max(default_max_cells(n_columns), 4 * self.max_clusters)


_DEFAULTS = FitOptions()


def fit_cells(
    cells: Cells,
    options: FitOptions = _DEFAULTS,
    *,
    columns: Sequence[Column] | None = None,
    parent: Model | None = None,
    probes: Probes | None = None,
) -> Model:
    """The clusters of some cells. Ids go by size, or carry over from `parent`.

    `probes` are of the same rows, and correct what cells get wrong in many columns.
    """
    cells = cells if cells.count.all() else cells.take(cells.count > 0)
    if not len(cells):
        raise InputError("there are no rows to cluster")
    cells = merge_copies(cells)
    scale = Scale.of(cells, per_column=options.scale)
    cells = compress(cells, options.max_cells(cells.n_columns), scale)
    grouping = estimate(cells, scale, options.criterion, options.max_clusters, options.scale)
    model = assemble(cells, grouping, columns)
    if probes is not None and options.criterion == "valley":
        model = confirm_clusters(
            model, probes, lambda rows: fit_cells(Cells.from_rows(rows), options)
        )
    if grouping.capped and model.n_clusters == options.max_clusters:
        message = (
            f"found more than max_clusters={options.max_clusters} clusters, and merged the closest"
        )
        warnings.warn(message, ClusterCapWarning, stacklevel=2)
    return model if parent is None else inherit(model, parent)


def model_from_labels(
    cells: Cells,
    labels: np.ndarray,
    scale: Scale,
    *,
    columns: Sequence[Column] | None = None,
    parent: Model | None = None,
) -> Model:
    """The model of a given clustering, with one prototype for each cluster."""
    held = cells.count > 0
    labels = renumber(np.asarray(labels)[held])
    grouping = Grouping(labels, np.arange(labels.max() + 1), scale, np.zeros(cells.n_columns))
    model = assemble(cells.take(held), grouping, columns)
    return model if parent is None else inherit(model, parent)


class Fit(NamedTuple):
    model: Model
    labels: np.ndarray  # equal to model.predict(rows)
    cells: Cells  # a summary of the rows
    probes: np.ndarray | None  # the rows that it took to check the clusters, if any


def fit_rows(
    rows: Rows,
    options: FitOptions = _DEFAULTS,
    *,
    weights: np.ndarray | None = None,
    columns: Sequence[Column] | None = None,
) -> Fit:
    """Cluster and label (n, d) raw rows.

    Many rows are first clustered from a sample. Labelling them all then shows whether the sample
    missed anything, and only if it did are they all summarized.
    """
    rows = as_table(rows, None if columns is None else len(columns))
    weights = as_weights(weights, len(rows))
    d = rows.shape[1]
    columns = unnamed_columns(d) if columns is None else columns
    rows = transform(rows, columns)
    if weights is None and (fit := _fit_by_sample(rows, options, columns)):
        return fit
    check_values(rows, columns)
    summary = summarize if weights is None else summarize_in_layers
    cells = summary(rows, weights, options.max_cells(d), options.scale)
    probes = Probes.of(rows if weights is None else rows[:0])
    model = fit_cells(cells, options, columns=columns, probes=probes)
    model, labels, _ = take_census(model, rows, weights)
    return Fit(model, labels, cells, probes.held())


def _fit_by_sample(rows: Rows, options: FitOptions, columns: Sequence[Column]) -> Fit | None:
    """The fit, unless there are too few rows to sample or the sample proves too small."""
    n, d = rows.shape
    most = options.max_cells(d)
    n_cells = most if d <= FEW_COLUMNS else most // 2
    size = _SAMPLE_PER_CELL * n_cells
    found = _fit_sample(rows, size, n_cells, options, columns)
    if found and found[0].n_clusters > n_cells // _CELLS_PER_CLUSTER:
        size = _LARGE_SAMPLE_PER_CELL * most
        found = _fit_sample(rows, size, most, options, columns)
    if not found:
        return None
    model, cells, probes = found
    model, labels, far = take_census(model, rows, None)
    if len(far) >= MIN_CLUSTER_ROWS or not are_usable(rows[far]):
        return None
    return Fit(model, labels, replace(cells, count=cells.count * (n / size)), probes)


def _fit_sample(
    rows: Rows, size: int, n_cells: int, options: FitOptions, columns: Sequence[Column]
) -> tuple[Model, Cells, np.ndarray | None] | None:
    if len(rows) < 1.5 * size:
        return None
    picked = one_from_each_stretch(len(rows), size, options.seed)
    cells = summarize_sample(rows, picked, n_cells, options.scale)
    if cells is None:
        return None
    probes = Probes.of(pick_lazily(rows, picked))
    return fit_cells(cells, options, columns=columns, probes=probes), cells, probes.held()
