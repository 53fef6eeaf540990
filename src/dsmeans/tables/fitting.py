"""Fitting a model to a table and labelling its rows, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column, transform
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.clustering.logs import Log, with_logs
from dsmeans.clustering.model import Model
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.errors import InputError
from dsmeans.tables.batch import Batch
from dsmeans.tables.labels import LabelWriter

# A table of up to this many numbers (64 MB) is fitted in memory, exactly as the library would.
IN_MEMORY_VALUES = 8 << 20


@dataclass(frozen=True)
class TableFit:
    model: Model
    cells: Cells
    batch: Batch | None
    """The whole table, if it fitted in memory."""


def fit_batches(
    batches: Iterable[Batch], columns: Sequence[Column], options: FitOptions, log: Log = "none"
) -> TableFit:
    """`log` adds to the logs that `columns` have. The rows that fit in memory decide on it."""
    stream = iter(batches)
    held = first_batches(stream)
    is_whole = sum(batch.rows.size for batch in held) <= IN_MEMORY_VALUES
    held = [Batch.concatenate(held)]
    columns = with_logs(held[0].rows, columns, log, options.scale)
    if not is_whole:
        cells = summarize(chain(_drain(held), stream), columns, options)
        return TableFit(fit_cells(cells, options, columns=columns), cells, None)
    fit = fit_rows(held[0].rows, options, columns=columns)
    return TableFit(fit.model, fit.cells, held[0])


def first_batches(batches: Iterable[Batch]) -> list[Batch]:
    """All of them, or just more than fit in memory."""
    held, n_values = [], 0
    for batch in batches:
        held.append(batch)
        if (n_values := n_values + batch.rows.size) > IN_MEMORY_VALUES:
            break
    if not n_values:
        raise InputError("there are no rows to cluster")
    return held


def summarize(
    batches: Iterable[Batch],
    columns: Sequence[Column],
    options: FitOptions,
) -> Cells:
    """One pass from batches to cells, in transformed units."""
    max_cells = options.max_cells(len(columns))
    summarizer = Summarizer(len(columns), max_cells=max_cells, scale=options.scale)
    for batch in batches:
        summarizer.add_checked(transform(batch.rows, columns), None)
    return summarizer.cells()


def label_batches(
    batches: Iterable[Batch], model: Model, writer: LabelWriter | None = None, chances: bool = False
) -> Counter[int]:
    """Label every row, and count the rows of each cluster."""
    sizes: Counter[int] = Counter()
    for batch in batches:
        if writer is None:
            ids = model.predict(batch.rows)
        else:
            ids, scores = model.label(batch.rows)
            each = zip(model.ids, model.predict_proba(batch.rows).T, strict=True) if chances else ()
            writer.add(batch, ids, scores, {f"chance_{id_}": chance for id_, chance in each})
        present, counts = np.unique(ids, return_counts=True)
        sizes.update(dict(zip(present.tolist(), counts.tolist(), strict=True)))
    return sizes


def _drain(held: list[Batch]) -> Iterator[Batch]:
    while held:
        yield held.pop(0)
