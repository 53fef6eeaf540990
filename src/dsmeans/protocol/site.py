"""A site as a state machine: rows, bytes and the time go in; bytes, events and records come out.

Whoever runs a site calls it from one thread, in a loop like this:

    site.add(rows, now)                    when rows arrive
    calls = site.tick(now)                 at `site.deadline`
    answer = site.receive(peer, data, now) when bytes arrive, whether request or reply
    job = site.take_job()                  then, on any thread, result = job.run()
    site.finish(job, result, now)

After each of these it commits `site.take_changes()`, and only then sends bytes or acknowledges
rows. That order is what keeps a row out of two released cells when the process is killed.

A conversation opens with a `Call`. The two sites then pass each other what `receive` returns,
until one returns None. Any message may be lost, repeated or late.
"""

import hashlib
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import as_rows, check_values, transform
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.events import ModelChanged, Released, SiteEvent
from dsmeans.protocol.release.intake import Intake, Ledger
from dsmeans.protocol.release.lateness import Untimely, strata_by_lateness
from dsmeans.protocol.release.outbox import MAX_CELLS, Outbox
from dsmeans.protocol.setup import Setup

# A chunk keeps this many pieces for each cell that it may give, so that borders can be chosen.
_CHUNK_DETAIL = 4


class Call(NamedTuple):
    """The message that opens a conversation with `peer`."""

    peer: str
    data: bytes


class Job(Protocol):
    """Heavy work that touches no state of its site, so any thread may run it."""

    @property
    def key(self) -> Hashable:
        """Jobs with equal keys give equal results, so a simulator runs only one of them."""

    def run(self) -> Any: ...


class Contribution(NamedTuple):
    """The rows that one site released for one epoch."""

    site: str
    epoch: int
    # None where the site had some, and the protocol hides how many.
    rows: int | None


