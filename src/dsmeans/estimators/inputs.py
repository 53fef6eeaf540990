"""What users pass as X, to rows. Values are not read here: the core checks them as it goes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from dsmeans.clustering.columns import Column, as_weights, unnamed_columns
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.errors import InputError
from dsmeans.tables.frames import frame_names, frame_to_table, is_frame
from dsmeans.tables.names import listed


@dataclass(frozen=True)
class Features:
    """The columns that an estimator was first given, which all later input must have."""

    columns: tuple[Column, ...]
    names: list[str] | None  # None if columns are known by their position alone
    owner: str  # the estimator, for messages

    @classmethod
    def learn(cls, data: Any, owner: str) -> tuple[Self, Rows]:
        """The features of `data`, and its rows."""
        rows, names = _to_rows(data), _names_of(data)
        columns = unnamed_columns(rows.shape[1]) if names is None else tuple(map(Column, names))
        return cls(columns, names, owner), rows

    def rows(self, data: Any) -> Rows:
        """(n, d) rows in the order of `columns`, not copied if `data` allows."""
        if _is_plain(data):
            rows = data
        elif self.names is None or (names := _names_of(data)) is None:
            rows = _to_rows(data)
        else:
            if names != self.names:
                _check_names(names, self.names)
            rows = frame_to_table(data, self.names)
        if rows.shape[1] != len(self.columns):
            raise InputError(
                f"X has {rows.shape[1]} features, "
                f"but {self.owner} is expecting {len(self.columns)} features as input"
            )
        return rows


def is_blank(data: Any) -> bool:
    """Whether `data` is a list or frame of no rows, which has no shape or types to check."""
    return (isinstance(data, list | tuple) or is_frame(data)) and not len(data)


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def row_counts(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """How many rows each row of a fit stands for."""
    weights = as_weights(sample_weight, n_rows)
    if weights is None or not n_rows:
        return None
    return weights / weight_unit(weights.sum(), int(np.count_nonzero(weights)))


def weight_unit(total: float, n_positive: float) -> float:
    """The weight that counts as one row: 1, or the mean positive weight if that is less.

    Weights that sum to 1 would otherwise be one row in all, which is no evidence of any cluster.
    """
    if not n_positive:
        raise InputError("at least one sample weight must be above zero")
    return min(1.0, total / n_positive)


def _is_plain(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiub"


def _to_rows(data: Any) -> Rows:
    if _is_plain(data) and data.shape[1]:
        return data
    if is_frame(data) and data.shape[1]:
        return frame_to_table(data)
    if is_dask(data):
        raise InputError("a Dask collection is taken by fit, and partial_fit takes rows in memory")
    if np.ma.isMaskedArray(data):
        # A masked value is missing, whatever number lies under the mask.
        data = np.ma.filled(data.astype(np.float64), np.nan)
    return check_array(data, ensure_all_finite=False, ensure_min_samples=0, input_name="X")


def _names_of(data: Any) -> list[str] | None:
    """As in scikit-learn, only text names a column: pandas numbers those that have no name."""
    named = is_frame(data) and any(isinstance(name, str) for name in data.columns)
    return frame_names(data) if named else None


def _check_names(found: list[str], expected: list[str]) -> None:
    faults = [
        f"{what}: {listed(sorted(names))}"
        for what, names in (("missing", {*expected} - {*found}), ("added", {*found} - {*expected}))
        if names
    ]
    if faults:
        raise InputError(f"the columns differ from those seen first ({'; '.join(faults)})")
