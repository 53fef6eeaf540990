"""Bytes from a request, a pipe or a queue to rows of known columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dsmeans.clustering.columns import Column
from dsmeans.errors import InputError
from dsmeans.tables import request
from dsmeans.tables.batch import Batch, Tally, Wanted
from dsmeans.tables.formats.detect import blaming, open_source
from dsmeans.tables.formats.line_stream import LineStream
from dsmeans.tables.names import NameIndex, listed, unnamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source


class Decoder:
    """Reads some columns, and with `entity` a text column that every row must fill.

    A column of `time` is kept as it is written.
    A bad row is skipped and counted, however many there are. `tally` counts the latest call.
    """

    def __init__(
        self,
        columns: Sequence[Column | str],
        entity: str | None = None,
        options: ReadOptions | None = None,
        time: str | None = None,
    ) -> None:
        self._wanted, self._entity = Wanted(columns), entity
        self._names, self._width = self._wanted.numbers, len(columns)
        self._kept = [name for name in (entity, time) if name is not None]
        self._raw = self._kept + self._wanted.categories
        self._options = options or ReadOptions()
        self._stream = LineStream(options, self._names + self._raw)
        self.tally = Tally()

    @property
    def header(self) -> bytes:
        """The line that names the stream's columns now, if there is one."""
        return self._stream.header

    def memory_needed(self, body: bytes) -> int:
        """Roughly the bytes that `decode` takes. Refuses a body past the limits of a request."""
        return request.memory_needed(body, self._width, self._options.encoding)

    def decode(self, body: bytes) -> Batch:
        """Read the whole body of a request."""
        self.memory_needed(body)
        if not body or body.isspace():
            return self._admit([])
        with blaming(None):
            source = open_source(body, self._options, expected=self._names + self._raw)
            if not source.sample.width:  # Broken lines of JSON are counted, and rows may follow.
                return self._admit(
                    source.parts(self._names, self._raw) if source.open_ended else []
                )
            if source.unit == "line" and not source.open_ended:  # Only now is the width known.
                request.check_size(0, request.count_rows(body) * source.sample.width)
            parts = source.parts(*self._spell(source))
            return self._admit(self._within_limits(parts), source.unit)

    def decode_lines(self, data: bytes) -> Batch:
        """Read the next whole lines of a stream of delimited text or JSON Lines."""
        if (source := self._stream.feed(data)) is None:
            return self._admit([])
        with blaming(None):
            if source.open_ended:  # A column that the first records lack may still come.
                index = NameIndex(source.sample.columns)
                numbers, raw = ([index.get(n) or n for n in ns] for ns in (self._names, self._raw))
            else:
                numbers, raw = self._spell(source)
            return self._admit(source.parts(numbers, raw))

    def _spell(self, source: Source) -> tuple[list[str], list[str]]:
        columns = source.sample.columns
        index = NameIndex(columns)
        by_position = not source.named or columns == unnamed(len(columns))
        if not by_position or (source.named and all(map(index.get, self._names + self._raw))):
            return [index.find(n) for n in self._names], [index.find(n) for n in self._raw]
        if len(columns) != len(self._wanted.names) or self._kept:
            raise InputError(f"the rows need a header that names {listed(self._names + self._raw)}")
        theirs = dict(zip(self._wanted.names, columns, strict=True))
        return [theirs[name] for name in self._names], [theirs[name] for name in self._raw]

    def _within_limits(self, parts: Iterable[Part]) -> Iterator[Part]:
        """What shows only in the reading: a document's rows, and text that Arrow stores once."""
        n_rows = n_bytes = 0
        for part in parts:
            n_rows += len(part)
            n_bytes += sum(
                int(cells.cast(pl.String).str.len_bytes().cast(pl.Int64).sum())
                for cells in part.raw
            )
            request.check_size(n_rows, n_rows * self._width)
            request.check_bytes(n_bytes)
            yield part

    def _admit(self, parts: Iterable[Part], unit: str = "line") -> Batch:
        self.tally = Tally()
        batches = []
        for part in filter(len, parts):
            raw, n_kept = part.raw.get_columns(), len(self._kept)
            named = dict(zip(self._kept, raw[:n_kept], strict=True))
            part = self._with_entity(replace(part, raw=pl.DataFrame(named)))
            batches.append(self.tally.admit(part, self._wanted, raw[n_kept:], unit + " {}"))
        if batches:
            return Batch.concatenate(batches)
        kept = pl.DataFrame(schema=dict.fromkeys(self._kept, pl.String))
        return Batch(np.empty((0, self._width)), np.empty(0, dtype=bool), kept, 0)

    def _with_entity(self, part: Part) -> Part:
        """Trim the entities, and break the rows that have none."""
        if self._entity is None:
            return part
        entities = part.raw.to_series().cast(pl.String).str.strip_chars()
        nobody = (entities == "").fill_null(True)
        part = replace(part, raw=pl.DataFrame([entities, *part.raw.get_columns()[1:]]))
        if not nobody.any():
            return part
        newly_broken = nobody.to_numpy() & ~(part.broken | part.blank)
        self.tally.nameless += Counter({self._entity: int(newly_broken.sum())})
        numbers = pl.DataFrame([column.set(nobody, None) for column in part.numbers])
        return replace(part, numbers=numbers, broken=part.broken | newly_broken)
