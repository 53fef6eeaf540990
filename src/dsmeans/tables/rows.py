"""A table's feature columns as batches of rows."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl

from dsmeans.clustering.columns import Column
from dsmeans.errors import InputError
from dsmeans.tables.batch import Batch, Tally, Wanted
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.source import Part, Source
from dsmeans.tables.table import File, Table
from dsmeans.tables.totals import Totals, caption_column

# In a tiny table, a bad row or two are a large share but no sign of a bad column.
_ALWAYS_TOLERATED = 2
# About 100 MB: enough for parsing to go on while the caller loads its compiled code.
_PARTS_AHEAD = 12


class RowReader:
    """Iterates over a table's batches, any number of times. `tally` counts the latest pass."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[Column | str],
        keep: Sequence[str] = (),
        *,
        lenient: bool = False,
    ) -> None:
        """With `lenient`, any share of the rows may be skipped."""
        self.table, self._lenient = table, lenient
        self._wanted = Wanted(columns)
        self._keep = list(dict.fromkeys(keep))
        # Where one file is read of many, a column of JSON may be in the others only.
        for name in () if lenient and table.open_ended else (*self._wanted.names, *keep):
            table.find(name)
        self.tally = Tally()

    def __iter__(self) -> Iterator[Batch]:
        self.tally = Tally()
        for file, source in self.table.sources():
            place = f"{source.unit} {{}}"
            if len(self.table.files) > 1:
                place += f" of {file.name}"
            for part in self._parts(file, source):
                categories = [part.raw[name] for name in self._wanted.categories]
                kept = replace(part, raw=pl.DataFrame([part.raw[name] for name in self._keep]))
                yield self.tally.admit(kept, self._wanted, categories, place)
        if not self._lenient:
            check_skipped(self.tally, self.table.options.max_skipped)

    def read_all(self) -> Batch:
        return Batch.concatenate(list(self))

    def _parts(self, file: File, source: Source) -> Iterator[Part]:
        numbers, raw = self._wanted.numbers, [*self._keep, *self._wanted.categories]
        caption = caption_column(
            source.sample, set(filter(None, self.table.spell(source, numbers)))
        )
        if caption is not None:
            caption = dict(zip(self.table.spell(source, raw), raw, strict=True)).get(
                caption, caption
            )
        raw = list(dict.fromkeys([*raw, *filter(None, [caption])]))
        totals = Totals(caption, self.table.options.totals, source.unit)
        parts = _read_ahead(self.table.parts(file, source, numbers, raw))
        for part, last in _with_end(parts):
            with blaming(file.name):
                checked = totals.check(part, last=last)
            yield checked
        self.tally.totals += totals.n_found


def check_skipped(tally: Tally, max_share: float) -> None:
    tolerated = max(max_share * (tally.rows + tally.skipped), _ALWAYS_TOLERATED if max_share else 0)
    if tally.skipped > tolerated or (tally.skipped and not tally.rows):
        raise InputError(
            f"this would skip {tally.describe()}. Mend those rows, or allow it with --max-skipped 1"
        )


def _read_ahead(parts: Iterator[Part]) -> Iterator[Part]:
    """Parse the next parts on another thread while the caller works on this one."""
    reader = ThreadPoolExecutor(max_workers=1)
    try:
        coming = deque(reader.submit(next, parts, None) for _ in range(_PARTS_AHEAD))
        while (part := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, parts, None))
            yield part
    finally:
        reader.shutdown(wait=False, cancel_futures=True)


def _with_end(parts: Iterator[Part]) -> Iterator[tuple[Part, bool]]:
    """Each part that has rows, and whether it is the last. Blank rows at the end are dropped."""
    held: list[Part] = []
    for part in parts:
        if not part.blank.all():
            yield from ((earlier, False) for earlier in held)
            held = []
        if len(part):
            held.append(part)
    if held and not held[0].blank.all():
        end = np.flatnonzero(~held[0].blank)[-1]
        yield held[0].filter(np.arange(len(held[0])) <= end), True
