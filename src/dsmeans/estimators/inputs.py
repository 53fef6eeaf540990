"""What users pass as X, to rows. Values are not read here: the core checks them as it goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from dsmeans.clustering.categories import has_levels
from dsmeans.clustering.columns import Column, as_weights
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.logs import Log, with_logs
from dsmeans.errors import InputError
from dsmeans.tables.frames import frame_columns, frame_in_columns, frame_names, in_order, is_frame
from dsmeans.tables.names import listed, unnamed


@dataclass(frozen=True)
class Features:
    """The columns that an estimator was first given, which all later input must have."""

    columns: tuple[Column, ...]
    inputs: list[str]  # the user's columns. A category has several of `columns`, and an id none.
    is_named: bool  # or columns are known by their position alone
    owner: str  # the estimator, for messages
    log: Log
    scale: bool

    @classmethod
    def learn(
        cls, tables: Sequence[Any], owner: str, log: Log, scale: bool, n_rows: int | None = None
    ) -> Self:
        """The features of some tables from `as_input`. Their first `n_rows` decide on logs."""
        names = _names_of(tables[0])
        inputs = names or unnamed(tables[0].shape[1])
        return cls((), inputs, names is not None, owner, log, scale).relearned(tables, n_rows)

    def relearned(self, tables: Sequence[Any], n_rows: int | None = None) -> Self:
        frames = [self._in_order(table) for table in tables if is_frame(table)]
        plain = replace(self, columns=frame_columns(frames, self.inputs))
        log = self.log
        if not isinstance(log, str) and np.iterable(log):
            log = [self.inputs[j] if j in range(len(self.inputs)) else j for j in log]  # type: ignore[index]
        is_whole = len(tables) == 1 and (n_rows is None or len(tables[0]) <= n_rows)
        rows = plain.rows(tables[0]) if is_whole else plain.joined(tables, n_rows)
        return replace(self, columns=with_logs(rows, plain.columns, log, self.scale))

    def rows(self, data: Any) -> Rows:
        """(n, d) rows in `columns`, not copied if `data` allows."""
        data = data if _is_plain(data) else as_input(data)
        if is_frame(data):
            return frame_in_columns(self._in_order(data), self.inputs, self.columns)
        if len(self.inputs) != len(self.columns) or has_levels(self.columns):
            raise InputError(
                f"{self.owner} was fitted on a frame with text, and needs such a frame"
            )
        self._check_width(data)
        return data

    def joined(self, tables: Sequence[Any], n_rows: int | None = None) -> np.ndarray:
        """The first `n_rows` of some tables."""
        return np.concatenate([self.rows(table)[:n_rows] for table in tables])[:n_rows]

    def _in_order(self, frame: Any) -> Any:
        if not self.is_named or (names := _names_of(frame)) is None:
            self._check_width(frame)
            return frame
        if names != self.inputs:
            _check_names(names, self.inputs)
        return in_order(frame, self.inputs)

    def _check_width(self, data: Any) -> None:
        if data.shape[1] != len(self.inputs):
            raise InputError(
                f"X has {data.shape[1]} features, "
                f"but {self.owner} is expecting {len(self.inputs)} features as input"
            )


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


def as_input(data: Any) -> Any:
    """A frame, or else an array of numbers."""
    if (_is_plain(data) or is_frame(data)) and data.shape[1]:
        return data
    if is_dask(data):
        raise InputError("a Dask collection is taken by fit, and partial_fit takes rows in memory")
    if np.ma.isMaskedArray(data):
        # A masked value is missing, whatever number lies under the mask.
        data = np.ma.filled(data.astype(np.float64), np.nan)
    return check_array(data, ensure_all_finite=False, ensure_min_samples=0, input_name="X")


def own_copy(data: Any) -> Any:
    """Of what `as_input` gives. A Polars frame can be changed in place too."""
    return data.clone() if hasattr(data, "clone") else data.copy()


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