class Site(ABC):
    """Step 1 of DS-Means, chunking rows into releasable cells. A protocol adds steps 2 to 5.

    A subclass need not see a row: it gets the noisy cells of each closed epoch in `_spread`.
    """

    # The most cells that one epoch releases.
    max_cells = MAX_CELLS

    def __init__(self, setup: Setup, now: float, records: Mapping[str, bytes] | None = None):
        """Start afresh, or from all the `records` that `take_changes` has given."""
        self.setup = setup
        self.name = setup.name
        self.terms = setup.terms
        self.roster = tuple(sorted(setup.roster))
        self.set_peers(setup.roster if setup.peers is None else setup.peers)
        self.model: Model | None = None
        # The last epoch that the model covers.
        self.model_epoch: int | None = None
        # Equal at two sites when they agree. Unless a protocol says otherwise, the model's hash.
        self.model_hash: str | None = None
        # The `model_hash` that each peer last showed, where the protocol tells.
        self.peer_hashes: dict[str, str | None] = {}
        # Whoever runs the site may hold its rows back, until it knows that no state was lost.
        self.may_release = True
        self._random = random.Random(f"{setup.seed}/{setup.name}")
        max_pieces = _CHUNK_DETAIL * self.max_cells
        self._intake = Intake(setup, max_pieces, self.terms.epoch_at(now), records or {})
        # The epoch that this site's backlog goes out for, if it has one, and when.
        self.backlog_epoch: int | None = None
        self._backlog_due = math.inf
        if self.ledger.waiting:
            self._put_off_backlog(now)
        self._events: list[SiteEvent] = []
        self._next_round = now
        self._stored = {k: v for k, v in (records or {}).items() if not Intake.owns(k)}

    # What goes in

    def add(
        self,
        rows: np.ndarray,
        now: float,
        entities: Sequence[str] | np.ndarray | None = None,
        strata: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> Untimely:
        """Take raw rows (n, d), with each row's entity and Unix time if the terms ask for them.

        `strata` gives each row a small number. Each stratum has cells of its own.
        Bad rows raise InputError, and none of the batch is taken.
        """
        rows = as_rows(rows, len(self.terms.columns))
        check_values(rows, self.terms.columns)
        if self.terms.by_time != (times is not None) or (self.terms.by_time and strata is not None):
            raise InputError("rows have times, and then no strata, if and only if the terms say so")
        self._advance(now)
        untimely = Untimely()
        if times is not None:
            strata, untimely = strata_by_lateness(times, now, self._intake.chunk_epoch, self.terms)
            if not (is_timely := strata >= 0).all():
                rows, strata = rows[is_timely], strata[is_timely]
                entities = None if entities is None else np.asarray(entities)[is_timely]
            # While a long history is read, all rows may be too old. The rest are yet to come.
            if (times < now - self.setup.backlog_seconds).any() or self._backlog_due == math.inf:
                self._put_off_backlog(now)
        self._intake.add(transform(rows, self.terms.columns), self.model, entities, strata)
        return untimely

    def tick(self, now: float) -> list[Call]:
        """Close the epochs that have ended, and run a round of gossip if one is due."""
        closed = self._advance(now)
        round_seconds = self.setup.pace.round_seconds
        # The lower bound keeps gossip going when the clock is set back.
        if not closed and self._next_round - 2 * round_seconds < now < self._next_round:
            return self._hurry()
        self._next_round = now + round_seconds
        return self._round(now)

    def receive(self, peer: str, data: bytes, now: float) -> bytes | None:
        """Take a message and give the one to send back, if any.

        Raises BadMessage, having taken nothing from it, if the bytes break the protocol.
        """
        self._advance(now)
        return self._answer(peer, data, now)

    def set_peers(self, peers: Iterable[str]) -> None:
        """Change whom this site calls."""
        self.peers = [peer for peer in peers if peer != self.name]

    def set_roster(self, roster: Iterable[str], now: float) -> None:
        """Change the members, or their keys. New ones are called only after `set_peers`."""
        self.roster = tuple(sorted(roster))
        members = set(self.roster)
        self.set_peers(peer for peer in self.peers if peer in members)
        self.peer_hashes = {p: seen for p, seen in self.peer_hashes.items() if p in members}

    def finish(self, job: Job, result: Any, now: float) -> None:
        """Take the result of a job. One that events have overtaken is ignored."""
        raise NotImplementedError("a protocol that gives out jobs must take their results")

    # What comes out

    def take_job(self) -> Job | None:
        """The next heavy work, if any. No other is given until `finish` is called."""
        return None

    def take_events(self) -> list[SiteEvent]:
        events, self._events = self._events, []
        return events

    def take_changes(self) -> dict[str, bytes | None]:
        """The records to write, or for None to delete, in one transaction."""
        changes = self._intake.take_changes()
        records = self._records()
        if records is not self._stored:
            changes.update(dict.fromkeys(self._stored.keys() - records.keys()))
            changes.update({k: v for k, v in records.items() if self._stored.get(k) != v})
            self._stored = records
        return changes

    @property
    def deadline(self) -> float:
        """When `tick` is next due."""
        if self.terms.last_epoch is not None and self.epoch > self.terms.last_epoch:
            return self._next_round
        return min(self._next_round, (self.epoch + 1) * self.terms.epoch_seconds)

    @property
    def epoch(self) -> int:
        """The open epoch. It never goes back, whatever the clock does."""
        return self._intake.epoch

    @property
    def awaits_backlog(self) -> bool:
        """Whether the site may yet release rows for the epoch that has closed."""
        return self._intake.chunk_epoch < self.epoch

    @property
    def incarnation(self) -> int:
        return self._intake.incarnation

    @property
    def ledger(self) -> Ledger:
        """Where every row ever received is now."""
        return self._intake.ledger()

    def waiting_cells(self) -> Cells:
        """The rows not released so far. They are under the floor: never show them to a peer."""
        return self._intake.waiting_cells()

    def contributions(self) -> list[Contribution]:
        """Whose rows the model covers, where the protocol knows."""
        return []

    def kept_ids(self) -> list[int]:
        """The clusters that stay as they were, as the window has too few rows to judge them."""
        return []

    def coverage(self) -> float | None:
        """The share of this site's rows of the window that has been released, where it knows."""
        return None

    def columns_apart(self) -> list[str]:
        """The columns in which this site's rows lie apart from all others, as in other units."""
        return []

    def doubt(self) -> str | None:
        """Why the model may be worse than one machine's, if the protocol sees a reason."""
        return None

    @abstractmethod
    def window_cells(self, *, stratum: int | None = None) -> Cells:
        """The window as this site knows it, or one stratum of it."""

    @property
    @abstractmethod
    def settled(self) -> bool:
        """Whether the site has done all that it can with what it knows."""

    # What a protocol provides

    def _spread(self, released: Released, now: float) -> None:  # noqa: B027
        """Start on the cells of a closed epoch. Epochs come in order, perhaps with gaps."""

    @abstractmethod
    def _round(self, now: float) -> list[Call]:
        """Run one round of gossip."""

    @abstractmethod
    def _answer(self, peer: str, data: bytes, now: float) -> bytes | None:
        """As `receive`."""

    def _hurry(self) -> list[Call]:
        """The calls that need not wait for the next round."""
        return []

    def _release(self, epochs: list[int], now: float) -> None:
        """Turn the rows of epochs that have closed into cells of this site's own."""
        outbox = Outbox(self._intake, self.setup, self.max_cells)
        for epoch in epochs:
            released = outbox.release(epoch, self.model)
            self._events.append(released)
            self._spread(released, now)

    def _records(self) -> dict[str, bytes]:
        """All that the protocol needs after a restart. The same object again means no change."""
        return {}

    def _slide(self) -> None:  # noqa: B027
        """React to a new open epoch, before the closed ones are spread."""

    # What a protocol may use

    def _hold(self, changed: ModelChanged, model_hash: str | None = None) -> None:
        """Make a model this site's own."""
        self.model, self.model_epoch = changed.model, changed.epoch
        self.model_hash = model_hash or hashlib.sha256(changed.model.to_bytes()).hexdigest()[:16]
        self._events.append(changed)

    def _put_off_backlog(self, now: float) -> None:
        if self.awaits_backlog:
            self.backlog_epoch = self._intake.chunk_epoch
            self._backlog_due = now + self.setup.backlog_seconds

    def _advance(self, now: float) -> bool:
        """Move to the epoch of `now`, and tell whether any was released."""
        epoch = self.terms.epoch_at(now)
        if epoch > self._intake.epoch:
            self._intake.close(epoch)
            self._slide()
        elif now >= self._backlog_due and self.awaits_backlog and self.ledger.waiting:
            self._intake.close(self.epoch)
        if not (self.may_release and self._intake.due):
            return False
        self._release(self._intake.take_due(), now)
        self._next_round = min(self._next_round, now)
        return True
