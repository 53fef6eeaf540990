"""A text file as a source: its blocks of lines, cut at whole rows and parsed."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np

from dsmeans.errors import InputError
from dsmeans.tables.formats.delimited import Delimited, unclosed_quote
from dsmeans.tables.formats.json_records import JsonLines
from dsmeans.tables.formats.sections import Cursor, Section
from dsmeans.tables.formats.streams import Opener, blocks
from dsmeans.tables.limits import MAX_LINE_BYTES
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part

# Large enough to keep Polars' threads busy, small enough for a few blocks to be in flight.
BLOCK_BYTES = 8 << 20
# A second block keeps the cores busy while the first is begun and finished.
_BLOCKS_AT_ONCE = 2
_HEAD_STEP_BYTES = 1 << 18
# Holds a full sample of up to about 1,500 columns.
_MOST_HEAD_BYTES = 16 << 20


class TextSource:
    unit = "line"

    def __init__(self, opener: Opener, parser: Delimited | JsonLines, options: ReadOptions) -> None:
        self._opener, self._parser, self._options = opener, parser, options
        self.sample, self.marks, self.named = parser.sample, parser.marks, parser.named
        self.open_ended = isinstance(parser, JsonLines)

    def find_late_columns(self, other: "TextSource | None" = None) -> None:
        """Add to the sample the columns of further JSON records: this file's, or another's."""
        if isinstance(self._parser, JsonLines):
            opener = (other or self)._opener
            for block in blocks(opener, self._options.encoding, _HEAD_STEP_BYTES):
                self._parser.widen(block)
            self.sample = self._parser.sample

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        def parse(section: Section) -> Part:
            part = section.parse(numbers, raw)
            return part.filter(~np.isin(part.places, self._options.skip_lines))

        with ThreadPoolExecutor(_BLOCKS_AT_ONCE) as pool:
            coming: deque[Future[Part]] = deque()
            for section in self._sections():
                coming.append(pool.submit(parse, section))
                if len(coming) > _BLOCKS_AT_ONCE:
                    yield coming.popleft().result()
            yield from (part.result() for part in coming)

    def _sections(self) -> Iterator[Section]:
        cursor, above, rest = Cursor(self._parser), self._parser.first_line - 1, b""
        for lines in blocks(self._opener, self._options.encoding, BLOCK_BYTES):
            reader = io.BytesIO(lines)
            while above and reader.readline():
                above -= 1
            block = rest + lines[reader.tell() :]
            size = self._parser.whole(block)
            block, rest = block[:size], block[size:]
            yield from cursor.advance(block, keep_blank=self.sample.width == 1)
            if len(rest) > MAX_LINE_BYTES:
                raise unclosed_quote(cursor.line)
        if rest:
            raise unclosed_quote(cursor.line)


def read_head(opener: Opener, options: ReadOptions) -> bytes:
    """Enough whole lines for the layout and the sample, blank lines and a title allowed for."""
    head, n_filled, n_blank = bytearray(), 0, 0
    with closing(blocks(opener, options.encoding, _HEAD_STEP_BYTES)) as steps:
        for lines in steps:
            head += lines
            if lines.isspace():
                n_blank += len(lines)
            else:
                n_filled += sum(map(bool, lines.splitlines()))
            if n_filled > 3 * SAMPLE_ROWS or len(head) > _MOST_HEAD_BYTES:
                # With no rows in its sample, the file would pass for an empty one.
                if 2 * n_blank > _MOST_HEAD_BYTES and not all(map(bytes.isspace, steps)):
                    raise InputError("the rows lie below megabytes of blank lines; remove those")
                break
    return bytes(head)
