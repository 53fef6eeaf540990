"""From cells to a model: steps 3 and 5 of DS-Means."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal

import numpy as np

from dsmeans.clustering.blas import one_blas_thread
from dsmeans.clustering.categories import has_levels
from dsmeans.clustering.cells import Cells, n_labels, renumber
from dsmeans.clustering.columns import (
    Column,
    has_logs,
    unnamed_columns,
)
from dsmeans.clustering.find_k.estimate import Found, as_found, estimate
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.resolution import merge_copies, number_distinct
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.amounts import amounts_of
from dsmeans.clustering.model.assemble import assemble
from dsmeans.clustering.model.lineage import inherit
from dsmeans.clustering.model.model import check_number
from dsmeans.clustering.model.outline import Outline
from dsmeans.clustering.partition import compress
from dsmeans.clustering.summary.summarizer import (
    default_max_cells,
)
from dsmeans.errors import ClusterCapWarning, InputError


@dataclass(frozen=True)
class FitOptions:
    max_clusters: int = 256
    criterion: Literal["valley", "bic", "aic"] = "valley"
    scale: bool = True  # whether each column is measured by its own spread
    seed: int = 0
    n_clusters: int | None = None  # exactly so many, or as many as are found

    def __post_init__(self) -> None:
        check_number("max_clusters", self.max_clusters)
        if self.n_clusters is not None:
            check_number("n_clusters", self.n_clusters)
        if self.criterion not in ("valley", "bic", "aic"):
            raise InputError(f"criterion must be valley, bic or aic, not {self.criterion!r}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed must be a whole number, 0 or more, not {self.seed!r}")

    def max_cells(self, n_columns: int) -> int:
        return max(default_max_cells(n_columns), 4 * max(self.max_clusters, self.n_clusters or 0))


DEFAULTS = FitOptions()


@one_blas_thread()
def fit_cells(
    cells: Cells,
    options: FitOptions = DEFAULTS,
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
    parts = frame.levelled(held)
    if k > found.n_clusters and k > min(n_labels(number_distinct(parts.mean)), len(parts) // 2):
        parts = held  # With so few values in the columns that tell something, the others are cut.
    outline = Outline(parts, np.zeros(len(held), np.int32), leaf, found.tree)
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
    family = None
    if columns and has_levels(columns):  # Noise could hide them, but they share their name.
        family = np.unique([column.name for column in columns], return_inverse=True)[1]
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
