"""Steps 3 and 5: estimate K over the window's digests, and carry the ids over."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.fit import fit_cells
from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.edition import Edition, Provenance, inheritance, publish
from dsmeans.protocol.agreement.store import Roster
from dsmeans.protocol.setup import Terms


@dataclass(frozen=True, eq=False)
class Refit:
    terms: Terms
    roster: Roster
    epoch: int
    cover: int
    digests: list[Digest]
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
        covered: dict[int, list[int | None]] = {}
        for digest in self.digests:
            if digest.epoch not in covered:
                covered[digest.epoch] = [None] * len(self.roster.names)
            covered[digest.epoch][self.roster.index[digest.site]] = digest.n_rows
        inherited = inheritance(self.base.stamp if self.base else None, self.epoch)
        return Provenance(self.epoch, self.roster.names, self.cover, covered, parent, inherited)
