"""A digest: the cells that one site released for one epoch, signed by that site."""

from dataclasses import dataclass
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.events import Released
from dsmeans.protocol.release.outbox import MAX_CELLS
from dsmeans.protocol.setup import Signer, Terms
from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
from dsmeans.protocol.wire.format import BadMessage, Count, Epoch, Format, fingerprint


class _Sealed(msgspec.Struct, array_like=True, omit_defaults=True):
    site: str
    incarnation: Count
    epoch: Epoch
    cells: bytes
    # So many of the first cells are marked.
    n_marked: Count = 0
    # Of the encoding of all the above.
    signature: bytes = b""


_SEALED = Format("digest", _Sealed, version=1)


@dataclass(frozen=True, eq=False)
class Digest:
    site: str
    incarnation: int
    epoch: int
    cells: Cells
    n_marked: int
    # The encoding, which is stored and relayed as it is.
    data: bytes
    fingerprint: int
    n_rows: int
    n_columns: int
    # The rows of its smallest cell; infinite if it has none.
    smallest: float

    def is_signed(self, signer: Signer | None) -> bool:
        if signer is None:
            return True
        sealed = _SEALED.decode(self.data)
        signature, sealed.signature = sealed.signature, b""
        return signer.verify(self.site, _SEALED.encode(sealed), signature)


# Digests are immutable, so sites in one process share each. A simulation then decodes it once.
_DECODED: WeakValueDictionary[bytes, Digest] = WeakValueDictionary()


def seal(released: Released, site: str, incarnation: int, signer: Signer | None) -> Digest:
    n_marked = int(np.count_nonzero(released.marks))
    body = _Sealed(site, incarnation, released.epoch, pack_cells(released.cells), n_marked)
    if signer:
        body.signature = signer.sign(_SEALED.encode(body))
    return _intern(body, released.cells, _SEALED.encode(body))


def unseal(data: bytes, terms: Terms) -> Digest:
    """Decode a digest and check it against the terms. Its signature is not checked here."""
    digest = _DECODED.get(data) or decode(data, len(terms.columns))
    if digest.n_columns != len(terms.columns):
        raise BadMessage(f"a digest has {digest.n_columns} columns, not {len(terms.columns)}")
    if digest.smallest < terms.min_rows:
        raise BadMessage(f"a digest has a cell under the floor of {terms.min_rows} rows")
    return digest


def decode(data: bytes, n_columns: int) -> Digest:
    body = _SEALED.decode(data)
    cells = unpack_cells(body.cells, MAX_CELLS * n_columns)
    if not body.n_marked <= len(cells) <= MAX_CELLS:
        raise BadMessage(f"a digest has {len(cells)} cells, {body.n_marked} of them marked")
    return _intern(body, cells, data)


def _intern(body: _Sealed, cells: Cells, data: bytes) -> Digest:
    digest = _DECODED[data] = Digest(
        body.site,
        body.incarnation,
        body.epoch,
        cells,
        body.n_marked,
        data,
        fingerprint(data),
        round(cells.n_rows),
        cells.n_columns,
        float(cells.count.min(initial=np.inf)),
    )
    return digest
