"""What the digests that a site holds mean for its next pool."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dsmeans.protocol.setup import Terms
from dsmeans.protocol.sums.coverage import Coverage, Pooled
from dsmeans.protocol.sums.messages import Question, Request
from dsmeans.protocol.sums.passes.centres import resumed_centres
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.sums.passes.question import Outcome, Rules, Totals
from dsmeans.protocol.sums.passes.survey import Magnitudes
from dsmeans.protocol.wire.roster import Roster, unpack_members

# A pool starts from the cells of so many earlier ones.
_EARLIER_POOLS = 3
# Rows wait for later ones until they would fill a cell for each known cluster, or so many cells.
_FEWEST_CELLS = 4


class Opened(NamedTuple):
    request: Request
    sums: np.ndarray
    rules: Rules
    # For each epoch, the members that had rows of it.
    covered: dict[int, bytes]


class Books:
    def __init__(self, terms: Terms, roster: Roster):
        self._terms = terms
        # The latest pools with cells, even if they have left the window.
        self._earlier: list[Pooled] = []
        self.update([], roster, 0)

    def update(self, pools: list[Pooled], roster: Roster, newest: int) -> None:
        self.pools, self.newest, self.coverage = pools, newest, Coverage(pools, roster)
        # The leaders of the newest epoch's pools.
        self.leaders = {pooled.digest.site for pooled in pools if pooled.digest.epoch == newest}
        with_cells = [pooled for pooled in self.coverage.counted if pooled.digest.n_rows]
        self._earlier = with_cells[-_EARLIER_POOLS:] or self._earlier
        self._is_first = not (pools or self._earlier)
        latest = [pooled.digest for pooled in self.coverage.counted if pooled.covered]
        self.basis = [(digest.epoch, digest.site) for digest in latest[-_EARLIER_POOLS:]]

    def is_overdue(self, epochs: Iterable[int]) -> bool:
        """Whether rows of these epochs have waited half the window, or no more will come."""
        n_epochs = self.newest + 1 - min(epochs, default=self.newest + 1)
        return 2 * n_epochs >= self._terms.window or self.newest == self._terms.last_epoch

    def first_question(self) -> Question:
        """Where there may be too few rows, they are counted first, which tells nothing else."""
        if self._terms.by_time:
            return RowCount(by_lateness=True)
        if self._is_first:
            return Magnitudes(len(self._terms.columns))
        if self.leaders or not self._earlier or self._earlier[-1].digest.epoch < self.newest - 1:
            return RowCount()
        last, terms = self._earlier[-1], self._terms
        n_sites = max(members.bit_count() for members in last.covered.values())
        rules = Rules(len(terms.columns), terms.min_rows, terms.fit, 0, terms.by_entity)
        return self._start(last.digest.n_rows * n_sites / last.n_chunks, rules)

    def follow(self, opened: Opened, n_clusters: int | None) -> Question | Outcome | None:
        """What comes after a pass, or None if the rows should wait for more.

        `n_clusters` is that of the last model, and is given only for the first pass of a pool.
        """
        question, rules = opened.request.question, opened.rules
        if isinstance(question, RowCount):
            n_rows = float(opened.sums.sum())
        else:
            n_rows = Totals.read(opened.sums, rules)[0].n_rows
        enough = 2 * rules.floor
        # Waiting brings more rows, but seldom more entities.
        if not (n_clusters is None or rules.by_entity or self.is_overdue(opened.covered)):
            enough = max(n_clusters, _FEWEST_CELLS) * rules.cell_rows
        if n_rows < (enough if rules.floor > 1 else 1):
            return None
        covered = {epoch: unpack_members(members) for epoch, members in opened.covered.items()}
        if isinstance(question, RowCount):
            return self._start(n_rows, rules)
        step = question.follow(opened.sums, rules)
        # A digest that came during the pass may hold some of its rows, which will then stay out.
        return question if isinstance(step, Outcome) and self.coverage.overlaps(covered) else step

    def _start(self, n_rows: float, rules: Rules) -> Question:
        if not self._earlier:
            return Magnitudes(rules.n_columns)
        earlier = [pooled.outcome for pooled in self._earlier]
        return resumed_centres(earlier, None if rules.by_entity else n_rows, rules)
