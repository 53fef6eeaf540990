"""Text that arrives some lines at a time: from a followed file, a pipe or a queue."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dsmeans.tables.formats.delimited import Delimited
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.formats.json_records import JsonLines, opens_json
from dsmeans.tables.formats.streams import tidy_lines
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source

# A stream may be joined in the middle of a record, so its first line does not settle the format.
_TELLING_LINES = 10


class LineStream:
    """Learns a layout from the first lines and keeps it. A bad line later on is a bad row.

    `expected` names the columns that the caller knows of. Without any, JSON records are sampled
    afresh each time, since the first ones need not show every field.
    """

    def __init__(self, options: ReadOptions | None = None, expected: Sequence[str] = ()) -> None:
        self._options = options or ReadOptions()
        self._expected = expected
        self._parser: Delimited | JsonLines | None = None
        self._line = 1

    @property
    def is_json(self) -> bool:
        """If so, a column that the sample lacks may still come."""
        return isinstance(self._parser, JsonLines)

    def feed(self, data: bytes) -> Source | None:
        """A source of just these whole lines; None if there is nothing in them."""
        if not data or data.isspace():
            return None
        with blaming(None):
            block = tidy_lines(data.decode(self._options.encoding, errors="replace").encode())
            if self._parser is None:
                self._parser = self._learn(block)
                self._line = self._parser.first_line
                block = b"".join(block.splitlines(keepends=True)[self._line - 1 :])
            elif self.is_json and not self._expected:
                self._parser = JsonLines(block, self._options)
        lines = _Lines(self._parser, block, self._line)
        self._line += block.count(b"\n")
        return lines

    def _learn(self, block: bytes) -> Delimited | JsonLines:
        first = block.split(b"\n", _TELLING_LINES)[:_TELLING_LINES]
        if any(opens_json(line.decode()) for line in first):
            return JsonLines(block, self._options, self._expected)
        return Delimited(block, self._options, expected=self._expected, lenient=True)


class _Lines:
    unit = "line"

    def __init__(self, parser: Delimited | JsonLines, block: bytes, first_line: int) -> None:
        parser.marks = replace(parser.marks, lenient=True)
        self._parser, self._block, self._first_line = parser, block, first_line
        self.sample, self.marks, self.named = parser.sample, parser.marks, parser.named
        self.open_ended = isinstance(parser, JsonLines)

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        if self._block:
            yield self._parser.parse(self._block, self._first_line, numbers, raw)
