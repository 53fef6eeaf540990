"""Blocks of CSV, TSV or space-separated text to parts.

Polars parses each block once, straight to floats. Only the rows in which it found no number are
read again as text, to tell a dressed number from a gap, a comment or a blank line.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.formats.sections import SECTION_CELLS, Cursor
from dsmeans.tables.infer import layout, records
from dsmeans.tables.infer.headers import HeaderFinder
from dsmeans.tables.infer.numbers import POINT, find_marks, to_numbers
from dsmeans.tables.limits import MAX_HEADER_CHANGES, check_width
from dsmeans.tables.names import NameIndex, clean, listed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part
from dsmeans.words import MISSING

_NEWLINE, _RETURN, _QUOTE, _SPACE = b'\n\r" '
# A column past the last one. It is filled only in a row with too many cells, whose values may
# have slipped sideways. No real name clashes with it, as those are trimmed.
_SURPLUS = " surplus"
# What a row costs in memory beside its cells.
_CELLS_PER_ROW = 4
# Where the columns are given, a sample need only show how numbers are written.
_SETTLED_CELLS = 1 << 18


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
        n_lines = 3 * records.LAYOUT_LINES + (options.header_line or 0)
        text = b"".join(islice(io.BytesIO(head), n_lines)).decode()
        self.separator, header = layout.find_layout(text, options, expected)
        self.names, self.named, self.first_line = header.names, header.named, header.first_line
        if not self.named and len(expected) == len(self.names):
            self.names = list(expected)
        self._commented = header.commented
        self._first_names = self._written = self.names
        self._finder = HeaderFinder(header, self.separator, expected)
        *above, body = head.split(b"\n", self.first_line - 1)
        self.header = above[-1] + b"\n" if self.named else b""
        self.marks = POINT
        most_lines = min(3 * SAMPLE_ROWS, _SETTLED_CELLS // len(self.names)) if expected else None
        self.sample = self._take_sample(body, options.skip_lines, most_lines)
        self.marks = find_marks(self.sample, options.decimal, self.separator)

    def _take_sample(
        self, body: bytes, skip_lines: Sequence[int], most_lines: int | None
    ) -> pl.DataFrame:
        body = b"".join(islice(io.BytesIO(body), most_lines)) if most_lines else body
        frames, n_lines = [pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))], 0
        for section in Cursor(self).advance(body[: self.whole(body)]):
            part = section.parse((), self.names)
            frames.append(
                part.raw.filter(~(part.blank | part.broken | np.isin(part.places, skip_lines)))
            )
            if (n_lines := n_lines + section.block.count(b"\n")) > 3 * SAMPLE_ROWS:
                break
        return pl.concat(frames).head(SAMPLE_ROWS)

    @property
    def most_lines(self) -> int:
        return SECTION_CELLS // (len(self.names) + _CELLS_PER_ROW)

    def new_headers(self, block: bytes, ends: np.ndarray) -> Iterator[tuple[int, Self]]:
        written, n_changes, row_start = self._written, 0, 0
        for index, cells in self._finder.find(block, ends):
            start = ends[index - 1] if index else 0
            if cells == written or self.whole(block[row_start:start]) < start - row_start:
                continue  # A mere repeat, or a line within a quoted cell.
            if (n_changes := n_changes + 1) > MAX_HEADER_CHANGES and not self._lenient:
                raise InputError(
                    f"the header changes more than {MAX_HEADER_CHANGES} times within a few"
                    " megabytes; write the rows in one order, or as JSON Lines"
                )
            written, row_start = cells, start
            yield index, self._under(cells, block[start : ends[index]])

    def _under(self, cells: list[str], line: bytes) -> Self:
        """The parser for rows under another header. It spells the names as the first one did."""
        check_width(len(cells))
        parser, first = copy(self), NameIndex(self._first_names)
        parser._written, parser.header, parser.named = cells, line, True
        if cells == self._first_names[1:] and self._first_names[:1] == clean([""]):
            cells = ["", *cells]  # R writes no name above its row names.
        parser.names = clean([first.get(name) or name for name in clean(cells)])
        return parser

    def whole(self, block: bytes) -> int:
        if self._lenient or _QUOTE not in block or self._well_quoted(block):
            return len(block)
        *_, last = records.split(block.decode() + "\n", self.separator)
        return sum(map(len, islice(io.BytesIO(block), last.line - 1)))

    def parse(
        self, block: bytes, first_line: int, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part:
        """The rows of a block. A column that a later header lacks is null."""
        present = set(self.names)
        if (absent := [name for name in numbers if name not in present]) and not self._lenient:
            raise InputError(
                f"line {first_line - 1:,} is a new header, without {listed(absent)}; split the"
                " file there, or name the columns that all rows have with --columns"
            )
        asked = ([name for name in names if name in present] for names in (numbers, raw))
        part = self._parse(block, first_line, *asked)
        if present.issuperset([*numbers, *raw]):
            return part
        floats = _with_nulls(part.numbers, numbers, pl.Float64(), len(part))
        return replace(part, numbers=floats, raw=_with_nulls(part.raw, raw, pl.String(), len(part)))

    def _parse(
        self, block: bytes, first_line: int, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part:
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
            cells = self._read(_rows_at(block, bounds, index), self.names, set())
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
        sparse = filled <= max(1, len(self.names) // 2)
        comment &= sparse | first.is_in(["#fields", "#types"]) | self._commented
        repeat = pl.all_horizontal(pl.nth(i) == name for i, name in enumerate(self._written[:4]))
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
            rows = [next(records.split(line + "\n", self.separator)).cells for line in lines]
            starts = list(range(len(lines)))
        else:
            found = list(records.split(text, self.separator))
            for record in found:
                self._check_closed(lines[record.line - 1 : record.last_line], record, first_line)
            rows, starts = [r.cells for r in found], [r.line - 1 for r in found]
        rewritten = io.StringIO()
        csv.writer(rewritten, delimiter=self.separator, lineterminator="\n").writerows(rows)
        return rewritten.getvalue().encode(), np.array(starts, np.int64)

    def _check_closed(self, lines: list[str], record: records.Record, first_line: int) -> None:
        """A stray quote must not swallow the rows up to the next one."""
        if len(lines) == 1:
            return
        try:
            list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise unclosed_quote(first_line + record.line - 1) from None


def unclosed_quote(line: int) -> InputError:
    return InputError(f"line {line:,} opens a quote that is not closed at the end of its cell")


def _with_nulls(
    frame: pl.DataFrame, names: Sequence[str], dtype: pl.DataType, n_rows: int
) -> pl.DataFrame:
    nulls = pl.Series(dtype=dtype).clear(n_rows)
    return pl.DataFrame({name: frame.get_column(name, default=nulls) for name in names})


def _rows_at(block: bytes, bounds: np.ndarray, index: np.ndarray) -> bytes:
    chosen = np.zeros(len(bounds) - 1, dtype=bool)
    chosen[index] = True
    return np.frombuffer(block, dtype=np.uint8)[np.repeat(chosen, np.diff(bounds))].tobytes()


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
