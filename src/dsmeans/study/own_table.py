"""A site's table, as the pieces that it sums and a fingerprint that tells if it has changed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import transform
from dsmeans.errors import InputError
from dsmeans.protocol.release.entities import hash_entities
from dsmeans.protocol.release.intake import Intake
from dsmeans.protocol.release.outbox import MAX_CELLS, Outbox
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.setup import Setup, Terms
from dsmeans.protocol.wire.cells import dump_cells
from dsmeans.study.sealing import Seal
from dsmeans.tables.batch import Batch

# Several for each cell of a pool. A table of fewer rows is summed row by row.
_MAX_PIECES = 2048
# Rows are put in an order of their own, so many values at a time (32 MB).
_BLOCK_VALUES = 4 << 20
# SplitMix64's multipliers.
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class OwnTable:
    """All rows are one epoch, whenever they were made and however long the study takes."""

    def __init__(self, batches: Iterable[Batch], terms: Terms, floor: int, seal: Seal):
        self.floor, self._seal = floor, seal
        terms = replace(terms, window=1, last_epoch=0, min_rows=floor, by_time=False)
        # With no other member in it, the site's own cells do not depend on the roster.
        self._setup = Setup(seal.site, terms, (seal.site,))
        self._intake, total = Intake(self._setup, _MAX_PIECES, 0, {}), 0
        for rows, entities in _blocks(batches, terms):
            hashes = _row_hashes(rows, entities)
            total, order = total + int(hashes.sum()), np.argsort(hashes)
            rows = transform(rows[order], terms.columns)
            self._intake.add(rows, None, None if entities is None else entities[order], None)
        self._intake.close(1)
        self.n_rows, _, _, self.n_nameless = self._intake.ledger()
        if self.n_rows == self.n_nameless:
            raise InputError("the table has no rows to give")
        self.pieces: Pieces = self._intake.closed[0].pieces
        self.lacking = np.flatnonzero(np.isnan(self.pieces.cells.mean).all(axis=0)).tolist()
        self._content = (total % 2**64).to_bytes(8)

    def fingerprint(self, study: str) -> bytes:
        """The same for the same rows, in any order and any format. It tells others nothing."""
        return self._seal.entropy("table", self._content + study.encode())(16)

    @cached_property
    def released(self) -> tuple[Cells, int]:
        """The site's own cells under `digest`, and the number of rows in them.

        The noise is a keyed hash of all that shapes the cells. So the same table gives the same
        cells in a preview, in a rerun and in another study, and other cells never share its noise.
        """
        shape = repr((version("dsmeans"), self.floor, self._setup.terms.fit.scale)).encode()
        about = shape + self._content + dump_cells(self.pieces.cells)
        setup = replace(self._setup, entropy=self._seal.entropy("own noise", about))
        # A node would wait for a model, to fill a column that it lacks. Here the fit does that.
        held = self.pieces.cells
        mean, variance = held.mean.copy(), held.variance.copy()
        mean[:, self.lacking] = variance[:, self.lacking] = 0
        pieces = replace(self.pieces, cells=Cells(held.count, mean, variance))
        self._intake.settle(0, replace(self._intake.closed[0], pieces=pieces))
        cells = Outbox(self._intake, setup, MAX_CELLS).release(0, None).cells
        return cells, self._intake.ledger().released


def _blocks(
    batches: Iterable[Batch], terms: Terms
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Rows and their entities, cut at places that do not depend on how the file was read."""
    size = max(_BLOCK_VALUES // len(terms.columns), 1)
    rows, names = np.empty((0, len(terms.columns))), np.empty(0, object)
    for batch in batches:
        rows = np.concatenate([rows, batch.rows])
        if terms.by_entity:
            names = np.concatenate([names, batch.entities.to_numpy()])
        while len(rows) >= size:
            yield rows[:size], names[:size] if terms.by_entity else None
            rows, names = rows[size:], names[size:]
    yield rows, names if terms.by_entity else None


def _row_hashes(rows: np.ndarray, entities: np.ndarray | None) -> np.ndarray:
    """Quick, and good against accidents only."""
    hashes = np.ones(len(rows), np.uint64)
    if entities is not None:
        hashes += hash_entities(entities).view(np.uint64)
    for column in rows.T:
        # There are two zeros, and many NaNs.
        hashes ^= np.where(np.isnan(column), np.inf, column + np.float64(0)).view(np.uint64)
        for mixer in _MIXERS:
            hashes = (hashes ^ hashes >> 31) * mixer
    return hashes
