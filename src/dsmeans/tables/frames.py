"""pandas and Polars frames to rows. Neither library is imported until a frame of it is met."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from dsmeans.clustering.categories import encode, level_columns
from dsmeans.clustering.columns import Column
from dsmeans.clustering.lazy_rows import LazyRows, Rows
from dsmeans.errors import InputError
from dsmeans.tables.names import NameIndex, listed
from dsmeans.words import looks_numeric

# A larger frame is read in blocks. Most frames must be copied to become one array.
_MAX_COPIED_VALUES = 1 << 22
_TEXT_TYPE = re.compile(r"object|str|large_string|categor|enum|dictionary|null", re.IGNORECASE)
_CATEGORY_TYPE = re.compile(r"categor|enum|dictionary", re.IGNORECASE)
_PROBED_VALUES = 1_000
# Text with more different numbers than this holds amounts. With fewer, it may hold grades or codes.
_MOST_CODES = 12


def is_frame(data: object) -> bool:
    return _is_from("pandas", data) or _is_from("polars", data)


def frame_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns]


def usable_names(frame: Any) -> list[str]:
    """The columns of numbers, of true and false, or of text."""
    pairs = zip(frame_names(frame), frame.dtypes, strict=True)
    return [name for name, dtype in pairs if _is_numeric(dtype) or _is_text(dtype)]


def has_text(frame: Any) -> bool:
    return not all(map(_is_numeric, set(frame.dtypes)))


def frame_columns(frames: Sequence[Any], names: Sequence[str]) -> tuple[Column, ...]:
    """The model columns for frames whose columns have these `names`, in this order.

    Text is a category. Text that is none, such as names, gives no column.
    """
    if not any(map(has_text, frames)):
        return tuple(map(Column, names))
    columns: list[Column] = []
    numbers_as_text = []
    for j, name in enumerate(names):
        parts = [_series(frame, j) for frame in frames]
        others = [part for part in parts if not _is_numeric(part.dtype)]
        if not all(_is_text(part.dtype) for part in others):
            raise InputError(f"only numbers and text can be clustered, and not column {name!r}")
        # A part that holds only nulls has no type to speak of.
        probed = {str(value).strip() for part in others for value in _probe(part)}
        found = level_columns(name, parts) if probed else (Column(name),)
        is_declared = all(_CATEGORY_TYPE.match(str(part.dtype)) for part in others)
        n_numbers = 0 if is_declared else sum(map(looks_numeric, probed))
        if n_numbers > max(len(probed) / 2, _MOST_CODES if found else 0):
            numbers_as_text.append(name)
        columns += found
    if numbers_as_text:
        raise InputError(
            f"there are numbers as text in {listed(numbers_as_text)}, as when a file has $12, or"
            " '-' for a gap; make amounts floats, make codes categorical, and drop ids"
        )
    if not columns:
        raise InputError(f"there is nothing to cluster: {listed(names)} hold no common values")
    return tuple(columns)


def frame_in_columns(frame: Any, names: Sequence[str], columns: Sequence[Column]) -> Rows:
    """The rows of a frame whose columns have these `names`, in a model's `columns`."""
    is_plain = len(names) == len(columns) and all(column.level is None for column in columns)
    if is_plain and not has_text(frame):
        rows = _read_lazily(frame)
    else:
        rows = encode({name: _series(frame, j) for j, name in enumerate(names)}, columns)
    return rows if rows.shape[0] * rows.shape[1] > _MAX_COPIED_VALUES else rows[:]


def in_order(frame: Any, names: Sequence[str]) -> Any:
    """The frame with just the named columns."""
    present = frame_names(frame)
    if len(set(present)) < len(present):
        twice = [name for name in dict.fromkeys(present) if present.count(name) > 1]
        raise InputError(f"more than one column is named {listed(twice)}")
    if list(names) == present:
        return frame
    index, position = NameIndex(present), {name: i for i, name in enumerate(present)}
    positions = [position[index.find(name)] for name in names]
    return frame.iloc[:, positions] if _is_from("pandas", frame) else frame[:, positions]


def _read_lazily(frame: Any) -> LazyRows:
    """A frame of numbers as floats, with NaN for nulls: a view if its memory allows one."""
    kinds = set(frame.dtypes)
    single = all(str(dtype).lower() == "float32" for dtype in kinds)
    if _is_from("pandas", frame):
        # Naming a value for nulls costs pandas a copy, so only the types that have nulls get one.
        nulls = {} if all(isinstance(d, np.dtype) for d in kinds) else {"na_value": np.nan}
        dtype = np.float32 if single else np.float64
        return LazyRows(frame.shape, lambda at: frame.iloc[at].to_numpy(dtype=dtype, **nulls))
    import polars as pl

    if single or kinds == {pl.Float64}:
        return LazyRows(frame.shape, lambda at: frame[at, :].to_numpy())
    return LazyRows(frame.shape, lambda at: frame[at, :].cast(pl.Float64).to_numpy())


def _series(frame: Any, position: int) -> Any:
    return frame.iloc[:, position] if _is_from("pandas", frame) else frame.to_series(position)


def _probe(series: Any) -> Any:
    """Values from all over the series, which may be sorted."""
    present = series.dropna().array if hasattr(series, "dropna") else series.drop_nulls()
    return present[:: len(present) // _PROBED_VALUES + 1]


def _is_text(dtype: Any) -> bool:
    return _TEXT_TYPE.match(str(dtype)) is not None


def _is_from(library: str, data: object) -> bool:
    return library in sys.modules and isinstance(data, sys.modules[library].DataFrame)


def _is_numeric(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):
        return bool(dtype.is_numeric()) or str(dtype) == "Boolean"
    return dtype.kind in "biuf"
