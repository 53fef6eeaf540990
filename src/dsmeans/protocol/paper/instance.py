"""Step 2 for one global chunk: the election, then distributed K-Means, and their messages.

Instances are independent, so those of several chunks may run at once.
"""

from functools import lru_cache

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.events import Released
from dsmeans.protocol.paper.distributed_kmeans import DistributedKMeans, Means
from dsmeans.protocol.paper.election import Candidates, election_rounds
from dsmeans.protocol.paper.messages import Ballot, Query, Report, read_points, write_points
from dsmeans.protocol.paper.options import PaperOptions
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.wire.format import BadMessage


class Instance:
    def __init__(
        self, chunk: Released, candidates: Candidates, k: int, setup: Setup, options: PaperOptions
    ):
        self.chunk, self.epoch = chunk, chunk.epoch
        # The outcome, set once: what this chunk adds to the site's list of centroids.
        self.centroids: Cells | None = None
        self.candidates = candidates
        self._k, self._setup, self._options = k, setup, options
        self._rounds_to_elect = election_rounds(len(setup.roster), setup.pace.contacts)
        self._kmeans: DistributedKMeans | None = None
        self._report: Report | None = None
        self._replies: dict[str, Means] = {}
        self._was_answered = False
        self._silent_rounds = 0
        self._hold(candidates)

    def run_round(self, *, is_alone: bool) -> Query | None:
        """Use the answers to the last query, and give the next one unless that was the end.

        A round in which nobody answered does not count, or a site would settle on its own rows
        whenever its neighbours are down. After long silence it does go on alone.
        """
        gave_up = is_alone or self._silent_rounds > self._options.barrier_rounds
        if self._replies or self._was_answered or gave_up:
            self._step(gave_up)
        self._silent_rounds = 1 if self._replies or self._was_answered else self._silent_rounds + 1
        self._replies, self._was_answered = {}, False
        return Query(self.epoch, self.candidates.standing) if self.centroids is None else None

    def answer(self, peer: str, message: Query | Ballot | Report) -> Query | Ballot | Report | None:
        if isinstance(message, Report):
            self._take_report(peer, message)
            return None
        if isinstance(message, Ballot):
            return self._take_ballot(message)
        mine = self.candidates.standing
        self._was_answered |= message.is_answer and not mine.is_closed
        if mine > message.standing:
            return self.candidates.ballot(self.epoch)
        if message.is_answer:
            return None
        if self._kmeans and mine == message.standing:
            return self._own_report(self._kmeans.means)
        return Query(self.epoch, mine, is_answer=True)

    def _step(self, gave_up: bool) -> None:
        if self._kmeans:
            self._kmeans.iterate(list(self._replies.values()))
            self._report = None
            if self._kmeans.is_finished:
                self.centroids = self._kmeans.result()
            return
        self._rounds_to_elect -= 1
        if len(self.candidates.points):
            if self._rounds_to_elect <= 0 or gave_up:
                self._hold(self.candidates.close())
        # A peer with rows may only be late, so having heard of none is believed later.
        elif self._rounds_to_elect <= -self._options.tau or gave_up:
            self.centroids = Cells.empty(self.chunk.cells.n_columns)

    def _hold(self, candidates: Candidates) -> None:
        """Take new candidates, and if they are final, start K-Means from them."""
        self.candidates = candidates
        if candidates.is_closed:
            cells, rescale = self.chunk.cells, self._setup.terms.fit.scale
            self._kmeans = DistributedKMeans(
                cells, candidates.points, self._options, rescale=rescale
            )
            self._report, self._replies, self._was_answered = None, {}, False

    def _take_ballot(self, ballot: Ballot) -> Ballot | None:
        theirs = Candidates.read(ballot, self.chunk.cells.n_columns)
        merged = self.candidates.merge(theirs, self._k)
        self._was_answered |= not merged.is_closed
        # A site that has finished still switches, so that its rows count for those that have not.
        if merged.standing != self.candidates.standing:
            self._hold(merged)
        if ballot.is_answer or merged.standing == theirs.standing:
            return None
        return merged.ballot(self.epoch, is_answer=True)

    def _take_report(self, peer: str, report: Report) -> None:
        means = _read_means(tuple(report.counts), report.means, self.chunk.cells.n_columns)
        if len(report.counts) != report.standing.n_centroids:
            raise BadMessage("a report does not have one count for each centroid")
        if self._kmeans and report.standing == self.candidates.standing:
            self._replies[peer] = Means(*means, report.changed)

    def _own_report(self, means: Means) -> Report:
        if self._report is None:
            held = means.counts > 0
            points = write_points(means.sums[held] / means.counts[held, None])
            counts = means.counts.astype(np.int64).tolist()
            changed = means.changed and self.centroids is None
            self._report = Report(self.epoch, self.candidates.standing, changed, counts, points)
        return self._report


# A site that has settled sends the same report again and again.
@lru_cache(maxsize=256)
def _read_means(
    counts: tuple[int, ...], data: bytes, n_columns: int
) -> tuple[np.ndarray, np.ndarray]:
    weights, sums = np.array(counts, np.float64), np.zeros((len(counts), n_columns))
    sums[weights > 0] = read_points(data, len(counts) - counts.count(0), n_columns)
    return weights, sums * weights[:, None]
