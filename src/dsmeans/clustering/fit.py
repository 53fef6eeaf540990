"""From cells, or from rows in memory, to a model: steps 3 and 5 of DS-Means."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from dsmeans.clustering.blas import one_blas_thread
from dsmeans.clustering.cells import MIN_ROWS, Cells, renumber
from dsmeans.clustering.columns import (
    Column,
    are_usable,
    as_table,
    as_weights,
    check_values,
    has_logs,
    transform_lazily,
    unnamed_columns,
)
from dsmeans.clustering.find_k.estimate import Found, as_found, estimate
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.resolution import merge_copies
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.amounts import amounts_of
from dsmeans.clustering.model.assemble import assemble
from dsmeans.clustering.model.labelling import label_all
from dsmeans.clustering.model.lineage import inherit
from dsmeans.clustering.model.model import MAX_CLUSTERS
from dsmeans.clustering.model.outline import Outline
from dsmeans.clustering.partition import FEW_COLUMNS, compress
from dsmeans.clustering.sampling import one_from_each_stretch, pick
from dsmeans.clustering.summary.summarizer import (
    default_max_cells,
    summarize,
    summarize_sample,
)
from dsmeans.errors import ClusterCapWarning, InputError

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
    n_clusters: int | None = None  # exactly so many, or as many as are found

    def __post_init__(self) -> None:
        if (
            not isinstance(self.max_clusters, Integral)
            or not 1 <= self.max_clusters <= MAX_CLUSTERS
        ):
            raise InputError(f"max_clusters must be 1 to {MAX_CLUSTERS}, not {self.max_clusters!r}")
        if self.n_clusters is not None and not (
            isinstance(self.n_clusters, Integral) and 1 <= self.n_clusters <= MAX_CLUSTERS
        ):
            raise InputError(f"n_clusters must be 1 to {MAX_CLUSTERS}, not {self.n_clusters!r}")
        if self.criterion not in ("valley", "bic", "aic"):
            raise InputError(f"criterion must be valley, bic or aic, not {self.criterion!r}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed must be a whole number, 0 or more, not {self.seed!r}")

    def max_cells(self, n_columns: int) -> int:
        return max(default_max_cells(n_columns), 4 * max(self.max_clusters, self.n_clusters or 0))


_DEFAULTS = FitOptions()


@one_blas_thread()
def fit_cells(
    cells: Cells,
    options: FitOptions = _DEFAULTS,
    *,
    columns: Sequence[Column] | None = None,
    parent: Model | None = None,
) -> Model:
    """The clusters of some cells. Ids go by size, or carry over from `parent`."""
    cells = cells if cells.count.all() else cells.take(cells.count > 0)
    if not len(cells):
        raise InputError("there are no rows to cluster")
    cells, frame = measured(cells, options, columns)
    found = estimate(cells, frame, options.criterion, options.max_clusters)
    if found.n_clusters > options.max_clusters and options.n_clusters is None:
        message = (
            f"found more than max_clusters={options.max_clusters} clusters, and merged the closest"
        )
        warnings.warn(message, ClusterCapWarning, stacklevel=2)
    k = options.n_clusters or min(found.n_clusters, options.max_clusters)
    model = _model_of(cells, frame, found, k, _named(columns, cells))
    return model if parent is None else inherit(model, parent)


def _model_of(
    cells: Cells, frame: Frame, found: Found, k: int, columns: tuple[Column, ...]
) -> Model:
    """The model of k clusters, or of as many as there are distinct rows."""
    is_held = found.leaf >= 0
    held, leaf = cells.take(is_held), found.leaf[is_held]
    scale, floor = frame.model_scale(held, found.tree.cut(min(k, found.n_clusters))[leaf])
    outline = Outline(frame.levelled(held), np.zeros(len(held), np.int32), leaf, found.tree)
    outline = outline.with_leaves(k, scale)
    if len(outline.parts) == len(held):
        fields = assemble(outline, k, scale, floor, found.doubt[is_held], held)
    else:
        fields = assemble(outline, k, scale, floor)
    model = Model(columns, **fields, alternatives=list(found.alternatives))
    if has_logs(columns):
        amounts = amounts_of(held, columns).merge(model.claim(held)[0], model.n_clusters)
        model = replace(model, amounts=amounts if amounts.count.all() else None)
    if is_held.all():
        return model
    # Strays count toward the size of the nearest cluster, but do not move its centre.
    strays = cells.take(~is_held)
    extra = np.bincount(model.claim(strays)[0], strays.count, model.n_clusters)
    return replace(model, totals=replace(model.totals, count=model.totals.count + extra))


def _named(columns: Sequence[Column] | None, cells: Cells) -> tuple[Column, ...]:
    return unnamed_columns(cells.n_columns) if columns is None else tuple(columns)


def measured(
    cells: Cells, options: FitOptions, columns: Sequence[Column] | None = None
) -> tuple[Cells, Frame]:
    """No more cells than a fit takes, in an order of their own, and how to measure them."""
    cells, most = merge_copies(completed(cells)), options.max_cells(cells.n_columns)
    select = options.scale and options.criterion == "valley"
    # The levels of a category share its name.
    family = np.unique([column.name for column in _named(columns, cells)], return_inverse=True)[1]
    frame = Frame.of(cells, per_column=options.scale, select=select, family=family)
    return compress(cells, most, frame.muting_scale), frame


def model_from_labels(
    cells: Cells,
    labels: np.ndarray,
    scale: Scale,
    *,
    columns: Sequence[Column] | None = None,
    parent: Model | None = None,
) -> Model:
    """The model of a given clustering, with one prototype for each cluster."""
    cells, labels = cells.take(cells.count > 0), renumber(np.asarray(labels)[cells.count > 0])
    found = as_found(scale.apply(cells), labels)
    outline = Outline(cells, labels, labels, found.tree)
    fields = assemble(outline, found.n_clusters, scale, 1e-12, found.doubt)
    model = Model(_named(columns, cells), **fields)
    return model if parent is None else inherit(model, parent)


class Fit(NamedTuple):
    model: Model
    labels: np.ndarray  # equal to model.predict(rows)
    cells: Cells  # a summary of the rows


@one_blas_thread()
def fit_rows(
    rows: Rows,
    options: FitOptions = _DEFAULTS,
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
    if model.n_clusters < (options.n_clusters or 0):
        raise InputError(
            f"cannot make {options.n_clusters} clusters of {model.n_clusters} distinct rows"
        )
    model, labels, _ = label_all(model, rows, weights)
    return Fit(model, labels, cells)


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
    if not found or found[0].n_clusters < (options.n_clusters or 0):
        return None
    model, cells = found
    model, labels, far = label_all(model, rows, None)
    if not are_usable(missed := pick(rows, far)):
        return None
    if len(far) < MIN_ROWS:
        return Fit(model, labels, _standing_for(cells, n))
    near = _standing_for(
        cells.take(model.claim(cells)[1] | (cells.count >= MIN_ROWS)), n - len(far)
    )
    cells = Cells.concatenate([near, summarize(missed, None, n_cells, options.scale)])
    second = fit_cells(cells, options, columns=columns)
    if not model.claim(second.prototypes)[1].all():  # so they are more than tails and strays
        model, labels, _ = label_all(second, rows, None)
    return Fit(model, labels, cells)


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
