"""Parquet, Arrow and NumPy files as sources: formats that know their own columns."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables import names
from dsmeans.tables.infer.numbers import Marks, find_marks, to_numbers
from dsmeans.tables.limits import MAX_NESTING, check_width
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part

# 8 MB of float64, like a block of text.
PART_VALUES = 1 << 20


class FrameSource:
    """A frame in memory, or one that Polars streams from a file."""

    unit = "row"
    open_ended = False
    named = True

    def __init__(
        self,
        frame: pl.DataFrame | pl.LazyFrame,
        options: ReadOptions,
        partitions: Sequence[str] = (),
    ) -> None:
        self.partitions = partitions
        self._in_memory = isinstance(frame, pl.DataFrame)
        self._frame = _flatten(frame.lazy())
        self._options = options
        self.sample = self._frame.head(SAMPLE_ROWS).collect()

    @cached_property
    def marks(self) -> Marks:
        return find_marks(self.sample, self._options.decimal)

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        wanted = list(dict.fromkeys([*numbers, *raw]))
        size = PART_VALUES // len(wanted)
        query = self._frame.select(wanted)
        if self._in_memory:
            frames = query.collect().iter_slices(size)
        else:
            frames = query.collect_batches(chunk_size=size)
        row = 1
        for frame in frames:
            yield part_of(frame, numbers, raw, np.arange(row, row + frame.height), self.marks)
            row += frame.height


def scan_file(
    scan: Callable[..., pl.LazyFrame], file: Path | bytes, options: ReadOptions
) -> FrameSource:
    """Folders such as `site=a` add a column, as text, unless the file has such a column itself."""
    frame = scan(file, glob=False, hive_partitioning=False)
    keys = partition_names(file) if isinstance(file, Path) else []
    if isinstance(file, bytes) or not 0 < len(keys) == len({*keys} - {*frame.collect_schema()}):
        return FrameSource(frame, options)
    schema = dict.fromkeys(keys, pl.String)
    frame = scan(file.absolute(), glob=False, hive_partitioning=True, hive_schema=schema)
    return FrameSource(frame, options, keys)


def partition_names(file: Path) -> list[str]:
    folders = file.absolute().parent.parts
    return [folder.partition("=")[0] for folder in folders if folder.count("=") == 1]


class ArraySource:
    """A `.npy` file, mapped into memory."""

    unit = "row"
    open_ended = False
    marks = Marks()

    def __init__(self, file: Path | bytes) -> None:
        self._array = _load_array(file)
        self.named = self._array.dtype.names is not None
        self.sample = self._frame(0, SAMPLE_ROWS)

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        size = PART_VALUES // self.sample.width
        for start in range(0, len(self._array), size):
            frame = self._frame(start, start + size)
            yield part_of(frame, numbers, raw, start + 1 + np.arange(frame.height), self.marks)

    def _frame(self, start: int, stop: int) -> pl.DataFrame:
        array = self._array[start:stop]
        array = np.asarray(array, dtype=array.dtype.newbyteorder("="))
        if self.named:
            return pl.DataFrame(array)
        return pl.DataFrame(array, schema=names.unnamed(array.shape[1]), orient="row")


def part_of(
    frame: pl.DataFrame,
    numbers: Sequence[str],
    raw: Sequence[str],
    places: np.ndarray,
    marks: Marks,
) -> Part:
    floats = pl.DataFrame([to_numbers(frame[name], marks) for name in numbers])
    return Part.intact(floats, pl.DataFrame([frame[name] for name in raw]), places)


def _load_array(file: Path | bytes) -> np.ndarray:
    try:
        if isinstance(file, Path):
            array = np.load(file, mmap_mode="r", allow_pickle=False)
        else:
            array = np.load(io.BytesIO(file), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"this is not a NumPy array of numbers: {error}") from None
    if array.dtype.names is not None and array.ndim == 1:
        return array
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise InputError(
            f"the array is {array.dtype} of shape {array.shape}, not rows and columns of numbers"
        )
    array = array.reshape(len(array), -1)
    check_width(array.shape[1])
    return array


def _flatten(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Give each field of a struct and each place in a list of numbers a column, as in JSON."""
    for _ in range(MAX_NESTING):
        schema = frame.collect_schema()
        check_width(len(schema))
        inner = [_inner_columns(frame, i, *column) for i, column in enumerate(schema.items())]
        if not any(inner):
            cleaned = names.clean(schema.names())
            if cleaned == schema.names():
                return frame
            return frame.select(pl.nth(i).alias(name) for i, name in enumerate(cleaned))
        frame = frame.select(c for i, columns in enumerate(inner) for c in columns or [pl.nth(i)])
    raise InputError(f"a column is nested deeper than the limit of {MAX_NESTING} levels")


def _inner_columns(frame: pl.LazyFrame, index: int, name: str, dtype: pl.DataType) -> list[pl.Expr]:
    column = pl.nth(index)
    if isinstance(dtype, pl.Struct):
        return [column.struct[i].alias(f"{name}.{f.name}") for i, f in enumerate(dtype.fields)]
    if isinstance(dtype, pl.Array) and dtype.inner.is_numeric():
        check_width(dtype.size)
        return [column.arr.get(i).alias(f"{name}[{i}]") for i in range(dtype.size)]
    if isinstance(dtype, pl.List) and dtype.inner.is_numeric():
        size = frame.select(column.list.len().max()).collect(engine="streaming").item() or 0
        check_width(size)
        return [column.list.get(i, null_on_oob=True).alias(f"{name}[{i}]") for i in range(size)]
    return []
