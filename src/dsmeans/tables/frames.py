"""pandas and Polars frames to rows. Neither library is imported until a frame of it is met."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from dsmeans.clustering.lazy_rows import LazyRows, Rows
from dsmeans.errors import InputError
from dsmeans.tables.names import NameIndex, listed

# A larger frame is read in blocks. Most frames must be copied to become one array.
_MAX_COPIED_VALUES = 1 << 22


def is_frame(data: object) -> bool:
    return _is_from("pandas", data) or _is_from("polars", data)


def frame_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns]


def numeric_names(frame: Any) -> list[str]:
    """The columns of numbers or of true and false."""
    pairs = zip(frame_names(frame), frame.dtypes, strict=True)
    return [name for name, dtype in pairs if _is_numeric(dtype)]


def frame_to_rows(frame: Any, names: Sequence[str] | None = None) -> np.ndarray:
    """The named columns as floats, with NaN for nulls: a view if the frame's memory allows one."""
    return _read_lazily(frame, names)[:]


def frame_to_table(frame: Any, names: Sequence[str] | None = None) -> Rows:
    """`frame_to_rows`, for a caller that reads them a block at a time."""
    rows = _read_lazily(frame, names)
    return rows if rows.shape[0] * rows.shape[1] > _MAX_COPIED_VALUES else rows[:]


def _read_lazily(frame: Any, names: Sequence[str] | None) -> LazyRows:
    present = frame_names(frame)
    if len(set(present)) < len(present):
        twice = [name for name in dict.fromkeys(present) if present.count(name) > 1]
        raise InputError(f"more than one column is named {listed(twice)}")
    if names is not None and list(names) != present:
        index, position = NameIndex(present), {name: i for i, name in enumerate(present)}
        positions = [position[index.find(name)] for name in names]
        frame = frame.iloc[:, positions] if _is_from("pandas", frame) else frame[:, positions]
    dtypes = list(frame.dtypes)
    kinds = set(dtypes)
    if not all(map(_is_numeric, kinds)):
        text = [n for n, d in zip(frame_names(frame), dtypes, strict=True) if not _is_numeric(d)]
        raise InputError(f"only numbers can be clustered, and not the values in {listed(text)}")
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


def _is_from(library: str, data: object) -> bool:
    return library in sys.modules and isinstance(data, sys.modules[library].DataFrame)


def _is_numeric(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):
        return bool(dtype.is_numeric()) or str(dtype) == "Boolean"
    return dtype.kind in "biuf"
