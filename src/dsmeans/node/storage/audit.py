"""The log of what this site has released. It is written in the transaction that releases it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.storage.store import Store
from dsmeans.protocol.events import Released, Summed
from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
from dsmeans.protocol.wire.format import Format


class _Entry(msgspec.Struct, array_like=True):
    epoch: int
    charter: Charter
    cells: bytes
    strata: list[bool | int]
    pooled: tuple[str, ...] = ()
    # In an entry for a pass, which has no cells.
    summed: Summed | None = None


_FORMAT = Format("audit entry", _Entry, 1)


@dataclass(frozen=True)
class Release:
    epoch: int
    charter: Charter  # As it was then.
    cells: Cells  # Exactly as sent: rounded, and log columns on their log scale.
    strata: list[int]
    # Under `sums`: the sites whose rows are in the cells, and the passes that this site answered.
    pooled: tuple[str, ...] = ()
    passes: tuple[Summed, ...] = ()

    @property
    def ended(self) -> float:
        return (self.epoch + 1) * self.charter.epoch_seconds


def encode_release(released: Released, charter: Charter) -> bytes:
    cells = pack_cells(released.cells)
    return _FORMAT.encode(
        _Entry(released.epoch, charter, cells, released.strata.tolist(), released.pooled)
    )


def encode_pass(summed: Summed, charter: Charter) -> bytes:
    """What was under the masks is not kept, as it can be single rows."""
    return _FORMAT.encode(_Entry(summed.epoch, charter, b"", [], summed=summed))


def decode_pass(entry: bytes) -> Summed | None:
    return _FORMAT.decode(entry).summed


def read_releases(folder: SiteFolder) -> Iterator[Release]:
    """Every release, oldest first. The node need not be running."""
    folder.read_settings()
    if not folder.state.exists():
        raise InputError(f"no node has run on {folder.path} yet, so nothing was released")
    with closing(Store(folder.state, read_only=True)) as store:
        entries = map(_FORMAT.decode, store.releases())
        for _, run in groupby(entries, lambda entry: entry.epoch):
            yield from _releases_of_epoch(list(run))


def _releases_of_epoch(entries: list[_Entry]) -> Iterator[Release]:
    """Passes go with the first cells. If they gave none, they are a release with no cells."""
    passes, first = tuple(entry.summed for entry in entries if entry.summed), entries[0]
    for entry in [entry for entry in entries if entry.cells] or [first]:
        cells = (
            unpack_cells(entry.cells)
            if entry.cells
            else Cells.empty(len(entry.charter.model_columns()))
        )
        yield Release(
            entry.epoch, entry.charter, cells, [*map(int, entry.strata)], entry.pooled, passes
        )
        passes = ()
