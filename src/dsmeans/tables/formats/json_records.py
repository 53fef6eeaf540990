"""JSON Lines and JSON documents as tables, and how to tell one from the other."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, dropwhile, islice
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.formats import json_values
from dsmeans.tables.formats.json_values import Record, as_numbers, as_record, as_text
from dsmeans.tables.formats.sections import SECTION_CELLS
from dsmeans.tables.infer.numbers import find_marks
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part

# Records are Python objects for a moment, and more at once only miss the cache.
_MOST_RECORDS = 8192
_COMMENT_MARKS = (b"#", b"//")


class _Records:
    """The columns that some records have."""

    named = True

    def __init__(self, first: list[Record], options: ReadOptions, expected: Sequence[str]) -> None:
        """With `expected` names there are no columns to choose, so others need not be sampled."""
        settled = expected and json_values.has_columns(first, expected)
        names = expected if settled else json_values.new_names(first)
        found = json_values.columns(first, names)
        self.sample = pl.DataFrame([as_text(name, values) for name, values in found.items()])
        self.marks = find_marks(self.sample, options.decimal)

    @property
    def most_lines(self) -> int:
        return min(_MOST_RECORDS, SECTION_CELLS // max(self.sample.width, 1))

    def _widen(self, records: list[Record]) -> None:
        """Take in the columns of later records. In the sample they are empty."""
        added = json_values.new_names(records, self.sample.columns)
        self.sample = self.sample.with_columns(pl.lit(None, pl.String).alias(n) for n in added)

    def _part(
        self, records: list[Record], places: np.ndarray, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part:
        found = json_values.columns(records, [*numbers, *raw], self.sample.columns)
        floats = pl.DataFrame([as_numbers(name, found[name], self.marks) for name in numbers])
        return Part.intact(floats, pl.DataFrame([as_text(n, found[n]) for n in raw]), places)


class JsonLines(_Records):
    """The columns of one file or stream, and the parser for its blocks of whole lines."""

    first_line = 1
    header = b""

    def __init__(self, head: bytes, options: ReadOptions, expected: Sequence[str] = ()) -> None:
        lines = islice(filter(_is_record, io.BytesIO(head)), SAMPLE_ROWS)
        super().__init__(list(filter(None, map(_parse_line, lines))), options, expected)

    def widen(self, block: bytes) -> None:
        known = _decoder_of(tuple(self.sample.columns))
        try:
            flat = b"[" not in block and len(known.decode_lines(block)) == block.count(b"{")
        except (msgspec.DecodeError, RecursionError):
            flat = False
        if not flat:
            self._widen(list(filter(None, map(_parse_line, block.split(b"\n")))))

    def whole(self, block: bytes) -> int:
        return len(block)

    def new_headers(self, block: bytes, ends: np.ndarray) -> Iterator[tuple[int, Self]]:
        return iter(())

    def parse(
        self, block: bytes, first_line: int, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part:
        lines = block.split(b"\n")[:-1]
        filled = np.array(list(map(_is_record, lines)), dtype=bool)
        parsed = list(map(_parse_line, compress(lines, filled)))
        places = first_line + np.flatnonzero(filled)
        part = self._part([record or {} for record in parsed], places, numbers, raw)
        broken = np.array([record is None for record in parsed], dtype=bool)
        return Part(part.numbers, part.raw, places, part.blank, broken)


class JsonDocument(_Records):
    """The table in one JSON value."""

    unit = "row"
    open_ended = False

    def __init__(self, data: bytes, options: ReadOptions, expected: Sequence[str]) -> None:
        try:
            document = json_values.decode(data)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is neither JSON Lines nor a JSON document: {error}") from None
        self._values = _records_in(document, expected) if isinstance(document, dict) else document
        super().__init__(list(map(as_record, self._values[:SAMPLE_ROWS])), options, expected)
        if not (expected and self.sample.columns == list(expected)):
            for _, records in self._slices():
                self._widen(records)

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        for start, records in self._slices():
            yield self._part(records, start + 1 + np.arange(len(records)), numbers, raw)

    def _slices(self) -> Iterator[tuple[int, list[Record]]]:
        for start in range(0, len(self._values), size := self.most_lines):
            yield start, list(map(as_record, self._values[start : start + size]))


@lru_cache(maxsize=1)
def _decoder_of(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Refuses a record with any other key, and is quick since it converts no value."""
    keys = {
        f"key{i}": name for i, name in enumerate(names) if re.fullmatch(r'[^"\\\0-\x1f]+', name)
    }
    fields = [(field, msgspec.Raw, None) for field in keys]
    shape = msgspec.defstruct("Known", fields, rename=keys, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(shape)


def _records_in(document: dict[str, Any], expected: Sequence[str]) -> list[Any]:
    """An object may be one record, a wrapper around records, or a set of columns as in pandas."""
    values = list(document.values())
    arrays = [value for value in values if isinstance(value, list)]
    if expected and json_values.has_columns([document], expected):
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


def _is_record(line: bytes) -> bool:
    return bool(line := line.lstrip()) and not line.startswith(_COMMENT_MARKS)


def _parse_line(line: bytes) -> Record | None:
    try:
        value = json_values.decode(line) if line.lstrip().startswith((b"{", b"[")) else None
    except (ValueError, RecursionError):
        return None
    return value if value is None or type(value) is dict else as_record(value)
