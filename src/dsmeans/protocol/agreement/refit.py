"""Steps 3 and 5: estimate K over the window's digests, and carry the ids over."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.from_cells import fit_cells
from dsmeans.clustering.quiet import Evidence, Renewal, renew
from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.edition import Edition, Provenance, inheritance, publish
from dsmeans.protocol.release.lateness import still_in_window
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
        base, terms = self.base, self.terms
        each = [
            still_in_window(d.cells, d.strata, self.epoch - d.epoch, terms) for d in self.digests
        ]
        cells = Cells.concatenate(each)
        rows = [c for digest in self.digests for c in self.contributions_to(digest)]
        if base is None:
            # Late rows that have left the window are better than no model.
            cells = cells if len(cells) else Cells.concatenate(d.cells for d in self.digests)
            model = fit_cells(cells, terms.fit, columns=terms.columns)
            return publish(model, self._provenance(rows, parent=None, evidence={}))
        parent = replace(base.model, next_id=max(base.model.next_id, self.first_id))
        if len(cells) and not set(base.provenance.roster) <= set(self.roster.names):
            # No cluster may be kept, as it may hold rows of a member that has been removed.
            renewal = Renewal(fit_cells(cells, terms.fit, columns=terms.columns, parent=parent), {})
        else:
            pairs = zip(each, self.digests, strict=True)
            n_new_rows = sum(some.n_rows for some, d in pairs if d.epoch > base.stamp.epoch)
            renewal = renew(parent, base.provenance.evidence, cells, n_new_rows, terms.fit)
        model, evidence = renewal
        rows = rows if renewal.is_fresh else base.contributions()
        if base.stamp.epoch < self.epoch:
            return publish(model, self._provenance(rows, base.stamp.fingerprint, evidence))
        model = replace(model, events=base.model.events + model.events)
        return publish(model, self._provenance(rows, base.provenance.parent, evidence))

    def _provenance(
        self, contributions: list[Contribution], parent: int | None, evidence: dict[int, Evidence]
    ) -> Provenance:
        covered: dict[int, list[int | bool | None]] = {}
        for site, epoch, rows in contributions:
            if site in self.roster.index:
                if epoch not in covered:
                    covered[epoch] = [None] * len(self.roster)
                covered[epoch][self.roster.index[site]] = True if rows is None else rows
        inherited = inheritance(self.base.stamp if self.base else None, self.epoch)
        return Provenance(
            self.epoch, self.roster.names, self.cover, covered, parent, inherited, evidence
        )
