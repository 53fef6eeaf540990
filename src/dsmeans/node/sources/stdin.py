"""Rows from a pipe.

What it held at a crash is gone. But input that is sent again from its start is known by its
content, and read on from where it was left.
"""

import logging
import os
import select
import time
from collections.abc import Callable

import msgspec

from dsmeans.node.sources.lines import BLOCK_BYTES, HEAD_BYTES, LineParser, cut_lines, ends_mid_line
from dsmeans.node.sources.resent import Taken
from dsmeans.node.sources.source import AT_END, Step, Steps

log = logging.getLogger("dsmeans")

# A pipe holds 64 KB. Waiting this long for a busy writer fills a block, and saves commits.
REFILL_SECONDS = 0.005
GATHER_SECONDS = 0.1
# The input of so many runs is remembered.
KEPT_INPUTS = 32


class Pipe:
    name = "standard input"
    can_replay = False

    def __init__(self, descriptor: int, make_parser: Callable[[], LineParser]) -> None:
        self._descriptor = descriptor
        self._parser = make_parser()
        self._parser.begin(b"")
        # Kept here, so that lines which could not be parsed are not lost with the generator.
        self._block = bytearray()
        self._mid_line = False
        self._closed = False
        # Of other runs, and of this one. The first is None until this run's input is recognized.
        self._earlier: list[Taken] | None = None
        self._taken = Taken()
        # The earlier input that this one repeats, while it is being passed over.
        self._repeated = Taken()

    def steps(self, position: bytes | None) -> Steps:
        if self._earlier is None:
            stored = b"" if position == AT_END else position
            yield from self._recognize(
                msgspec.msgpack.decode(stored, type=list[Taken]) if stored else []
            )
        yield from self._pass_over_repeat()
        while True:
            self._gather()
            block = bytes(self._block)
            cut = cut_lines(block, mid_line=self._mid_line, final=self._closed)
            rows = self._parser.parse(cut.lines, time.time())
            self._use(cut.used)
            if rows is not None or cut.gap:
                yield Step(rows, None if rows is None else self._position(), cut.gap)
            elif not cut.used:
                yield None

    def _recognize(self, earlier: list[Taken]) -> Steps:
        """Hold the input back for as long as it may turn out to be one of the earlier."""
        while True:
            self._gather()
            start = bytes(self._block)
            alike = [taken for taken in earlier if not taken.differs_from(start)]
            same = [taken for taken in alike if taken.n_telling_bytes <= len(start)]
            if same == alike or self._closed:
                break
            yield None
        self._repeated = repeated = max(same, key=lambda taken: taken.n_bytes, default=Taken())
        self._earlier = [taken for taken in earlier if taken is not repeated][1 - KEPT_INPUTS :]
        if same:
            head = cut_lines(start[: min(repeated.n_bytes, HEAD_BYTES)]).lines
            self._parser.begin(head + repeated.header)

    def _pass_over_repeat(self) -> Steps:
        while (n_left := self._repeated.n_bytes - self._taken.n_bytes) > 0:
            self._gather()
            if self._block:
                self._use(min(n_left, len(self._block)))
            elif self._closed:
                break
            else:
                yield None
        repeated, self._repeated, n_bytes = self._repeated, Taken(), self._taken.n_bytes
        if repeated.n_bytes and repeated.checksum != self._taken.checksum:
            self._earlier = [*(self._earlier or ()), repeated]
            gap = f"passed over {n_bytes:,} bytes that begin like earlier input, and then differ"
            yield Step(position=self._position(), gap=gap)
        elif repeated.n_bytes:
            log.info("passed over %s bytes of %s that were taken before", f"{n_bytes:,}", self.name)

    def _use(self, n_bytes: int) -> None:
        if used := bytes(self._block[:n_bytes]):
            self._taken = self._taken.extended(used, self._parser.header)
            self._mid_line = ends_mid_line(used)
            del self._block[:n_bytes]

    def _position(self) -> bytes:
        return msgspec.msgpack.encode([*(self._earlier or ()), self._taken])

    def _gather(self) -> None:
        until = time.monotonic() + GATHER_SECONDS
        while not self._closed and len(self._block) < BLOCK_BYTES and time.monotonic() < until:
            if not select.select([self._descriptor], [], [], REFILL_SECONDS)[0]:
                return
            data = os.read(self._descriptor, BLOCK_BYTES - len(self._block))
            self._block += data
            self._closed = not data
