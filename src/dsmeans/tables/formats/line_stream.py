"""Text that arrives some lines at a time: from a followed file, a pipe or a queue."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from dsmeans.errors import InputError
from dsmeans.tables.formats.delimited import Delimited
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.formats.json_records import JsonLines, opens_json
from dsmeans.tables.formats.sections import Cursor, Section
from dsmeans.tables.formats.streams import tidy_lines
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source

# A stream may be joined in the middle of a record, so its first line does not settle the format.
_TELLING_LINES = 10


class LineStream:
    """Learns a layout from the first lines. Later, a bad line is a bad row, and a header a header.

    `expected` names the columns that the caller knows of. Without any, JSON records are sampled
    afresh each time, since the first ones need not show every field.
    """

    def __init__(self, options: ReadOptions | None = None, expected: Sequence[str] = ()) -> None:
        self._options = options or ReadOptions()
        self._expected = expected
        self._first: Delimited | JsonLines | None = None

    @property
    def header(self) -> bytes:
        """The line that names the columns now, if there is one."""
        line = self._cursor.parser.header if self._first else b""
        return line.decode().encode(self._options.encoding, errors="replace")

    def feed(self, data: bytes) -> Source | None:
        """A source of just these whole lines; None if there is nothing in them."""
        if not data or data.isspace():
            return None
        with blaming(None):
            block = tidy_lines(data.decode(self._options.encoding, errors="replace").encode())
            if self._first is None:
                self._first = self._learn(block)
                self._cursor = Cursor(self._first)
                block = block.split(b"\n", self._cursor.line - 1)[-1]
            elif isinstance(self._first, JsonLines) and not self._expected:
                with suppress(InputError):  # A record past the limits must not stop the stream.
                    self._first = self._cursor.parser = JsonLines(block, self._options)
            self._first.marks = replace(self._first.marks, lenient=True)
            keep_blank = self._first.sample.width == 1
            return _Lines(self._first, self._cursor.advance(block, keep_blank=keep_blank))

    def _learn(self, block: bytes) -> Delimited | JsonLines:
        first = block.split(b"\n", _TELLING_LINES)[:_TELLING_LINES]
        if any(opens_json(line.decode()) for line in first):
            return JsonLines(block, self._options, self._expected)
        return Delimited(block, self._options, expected=self._expected, lenient=True)


class _Lines:
    unit = "line"

    def __init__(self, first: Delimited | JsonLines, sections: list[Section]) -> None:
        self._sections = sections
        self.sample, self.marks, self.named = first.sample, first.marks, first.named
        self.open_ended = isinstance(first, JsonLines)

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        return (section.parse(numbers, raw) for section in self._sections)
