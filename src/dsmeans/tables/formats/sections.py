"""Cutting blocks of text into sections that each have one header and a bounded number of cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from dsmeans.tables.source import Part

# Memory follows lines times columns, not bytes: a short line still has a cell in every column.
# A block of ordinary numbers has fewer than this.
SECTION_CELLS = 4 << 20


class Parser(Protocol):
    """Reads whole rows of text under one header."""

    first_line: int
    header: bytes

    @property
    def most_lines(self) -> int:
        """How many lines to parse at once."""

    def whole(self, block: bytes) -> int:
        """How many bytes of a block of lines hold whole rows. A quoted cell may run past it."""

    def new_headers(self, block: bytes, ends: np.ndarray) -> Iterator[tuple[int, Self]]:
        """The index of each line that changes the header, and the parser for what follows it."""

    def parse(
        self, block: bytes, first_line: int, numbers: Sequence[str], raw: Sequence[str]
    ) -> Part: ...


class Section(NamedTuple):
    parser: Parser
    block: bytes
    first_line: int

    def parse(self, numbers: Sequence[str], raw: Sequence[str]) -> Part:
        return self.parser.parse(self.block, self.first_line, numbers, raw)


class Cursor:
    """A place in a text: the number of the next line, and the parser that governs it."""

    def __init__(self, parser: Parser) -> None:
        self.parser, self.line = parser, parser.first_line

    def advance(self, block: bytes, *, keep_blank: bool = False) -> list[Section]:
        """Move past a block of whole rows. A blank line is a row only in a table of one column."""
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        sections, start = [], 0
        for stop, following in [*self.parser.new_headers(block, ends), (len(ends), None)]:
            for first, piece in self._pieces(block, ends, start, stop):
                if keep_blank or not (piece.isspace() and b"\t" not in piece):
                    sections.append(Section(self.parser, piece, self.line + first))
            self.parser, start = following or self.parser, stop + 1
        self.line += len(ends)
        return sections

    def _pieces(
        self, block: bytes, ends: np.ndarray, start: int, stop: int
    ) -> Iterator[tuple[int, bytes]]:
        """The lines from `start` up to `stop` in pieces, each with the index of its first line."""
        reach = start
        while reach < stop:
            reach = min(reach + self.parser.most_lines, stop)
            offset = ends[start - 1] if start else 0
            piece = block[offset : ends[reach - 1]]
            if piece := piece if reach == stop else piece[: self.parser.whole(piece)]:
                yield start, piece
                start = int(np.searchsorted(ends, offset + len(piece))) + 1
