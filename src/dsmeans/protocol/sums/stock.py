"""A site's closed epochs, from when they close until they leave the window.

A chunk is *covered* while a digest that counts holds its rows. Until then it goes into every pass.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dsmeans.protocol.release.intake import Intake
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.release.waiting import Waiting
from dsmeans.protocol.wire.format import Count, Epoch, Format

# Each pass tells a little more about a row. This allows for a pool from nothing, and a second try.
MAX_PASSES = 32
# A digest stops counting if another turns up with some of its rows. The latest covered chunks keep
# their rows, so that the rest can be given again.
_KEPT_COVERED = 16

_INDEX = Format("record of chunks", dict[Epoch, tuple[Count, Count, bool]], version=1)
_INDEX_KEY = "stock"


@dataclass
class _Chunk:
    n_rows: int
    n_passes: int
    is_covered: bool
    # By stratum. Empty once the rows are no longer kept.
    strata: dict[int, Waiting]
    record: bytes | None = None


class Stock:
    def __init__(self, intake: Intake, records: Mapping[str, bytes]):
        self._intake = intake
        self._chunks: dict[int, _Chunk] = {}
        index = _INDEX.decode(records[_INDEX_KEY]) if _INDEX_KEY in records else {}
        for epoch, facts in index.items():
            record = records.get(f"{_INDEX_KEY}/{epoch}")
            self._chunks[epoch] = _Chunk(*facts, intake.decode(record), record)

    def fill(self, epochs: list[int]) -> None:
        """Take over the rows of epochs that have closed."""
        closed = dict(self._intake.closed)
        for epoch in epochs:
            strata = {s: w.take(w.arrival == epoch) for s, w in closed.items()}
            if n_rows := round(sum(waiting.cells.n_rows for waiting in strata.values())):
                self._chunks[epoch] = _Chunk(n_rows, 0, False, strata)
        for stratum, waiting in closed.items():
            self._intake.settle(stratum, waiting.take(waiting.arrival > epochs[-1]))

    def review(self, oldest: int, is_covered: Callable[[int], bool]) -> None:
        """Keep the ledger in step with the digests, and with a window that begins at `oldest`."""
        n_covered = 0
        for epoch, chunk in sorted(self._chunks.items(), reverse=True):
            if epoch < oldest:
                self._intake.count(expired=0 if chunk.is_covered else chunk.n_rows)
                del self._chunks[epoch]
            elif chunk.strata and chunk.is_covered != is_covered(epoch):
                chunk.is_covered = not chunk.is_covered
                self._intake.count(released=chunk.n_rows if chunk.is_covered else -chunk.n_rows)
            n_covered += chunk.is_covered
            if chunk.is_covered and n_covered > _KEPT_COVERED:
                chunk.strata, chunk.record = {}, None

    def waiting(self) -> list[int]:
        """The epochs whose rows may go into a pass."""
        chunks = self._chunks.items()
        return sorted(e for e, c in chunks if not c.is_covered and c.n_passes < MAX_PASSES)

    def uncovered(self) -> list[int]:
        return [epoch for epoch, chunk in self._chunks.items() if not chunk.is_covered]

    def covered(self) -> list[int]:
        return [epoch for epoch, chunk in self._chunks.items() if chunk.is_covered]

    def n_rows(self, epochs: list[int]) -> int:
        return sum(self._chunks[epoch].n_rows for epoch in epochs)

    def pieces(self, epochs: list[int]) -> dict[int, Pieces]:
        parts: dict[int, list[Pieces]] = {}
        for epoch in epochs:
            for stratum, waiting in self._chunks[epoch].strata.items():
                if len(waiting):
                    parts.setdefault(stratum, []).append(waiting.pieces)
        return {stratum: Pieces.concatenate(each) for stratum, each in parts.items()}

    def count_pass(self, epochs: list[int]) -> None:
        for epoch in epochs:
            self._chunks[epoch].n_passes += 1

    def records(self) -> dict[str, bytes]:
        index = {e: (c.n_rows, c.n_passes, c.is_covered) for e, c in self._chunks.items()}
        records = {_INDEX_KEY: _INDEX.encode(index)}
        for epoch, chunk in self._chunks.items():
            if chunk.strata:
                chunk.record = chunk.record or self._intake.encode(chunk.strata)
                records[f"{_INDEX_KEY}/{epoch}"] = chunk.record
        return records
