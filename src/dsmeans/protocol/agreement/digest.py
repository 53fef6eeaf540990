"""A digest: the cells of one site or of one pool for one epoch, signed by the site that made it."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.events import Released
from dsmeans.protocol.release.pieces import MAX_STRATA
from dsmeans.protocol.setup import Signer, Terms
from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
from dsmeans.protocol.wire.format import BadMessage, Count, Epoch, Format, fingerprint


class _Sealed(msgspec.Struct, array_like=True, omit_defaults=True):
    site: str
    incarnation: Count
    epoch: Epoch
    # The highest stratum comes first.
    cells: bytes
    # The number of cells in stratum 1, or in each stratum from the highest down to that one.
    upper_strata: Count | Annotated[list[Count], msgspec.Meta(max_length=MAX_STRATA - 1)] = 0
    # Of the encoding of all other fields.
    signature: bytes = b""
    # Under `sums`: whose rows these are.
    pool: bytes = b""


_SEALED = Format("digest", _Sealed, version=1)


@dataclass(frozen=True, eq=False)
class Digest:
    site: str
    incarnation: int
    epoch: int
    cells: Cells
    strata: np.ndarray  # (m,)
    pool: bytes
    # The encoding, which is stored and relayed as it is.
    data: bytes
    fingerprint: int
    n_rows: int

    def is_signed(self, signer: Signer | None) -> bool:
        if signer is None:
            return True
        sealed = _SEALED.decode(self.data)
        signature, sealed.signature = sealed.signature, b""
        return signer.verify(self.site, _SEALED.encode(sealed), signature)


def seal(
    released: Released, site: str, incarnation: int, signer: Signer | None, pool: bytes = b""
) -> bytes:
    cells = pack_cells(released.cells.take(np.argsort(-released.strata, kind="stable")))
    sizes = np.bincount(released.strata, minlength=2)[:0:-1].tolist()
    upper_strata = sizes if len(sizes) > 1 else sizes[0]
    body = _Sealed(site, incarnation, released.epoch, cells, upper_strata, pool=pool)
    if signer:
        body.signature = signer.sign(_SEALED.encode(body))
    return _SEALED.encode(body)


def unseal(data: bytes, terms: Terms, max_cells: int) -> Digest:
    """Decode a digest and check it against the terms. Its signature is not checked here."""
    body, n_columns = _SEALED.decode(data), len(terms.columns)
    cells = unpack_cells(body.cells, max_cells * n_columns)
    sizes = body.upper_strata if isinstance(body.upper_strata, list) else [body.upper_strata]
    if not sum(sizes) <= len(cells) <= max_cells:
        raise BadMessage(f"a digest has {len(cells)} cells, {sum(sizes)} of them above stratum 0")
    if cells.n_columns != n_columns:
        raise BadMessage(f"a digest has {cells.n_columns} columns, not {n_columns}")
    if (cells.count < terms.min_rows).any():
        raise BadMessage(f"a digest has a cell under the floor of {terms.min_rows} rows")
    strata = np.repeat(np.arange(len(sizes), -1, -1), [*sizes, len(cells) - sum(sizes)])
    place = body.site, body.incarnation, body.epoch
    return Digest(*place, cells, strata, body.pool, data, fingerprint(data), round(cells.n_rows))
