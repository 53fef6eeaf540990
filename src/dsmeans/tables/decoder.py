"""Bytes from a request, a pipe or a queue to rows of known columns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.batch import Batch, Tally
from dsmeans.tables.formats.detect import blaming, open_source
from dsmeans.tables.formats.line_stream import LineStream
from dsmeans.tables.formats.streams import decompressor
from dsmeans.tables.limits import check_unstreamed
from dsmeans.tables.names import NameIndex, listed, unnamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part


class Decoder:
    """Reads the columns `names`, and with `entity` a text column that every row must fill.

    A bad row is skipped and counted, however many there are. `tally` counts the latest call.
    """

    def __init__(
        self, names: Sequence[str], entity: str | None = None, options: ReadOptions | None = None
    ) -> None:
        self._names = list(names)
        self._raw = [] if entity is None else [entity]
        self._options = options or ReadOptions()
        self._stream = LineStream(options, self._names + self._raw)
        self.tally = Tally()

    def decode(self, data: bytes) -> Batch:
        """Read a whole document, in any uncompressed format."""
        if not data or data.isspace():
            return self._admit([])
        if decompressor(data):
            raise InputError("the rows are compressed; send them unpacked")
        with blaming(None):
            source = open_source(data, self._options, expected=self._names + self._raw)
            if not source.sample.width:
                return self._admit([])
            spelled = self._spell(source.sample.columns, source.named)
            return self._admit(source.parts(*spelled), source.unit)

    def decode_lines(self, data: bytes) -> Batch:
        """Read the next whole lines of a stream of delimited text or JSON Lines."""
        if (source := self._stream.feed(data)) is None:
            return self._admit([])
        with blaming(None):
            if self._stream.is_json:
                index = NameIndex(source.sample.columns)
                numbers, raw = ([index.get(n) or n for n in ns] for ns in (self._names, self._raw))
            else:
                numbers, raw = self._spell(source.sample.columns, source.named)
            return self._admit(source.parts(numbers, raw))

    def _spell(self, columns: list[str], named: bool) -> tuple[list[str], list[str]]:
        index = NameIndex(columns)
        named = named and columns != unnamed(len(columns))
        if named or all(map(index.get, self._names + self._raw)):
            return [index.find(n) for n in self._names], [index.find(n) for n in self._raw]
        if len(columns) != len(self._names) or self._raw:
            raise InputError(f"the rows need a header that names {listed(self._names + self._raw)}")
        return columns, []

    def _admit(self, parts: Iterable[Part], unit: str = "line") -> Batch:
        self.tally = Tally()
        batches, n_bytes = [], 0
        for part in filter(len, parts):
            check_unstreamed(n_bytes := n_bytes + 8 * len(part) * len(self._names))
            batches.append(self.tally.admit(self._with_entity(part), unit + " {}"))
        if batches:
            return Batch.concatenate(batches)
        kept = pl.DataFrame(schema=dict.fromkeys(self._raw, pl.String))
        return Batch(np.empty((0, len(self._names))), np.empty(0, dtype=bool), kept, 0)

    def _with_entity(self, part: Part) -> Part:
        """Trim the entities, and break the rows that have none."""
        if not self._raw:
            return part
        entities = part.raw.to_series().cast(pl.String).str.strip_chars()
        nobody = (entities == "").fill_null(True)
        part = replace(part, raw=entities.alias(self._raw[0]).to_frame())
        if not nobody.any():
            return part
        numbers = pl.DataFrame([column.set(nobody, None) for column in part.numbers])
        return replace(part, numbers=numbers, broken=part.broken | nobody.to_numpy())
