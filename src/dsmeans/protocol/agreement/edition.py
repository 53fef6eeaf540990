"""An edition: a model with its provenance, and the rule for which of two editions wins."""

from dataclasses import dataclass

import msgspec

from dsmeans.clustering.model import Model
from dsmeans.clustering.quiet import Evidence
from dsmeans.errors import InputError
from dsmeans.protocol.agreement.messages import Stamp, Standing
from dsmeans.protocol.setup import Terms
from dsmeans.protocol.site import Contribution
from dsmeans.protocol.wire.format import (
    BadMessage,
    Count,
    Epoch,
    Fingerprint,
    Format,
    deflate,
    fingerprint,
    inflate,
)


class Provenance(msgspec.Struct, array_like=True, frozen=True):
    epoch: Epoch
    roster: tuple[str, ...]
    cover: Fingerprint
    # For each epoch, each member's rows: None if it is not covered, and True if they are not told.
    covered: dict[Epoch, list[Count | bool | None]]
    # The fingerprint of the last edition of an earlier epoch, from which the events lead.
    parent: Fingerprint | None
    inherited: Count
    # By id, what a quiet spell takes to judge each cluster. Empty after a plain fit.
    evidence: dict[int, Evidence] = {}


_FORMAT = Format("model", tuple[Provenance, bytes], version=1)


@dataclass(frozen=True, eq=False)
class Edition:
    model: Model
    provenance: Provenance
    stamp: Stamp
    data: bytes

    def contributions(self) -> list[Contribution]:
        return [
            Contribution(site, epoch, None if n_rows is True else n_rows)
            for epoch, rows in self.provenance.covered.items()
            for site, n_rows in zip(self.provenance.roster, rows, strict=False)
            if n_rows is not None
        ]


def publish(model: Model, provenance: Provenance) -> Edition:
    plain = _FORMAT.encode((provenance, model.to_bytes()))
    return _stamped(model, provenance, plain, deflate(plain))


def read_edition(data: bytes, terms: Terms) -> Edition:
    plain = inflate(data)
    provenance, encoded = _FORMAT.decode(plain)
    try:
        model = Model.from_bytes(encoded)
    except InputError as error:
        raise BadMessage(f"malformed model: {error}") from error
    if model.columns != terms.columns:
        raise BadMessage("a model has other columns than the consortium")
    if provenance.evidence and sorted(provenance.evidence) != model.ids.tolist():
        raise BadMessage("a model's provenance is about other clusters than its own")
    return _stamped(model, provenance, plain, data)


def _stamped(model: Model, provenance: Provenance, plain: bytes, data: bytes) -> Edition:
    # The fingerprint is of the plain bytes, as builds of zlib compress differently.
    epoch, cover, inherited = provenance.epoch, provenance.cover, provenance.inherited
    stamp = Stamp(epoch, cover, inherited, round(model.n_rows), fingerprint(plain))
    return Edition(model, provenance, stamp, data)


def inheritance(held: Stamp | None, epoch: int) -> int:
    """The rows that a site's lineage has seen before `epoch`, given the model that it holds."""
    if held is None:
        return 0
    return held.inherited + (held.rows if held.epoch < epoch else 0)


def would_adopt(site: Standing, offer: Stamp) -> bool:
    """Whether a site that stands so takes a peer's model.

    Both sides can tell from a standing, so a model travels only when it will be taken.
    """
    held = site.model
    if offer.epoch > site.newest.epoch:
        return False
    if held is not None and held.cover == offer.cover:
        return _rank(offer) > _rank(held)
    if site.cover == 0:
        # There is nothing to fit, so the latest model stays.
        return held is None or _rank(offer) > _rank(held)
    if site.is_overloaded and offer.cover != site.cover:
        # Every model is out of date, so lineages would never meet on one cover.
        return held is None or (offer.epoch >= held.epoch and _strength(offer) > _strength(held))
    # With an equal lineage the site refits, which costs no traffic and mostly gives the same bytes.
    return offer.cover == site.cover and offer.inherited > inheritance(held, offer.epoch)


def _strength(stamp: Stamp) -> tuple[int, ...]:
    return stamp.inherited + stamp.rows, *_rank(stamp)


def _rank(stamp: Stamp) -> tuple[int, int, int]:
    return stamp.epoch, stamp.inherited, stamp.fingerprint
