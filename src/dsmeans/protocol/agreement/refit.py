"""Steps 3 and 5: estimate K over the window's digests, and carry the ids over."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.fit import fit_cells
from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.edition import Edition, Provenance, inheritance, publish
from dsmeans.protocol.setup import Terms
from dsmeans.protocol.site import Contribution
from dsmeans.protocol.wire.roster import Roster


@dataclass(frozen=True, eq=False)
class Refit:
    terms: Terms
    roster: Roster
    epoch: int
    cover: int
    digests: list[Digest]
    contributions_to: Callable[[Digest], list[Contribution]]
    # The edition whose ids carry over: the last of an earlier epoch, or an interim one of this.
    base: Edition | None
    # New ids start here, or at the base's next id if that is higher.
    first_id: int
    # What the site held when the job began. The result does not depend on it.
    replaces: Edition | None

    @property
    def key(self) -> Hashable:
        return self.cover, self.base and self.base.stamp.fingerprint, self.first_id

    def run(self) -> Edition:
        cells = Cells.concatenate([digest.cells for digest in self.digests])
        base, terms = self.base, self.terms
        if base is None:
            model = fit_cells(cells, terms.fit, columns=terms.columns)
            return publish(model, self._provenance(parent=None))
        parent = replace(base.model, next_id=max(base.model.next_id, self.first_id))
        model = fit_cells(cells, terms.fit, columns=terms.columns, parent=parent)
        if base.stamp.epoch < self.epoch:
            return publish(model, self._provenance(base.stamp.fingerprint))
        model = replace(model, events=base.model.events + model.events)
        return publish(model, self._provenance(base.provenance.parent))

    def _provenance(self, parent: int | None) -> Provenance:
        covered: dict[int, list[int | bool | None]] = {}
        for site, epoch, rows in (c for d in self.digests for c in self.contributions_to(d)):
            if site in self.roster.index:
                if epoch not in covered:
                    covered[epoch] = [None] * len(self.roster)
                covered[epoch][self.roster.index[site]] = True if rows is None else rows
        inherited = inheritance(self.base.stamp if self.base else None, self.epoch)
        return Provenance(self.epoch, self.roster.names, self.cover, covered, parent, inherited)
