"""The log of what this site has released. It is written in the transaction that releases it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.storage.store import Store
from dsmeans.protocol.events import Released
from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
from dsmeans.protocol.wire.format import Format


class _Entry(msgspec.Struct, array_like=True):
    epoch: int
    charter: Charter
    cells: bytes
    marks: list[bool]


_FORMAT = Format("audit entry", _Entry, 1)


@dataclass(frozen=True)
class Release:
    epoch: int
    charter: Charter  # As it was then.
    cells: Cells  # Exactly as sent: rounded, and log columns on their log scale.
    marks: list[bool]

    @property
    def ended(self) -> float:
        return (self.epoch + 1) * self.charter.epoch_seconds

    def listed(self) -> Iterator[tuple[int, list[float], list[float], bool]]:
        """Each cell's count, means, variances and mark."""
        cells = self.cells
        counts = map(round, cells.count.tolist())
        return zip(counts, cells.mean.tolist(), cells.variance.tolist(), self.marks, strict=True)


def encode_release(released: Released, charter: Charter) -> bytes:
    cells = pack_cells(released.cells)
    return _FORMAT.encode(_Entry(released.epoch, charter, cells, released.marks.tolist()))


def read_releases(folder: SiteFolder) -> Iterator[Release]:
    """Every release, oldest first. The node need not be running."""
    folder.read_settings()
    if not folder.state.exists():
        raise InputError(f"no node has run on {folder.path} yet, so nothing was released")
    with closing(Store(folder.state, read_only=True)) as store:
        for entry in map(_FORMAT.decode, store.releases()):
            yield Release(entry.epoch, entry.charter, unpack_cells(entry.cells), entry.marks)
