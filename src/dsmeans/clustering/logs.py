"""Which columns to put on a log scale, and in what unit.

A column is logged if its bulk spans magnitudes, and its values lie more evenly after the log than
before. Both are read from the steps between its quantiles. The few wide steps before far clusters
and sentinels have little say, so a mixture of Gaussians stays as it is.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from dsmeans.clustering.columns import MAX_VALUE, Column, names_of
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.sampling import one_from_each_stretch, pick
from dsmeans.errors import InputError

# "auto", "none", or the names or positions of columns.
Log = str | Collection[str | int]

SAMPLE_ROWS = 2048
_LEAST_ROWS, _LEAST_DISTINCT = 30, 12
_STEPS = 24
# Amounts are not negative, but for a few refunds. Many zeros would become a cluster of their own.
_NEGATIVE_SHARE, _ZERO_SHARE = 0.02, 0.25
# The unit is the size that this share of the values stay under. Below it the scale is nearly
# linear, so that zeros and tiny amounts do not fall far from the rest.
_UNIT_SHARE = 0.05
# The bulk must span a factor of e to this power, as a log-normal does from σ = 0.7.
_LEAST_SPAN = 2.0
# The log must take this much off the mean deviation of the steps' logarithms, and more among few
# rows. A step counts for at most so much.
_LEAST_GAIN, _MOST_DEVIATION = 0.28, 2.0


def with_logs(
    rows: Rows, columns: Sequence[Column], log: Log = "auto", scale: bool = True
) -> tuple[Column, ...]:
    """The columns, with those that `log` asks for on a log scale that suits the raw `rows`.

    Without `scale` the columns share a unit, so "auto" takes none of them out of it.
    """
    is_auto = isinstance(log, str) and log == "auto"
    asked = [] if is_auto else _asked(log, columns)
    if not (asked or (is_auto and scale and len(rows) >= _LEAST_ROWS)):
        return tuple(columns)
    sample = pick(rows, one_from_each_stretch(len(rows), min(len(rows), SAMPLE_ROWS)))
    if is_auto:
        positive, zero, negative = (
            is_.sum(axis=0) for is_ in (sample > 0, sample == 0, sample < 0)
        )
        may_be = (negative <= _NEGATIVE_SHARE * positive) & (
            zero <= _ZERO_SHARE * (positive + zero)
        )
        asked = [j for j in np.flatnonzero(may_be).tolist() if columns[j].level is None]
    ordered = np.sort(np.abs(sample[:, asked].T, dtype=np.float64, order="C"), axis=1)
    chosen = list(columns)
    for j, sizes in zip(asked, ordered, strict=True):
        sizes = sizes[slice(*sizes.searchsorted([1 / MAX_VALUE, MAX_VALUE]))]
        unit = float(sizes[int(_UNIT_SHARE * len(sizes))]) if len(sizes) else 1.0
        if not is_auto or _is_skewed(sizes, unit):
            chosen[j] = replace(columns[j], log=True, unit=unit)
    return tuple(chosen)


def _asked(log: Log, columns: Sequence[Column]) -> list[int]:
    if isinstance(log, str) and log == "none":
        return []
    if isinstance(log, str) or not isinstance(log, Iterable):
        raise InputError(f'log must be "auto", "none" or a list of columns, not {log!r}')
    names = names_of(columns)
    numeric = {column.name: j for j, column in enumerate(columns) if column.level is None}
    asked = []
    for item in log:
        is_place = isinstance(item, Integral) and -len(names) <= int(item) < len(names)
        if (name := names[int(item)] if is_place else str(item)) not in numeric:
            raise InputError(f"log names {item!r}, which is not one of the numeric columns")
        asked.append(numeric[name])
    return asked


def _is_skewed(sizes: np.ndarray, unit: float) -> bool:
    """Of positive values in ascending order."""
    # Flat and bell-shaped columns fail this quick test: their top is not twice their middle.
    if len(sizes) < _LEAST_ROWS or sizes[-len(sizes) // 20] < 2 * sizes[len(sizes) // 2]:
        return False
    values, counts = np.unique(sizes, return_counts=True)
    if len(values) < _LEAST_DISTINCT:
        return False
    # A value weighs by the root of its rows, so that no repeated one takes up many steps.
    weights = np.sqrt(counts)
    ranks = weights.cumsum() - weights / 2
    at = ranks[0] + (ranks[-1] - ranks[0]) * np.linspace(0.02, 0.98, _STEPS + 1)
    quantiles = np.interp(at, ranks, values)
    if _STEPS * np.median(np.diff(np.log(quantiles))) < _LEAST_SPAN:
        return False
    gain = _unevenness(quantiles) - _unevenness(np.log1p(quantiles / unit))
    return bool(gain > _LEAST_GAIN + len(sizes) ** -0.5)


def _unevenness(quantiles: np.ndarray) -> float:
    steps = np.log(np.maximum(np.diff(quantiles), 1e-300))
    return float(np.minimum(np.abs(steps - np.median(steps)), _MOST_DEVIATION).mean())
