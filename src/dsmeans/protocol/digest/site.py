"""A site of the `digest` protocol.

1. Chunk       `Site` turns each epoch's rows into noisy cells at or above the floor.
2. Summarize   `_spread` seals them as a digest, and `AgreeingSite` gossips every digest to all.
3 to 5         `AgreeingSite` refits, once the digests have stopped coming, and agrees.
"""

from statistics import median

from dsmeans.protocol.agreement.digest import Digest
from dsmeans.protocol.agreement.site import AgreeingSite
from dsmeans.protocol.events import Released
from dsmeans.protocol.site import Contribution

# A site's cells follow a cluster if it has this many times the floor of that cluster's rows.
_FLOORS_PER_CLUSTER = 3
# Sites are thin if a typical digest could not follow so many clusters.
_USUAL_CLUSTERS = 30


class DigestSite(AgreeingSite):
    def _spread(self, released: Released, now: float) -> None:
        # A site that has been struck off its own roster contributes nothing.
        if self.name in self._store.roster.index:
            self._keep([self._seal(released)])

    @property
    def _awaits_digests(self) -> bool:
        return not self._timer.is_calm and bool(self._store.missing(self._store.newest))

    def _is_refit_due(self) -> bool:
        newest = self._store.newest
        return self._timer.is_due(newest, not self._store.missing(newest), bool(self.peers))

    def _contributions_to(self, digest: Digest) -> list[Contribution]:
        return [Contribution(digest.site, digest.epoch, digest.n_rows)]

    def _own_rows_in_window(self) -> float:
        return sum(digest.n_rows for digest in self._store if digest.site == self.name)

    def columns_apart(self) -> list[str]:
        own = self._pooled(digest for digest in self._store if digest.site == self.name)
        others = self._pooled(digest for digest in self._store if digest.site != self.name)
        return self._named_apart(own, others)

    def doubt(self) -> str | None:
        held = [digest for digest in self._store if digest.n_rows]
        if self.terms.min_rows == 1 or len({digest.site for digest in held}) < 2:
            return None
        rows = median(digest.n_rows for digest in held)
        n_clusters = int(rows / (_FLOORS_PER_CLUSTER * self.terms.min_rows))
        if n_clusters >= _USUAL_CLUSTERS:
            return None
        return (
            f"the sites are thin for the digest protocol: with about {rows:,.0f} rows in an epoch,"
            f" a site's cells follow {max(n_clusters, 1)} clusters at most, and the model may"
            " merge others; the sums protocol has no such limit"
        )
