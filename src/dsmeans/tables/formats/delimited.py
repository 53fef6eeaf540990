"""Blocks of CSV, TSV or space-separated text to parts.

Polars parses each block once, straight to floats. Only the rows in which it found no number are
read again as text, to tell a dressed number from a gap, a comment or a blank line.
"""

import csv
import io
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.infer import layout
from dsmeans.tables.infer.numbers import MISSING, POINT, find_marks, to_numbers
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part

_NEWLINE, _RETURN, _QUOTE, _SPACE = b'\n\r" '
# A column past the last one. It is filled only in a row with too many cells, whose values may
# have slipped sideways. No real name clashes with it, as those are trimmed.
_SURPLUS = " surplus"


class Delimited:
    """The layout of one file or stream, and the parser for its blocks of whole lines."""

    def __init__(
        self,
        head: bytes,
        options: ReadOptions,
        *,
        expected: Sequence[str] = (),
        lenient: bool = False,
    ) -> None:
        """With `lenient`, a quote that is never closed spoils its line instead of the file."""
        self._lenient = lenient
        n_lines = 3 * layout.LAYOUT_LINES + (options.header_line or 0)
        text = b"".join(islice(io.BytesIO(head), n_lines)).decode()
        self.separator, header = layout.find_layout(text, options, expected)
        self.names, self.named, self.first_line = header.names, header.named, header.first_line
        self.marks = POINT
        body = b"".join(islice(io.BytesIO(head), self.first_line - 1, None))
        part = self.parse(body[: self.whole(body)], self.first_line, (), self.names)
        wanted = ~(part.blank | part.broken | np.isin(part.places, options.skip_lines))
        self.sample = part.filter(wanted).raw.head(SAMPLE_ROWS)
        self.marks = find_marks(self.sample, options.decimal, self.separator)

    def whole(self, block: bytes) -> int:
        """How many bytes of a block of lines hold whole rows. A quoted cell may run past it."""
        if self._lenient or _QUOTE not in block or self._well_quoted(block):
            return len(block)
        *_, last = layout.records(block.decode() + "\n", self.separator)
        return sum(map(len, islice(io.BytesIO(block), last.line - 1)))

    def parse(
        self, block: bytes, first_line: int, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part:
        """The rows of a block."""
        if self.separator == " ":
            block = _single_spaces(block)
        starts = None
        if _QUOTE in block:
            block, starts = self._quoted(block, first_line)
        as_text = set(raw) | (set(numbers) if self._needs_text(block) else set())
        frame = self._read(block, [*numbers, *raw] if numbers else self.names, as_text, numbers)
        if starts is None:
            starts = np.arange(frame.height)
        floats = pl.DataFrame([to_numbers(frame[name], self.marks) for name in numbers])
        part = Part.intact(floats, frame.select(raw), first_line + starts)
        if not numbers:
            part = self._review(part, block, np.arange(frame.height), frame)
        elif frame[_SURPLUS].count() or any(column.has_nulls() for column in floats):
            doubtful = floats.select(pl.any_horizontal(pl.all().is_null())).to_series()
            part = self._review(part, block, (doubtful | frame[_SURPLUS].is_not_null()).arg_true())
        return part

    def _needs_text(self, block: bytes) -> bool:
        """Beside decimal commas, Polars would still take the point in 1.234 for a decimal one."""
        return self.marks.decimal == "," and (b"." in block or self.separator == ",")

    def _read(
        self, block: bytes, wanted: Sequence[str], as_text: set[str], numbers: Sequence[str] = ()
    ) -> pl.DataFrame:
        floats = set(numbers) - as_text
        schema = {name: pl.Float64 if name in floats else pl.String for name in self.names}
        schema[_SURPLUS] = pl.String
        # Polars would take a block that opens with "x^" for a zlib stream.
        padding = int(block.startswith(b"x"))
        scan = pl.scan_csv(
            b"\n" * padding + block,
            has_header=False,
            separator=self.separator,
            schema=schema,
            ignore_errors=True,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
            decimal_comma=bool(floats) and self.marks.decimal == ",",
        )
        return scan.select(*dict.fromkeys(wanted), _SURPLUS).collect().slice(padding)

    def _review(
        self,
        part: Part,
        block: bytes,
        doubtful: np.ndarray | pl.Series,
        cells: pl.DataFrame | None = None,
    ) -> Part:
        """Read the doubtful rows as text: mend their numbers, and drop lines that are no rows."""
        index = np.asarray(doubtful)
        bounds = _row_bounds(block)
        if cells is None:
            spans = zip(bounds[index].tolist(), bounds[index + 1].tolist(), strict=True)
            cells = self._read(b"".join(block[a:b] for a, b in spans), self.names, set())
        blank, broken, no_row = (np.zeros(len(part), dtype=bool) for _ in range(3))
        blank[index], broken[index], no_row[index] = self._classify(cells)
        if len(self.names) > 1:
            for row in np.flatnonzero(blank):
                no_row[row] = not block[bounds[row] : bounds[row + 1]].strip(b" \r\n")
        mended = [
            column.scatter(index, to_numbers(cells[column.name], self.marks)).scatter(
                np.flatnonzero(broken), None
            )
            for column in part.numbers
        ]
        return Part(pl.DataFrame(mended), part.raw, part.places, blank, broken).filter(~no_row)

    def _classify(self, cells: pl.DataFrame) -> np.ndarray:
        """Three masks: blank rows, broken rows, and comments or repeats of the header."""
        cells = cells.select(pl.all().str.strip_chars().fill_null(""))
        first = pl.first()
        filled = pl.sum_horizontal(pl.all() != "")
        comment = first.str.starts_with("#") & ~first.str.to_lowercase().is_in(MISSING)
        # A row may start with a colour or a hashtag; a comment leaves most columns empty.
        comment &= (filled <= max(1, len(self.names) // 2)) | first.is_in(["#fields", "#types"])
        repeat = pl.all_horizontal(pl.nth(i) == name for i, name in enumerate(self.names[:4]))
        masks = cells.select(
            blank=filled == 0, broken=pl.last() != "", no_row=comment | (repeat & self.named)
        )
        return masks.to_numpy().T

    def _well_quoted(self, block: bytes) -> bool:
        """Whether quotes only ever enclose whole cells, which Polars needs to find the rows."""
        data = np.frombuffer(block, dtype=np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
        borders = np.zeros(256, dtype=bool)
        borders[[ord(self.separator), _NEWLINE, _RETURN, _QUOTE]] = True
        # The block ends in a newline, which index -1 finds for a quote at the very start.
        before, after = data[quotes[::2] - 1], data[quotes[1::2] + 1]
        return len(quotes) % 2 == 0 and bool(borders[before].all() and borders[after].all())

    def _quoted(self, block: bytes, first_line: int) -> tuple[bytes, np.ndarray]:
        """A block that Polars can read, and the line on which each row starts."""
        if self._well_quoted(block):
            newlines = np.flatnonzero(np.frombuffer(block, dtype=np.uint8) == _NEWLINE)
            return block, np.searchsorted(newlines, _row_bounds(block)[:-1])
        text = block.decode()
        lines = text.split("\n")[:-1]
        if self._lenient:
            rows = [next(layout.records(line + "\n", self.separator)).cells for line in lines]
            starts = list(range(len(lines)))
        else:
            found = list(layout.records(text, self.separator))
            for record in found:
                self._check_closed(lines[record.line - 1 : record.last_line], record, first_line)
            rows, starts = [r.cells for r in found], [r.line - 1 for r in found]
        rewritten = io.StringIO()
        csv.writer(rewritten, delimiter=self.separator, lineterminator="\n").writerows(rows)
        return rewritten.getvalue().encode(), np.array(starts, np.int64)

    def _check_closed(self, lines: list[str], record: layout.Record, first_line: int) -> None:
        """A stray quote must not swallow the rows up to the next one."""
        if len(lines) == 1:
            return
        try:
            list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise unclosed_quote(first_line + record.line - 1) from None


def unclosed_quote(line: int) -> InputError:
    return InputError(f"line {line:,} opens a quote that is not closed at the end of its cell")


def _row_bounds(block: bytes) -> np.ndarray:
    """The offset at which each row of a well-quoted block starts, and then the block's end."""
    data = np.frombuffer(block, dtype=np.uint8)
    ends = np.flatnonzero(data == _NEWLINE)
    if _QUOTE in block:
        ends = ends[np.searchsorted(np.flatnonzero(data == _QUOTE), ends) % 2 == 0]
    return np.concatenate([[0], ends + 1])


def _single_spaces(block: bytes) -> bytes:
    data = np.frombuffer(block.replace(b"\t", b" "), dtype=np.uint8)
    before = np.roll(data, 1)
    return data[(data != _SPACE) | ((before != _SPACE) & (before != _NEWLINE))].tobytes()
