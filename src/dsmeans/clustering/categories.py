"""Categories: one column of 0 and 1 for each common level. Any other value is a gap.

A series here is one of pandas or of Polars. Neither library is imported.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from dsmeans.clustering.columns import Column
from dsmeans.clustering.lazy_rows import LazyRows
from dsmeans.errors import InputError
from dsmeans.words import MISSING

# Each level costs a column, and a rarer one than this tells too few rows apart to earn it.
MAX_LEVELS = 64
_LEAST_SHARE = 0.005
# Unless its levels cover this share of its values, a column holds names or free text.
_LEAST_COVER = 0.5
# Among so few rows, a level may well have only one.
_FEW_ROWS = 8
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
        codes, values = _factorize(series)
        counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:].tolist()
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
    blocks: list[tuple[slice, np.ndarray, np.ndarray | None]] = []
    first = 0
    for name, group in groupby(columns, key=lambda column: column.name):
        levels = [column.level for column in group]
        place, first = slice(first, first + len(levels)), first + len(levels)
        if levels[0] is None:
            blocks.append((place, _numbers(frame[name], name)[:, None], None))
        else:
            codes, values = _factorize(frame[name])
            position = {level_key(level): j for j, level in enumerate(levels)}
            known = np.array([*(position.get(level_key(v), -1) for v in values), -1], np.int32)
            table = np.vstack([np.eye(len(levels)), np.full(len(levels), np.nan)])
            blocks.append((place, known[codes], table))

    def read(at: slice | np.ndarray) -> np.ndarray:
        rows = np.empty((len(blocks[0][1][at]), len(columns)))
        for place, values, table in blocks:
            rows[:, place] = values[at] if table is None else table.take(values[at], axis=0)
        return rows

    return LazyRows((len(blocks[0][1]), len(columns)), read)


def _is_pandas(series: Any) -> bool:
    return hasattr(series, "factorize")


def _numbers(series: Any, name: str) -> np.ndarray:
    try:
        if _is_pandas(series):
            return series.to_numpy(np.float64, na_value=np.nan)
        numbers = series.cast(float, strict=False)
        if numbers.null_count() > series.null_count():
            raise ValueError("it holds text")
        return numbers.to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} must hold numbers: {error}") from error


def _factorize(series: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the distinct values, or -1 for a null, and those values."""
    if _is_pandas(series):
        try:
            codes, values = series.factorize()
        except TypeError as error:
            raise InputError(f"column {series.name!r} cannot be clustered: {error}") from error
        return codes, list(values)
    text = series.cast(str)
    values = text.drop_nulls().unique().to_list()
    if not values:
        return np.full(len(text), -1), values
    codes = text.replace_strict(values, range(len(values)), default=-1, return_dtype=int)
    return codes.to_numpy(), values
