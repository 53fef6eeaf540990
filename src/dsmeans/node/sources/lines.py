"""From bytes to whole lines, and from lines to rows."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dsmeans.node.config.consortium import Charter
from dsmeans.node.sources.source import Rows
from dsmeans.tables.batch import Batch
from dsmeans.tables.decoder import Decoder
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.times import dated

# Large enough that a commit costs little beside the parsing. It is also the longest line.
BLOCK_BYTES = 4 << 20
# Holds any title and header, and enough rows to tell the layout.
HEAD_BYTES = 256 << 10


class LineParser(Protocol):
    """Turns the lines of one source into rows."""

    @property
    def header(self) -> bytes:
        """The line that names the columns of the lines to come, if there is one. Never a row."""

    def begin(self, head: bytes) -> None:
        """A file begins, and `head` is empty; or it is resumed, and `head` is earlier lines.

        Those were counted before, and only tell the layout.
        """

    def parse(self, lines: bytes, now: float) -> Rows | None:
        """Take whole lines, or none when the source is idle.

        None means that lines are being held back. Rows account for every line so far, so the
        position in the source moves only with them, and a crash rereads just what was held.
        """


@dataclass(frozen=True)
class RowFormat:
    """Tables with the consortium's columns, as this site writes them."""

    charter: Charter
    reading: ReadOptions

    def decoder(self) -> Decoder:
        return Decoder(
            self.charter.model_columns(), self.charter.entity, self.reading, self.charter.time
        )

    def rows(self, batch: Batch, decoder: Decoder) -> Rows:
        times = None
        if (column := self.charter.time) is not None:
            batch, times = dated(batch, column, self.charter.time_format, decoder.tally)
        return Rows(
            batch.rows,
            entities=batch.entities.to_numpy() if self.charter.entity else None,
            skipped=batch.n_skipped,
            skipped_note=decoder.tally.describe() if batch.n_skipped else "",
            times=times,
        )


class TableParser:
    """Lines of CSV or JSON Lines."""

    def __init__(self, row_format: RowFormat) -> None:
        self._format = row_format

    @property
    def header(self) -> bytes:
        return self._decoder.header

    def begin(self, head: bytes) -> None:
        self._decoder = self._format.decoder()
        self._decoder.decode_lines(head)

    def parse(self, lines: bytes, now: float) -> Rows | None:
        if not lines:
            return None
        return self._format.rows(self._decoder.decode_lines(lines), self._decoder)


class Cut(NamedTuple):
    lines: bytes
    used: int  # Bytes of the block that are dealt with. The rest is the start of a line.
    gap: str | None = None


def cut_lines(block: bytes, *, mid_line: bool = False, final: bool = False) -> Cut:
    """The whole lines of a block. A line that fills a block is passed over, piece by piece.

    `mid_line`: the block begins inside such a line. `final`: nothing will follow the block.
    """
    if mid_line:
        ends = [found + 1 for found in (block.find(b"\n"), block.find(b"\r")) if found >= 0]
        return Cut(b"", min(ends, default=len(block)))
    end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
    if end:
        return Cut(block[:end], end)
    if len(block) >= BLOCK_BYTES:
        return Cut(b"", len(block), f"passed over a line of more than {BLOCK_BYTES >> 20} MB")
    return Cut(block + b"\n", len(block)) if block and final else Cut(b"", 0)


def ends_mid_line(data: bytes) -> bool:
    return data[-1:] not in (b"", b"\n", b"\r")
