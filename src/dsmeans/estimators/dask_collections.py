"""Dask arrays and frames. Rows stay on the workers: cells come back, and a model goes out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from dsmeans.clustering.cells import FULL_CELL, Cells
from dsmeans.clustering.columns import are_usable, as_weights, check_values, transform_lazily
from dsmeans.clustering.fit import fit_rows, is_sure
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.logs import SAMPLE_ROWS
from dsmeans.clustering.model import Model
from dsmeans.clustering.sampling import one_from_each_stretch
from dsmeans.clustering.skim import skim
from dsmeans.clustering.summary.summarizer import summarize as summarize_rows
from dsmeans.errors import InputError
from dsmeans.estimators.dask_tree import merge_in_tree
from dsmeans.estimators.inputs import Features, as_input, weight_unit
from dsmeans.tables.frames import has_text, is_frame

# Logs and a pilot model come from so many partitions, which are computed twice.
_SAMPLED_PARTITIONS = 4


def no_rows(data: Any) -> Any:
    """An array or frame in memory with the columns of `data`, and none of its rows."""
    if not isinstance(data, da.Array):
        from dask.dataframe.utils import make_meta

        return make_meta(data)
    if data.ndim != 2 or np.isnan(data.shape[1]):
        raise InputError(f"expected a table of rows by columns, but got shape {data.shape}")
    return np.empty((0, data.shape[1]), data.dtype)


def samples(data: Any, for_logs: bool) -> list[Any]:
    """Some rows in memory, to choose columns by. Levels may be anywhere, so text takes a pass."""
    nothing, blocks = as_input(no_rows(data)), _blocks(_whole_rows(data))
    if not (is_frame(nothing) and has_text(nothing)):
        n_blocks = min(len(blocks), _SAMPLED_PARTITIONS * for_logs)
        blocks = [blocks[j] for j in np.linspace(0, len(blocks) - 1, n_blocks).round().astype(int)]
    size = max(4 * SAMPLE_ROWS // max(len(blocks), 1), 64)
    some = dask.compute(*(dask.delayed(_some_rows)(block, size) for block in blocks))
    return [as_input(rows) for rows in some] or [nothing]


def _some_rows(block: Any, size: int) -> Any:
    return (
        block.take(one_from_each_stretch(len(block), size), axis=0) if len(block) > size else block
    )


def summarize(
    data: Any, sample_weight: Any, features: Features, options: FitOptions, some: list[Any]
) -> Cells:
    """The cells of all rows, in one pass over them. `some` are from `samples`."""
    weights, unit, pilot = _weight_blocks(data, sample_weight), 1.0, None
    if sample_weight is None:
        pilot = _pilot(features.joined(some), features, options)
    else:
        totals = dask.compute(*map(dask.delayed(_weight_totals), weights))
        unit = weight_unit(*np.sum(totals, axis=0))
    task = partial(_summarize_rows, features, options, unit, pilot)
    return merge_in_tree(_tasks(task, data, weights, features), options).compute()


def _pilot(rows: np.ndarray, features: Features, options: FitOptions) -> Model | None:
    """A model of some rows, if it is sure enough to tell which other rows are new."""
    if len(rows) < SAMPLE_ROWS or not are_usable(rows) or np.isnan(rows).all():
        return None
    free = FitOptions(criterion=options.criterion, scale=options.scale, seed=options.seed)
    model = fit_rows(rows, free, columns=features.columns).model
    return model if is_sure(model) else None


def sum_blocks(
    function: Callable[[np.ndarray, Any], float], data: Any, sample_weight: Any, features: Features
) -> float:
    """The sum of `function(rows, weights)` over all partitions."""
    return sum(dask.compute(*_tasks(function, data, _weight_blocks(data, sample_weight), features)))


def map_rows(
    function: Callable[[np.ndarray], np.ndarray], data: Any, features: Features, names: Any
) -> Any:
    """`function` of each row, lazily: an array for an array, a series or frame for a frame.

    `names` is the name of the result, or a list of them if it has several columns.
    """
    sample = no_rows(data)
    result = function(features.rows(sample)[:])  # to refuse wrong columns before computing
    if not isinstance(data, da.Array):
        task = partial(_map_partition, function, features, names)
        return data.map_partitions(task, meta=task(sample))
    shape = {"drop_axis": 1} if result.ndim == 1 else {"chunks": (data.chunks[0], len(names))}
    return _whole_rows(data).map_blocks(partial(_map_block, function), meta=result, **shape)


def _whole_rows(data: Any) -> Any:
    return data.rechunk({1: -1}) if isinstance(data, da.Array) else data


def _blocks(data: Any) -> list[Any]:
    return list(np.ravel(data.to_delayed())) if isinstance(data, da.Array) else data.to_delayed()


def _weight_blocks(data: Any, sample_weight: Any) -> list[Any]:
    is_array = isinstance(data, da.Array)
    n_blocks = data.numblocks[0] if is_array else data.npartitions
    if sample_weight is None:
        return [None] * n_blocks
    if is_array and not np.isnan(data.shape[0]):
        sample_weight = da.asarray(sample_weight)
        if sample_weight.shape == data.shape[:1]:
            sample_weight = sample_weight.rechunk(data.chunks[:1])
    if not dask.is_dask_collection(sample_weight) or sample_weight.npartitions != n_blocks:
        raise InputError("sample_weight must have one weight for each row, partitioned as X is")
    return _blocks(sample_weight)


def _tasks(
    function: Callable[[np.ndarray, Any], Any], data: Any, weights: list[Any], features: Features
) -> list[Any]:
    task = dask.delayed(partial(_run_block, function, features), name="dsmeans", pure=False)
    pairs = zip(_blocks(_whole_rows(data)), weights, strict=True)
    return [task(number, *pair) for number, pair in enumerate(pairs)]


def _run_block(
    function: Callable[[np.ndarray, Any], Any],
    features: Features,
    number: int,
    block: Any,
    weights: Any,
) -> Any:
    with _in_partition(number):
        return function(features.rows(block)[:], weights)


def _summarize_rows(
    features: Features,
    options: FitOptions,
    unit: float,
    pilot: Model | None,
    rows: np.ndarray,
    weights: Any,
) -> Cells:
    weights, most = as_weights(weights, len(rows)), options.max_cells(rows.shape[1])
    if pilot is not None and len(rows) >= 2 * FULL_CELL * most:
        return skim(rows, pilot, options)
    check_values(rows, features.columns)
    weights = None if weights is None else weights / unit
    return summarize_rows(transform_lazily(rows, features.columns), weights, most, options.scale)


def _weight_totals(weights: Any) -> tuple[float, int]:
    checked = as_weights(weights, len(weights))
    assert checked is not None
    return float(checked.sum()), int(np.count_nonzero(checked))


def _map_block(function: Any, block: np.ndarray, block_id: tuple[int, ...] = (0,)) -> np.ndarray:
    with _in_partition(block_id[0]):
        return function(block)


def _map_partition(
    function: Any, features: Features, names: Any, frame: Any, partition_info: Any = None
) -> Any:
    import pandas as pd

    with _in_partition(partition_info["number"] if partition_info else 0):
        result = function(features.rows(frame)[:])
    if result.ndim == 1:
        return pd.Series(result, frame.index, name=names)
    return pd.DataFrame(result, frame.index, names)


@contextmanager
def _in_partition(number: int) -> Iterator[None]:
    """Rows are counted from the start of their partition, so an error has to say which."""
    try:
        yield
    except InputError as error:
        raise InputError(f"partition {number}: {error}") from None
