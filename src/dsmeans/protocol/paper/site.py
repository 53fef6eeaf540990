"""A site of the `paper` protocol, which follows Figure 2 of the paper.

1. Chunk       `Site` turns each epoch's rows into cells. Under a floor of 1 they are the rows.
2. Summarize   `instance.py`: `election.py`, then `distributed_kmeans.py`, once for each chunk.
3. Estimate K  `estimate.py`: X-Means on the centroids of the window.
4. Agree       `averaging.py` averages the estimates, and `verdict.py` spreads the outcome.
5. Finish      `local_kmeans.py`: K-Means on the same centroids, with the agreed K.
"""

import random
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.from_cells import model_from_labels
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.events import ModelChanged, Released
from dsmeans.protocol.paper.averaging import Averaging
from dsmeans.protocol.paper.election import TICKET_BITS, Candidates
from dsmeans.protocol.paper.estimate import Estimate, estimate
from dsmeans.protocol.paper.instance import Instance
from dsmeans.protocol.paper.local_kmeans import local_kmeans
from dsmeans.protocol.paper.messages import MESSAGE, Message, Offer, Receipt, Verdict
from dsmeans.protocol.paper.options import MAX_K, PaperOptions
from dsmeans.protocol.paper.records import (
    Chunk,
    Held,
    Progress,
    Recorder,
    State,
    read_model,
    read_state,
)
from dsmeans.protocol.paper.verdict import Announcer, rank
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.site import Call, Site
from dsmeans.protocol.wire.format import BadMessage

# Gives all sites the same starting centroids for an epoch and a K, in place of the election.
Starts = Callable[[int, int], np.ndarray]

# Under a floor of 1, a chunk of up to this many rows is clustered row by row.
_MAX_ROWS = 4096
# Chunks are kept this many epochs past the window, for work that outlasts its epoch.
_SPARE_EPOCHS = 16


