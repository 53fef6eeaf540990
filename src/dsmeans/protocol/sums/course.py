"""A pool as the site that asks its questions sees it: from each opened pass to the next."""

from typing import Protocol

import numpy as np

from dsmeans.clustering.model import Model
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.sums.books import Books, Opened
from dsmeans.protocol.sums.messages import TOKEN_BYTES, Pass, Question
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.sums.passes.question import Outcome
from dsmeans.protocol.sums.passes.spans import plan_spans


class Host(Protocol):
    """What a pool needs of its site."""

    setup: Setup
    books: Books
    may_release: bool
    backlog_epoch: int | None
    model: Model | None

    @property
    def awaits_backlog(self) -> bool: ...

    @property
    def standing_fingerprint(self) -> int: ...

    def holds(self, basis: list[tuple[int, str]]) -> bool:
        """Whether it has these digests, by epoch and site, as far as they are in the window."""

    def give(self, pass_: Pass) -> tuple[list[int], np.ndarray]:
        """Put its waiting rows into a pass. Returns their epochs, and their bare sums."""

    def publish(
        self, epoch: int, outcome: Outcome, token: bytes, covered: dict[int, bytes]
    ) -> None:
        """Make a pool's digest."""


class Course:
    def __init__(self, host: Host, question: Question, spans: list[int]):
        self._host, self.question, self.spans = host, question, spans
        self.token = host.setup.entropy(TOKEN_BYTES)
        self._is_first_pass = True

    def follow(self, opened: Opened) -> bool:
        """Move on to the next question, or else publish the digest. Tells whether it goes on."""
        host, epoch = self._host, opened.request.epoch
        terms, n_clusters = host.setup.terms, host.model.n_clusters if host.model else 0
        step = host.books.follow(opened, n_clusters if self._is_first_pass else None)
        self._is_first_pass = False
        if self.question == RowCount(by_lateness=True):
            self.spans = plan_spans(opened.sums, n_clusters, opened.rules)
        if step is not None and not isinstance(step, Outcome):
            self.question = step
            return True
        if epoch <= host.books.newest - terms.window:
            return True  # The pass has outlasted its rows, so it is asked again.
        # With no cells, the rows wait for the next epoch's, unless there is none.
        outcome = step or Outcome.empty(len(terms.columns))
        covered = opened.covered if len(outcome.cells) or epoch == terms.last_epoch else {}
        host.publish(epoch, outcome, self.token, covered)
        return False
