"""A quick summary of many rows, most of which a model knows already.

Labelling a row takes a fraction of the time of finding its cell. So labels give exact totals and
the rows that are new, and of the others only a sample makes cells.
"""

import numpy as np

from dsmeans.clustering.cells import FULL_CELL, MIN_ROWS, Cells
from dsmeans.clustering.columns import check_values, transform_lazily
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.labelling import label_all
from dsmeans.clustering.sampling import one_from_each_stretch, pick_lazily
from dsmeans.clustering.summary.summarizer import summarize


def skim(rows: np.ndarray, model: Model, options: FitOptions) -> Cells:
    """The cells of more raw rows than a sample takes, by a `model` with ids from 0."""
    most = options.max_cells(rows.shape[1])

    def cells_of(at: np.ndarray) -> Cells:
        some = transform_lazily(pick_lazily(rows, at), model.columns)
        return summarize(some, None, most, options.scale)

    labelled, labels, far = label_all(model, rows, None)
    check_values(rows, model.columns, far)
    n_near = labelled.totals.count - np.bincount(labels[far], minlength=model.n_clusters)
    totals = Cells(n_near.round(), labelled.totals.mean, labelled.totals.variance)
    picked = one_from_each_stretch(len(rows), FULL_CELL * most, options.seed)
    picked = np.setdiff1d(picked, far, assume_unique=True)
    sample = without_strays(completed(cells_of(picked), model.prototypes), model)
    near = _adding_up_to(totals, sample, model.claim(sample)[0])
    return Cells.concatenate([near.take(near.count > 0), cells_of(far)])


def without_strays(sample: Cells, model: Model) -> Cells:
    """The cells that may stand for more rows. A few far rows would then pass for a cluster."""
    return sample.take(model.claim(sample)[1] | (sample.count >= MIN_ROWS))


def _adding_up_to(totals: Cells, sample: Cells, cluster: np.ndarray) -> Cells:
    """The sample, weighed and moved so that each cluster has its true size and centre."""
    seen = sample.merge(cluster, len(totals))
    count = sample.count * totals.count[cluster] / seen.count[cluster]
    # A value that all rows of a cell share must stay as it is.
    shift = (totals.mean - seen.mean)[cluster] * (sample.variance > 0)
    moved = Cells(count, sample.mean + shift, sample.variance)
    return Cells.concatenate([moved, totals.take(seen.count == 0)])