class PaperSite(Site):
    def __init__(
        self,
        setup: Setup,
        now: float,
        records: Mapping[str, bytes] | None = None,
        options: PaperOptions | None = None,
        starts: Starts | None = None,
    ):
        self._options, self._starts = options or PaperOptions(), starts
        if self._options.form == "static" and setup.terms.last_epoch is None:
            raise InputError("the static form clusters after the last chunk, and there is no last")
        if setup.floor == 1:
            self.max_cells = _MAX_ROWS
        super().__init__(setup, now, records)
        # All by epoch, the oldest first. An epoch is queued until its step 2 has been used.
        self._instances: dict[int, Instance] = {}
        self._queued: list[int] = []
        self._averagings: dict[int, Averaging] = {}
        self._estimates: dict[int, Estimate] = {}
        # The best verdict on the newest epoch that has one.
        self._announcer: Announcer | None = None
        self._recorder = Recorder()
        self._restore(read_state(records or {}, self.terms))

    def _round(self, now: float) -> list[Call]:
        calls = self._run_instances()
        self._use_finished_instances()
        calls += self._run_averagings()
        if self._announcer:
            n_calls = self._announcer.n_calls(self.setup.pace.contacts)
            calls += self._call(self._announcer.headline, n_calls)
        return calls

    def _answer(self, peer: str, data: bytes, now: float) -> bytes | None:
        message = MESSAGE.decode(data)
        # A peer whose clock is a moment ahead has closed the epoch that is still open here.
        if message.epoch > self.epoch:
            raise BadMessage(f"epoch {message.epoch} lies in the future: {self.epoch} is open here")
        reply: Message | None = None
        if isinstance(message, Verdict):
            reply = self._take_verdict(peer, message)
        elif isinstance(message, Offer | Receipt):
            reply = self._take_exchange(peer, message)
        elif instance := self._instances.get(message.epoch):
            reply = instance.answer(peer, message)
        return None if reply is None else MESSAGE.encode(reply)

    # Step 2

    def _spread(self, released: Released, now: float) -> None:
        self._start(released)
        self._queued.append(released.epoch)

    def _start(self, released: Released) -> Instance:
        k = self._last_k or self._options.start_k
        if self._starts:
            candidates = Candidates.agreed(self._starts(released.epoch, k))
        else:
            candidates = Candidates.nominate(
                released.cells, k, self._options.election, self._random
            )
        instance = Instance(released, candidates, k, self.setup, self._options)
        self._instances[released.epoch] = instance
        return instance

    def _slide(self) -> None:
        oldest = self.epoch - self.terms.window - _SPARE_EPOCHS
        self._instances = {e: i for e, i in self._instances.items() if e >= oldest}
        self._averagings = {e: a for e, a in self._averagings.items() if e >= oldest}
        self._estimates = {e: found for e, found in self._estimates.items() if e >= oldest}
        self._queued = [e for e in self._queued if e >= oldest]

    def _run_instances(self) -> list[Call]:
        calls = []
        for instance in map(self._instances.__getitem__, self._queued):
            if instance.centroids is None and (
                query := instance.run_round(is_alone=not self.peers)
            ):
                calls += self._call(query, self.setup.pace.contacts)
        return calls

    # Step 3

    def _use_finished_instances(self) -> None:
        """In order of epoch, since each list of centroids takes in the chunks before it."""
        form = self._options.form
        while self._queued and self._instances[self._queued[0]].centroids is not None:
            epoch = self._queued.pop(0)
            is_due = form != "static" or epoch == self.terms.last_epoch
            if form == "kmeans":
                self._hold_centroids(epoch)
            elif self._announcer and self._announcer.verdict.epoch >= epoch:
                self._finish()
            elif is_due and (found := self._estimate(epoch)):
                k = len(found.clusters)
                self._averagings[epoch] = Averaging.join(epoch, k, self.name, self.roster)

    def _estimate(self, epoch: int) -> Estimate | None:
        if epoch not in self._estimates and len(centroids := self._centroid_list(epoch)):
            estimator, fit = self._options.estimator, self.terms.fit
            self._estimates[epoch] = estimate(centroids, estimator, fit, self._last_k)
        return self._estimates.get(epoch)

    def _centroid_list(self, epoch: int) -> Cells:
        return self._pool(i.centroids for i in self._window(epoch) if i.centroids is not None)

    # Step 4

    def _run_averagings(self) -> list[Call]:
        barrier_rounds, calls = self._options.barrier_rounds, []
        if over := [a for a in self._averagings.values() if a.is_over(barrier_rounds)]:
            self._conclude(over[-1])
        for averaging in self._averagings.values():
            partner = self._random.choice(self._neighbours) if self._neighbours else None
            offers = averaging.run_round(partner, self.setup.pace.contacts - 1)
            calls += [
                Call(peer, MESSAGE.encode(o)) for peer, o in offers if peer in self._neighbours
            ]
        return calls

    def _take_exchange(self, peer: str, message: Offer | Receipt) -> Receipt | Verdict | None:
        averaging = self._averagings.get(message.epoch)
        if isinstance(message, Receipt):
            if averaging:
                averaging.take_receipt(peer, message)
            return None
        if averaging:
            return averaging.take_offer(peer, message)
        is_decided = self._announcer and self._announcer.verdict.epoch >= message.epoch
        return self._announcer.headline if self._announcer and is_decided else None

    def _conclude(self, averaging: Averaging) -> None:
        epoch, k = averaging.epoch, min(max(round(averaging.value), 1), MAX_K)
        ticket, model = 0, b""
        if self._options.one_clustering and (own := self._cluster(epoch, k)):
            ticket, model = self._random.getrandbits(TICKET_BITS), own.to_bytes()
        self._adopt(Verdict(epoch, averaging.n_joined, k, ticket, model))

    def _take_verdict(self, peer: str, theirs: Verdict) -> Verdict | None:
        if theirs.model:
            read_model(theirs.model, self.terms)
        self.peer_hashes[peer] = _hash_of(theirs)
        if self._announcer is None or rank(theirs) > rank(self._announcer.verdict):
            if self._options.one_clustering and not theirs.model:
                # A verdict of no sites is the lowest, so it makes the peer send its own in full.
                is_news = theirs.n_sites and not theirs.is_answer
                return Verdict(theirs.epoch, n_sites=0, k=1) if is_news else None
            self._adopt(theirs)
        assert self._announcer
        return self._announcer.answer(theirs)

    def _adopt(self, verdict: Verdict) -> None:
        self._announcer = Announcer(verdict)
        self._averagings = {e: a for e, a in self._averagings.items() if e > verdict.epoch}
        self._estimates = {e: found for e, found in self._estimates.items() if e >= verdict.epoch}
        self._finish()

    # Step 5

    def _finish(self) -> None:
        """Hold the model that the verdict calls for, as soon as this site's step 2 allows."""
        assert self._announcer
        verdict = self._announcer.verdict
        is_ready = verdict.epoch < min(self._queued, default=self.epoch)
        if self.model_hash == _hash_of(verdict) or not (is_ready or verdict.model):
            return
        if verdict.model:
            model: Model | None = read_model(verdict.model, self.terms)
        else:
            model = self._cluster(verdict.epoch, verdict.k)
        if model:
            self._hold(ModelChanged(verdict.epoch, model, model.events), _hash_of(verdict))

    def _cluster(self, epoch: int, k: int) -> Model | None:
        found, seed = self._estimate(epoch), self._random.getrandbits(64)
        return found and local_kmeans(found, k, self.terms.columns, self.model, seed)

    def _hold_centroids(self, epoch: int) -> None:
        """Distributed K-Means alone: each centroid of the newest chunk is a cluster."""
        if centroids := self._instances[epoch].centroids:
            scale = Scale.of(centroids, per_column=self.terms.fit.scale)
            labels, columns = np.arange(len(centroids)), self.terms.columns
            model = model_from_labels(centroids, labels, scale, columns=columns, parent=self.model)
            self._hold(ModelChanged(epoch, model, model.events), f"{epoch}/{self._options.start_k}")

    @property
    def _last_k(self) -> int | None:
        is_online = self._options.form == "online"
        return self._announcer.verdict.k if is_online and self._announcer else None

    # Neighbours, and what the site shows

    def set_peers(self, peers: Iterable[str]) -> None:
        """The neighbours are the first few peers in a random order that is this site's for good."""
        super().set_peers(peers)
        order = sorted({*self.roster, *self.peers})
        random.Random(f"{self.setup.seed}/{self.name}/neighbours").shuffle(order)
        callable_ = set(self.peers)
        self._neighbours = [peer for peer in order if peer in callable_][: self._options.neighbours]

    def _call(self, message: Message, n_calls: int) -> list[Call]:
        if not n_calls:
            return []
        data, n_calls = MESSAGE.encode(message), min(n_calls, len(self._neighbours))
        return [Call(peer, data) for peer in self._random.sample(self._neighbours, n_calls)]

    def window_cells(self, *, stratum: int | None = None) -> Cells:
        """The list of centroids. Of a stratum, a site knows only its own cells."""
        if stratum is None:
            return self._centroid_list(self.epoch - 1)
        chunks = [instance.chunk for instance in self._window(self.epoch - 1)]
        return self._pool(chunk.cells.take(chunk.strata == stratum) for chunk in chunks)

    @property
    def settled(self) -> bool:
        return not (self._queued or self._averagings or self._intake.due)

    def _window(self, last_epoch: int) -> list[Instance]:
        first_epoch = last_epoch - self.terms.window + 1
        return [i for epoch, i in self._instances.items() if first_epoch <= epoch <= last_epoch]

    def _pool(self, parts: Iterable[Cells]) -> Cells:
        return Cells.concatenate([Cells.empty(len(self.terms.columns)), *parts])

    # Records

    def _records(self) -> dict[str, bytes]:
        verdict = self._announcer.verdict if self._announcer else None
        progress = Progress(self._queued, list(self._averagings.values()), verdict)
        held = None
        if self.model and self.model_epoch is not None and self.model_hash:
            held = Held(self.model_epoch, self.model_hash, self.model)
        chunks = [Chunk(i.chunk, i.centroids) for i in self._instances.values()]
        return self._recorder.write(State(chunks, progress, held))

    def _restore(self, state: State) -> None:
        if state.held:
            self.model_epoch, self.model_hash, self.model = state.held
        if state.progress.verdict:
            self._announcer = Announcer(state.progress.verdict)
        self._averagings = {averaging.epoch: averaging for averaging in state.progress.averagings}
        for released, centroids in state.chunks:
            self._start(released).centroids = centroids
        self._queued = [epoch for epoch in state.progress.queued if epoch in self._instances]


def _hash_of(verdict: Verdict) -> str:
    """Sites agree when they have the same K, or under `one_clustering` the same ticket too."""
    return f"{verdict.epoch}/{verdict.k}" + (f"/{verdict.ticket:08x}" if verdict.ticket else "")
