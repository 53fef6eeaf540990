"""A sign that one site measures a column in other units."""

import numpy as np

from dsmeans.clustering.cells import Cells

# So many of either side's rows may stray to the other.
_STRAY_SHARE = 0.05
# Fewer rows than this, on either side, lie apart by chance too often.
_MIN_ROWS = 20


def columns_apart(own: Cells, others: Cells) -> list[int]:
    """The columns in which a site's rows all lie to one side of all others.

    None if that holds for most columns: the site then has rows of another kind, which is no fault.
    """
    if min(own.n_rows, others.n_rows) < _MIN_ROWS:
        return []
    (own_low, own_high), (low, high) = _range(own), _range(others)
    apart = np.flatnonzero((own_low > high) | (own_high < low)).tolist()
    return apart if len(apart) <= max(1, own.n_columns // 2) else []


def other_units(column: str) -> str:
    return f"the values of {column!r} lie apart from those of all other sites; its units may differ"


def _range(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    def quantile(values: np.ndarray, share: float) -> np.ndarray:
        return np.quantile(values, share, axis=0, weights=cells.count, method="inverted_cdf")

    deviation = np.sqrt(cells.variance)
    low = quantile(cells.mean - deviation, _STRAY_SHARE)
    return low, quantile(cells.mean + deviation, 1 - _STRAY_SHARE)
