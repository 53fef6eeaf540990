"""From rows in memory to a model and their labels, by way of a sample if they are many."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.blas import one_blas_thread
from dsmeans.clustering.cells import FULL_CELL, MIN_ROWS, Cells
from dsmeans.clustering.columns import (
    Column,
    are_usable,
    as_table,
    as_weights,
    check_values,
    transform,
    transform_lazily,
    unnamed_columns,
)
from dsmeans.clustering.from_cells import DEFAULTS, FitOptions, fit_cells
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.labelling import label_all
from dsmeans.clustering.model.model import check_enough_rows
from dsmeans.clustering.partition import FEW_COLUMNS
from dsmeans.clustering.sampling import one_from_each_stretch, pick
from dsmeans.clustering.skim import without_strays
from dsmeans.clustering.summary.summarizer import (
    summarize,
    summarize_sample,
)
from dsmeans.kernels.links import neighbours

# A sample will do if it gives each cluster so many cells, on average: enough to see valleys.
_CELLS_PER_CLUSTER = 8
# Half as many will do if K has this chance.
_SURE = 0.95
# Past so many columns a sample gets fewer cells still, since each costs so much.
_MANY_COLUMNS = 100
# If not, all the cells that a fit may have get so many rows that more would hardly move them.
_LARGE_SAMPLE_PER_CELL = 128


class Fit(NamedTuple):
    model: Model
    labels: np.ndarray  # equal to model.predict(rows)
    cells: Cells  # a summary of the rows


@one_blas_thread()
def fit_rows(
    rows: Rows,
    options: FitOptions = DEFAULTS,
    *,
    weights: np.ndarray | None = None,
    columns: Sequence[Column] | None = None,
) -> Fit:
    """Cluster and label (n, d) raw rows.

    Many rows are first clustered from a sample. Labelling them all then shows whether the sample
    missed anything, and the rows that it missed are summarized too.
    """
    rows = as_table(rows, None if columns is None else len(columns))
    weights = as_weights(weights, len(rows))
    d = rows.shape[1]
    columns = unnamed_columns(d) if columns is None else columns
    if weights is None and (fit := _fit_by_sample(rows, options, columns)):
        return fit
    check_values(rows, columns)
    cells = summarize(transform_lazily(rows, columns), weights, options.max_cells(d), options.scale)
    model = fit_cells(cells, options, columns=columns)
    check_enough_rows(model.n_clusters, options.n_clusters or 0)
    model, labels, _ = label_all(model, rows, weights)
    return Fit(model, labels, cells)


def _fit_by_sample(rows: Rows, options: FitOptions, columns: Sequence[Column]) -> Fit | None:
    """The fit, unless there are too few rows to sample or the sample proves too small."""
    n, d = rows.shape
    most = options.max_cells(d)
    n_cells = most // (1 if d <= FEW_COLUMNS else 2 if d <= _MANY_COLUMNS else 4)
    found = _fit_sample(rows, FULL_CELL * n_cells, n_cells, options, columns)
    if found and _cells_needed(found[0]) > n_cells:
        found = _fit_sample(rows, _LARGE_SAMPLE_PER_CELL * most, most, options, columns)
    if not found or found[0].n_clusters < (options.n_clusters or 0):
        return None
    model, cells = found
    model, labels, far = label_all(model, rows, None)
    if not are_usable(missed := pick(rows, far)):
        return None
    if len(far) < MIN_ROWS:
        return Fit(model, labels, _standing_for(cells, n))
    near = _standing_for(without_strays(cells, model), n - len(far))
    beyond = summarize(transform(missed, columns), None, n_cells, options.scale)
    cells = Cells.concatenate([near, beyond])
    if _lie_together(completed(beyond, near), model):
        second = fit_cells(cells, options, columns=columns)
        if not model.claim(second.prototypes)[1].all():  # so they are more than tails and strays
            model, labels, _ = label_all(second, rows, None)
    return Fit(model, labels, cells)


def _lie_together(far: Cells, model: Model) -> bool:
    """Whether enough rows for a cluster are close to each other, as tails and strays are not."""
    scaled, (index, distance) = model.scale.apply(far), model.search(far.mean)
    apart = 2 * scaled.spread
    if len(far) >= MIN_ROWS:
        apart += neighbours(scaled.mean, MIN_ROWS - 1)[1][:, -1] * (far.count < MIN_ROWS)
    return bool((apart < np.maximum(4 * model.units[index], distance / 4)).any())


def is_sure(model: Model) -> bool:
    return dict(model.alternatives).get(model.n_clusters, 0) > _SURE


def _cells_needed(model: Model) -> int:
    return model.n_clusters * _CELLS_PER_CLUSTER // (2 if is_sure(model) else 1)


def _standing_for(sample: Cells, n_rows: int) -> Cells:
    """The cells scaled up to so many rows. A lone row stays one, since it may have no like."""
    beyond_one = sample.count - 1
    return replace(sample, count=1 + beyond_one * ((n_rows - len(sample)) / beyond_one.sum()))


def _fit_sample(
    rows: Rows, size: int, n_cells: int, options: FitOptions, columns: Sequence[Column]
) -> tuple[Model, Cells] | None:
    if len(rows) < 1.5 * size:
        return None
    picked = one_from_each_stretch(len(rows), size, options.seed)
    cells = summarize_sample(transform_lazily(rows, columns), picked, n_cells, options.scale)
    if cells is None or not len(cells):
        return None
    return fit_cells(cells, options, columns=columns), cells
