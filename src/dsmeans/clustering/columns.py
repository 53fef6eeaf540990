"""The columns of a model, and the checks on rows at the edge of the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from dsmeans.clustering.lazy_rows import LazyRows, Rows
from dsmeans.errors import InputError

SomeRows = TypeVar("SomeRows", bound=Rows)

# Squares of values, summed over any number of rows, must stay within float64.
MAX_VALUE = 1e100
_FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))
_CHECKED_AT_ONCE = 1 << 20  # values


@dataclass(frozen=True)
class Column:
    name: str
    log: bool = False  # clustered as sign(x) * log(1 + |x| / unit)
    unit: float = 1.0
    # A category has a column of 0 and 1 for each of its levels. They share its name, and adjoin.
    level: str | None = None

    @property
    def label(self) -> str:
        return self.name if self.level is None else f"{self.name}={self.level}"


def names_of(columns: Sequence[Column]) -> list[str]:
    """The columns as the user's table has them: a category once."""
    return list(dict.fromkeys(column.name for column in columns))


def has_logs(columns: Sequence[Column]) -> bool:
    return any(column.log for column in columns)


def unnamed_columns(n_columns: int) -> tuple[Column, ...]:
    return tuple(Column(f"x{j}") for j in range(n_columns))


def transform(rows: SomeRows, columns: Sequence[Column]) -> SomeRows | np.ndarray:
    """Rows in the units that are clustered. The input is never written to."""
    if not has_logs(columns):
        return rows
    logged, units = _logged(columns)
    result = np.array(rows[:], np.float64, order="C")
    values = result[..., logged]
    is_negative = values < 0
    np.divide(np.abs(values, out=values), units, out=values)
    np.log(np.add(values, 1, out=values), out=values)  # `log1p` takes three times as long
    if is_negative.any():
        values[is_negative] *= -1
    result[..., logged] = values
    return result


def transform_lazily(rows: Rows, columns: Sequence[Column]) -> Rows:
    """`transform`, a block at a time."""
    if not has_logs(columns):
        return rows
    return LazyRows((len(rows), len(columns)), lambda at: transform(rows[at], columns))


def restore(values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """The inverse of `transform`."""
    if not has_logs(columns):
        return values
    logged, units = _logged(columns)
    result = np.array(values, np.float64)
    sizes = np.minimum(np.abs(result[..., logged]), np.log1p(MAX_VALUE / units))
    result[..., logged] = np.copysign(np.expm1(sizes) * units, result[..., logged])
    return result


def _logged(columns: Sequence[Column]) -> tuple[list[int] | slice, np.ndarray]:
    logged = [j for j, column in enumerate(columns) if column.log]
    units = np.array([columns[j].unit for j in logged])
    return slice(None) if len(logged) == len(columns) else logged, units


def as_rows(rows: Any, n_columns: int | None = None) -> np.ndarray:
    """`rows` as an (n, d) array of numbers, not copied if it is one already."""
    try:
        array = np.asarray(rows)
        if array.dtype.kind not in "fiub":
            array = array.astype(
                np.float64, casting="same_kind" if array.dtype.kind == "c" else "unsafe"
            )
    except (TypeError, ValueError) as error:
        raise InputError(f"rows must be real numbers: {error}") from error
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"expected a table of rows by columns, but got shape {array.shape}")
    if n_columns is not None and array.shape[1] != n_columns:
        raise InputError(f"expected {n_columns} columns, but got {array.shape[1]}")
    return array


def as_table(rows: Any, n_columns: int | None = None) -> Rows:
    """`as_rows`, for a caller that reads them a block at a time."""
    if isinstance(rows, LazyRows):
        as_rows(rows[:0], n_columns)
        return rows
    return as_rows(rows, n_columns)


def is_ready(rows: Any) -> bool:
    """Whether a kernel can take `rows` just as they are."""
    return (
        type(rows) is np.ndarray and rows.ndim == 2 and rows.dtype in _FLOATS and rows.flags.carray
    )


def is_named_as(rows: Any, columns: Sequence[Column]) -> bool:
    """Whether `rows` is a data frame to take `columns` from by name, and not by position."""
    if not hasattr(rows, "columns") or not all(isinstance(name, str) for name in rows.columns):
        return False
    found = set(rows.columns)
    missing = [column.name for column in columns if column.name not in found]
    if missing and [column.name for column in columns] != names_of(unnamed_columns(len(columns))):
        raise InputError(f"the model needs the column {missing[0]!r}, which is missing")
    return not missing


def as_weights(weights: Any, n_rows: int) -> np.ndarray | None:
    """A checked float64 copy. A row of weight w counts as w rows."""
    if weights is None:
        return None
    try:
        array = np.array(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"weights must be numbers: {error}") from error
    if array.shape != (n_rows,):
        raise InputError(
            f"expected {n_rows} weights, one for each row, but got shape {array.shape}"
        )
    if not ((array >= 0) & (array <= MAX_VALUE)).all():
        raise InputError("weights must be finite and not negative")
    return array


def are_usable(values: np.ndarray) -> bool:
    """Whether no value is infinite or oversized. NaN is a gap."""
    if values.dtype.kind != "f" or not values.size:
        return True
    # One call for a small batch. On a large one it would wake the threads of BLAS.
    if values.size < 8192 and float(np.vdot(values, values)) <= MAX_VALUE**2:
        return True
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    return not (low < -MAX_VALUE or high > MAX_VALUE)


def check_values(
    rows: Rows, columns: Sequence[Column] = (), among: np.ndarray | None = None
) -> None:
    """Raise for the first value that is not usable, in all rows or in those `among`."""
    step = 1 + _CHECKED_AT_ONCE // (rows.shape[1] or 1)
    for start in range(0, len(rows if among is None else among), step):
        at = slice(start, start + step)
        if not are_usable(values := rows[at if among is None else among[at]]):
            raise _fault(values, range(len(rows))[at] if among is None else among[at], columns)


def _fault(values: np.ndarray, places: range | np.ndarray, columns: Sequence[Column]) -> InputError:
    row, j = np.argwhere(np.abs(values) > np.float64(MAX_VALUE))[0]
    value = values[row, j]
    what = "infinity" if np.isinf(value) else f"{value:g}"
    name = f" ({columns[j].name})" if columns else ""
    return InputError(
        f"row {places[row]}, column {j}{name} is {what}; "
        f"values must be finite and at most {MAX_VALUE:g} in size"
    )
