"""What `sums` and `digest` share: every digest reaches every site, and all agree on one model.

Spread      `_round` and `_answer` gossip the digests of the window.
Estimate K  `take_job` refits on them.
Agree       `_answer` also passes on a model that outranks the peer's.
Finish      The refit carries ids over from the last model, and `_adopt` reports the events.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.quiet import kept_ids
from dsmeans.protocol.agreement.apart import columns_apart
from dsmeans.protocol.agreement.difference import Difference, compare, within_budget
from dsmeans.protocol.agreement.digest import Digest, seal, unseal
from dsmeans.protocol.agreement.edition import Edition, read_edition, would_adopt
from dsmeans.protocol.agreement.messages import GOSSIP, MAX_TURNS, Gossip, Ping, Standing
from dsmeans.protocol.agreement.refit import Refit
from dsmeans.protocol.agreement.store import Store
from dsmeans.protocol.agreement.succession import Succession
from dsmeans.protocol.agreement.timer import RefitTimer
from dsmeans.protocol.events import ModelChanged, Released
from dsmeans.protocol.release.lateness import still_in_window
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.site import Call, Contribution, Job, Site
from dsmeans.protocol.wire.format import BadMessage, Format, fingerprint
from dsmeans.protocol.wire.roster import Roster


class _Watermarks(msgspec.Struct, array_like=True):
    ids_before: int
    ids_now: int


_WATERMARKS = Format("site record", _Watermarks, version=1)


class AgreeingSite(Site):
    # It saves a turn where nearly every peer has news.
    opens_with_standing = True

    def __init__(self, setup: Setup, now: float, records: Mapping[str, bytes] | None = None):
        super().__init__(setup, now, records)
        self._store = Store(self._roster_of(self.roster), self.terms.window, self.epoch - 1)
        self._succession = Succession()
        self._timer = RefitTimer(setup.pace)
        self._job: Refit | None = None
        self._is_overloaded = False
        self._restore(records or {})

    # What a protocol provides

    @property
    @abstractmethod
    def _awaits_digests(self) -> bool:
        """Whether news is likely, so that more peers are worth calling."""

    @abstractmethod
    def _is_refit_due(self) -> bool:
        """Whether to refit now, given that the model is not of the digests held."""

    @abstractmethod
    def _contributions_to(self, digest: Digest) -> list[Contribution]:
        """Whose rows a digest holds. Any thread may ask."""

    @abstractmethod
    def _own_rows_in_window(self) -> float:
        """This site's rows in the digests that count."""

    def _counted(self) -> list[Digest]:
        """The digests that the model is made of."""
        return list(self._store)

    @property
    def _most_digest_cells(self) -> int:
        return self.max_cells

    def _more_records(self) -> dict[str, bytes]:
        """What else to store. `_forget_cached` says that it has changed."""
        return {}

    # Spreading

    def _slide(self) -> None:
        self._store.slide(self.epoch - 1)
        self._succession.slide()
        self._note_news()

    def _round(self, now: float) -> list[Call]:
        self._timer.count_round(self._is_stale)
        return self._calls(is_eager=self._is_stale or self._awaits_digests)

    def _calls(self, *, is_eager: bool) -> list[Call]:
        # One call is enough to notice news, as a site that has some calls more.
        n_calls = min(self.setup.pace.contacts if is_eager else 1, len(self.peers))
        ping = GOSSIP.encode(Ping(self.standing_fingerprint, is_answer=False))
        # Were every peer shown the same standing, each would send the same digests.
        first = (
            GOSSIP.encode(Gossip(0, self._standing))
            if is_eager and self.opens_with_standing
            else ping
        )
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
        if ping.standing != self.standing_fingerprint:
            return Gossip(0, self._standing)
        self._see(peer, self._standing)
        return None if ping.is_answer else Ping(ping.standing, is_answer=True)

    def _on_gossip(self, peer: str, gossip: Gossip) -> Gossip | Ping | None:
        self._learn(gossip)
        mine = self._standing
        self._see(peer, gossip.standing)
        if gossip.standing == mine:
            return Ping(self.standing_fingerprint, is_answer=True)
        difference = compare(self._store, mine.older, gossip, self.terms.window)
        return self._reply(gossip, difference) if gossip.turn + 1 < MAX_TURNS else None

    def _see(self, peer: str, theirs: Standing) -> None:
        mine = self._standing
        self.peer_hashes[peer] = _hex(theirs.model.fingerprint) if theirs.model else None
        if theirs.cover == mine.cover:
            self._timer.count_match(theirs.model is not None and theirs.model.cover == mine.cover)

    def _learn(self, gossip: Gossip) -> None:
        """Check all of a message, and only then take its digests and its model."""
        self._refuse_future(gossip.standing.newest.epoch)
        digests = [digest for data in gossip.digests if (digest := self._check(data))]
        edition = None if gossip.edition is None else self._read_edition(gossip.edition)
        self._keep(digests)
        if self._succession.hear(gossip.standing, self._store.newest):
            self._forget_cached()
        is_of_this_roster = edition and edition.provenance.roster == self.roster
        if edition and is_of_this_roster and would_adopt(self._standing, edition.stamp):
            self._adopt(edition)

    def _check(self, data: bytes) -> Digest | None:
        """The digest, if it is new here. Honest peers also send expired ones, and strangers'."""
        digest = self._unseal(data)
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

    def _seal(self, released: Released, pool: bytes = b"") -> Digest:
        return self._unseal(seal(released, self.name, self.incarnation, self.setup.signer, pool))

    def _unseal(self, data: bytes) -> Digest:
        return self.setup.memo.get(
            Digest, data, lambda: unseal(data, self.terms, self._most_digest_cells)
        )

    def _read_edition(self, data: bytes) -> Edition:
        return self.setup.memo.get(Edition, data, lambda: read_edition(data, self.terms))

    def _roster_of(self, names: tuple[str, ...]) -> Roster:
        return self.setup.memo.get(Roster, names, lambda: Roster(names))

    def _reply(self, gossip: Gossip, difference: Difference) -> Gossip | None:
        theirs, mine, store = gossip.standing, self._standing, self._store
        reply = Gossip(gossip.turn + 1, mine, within_budget(difference.to_send, self._random))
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

    # Refitting

    def take_job(self) -> Job | None:
        if self._job or not (self._is_stale and self._is_refit_due()):
            return None
        store = self._store
        self._job = Refit(
            self.terms,
            store.roster,
            store.newest,
            self._standing.cover,
            digests=self._counted(),
            contributions_to=self._contributions_to,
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
            self._adopt(self.setup.memo.get(Edition, result.data, lambda: result))

    def _adopt(self, edition: Edition) -> None:
        events = self._succession.advance(edition, self._store.newest)
        changed = ModelChanged(edition.stamp.epoch, edition.model, events)
        self._hold(changed, _hex(edition.stamp.fingerprint))
        self._forget_cached()

    # The roster, and what the site shows

    def set_roster(self, roster: Iterable[str], now: float) -> None:
        super().set_roster(roster, now)
        signer = self.setup.signer
        self._store = self._store.under(self._roster_of(self.roster), lambda d: d.is_signed(signer))
        self._note_news()

    def contributions(self) -> list[Contribution]:
        return self._succession.current.contributions() if self._succession.current else []

    def kept_ids(self) -> list[int]:
        current = self._succession.current
        return kept_ids(current.provenance.evidence) if current else []

    def coverage(self) -> float | None:
        released = self._own_rows_in_window()
        rows = released + self._closed_rows_waiting()
        return released / rows if rows else None

    def _closed_rows_waiting(self) -> float:
        return sum(waiting.cells.n_rows for waiting in self._intake.closed.values())

    def window_cells(self, *, stratum: int | None = None) -> Cells:
        return self._pooled(self._counted(), stratum)

    def _pooled(self, digests: Iterable[Digest], stratum: int | None = None) -> Cells:
        chosen = (
            still_in_window(d.cells, d.strata, self._store.newest - d.epoch, self.terms)
            if stratum is None
            else d.cells.take(d.strata == stratum)
            for d in digests
        )
        return Cells.concatenate([Cells.empty(len(self.terms.columns)), *chosen])

    def _named_apart(self, own: Cells, others: Cells) -> list[str]:
        columns = self.terms.columns
        return [c.name for j in columns_apart(own, others) if (c := columns[j]).level is None]

    @property
    def settled(self) -> bool:
        return not (self._is_stale or self._job or self._intake.due)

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
    def standing_fingerprint(self) -> int:
        return fingerprint(msgspec.msgpack.encode(self._standing))

    def _note_news(self) -> None:
        self._timer.note_news()
        self._forget_cached()

    def _forget_cached(self) -> None:
        for name in ("_standing", "standing_fingerprint", "_all_records"):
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
        ids = _Watermarks(succession.ids_before, succession.ids_now)
        return {**records, **self._more_records(), "watermarks": _WATERMARKS.encode(ids)}

    def _restore(self, records: Mapping[str, bytes]) -> None:
        stored = (self._unseal(v) for k, v in records.items() if k.startswith("digest/"))
        self._keep([d for d in stored if self._store.admits(d) and d.is_signed(self.setup.signer)])
        succession = self._succession
        for key in ("model/previous", "model"):
            if key in records:
                self._adopt(self._read_edition(records[key]))
        if "watermarks" in records:
            ids = _WATERMARKS.decode(records["watermarks"])
            succession.ids_before, succession.ids_now = ids.ids_before, ids.ids_now
        self._forget_cached()
        # These models were reported before the restart.
        self._events.clear()


def _hex(number: int) -> str:
    return f"{number:016x}"
