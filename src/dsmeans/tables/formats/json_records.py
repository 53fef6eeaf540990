"""JSON records to parts. Nested values become columns named "a.b" and "a[0]".

Polars reads the lines that are shaped like the first ones. The others go through `json`, which
also takes the NaN that Python writes.
"""

import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress, dropwhile, islice
from typing import Any

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.infer.numbers import find_marks, to_numbers
from dsmeans.tables.limits import MAX_COLUMNS, MAX_NESTING, check_width
from dsmeans.tables.names import key, literal, unnamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part

Cells = dict[str, str | None]
Route = tuple[str | int, ...]
"""The keys and positions that lead to a value in a record."""

# One bad line makes Polars refuse a block. It is then offered this many lines at a time.
_RETRY_LINES = 256
_COMMENT_MARKS = (b"#", b"//")


class JsonLines:
    """The columns of one file or stream, and the parser for its blocks of whole lines."""

    named = True
    first_line = 1

    def __init__(self, head: bytes, options: ReadOptions, expected: Sequence[str] = ()) -> None:
        """With `expected` names there are no columns to choose, and the sample ends on them."""
        lines = islice(filter(_is_record, io.BytesIO(head)), SAMPLE_ROWS)
        records, unseen = [], set(map(key, expected))
        for leaves in filter(None, map(_parse_line, lines)):
            records.append(leaves)
            if expected and not (unseen := unseen - {key(_name(route)) for route in leaves}):
                break
        routes = dict.fromkeys(route for leaves in records for route in leaves)
        check_width(len(routes))
        self._routes = {_name(route): route for route in routes}
        self.sample = to_frame(list(map(_cells, records)))
        self.marks = find_marks(self.sample, options.decimal)
        self._one_spelling = len(self._routes) == self.sample.width

    def widen(self, lines: Iterable[bytes]) -> None:
        """Take in the columns of later lines. In the sample they are empty."""
        known = set(map(key, self._routes))
        added = []
        for leaves in filter(None, map(_parse_line, lines)):
            for route in leaves:
                if key(name := _name(route)) not in known:
                    known.add(key(name))
                    self._routes[name] = route
                    added.append(pl.lit(None, pl.String).alias(name))
            check_width(len(self._routes))
        self.sample = self.sample.with_columns(added)

    def whole(self, block: bytes) -> int:
        return len(block)

    def parse(
        self, block: bytes, first_line: int, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part:
        """The rows of a block."""
        all_lines = block.split(b"\n")[:-1]
        filled = np.array(list(map(_is_record, all_lines)), dtype=bool)
        lines = all_lines if filled.all() else list(compress(all_lines, filled))
        schema = dict.fromkeys(numbers, pl.Float64()) | dict.fromkeys(raw, pl.String())
        frame = self._read(lines, schema)
        floats = [to_numbers(frame[name], self.marks) for name in numbers]
        texts = [frame[name] for name in raw]
        broken = np.zeros(len(lines), dtype=bool)
        if len(doubtful := self._doubtful(frame, numbers)):
            parsed = [_parse_line(lines[row]) for row in doubtful]
            broken[doubtful.to_numpy()] = [leaves is None for leaves in parsed]
            mended = to_frame([_cells(leaves or {}) for leaves in parsed], frame.columns)
            floats = [c.scatter(doubtful, to_numbers(mended[c.name], self.marks)) for c in floats]
            texts = [c.clone().scatter(doubtful, mended[c.name]) for c in texts]
        places = first_line + np.flatnonzero(filled)
        return Part(pl.DataFrame(floats), pl.DataFrame(texts), places, broken & False, broken)

    def _doubtful(self, frame: pl.DataFrame, numbers: Sequence[str]) -> pl.Series:
        """Rows in which a null may hide a value. Logs leave fields out, so there it takes more."""
        gaps = pl.all().is_null()
        sparse = self._one_spelling and not numbers
        doubt = pl.all_horizontal(gaps) if sparse else pl.any_horizontal(gaps)
        return frame.select(doubt).to_series().arg_true()

    def _read(self, lines: list[bytes], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
        """What Polars makes of some lines; all null where it refuses them."""
        routes = {name: self._routes.get(name) or tuple(name.split(".")) for name in schema}
        try:
            nested = _type_of([(routes[name], dtype) for name, dtype in schema.items()])
            assert isinstance(nested, pl.Struct)
            frame = pl.read_ndjson(b"\n".join(lines), schema=nested.to_schema(), ignore_errors=True)
            frame = frame.select(_follow(route).alias(name) for name, route in routes.items())
            if frame.height == len(lines) and frame.schema == schema:
                return frame
        except (pl.exceptions.PolarsError, UnicodeError):
            if len(lines) > _RETRY_LINES:
                starts = range(0, len(lines), _RETRY_LINES)
                return pl.concat(self._read(lines[i : i + _RETRY_LINES], schema) for i in starts)
        return pl.DataFrame(schema=schema).clear(len(lines))


def read_document(text: str, expected: Sequence[str]) -> pl.DataFrame:
    """The table in one JSON value, as a frame of text."""
    try:
        document = json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is neither JSON Lines nor a JSON document: {error}") from None
    records = _records_in(document, expected) if isinstance(document, dict) else document
    return to_frame([_cells(_leaves(record)) for record in records])


def _records_in(document: dict[str, Any], expected: Sequence[str]) -> list[Any]:
    """An object may be one record, a wrapper around records, or a set of columns as in pandas."""
    values = list(document.values())
    arrays = [value for value in values if isinstance(value, list)]
    if expected and set(map(key, expected)) <= {key(_name(r)) for r in _leaves(document)}:
        return [document]
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(rows, list):
        return [dict(zip(map(str, names), r, strict=False)) for r in rows if isinstance(r, list)]
    if len(arrays) == 1:
        return arrays[0]
    if arrays and len(arrays) == len(values) and len(set(map(len, arrays))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*arrays, strict=True)]
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        if len(values) > len(values[0]):  # More rows than columns, so it goes by row.
            return values
        return [{name: column[row] for name, column in document.items()} for row in values[0]]
    return [document]


def opens_json(text: str) -> bool:
    """Whether text opens with a JSON record or array, rather than a header such as [m],[s]."""
    return re.match(r'\s*(\{\s*["}]|\[\s*([-\d\[\]{"]))', text) is not None


def after_comments(text: str) -> str:
    """The text from its first line that is neither blank nor a comment."""
    return "".join(dropwhile(lambda line: not _is_record(line.encode()), io.StringIO(text, None)))


def is_json_lines(text: str) -> bool:
    """Whether the start of some JSON shows a record on each line."""
    lines = list(islice(filter(None, map(str.strip, text.splitlines())), 10))
    if len(lines) == 1:
        return lines[0].startswith("{") and not re.search(r"[\[{]", lines[0][1:])
    whole = [line[0] + line[-1] in ("{}", "[]") for line in lines]
    return whole[0] or 2 * sum(whole) > len(lines)


def to_frame(records: list[Cells], names: Sequence[str] | None = None) -> pl.DataFrame:
    """Line records up by name. A name that a record spells another way is still found."""
    spellings: dict[str, dict[str, None]] = {}
    for name in dict.fromkeys(name for record in records for name in record):
        spellings.setdefault(key(name), {})[name] = None
    if names is None:
        check_width(len(spellings))
        names = [name for alike in spellings.values() for name in _distinct(alike, records)]
    columns, taken = {}, set(names)
    for name in names:
        values = [record.get(name) for record in records]
        for other in (o for o in spellings.get(key(name), {}) if o not in taken):
            values = [
                r.get(other) if v is None else v for v, r in zip(values, records, strict=True)
            ]
        columns[name] = pl.Series(name, values, dtype=pl.String)
    return pl.DataFrame(columns)


def _distinct(alike: Iterable[str], records: list[Cells]) -> list[str]:
    """Spellings are one column, unless a record holds two of them."""
    first, *others = alike
    return [first, *(o for o in others if any(o in r and first in r for r in records))]


def _type_of(leaves: list[tuple[Route, pl.DataType]]) -> pl.DataType:
    """The nested type that has these types at the ends of these routes."""
    if ended := [dtype for route, dtype in leaves if not route]:
        return ended[0]
    if isinstance(leaves[0][0][0], int):
        return pl.List(_type_of([(route[1:], dtype) for route, dtype in leaves]))
    fields: dict[str, list[tuple[Route, pl.DataType]]] = {}
    for route, dtype in leaves:
        fields.setdefault(str(route[0]), []).append((route[1:], dtype))
    return pl.Struct({name: _type_of(inner) for name, inner in fields.items()})


def _follow(route: Route) -> pl.Expr:
    value = pl.col(literal(str(route[0])))
    for step in route[1:]:
        if isinstance(step, int):
            value = value.list.get(step, null_on_oob=True)
        else:
            value = value.struct.field(literal(step))
    return value


def _is_record(line: bytes) -> bool:
    return bool(line := line.lstrip()) and not line.startswith(_COMMENT_MARKS)


def _parse_line(line: bytes) -> dict[Route, Any] | None:
    try:
        record = json.loads(line, parse_float=str, parse_int=str)
        return _leaves(record) if isinstance(record, dict | list) else None
    except (ValueError, RecursionError):
        return None


def _leaves(record: Any) -> dict[Route, Any]:
    """Each plain value in a record, by its route. A bare list is a row without names."""
    if not isinstance(record, dict):
        values = record if isinstance(record, list) else [record]
        record = dict(zip(unnamed(len(values)), values, strict=True))
    leaves: dict[Route, Any] = {}

    def visit(route: Route, branch: dict[str, Any] | list[Any]) -> None:
        if len(route) >= MAX_NESTING:
            raise InputError(f"a record is nested deeper than the limit of {MAX_NESTING} levels")
        for step, value in branch.items() if isinstance(branch, dict) else enumerate(branch):
            if isinstance(value, dict | list):
                visit((*route, step), value)
            else:
                leaves[*route, step] = value

    visit((), record)
    return leaves


def _cells(leaves: dict[Route, Any]) -> Cells:
    return {_name(route): _text(value) for route, value in leaves.items()}


@lru_cache(maxsize=MAX_COLUMNS)
def _name(route: Route) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step.strip()}" for step in route)
    return literal(_encodable("".join(steps)[1:])) or "x0"


def _text(value: Any) -> str | None:
    if value is None:
        return None
    return _encodable(value) if isinstance(value, str) else json.dumps(value)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
