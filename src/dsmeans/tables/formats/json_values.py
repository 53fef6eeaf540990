"""JSON values to columns. Nested values become columns named "a.b" and "a[0]"."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import chain
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.infer.numbers import Marks, to_numbers
from dsmeans.tables.limits import MAX_COLUMNS, MAX_NESTING, check_width
from dsmeans.tables.names import key, literal, unnamed

Record = dict[str, Any]
Values = list[Any]
"""What each record has in one column: None, a number, a truth value or text."""

_NESTED = {dict, list}
_NUMBERS = {float, int, NoneType}
_key = lru_cache(maxsize=2 * MAX_COLUMNS)(key)


def decode(data: bytes) -> Any:
    """Raises ValueError or RecursionError."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        return json.loads(data)  # It also takes what Python writes: NaN, and half a surrogate pair.


def as_record(value: Any) -> Record:
    """A bare list is a row without names."""
    if isinstance(value, dict):
        return value
    values = value[: MAX_COLUMNS + 1] if isinstance(value, list) else [value]
    return dict(zip(unnamed(len(values)), values, strict=True))


def new_names(records: list[Record], known: Collection[str] = ()) -> list[str]:
    """The columns that are not yet known. Spellings are one, unless a record holds two of them."""
    known_keys, names = set(map(_key, known)), []
    for name_key, alike in _spellings(records, None).items():
        if name_key not in known_keys:
            (first, held), *others = alike.items()
            names += [first, *(name for name, values in others if _overlap(held, values))]
    check_width(len(known) + len(names))
    return names


def has_columns(records: list[Record], names: Sequence[str]) -> bool:
    return set(map(_key, names)) <= _spellings(records, _routes(names)).keys()


def columns(
    records: list[Record], names: Sequence[str], known: Collection[str] = ()
) -> dict[str, Values]:
    """A name that a record spells another way is found, unless that spelling is a column too."""
    spellings, taken = _spellings(records, _routes(names)), {*names, *known}
    found = {}
    for name in names:
        alike = spellings.get(_key(name), {})
        others = (values for other, values in alike.items() if other not in taken)
        found[name] = reduce(_coalesce, others, alike.get(name) or [None] * len(records))
    return found


def as_numbers(name: str, values: Values, marks: Marks) -> pl.Series:
    if set(map(type, values)) <= _NUMBERS:
        return pl.Series(name, values, dtype=pl.Float64, strict=False)
    numbers = as_numbers(name, [v if type(v) in _NUMBERS else None for v in values], marks)
    texts = as_text(name, [v if type(v) is str else None for v in values])
    return numbers.fill_null(to_numbers(texts, marks))


def as_text(name: str, values: Values) -> pl.Series:
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {float}:
        return pl.Series(name, values, dtype=pl.Float64).cast(pl.String)
    if kinds - {str}:
        values = [v if v is None else str(v).lower() if type(v) is bool else str(v) for v in values]
    try:
        return pl.Series(name, values, dtype=pl.String)
    except UnicodeError:
        return pl.Series(name, [v and _encodable(v) for v in values], dtype=pl.String)


def _routes(names: Sequence[str]) -> set[str]:
    """The names, and each beginning of one that may be an object or a list."""
    return {_key(name[: end.start()]) for name in names for end in re.finditer(r"[.\[]|$", name)}


def _spellings(records: list[Record], routes: set[str] | None) -> dict[str, dict[str, Values]]:
    found: dict[str, dict[str, Values]] = {}
    for name, values in _leaves("", records, 0, routes):
        alike = found.setdefault(_key(name), {})
        alike[name] = _coalesce(alike[name], values) if name in alike else values
        check_width(len(found))
    return found


def _leaves(
    name: str, values: Values, depth: int, routes: set[str] | None
) -> Iterator[tuple[str, Values]]:
    """The columns within these values: all of them, or only those along the `routes`."""
    kinds = set(map(type, values))
    if not kinds & _NESTED:
        if depth:
            yield name, values
        return
    if depth >= MAX_NESTING:
        raise InputError(f"a record is nested deeper than the limit of {MAX_NESTING} levels")
    if kinds - _NESTED - {NoneType}:
        yield name, [None if type(value) in _NESTED else value for value in values]
    branches = values if kinds == {dict} else list(map(_branch, values))
    steps = dict.fromkeys(chain.from_iterable(branches))
    if routes is None:
        check_width(len(steps))
    for step in steps:
        inner = _name(name, step)
        if routes is None or _key(inner) in routes:
            yield from _leaves(inner, [branch.get(step) for branch in branches], depth + 1, routes)


def _branch(value: Any) -> dict[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value[: MAX_COLUMNS + 1]))
    return value if isinstance(value, dict) else {}


def _name(outer: str, step: str | int) -> str:
    if isinstance(step, int):
        return f"{outer}[{step}]"
    step = _encodable(step.strip())
    return f"{outer}.{step}" if outer else literal(step) or "x0"


def _coalesce(first: Values, second: Values) -> Values:
    return [b if a is None else a for a, b in zip(first, second, strict=True)]


def _overlap(first: Values, second: Values) -> bool:
    return any(a is not None and b is not None for a, b in zip(first, second, strict=True))


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
