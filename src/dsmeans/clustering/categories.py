"""Categories: one column of 0 and 1 for each common level. Any other value is a gap.

A series here is one of pandas or of Polars. Neither library is imported.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from dsmeans.clustering.columns import Column
from dsmeans.clustering.lazy_rows import LazyRows
from dsmeans.clustering.sampling import one_from_each_stretch
from dsmeans.errors import InputError
from dsmeans.words import MISSING

# Each level costs a column, and a rarer one than this tells too few rows apart to earn it.
MAX_LEVELS = 64
_LEAST_SHARE = 0.005
# Unless its levels cover this share of its values, a column holds names or free text.
_LEAST_COVER = 0.5
# Among so few rows, a level may well have only one.
_FEW_ROWS = 8
# A sample of up to so many rows tells which levels are common.
_COUNTED_ROWS = 1 << 16
# Among categories, "none" is an answer.
_NO_LEVEL = MISSING - {"none"}
_WHOLE = re.compile(r"(-?\d+)\.0+")


def level_key(value: object) -> str:
    """The same for the ways in which one level gets written: `Red` and ` RED`, `2` and `2.0`."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def level_columns(name: str, parts: Iterable[Any]) -> tuple[Column, ...]:
    """The columns for a category, from some series of its values. Empty if it is no category."""
    written: Counter[str] = Counter()
    for series in parts:
        step = 1 + len(series) // _COUNTED_ROWS
        if step > 1:
            series = _at(series, one_from_each_stretch(len(series), len(series) // step))
        codes, values = _factorize(series)
        counts = (step * np.bincount(codes + 1, minlength=len(values) + 1)[1:]).tolist()
        written.update(dict(zip(map(str, values), counts, strict=True)))
    rows: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for text, count in sorted(written.items(), key=lambda item: (-item[1], item[0])):
        if (key := level_key(text)) not in _NO_LEVEL:
            rows[key] += count
            spelling.setdefault(key, key if _WHOLE.fullmatch(text) else " ".join(text.split()))
    least = max(min(2, rows.total() / _FEW_ROWS), _LEAST_SHARE * rows.total())
    common = {key: count for key, count in rows.most_common(MAX_LEVELS) if count >= least}
    if sum(common.values()) < _LEAST_COVER * rows.total():
        return ()
    return tuple(Column(name, level=spelling[key]) for key in sorted(common))


def has_levels(columns: Sequence[Column]) -> bool:
    return any(column.level is not None for column in columns)


def encode(frame: Any, columns: Sequence[Column]) -> LazyRows:
    """The rows of a frame, or of a mapping from names to series, in a model's columns."""
    numbers: dict[int, np.ndarray] = {}
    categories: dict[int, _Category] = {}
    for name, group in groupby(enumerate(columns), key=lambda item: item[1].name):
        places, own = zip(*group, strict=True)
        if own[0].level is None:
            numbers[places[0]] = _numbers(frame[name], name)
        else:
            categories[places[0]] = _Category(frame[name], own)
    dtype = np.result_type(*{values.dtype for values in numbers.values()} or [float])

    def read(at: slice | np.ndarray) -> np.ndarray:
        parts = {j: values[None, at] for j, values in numbers.items()}
        parts |= {j: category.read(at) for j, category in categories.items()}
        return np.concatenate([parts[j] for j in sorted(parts)], dtype=dtype).T

    return LazyRows((len(frame[columns[0].name]), len(columns)), read)


class _Category:
    def __init__(self, series: Any, levels: Sequence[Column]) -> None:
        place = {level_key(column.level): j for j, column in enumerate(levels)}
        self._series, self._place_of = series, cache(lambda text: place.get(level_key(text), -1))
        self._flags = np.eye(len(levels), len(levels) + 1, dtype=np.float32)
        self._flags[:, -1] = np.nan

    def read(self, at: slice | np.ndarray) -> np.ndarray:
        """(levels, n) for some rows."""
        codes, values = _factorize(_at(self._series, at))
        return self._flags[:, [*map(self._place_of, map(str, values)), -1]].take(codes, axis=1)


def _at(series: Any, at: slice | np.ndarray) -> Any:
    return series.iloc[at] if _is_pandas(series) else series[at]


def _is_pandas(series: Any) -> bool:
    return hasattr(series, "factorize")


def _numbers(series: Any, name: str) -> np.ndarray:
    try:
        if str(series.dtype).lower() == "float32":
            return np.asarray(series, np.float32)
        if _is_pandas(series):
            return series.to_numpy(np.float64, na_value=np.nan)
        numbers = series.cast(float, strict=False)
        if numbers.null_count() > series.null_count():
            raise ValueError("it holds text")
        return numbers.to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} must hold numbers: {error}") from error


def _factorize(series: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the distinct values, and those values. A null is -1, or empty."""
    if _is_pandas(series):
        try:
            codes, values = series.factorize()
        except TypeError as error:
            raise InputError(f"column {series.name!r} cannot be clustered: {error}") from error
        return codes, list(values)
    # By their 64-bit hashes, in a third of the time that Polars takes to do it by their text.
    ordered = np.sort(hashes := series.hash().to_numpy())
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    codes, some = distinct.searchsorted(hashes), np.zeros(len(distinct), int)
    some[codes] = np.arange(len(codes))
    return codes, ["" if value is None else value for value in series[some].cast(str)]
