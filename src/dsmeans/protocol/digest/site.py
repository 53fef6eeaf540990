"""A site of the `digest` protocol.

1. Chunk       `Site` turns each epoch's rows into rounded cells at or above the floor.
2. Summarize   `_spread` seals them as a digest; `_round` and `_answer` gossip every digest to all.
3. Estimate K  `take_job` refits on the window, once the digests have stopped coming.
4. Agree       `_answer` also passes on a model that outranks the peer's.
5. Finish      The refit carries ids over from the last model, and `_adopt` reports the events.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.agreement.difference import Difference, compare, within_budget
from dsmeans.protocol.agreement.digest import Digest, seal, unseal
from dsmeans.protocol.agreement.edition import Edition, read_edition, would_adopt
from dsmeans.protocol.agreement.messages import GOSSIP, MAX_TURNS, Gossip, Ping, Standing
from dsmeans.protocol.agreement.refit import Refit
from dsmeans.protocol.agreement.store import Store, roster_of
from dsmeans.protocol.agreement.succession import Succession
from dsmeans.protocol.agreement.timer import RefitTimer
from dsmeans.protocol.events import ModelChanged, Released, StateLost
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.site import Call, Contribution, Job, Site
from dsmeans.protocol.wire.format import BadMessage, Format, fingerprint


class _Watermarks(msgspec.Struct, array_like=True):
    ids_before: int
    ids_now: int
    lost_incarnation: int


_WATERMARKS = Format("site record", _Watermarks, version=1)


class DigestSite(Site):
    def __init__(self, setup: Setup, now: float, records: Mapping[str, bytes] | None = None):
        super().__init__(setup, now, records)
        self._store = Store(roster_of(self.roster), self.terms.window, self.epoch - 1)
        self._succession = Succession()
        self._timer = RefitTimer(setup.pace)
        self._job: Refit | None = None
        self._is_overloaded = False
        self._rounds = 0
        # The last incarnation whose loss has been reported, so that it is reported once.
        self._lost_incarnation = -1
        self.checked = setup.first_life or len(self.roster) == 1
        self._restore(records or {})

    # Step 2

    def _spread(self, released: Released, now: float) -> None:
        # A site that has been struck off its own roster contributes nothing.
        if self.name in self._store.roster.index:
            self._keep([seal(released, self.name, self.incarnation, self.setup.signer)])

    def _slide(self) -> None:
        self._store.slide(self.epoch - 1)
        self._succession.slide()
        self._note_news()

    def _round(self, now: float) -> list[Call]:
        self._rounds += 1
        self.checked |= self._rounds > self.setup.pace.patience_rounds
        self._timer.count_round(self._is_stale)
        awaits_digests = not self._timer.is_calm and self._store.missing(self._store.newest)
        # One call is enough to notice news, as a site that has some calls more.
        is_eager = self._is_stale or awaits_digests or not self.checked
        n_calls = min(self.setup.pace.contacts if is_eager else 1, len(self.peers))
        ping = GOSSIP.encode(Ping(self._standing_fingerprint, is_answer=False))
        # Were every peer shown the same standing, each would send the same digests.
        first = GOSSIP.encode(Gossip(0, self._standing)) if is_eager else ping
        peers = self._random.sample(self.peers, n_calls)
        return [Call(peer, ping if i else first) for i, peer in enumerate(peers)]

    def _answer(self, peer: str, data: bytes, now: float) -> bytes | None:
        if peer not in self._store.roster.index:
            raise BadMessage(f"{peer!r} is not a member")
        message = GOSSIP.decode(data)
        if isinstance(message, Ping):
            answer = self._on_ping(peer, message)
        else:
            answer = self._on_gossip(peer, message)
        return None if answer is None else GOSSIP.encode(answer)

    def _on_ping(self, peer: str, ping: Ping) -> Gossip | Ping | None:
        if ping.standing != self._standing_fingerprint:
            return Gossip(0, self._standing)
        self._see(peer, self._standing)
        return None if ping.is_answer else Ping(ping.standing, is_answer=True)

    def _on_gossip(self, peer: str, gossip: Gossip) -> Gossip | Ping | None:
        self._learn(gossip)
        mine = self._standing
        self._see(peer, gossip.standing)
        if gossip.standing == mine:
            return Ping(self._standing_fingerprint, is_answer=True)
        difference = compare(self._store, mine.older, gossip, self.terms.window)
        own_place = 1 << self._store.roster.index.get(self.name, len(self.roster))
        self.checked |= difference.is_complete and not difference.lacking & own_place
        return self._reply(peer, gossip, difference) if gossip.turn + 1 < MAX_TURNS else None

    def _see(self, peer: str, theirs: Standing) -> None:
        mine = self._standing
        self.peer_hashes[peer] = _hex(theirs.model.fingerprint) if theirs.model else None
        self.checked |= theirs == mine
        if theirs.cover == mine.cover:
            self._timer.count_match(theirs.model is not None and theirs.model.cover == mine.cover)

    def _learn(self, gossip: Gossip) -> None:
        """Check all of a message, and only then take its digests and its model."""
        self._refuse_future(gossip.standing.newest.epoch)
        digests = [digest for data in gossip.digests if (digest := self._check(data))]
        edition = None if gossip.edition is None else read_edition(gossip.edition, self.terms)
        self._notice_loss([digest for digest in digests if digest.site == self.name])
        self._keep(digests)
        if self._succession.hear(gossip.standing, self._store.newest):
            self._forget_cached()
        is_of_this_roster = edition and edition.provenance.roster == self.roster
        if edition and is_of_this_roster and would_adopt(self._standing, edition.stamp):
            self._adopt(edition)

    def _check(self, data: bytes) -> Digest | None:
        """The digest, if it is new here. Honest peers also send expired ones, and strangers'."""
        digest = unseal(data, self.terms)
        if not self._store.admits(digest):
            self._refuse_future(digest.epoch)
            return None
        if self._store.get(digest.site, digest.epoch) is digest:
            return None
        if not digest.is_signed(self.setup.signer):
            raise BadMessage(f"a digest is not signed by {digest.site!r}, whose name it bears")
        return digest

    def _refuse_future(self, epoch: int) -> None:
        # A peer whose clock is a moment ahead has closed the epoch that is still open here.
        if epoch > self.epoch:
            raise BadMessage(f"epoch {epoch} lies in the future: epoch {self.epoch} is open here")

    def _keep(self, digests: list[Digest]) -> None:
        if sum(map(self._store.add, digests)):
            self._note_news()

    def _notice_loss(self, forgotten: list[Digest]) -> None:
        latest = max(forgotten, key=lambda d: (d.incarnation, d.epoch), default=None)
        if latest and latest.incarnation > self._lost_incarnation:
            self._lost_incarnation = max(latest.incarnation, self.incarnation)
            dropped = self._outbox.start_over(self._lost_incarnation + 1)
            self._events.append(StateLost(latest.epoch, dropped))
            self._forget_cached()

    def _reply(self, peer: str, gossip: Gossip, difference: Difference) -> Gossip | None:
        theirs, mine, store = gossip.standing, self._standing, self._store
        reply = Gossip(gossip.turn + 1, mine, within_budget(difference.to_send, peer, self._random))
        if difference.must_list:
            reply.older = [store.holding(e) for e in store.epochs() if e != store.newest]
        current = self._succession.current
        if theirs.roster != mine.roster:
            reply.roster = list(self.roster)
        elif current and would_adopt(theirs, current.stamp):
            reply.edition = current.data
        wants_model = (
            theirs.model and theirs.roster == mine.roster and would_adopt(mine, theirs.model)
        )
        has_news = reply.digests or reply.edition or reply.older is not None
        if gossip.turn == 0 or has_news or difference.lacking or wants_model:
            return reply
        return None

    # Steps 3 to 5

    def take_job(self) -> Job | None:
        if self._job or not self._is_stale:
            return None
        store = self._store
        if not self._timer.is_due(store.newest, not store.missing(store.newest), bool(self.peers)):
            return None
        self._job = Refit(
            self.terms,
            store.roster,
            store.newest,
            self._standing.cover,
            digests=list(store),
            base=self._succession.base(store.newest),
            first_id=self._succession.ids_before,
            replaces=self._succession.current,
        )
        return self._job

    def finish(self, job: Job, result: Any, now: float) -> None:
        assert isinstance(job, Refit) and isinstance(result, Edition)
        self._job, self._is_overloaded = None, job.epoch < self._store.newest
        self._forget_cached()
        # A model adopted while the job ran stays, unless the result outranks it on the same cover.
        # Otherwise overloaded sites would take turns in replacing each other's lineage.
        current = self._succession.current
        is_wanted = current is job.replaces or (
            current
            and current.stamp.cover == job.cover
            and would_adopt(self._standing, result.stamp)
        )
        if is_wanted and job.roster.names == self.roster:
            self._adopt(result)

    def _adopt(self, edition: Edition) -> None:
        events = self._succession.advance(edition, self._store.newest)
        changed = ModelChanged(edition.stamp.epoch, edition.model, events)
        self._hold(changed, _hex(edition.stamp.fingerprint))
        self._forget_cached()

    # The roster, and what the site shows

    def set_roster(self, roster: Iterable[str], now: float) -> None:
        super().set_roster(roster, now)
        signer = self.setup.signer
        self._store = self._store.under(roster_of(self.roster), lambda d: d.is_signed(signer))
        self._note_news()

    def contributions(self) -> list[Contribution]:
        return self._succession.current.contributions() if self._succession.current else []

    def window_cells(self, *, marked: bool = False, site: str | None = None) -> Cells:
        chosen = [
            d.cells.take(slice(d.n_marked)) if marked else d.cells
            for d in self._store
            if site in (None, d.site)
        ]
        return Cells.concatenate([Cells.empty(len(self.terms.columns)), *chosen])

    @property
    def settled(self) -> bool:
        return not (self._is_stale or self._job or self._outbox.due)

    @property
    def _is_stale(self) -> bool:
        standing = self._standing
        return standing.cover not in (0, standing.model and standing.model.cover)

    @cached_property
    def _standing(self) -> Standing:
        store, succession = self._store, self._succession
        return Standing(
            store.roster.fingerprint,
            store.holding(store.newest),
            *store.fingerprints(),
            succession.current.stamp if succession.current else None,
            succession.ids_before,
            succession.ids_now,
            self._is_overloaded and succession.lags(store.newest),
        )

    @cached_property
    def _standing_fingerprint(self) -> int:
        return fingerprint(msgspec.msgpack.encode(self._standing))

    def _note_news(self) -> None:
        self._timer.note_news()
        self._forget_cached()

    def _forget_cached(self) -> None:
        for name in ("_standing", "_standing_fingerprint", "_all_records"):
            vars(self).pop(name, None)

    # Records

    def _records(self) -> dict[str, bytes]:
        return self._all_records

    @cached_property
    def _all_records(self) -> dict[str, bytes]:
        succession = self._succession
        records = {f"digest/{d.epoch}/{d.site}": d.data for d in self._store}
        editions = {"model": succession.current, "model/previous": succession.previous}
        records.update({key: edition.data for key, edition in editions.items() if edition})
        marks = _Watermarks(succession.ids_before, succession.ids_now, self._lost_incarnation)
        return {**records, "watermarks": _WATERMARKS.encode(marks)}

    def _restore(self, records: Mapping[str, bytes]) -> None:
        stored = (unseal(v, self.terms) for k, v in records.items() if k.startswith("digest/"))
        self._keep([d for d in stored if self._store.admits(d) and d.is_signed(self.setup.signer)])
        succession = self._succession
        for key in ("model/previous", "model"):
            if key in records:
                self._adopt(read_edition(records[key], self.terms))
        if "watermarks" in records:
            marks = _WATERMARKS.decode(records["watermarks"])
            succession.ids_before, succession.ids_now = marks.ids_before, marks.ids_now
            self._lost_incarnation = marks.lost_incarnation
        self._forget_cached()
        # These models were reported before the restart.
        self._events.clear()


def _hex(number: int) -> str:
    return f"{number:016x}"
