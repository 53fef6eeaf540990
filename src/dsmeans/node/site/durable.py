"""A protocol site whose every step is on disk before anyone hears of it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec

from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.site.state import Backing, Delivery, State, Superseded
from dsmeans.node.sources.source import AT_END
from dsmeans.node.storage.audit import encode_pass, encode_release
from dsmeans.node.storage.history import History, extended
from dsmeans.node.storage.logbook import Logbook, read_logbook
from dsmeans.node.storage.store import Receipt, Store, damaged
from dsmeans.node.view import Gap, RowCounts, Snapshot
from dsmeans.protocol.events import ModelChanged, Released, Summed
from dsmeans.protocol.registry import PROTOCOLS
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.site import Call, Job, Site
from dsmeans.protocol.wire.format import BadMessage

log = logging.getLogger("dsmeans")

# Epochs never go back, so after the clock was set back a site releases nothing until it catches up.
MAX_SETBACK_SECONDS = 300.0
# A history that is read or sent in parts has ended once no part has come for so long.
BACKLOG_SECONDS = 5.0
# How the keys begin of the records that peers hold too, and send again if they are missing.
SHARED_RECORDS = ("digest/", "model")
# Begins no idempotency key, as those are ASCII. Such a receipt has its time for a checksum.
_TABLE_PREFIX = "§"


class DurableSite:
    """Called from one thread. A step that fails leaves the site as the disk has it."""

    site: Site
    state: State
    _book: Logbook
    _stored_book: bytes | None
    _history: History
    _backing: Backing

    def __init__(
        self,
        store: Store,
        setup: Setup,
        charter: Charter,
        now: float,
        *,
        keep_epochs: int,
        sources: Sequence[str] = (),
        start_over: bool = False,
    ) -> None:
        self._store, self._setup, self._charter = store, setup, charter
        self._keep_epochs = max(keep_epochs, charter.window)
        self._sources = sources
        self._skips = 0
        # Nothing is released until a peer has said what it remembers, or this many rounds pass.
        self._unchecked_rounds = setup.pace.patience_rounds if len(setup.roster) > 1 else 0
        self._backing_basis: tuple[str | None, int] | None = None
        self._job: Job | None = None
        self.reload(now)
        # Only an earlier run that the disk does not know of can have issued a stamp in this range.
        self._forgotten = range(self._book.stamp + 1, _milliseconds(now))
        if self._book.site != setup.name:
            raise InputError(f"{store.path} is the state of the site {self._book.site!r}")
        misfit = self._misfit(now)
        if misfit and not start_over:
            raise InputError(f"{misfit}; --start-over begins again with an empty window")
        with self._step(now):
            if misfit:
                self._book.charter, self._history = charter, ()
                store.clear_history()
                self._discard_site(now)

    def _misfit(self, now: float) -> str | None:
        """Why the stored site cannot go on, if it cannot."""
        stored = self._book.charter
        if changed := self._charter.differences(stored, "in the file", "in the state"):
            return f"the consortium has changed ({changed})"
        if (ahead := self.site.epoch * stored.epoch_seconds - now) > MAX_SETBACK_SECONDS:
            return f"the clock is {ahead:,.0f} s behind the last time that the state has seen"
        return None

    # Rows

    def add(self, deliveries: Iterable[Delivery], now: float) -> list[Receipt | Exception]:
        """Take many deliveries in one commit. One that is refused does not harm the others."""
        outcomes: list[Receipt | Exception] = []
        with self._step(now):
            for delivery in deliveries:
                try:
                    outcomes.append(self._take(delivery, now))
                except (InputError, Superseded) as refusal:
                    outcomes.append(refusal)
        return outcomes

    def position(self, source: str) -> tuple[bytes | None, int]:
        """Where a source resumes, and the `skips` that its deliveries must carry."""
        return self._store.positions().get(source), self._skips

    def _take(self, delivery: Delivery, now: float) -> Receipt:
        if delivery.skips not in (None, self._skips):
            raise Superseded
        if delivery.key is not None and (earlier := self._store.receipt(delivery.key)):
            if earlier.checksum != delivery.checksum:
                raise InputError("this Idempotency-Key was already used for other rows")
            return earlier
        tables = [_TABLE_PREFIX + table for table in delivery.table_hashes]
        new_tables = [table for table in tables if not self._has_taken(table)]
        step, receipt = delivery.step, Receipt(delivery.checksum, 0, 0)
        if (rows := step.rows) is not None:
            too_old = from_future = 0
            if len(rows.values):
                too_old, from_future = self.site.add(
                    rows.values, now, rows.entities, rows.strata, rows.times
                )
            self._book.too_old += too_old
            self._book.from_future += from_future
            self._book.skipped += rows.skipped
            untimely = too_old + from_future
            receipt = Receipt(
                delivery.checksum, len(rows.values) - untimely, rows.skipped + untimely
            )
        if step.position is not None:
            self._store.put_position(delivery.source, step.position)
        if step.gap is not None:
            self._note_gap(delivery.source, step.gap, now)
        if delivery.key is not None:
            self._store.put_receipt(delivery.key, receipt)
        for table in new_tables:
            self._store.put_receipt(table, receipt._replace(checksum=_milliseconds(now)))
        return receipt

    def _has_taken(self, table: str) -> bool:
        """Refuses a table that discarded state may have released, as it would get fresh noise."""
        earlier = self._store.receipt(table)
        if earlier and earlier.checksum <= self._book.released_before_at:
            raise InputError(
                "this table was sent before the node started over, and releasing it twice tells "
                "more about its rows; to do so anyway, send it to /rows?again=1"
            )
        return earlier is not None

    # Gossip

    def tick(self, now: float) -> list[Call]:
        with self._step(now):
            self._unchecked_rounds -= 1
            if self._unchecked_rounds <= 0:
                self._end_check()
            calls = self.site.tick(now)
            self._settle(now, sending=bool(calls))
        return calls

    def receive(self, peer: str, data: bytes, now: float) -> bytes | None:
        with self._step(now):
            answer = self.site.receive(peer, data, now)
            self._settle(now, sending=answer is not None)
        return answer

    def compare_stamps(self, peer: str, stamp: int, own_stamp: int, now: float) -> None:
        """Remember a peer's stamp, and check the one of this site that it remembers."""
        with self._step(now):
            if stamp > self._book.peer_stamps.get(peer, 0):
                self._book.peer_stamps = {**self._book.peer_stamps, peer: stamp}
            if own_stamp in self._forgotten and not self._skips:
                self._recover(peer, now)
            self._end_check()

    def set_peers(self, peers: Iterable[str]) -> None:
        self._setup = replace(self._setup, peers=tuple(peers))
        self.site.set_peers(self._setup.peers or ())

    def set_roster(self, roster: Iterable[str], now: float) -> None:
        members = tuple(roster)
        peers = tuple(peer for peer in self._setup.peers or () if peer in members)
        self._setup = replace(self._setup, roster=members, peers=peers)
        with self._step(now):
            self.site.set_roster(members, now)

    def take_job(self) -> Job | None:
        self._job = self.site.take_job()
        return self._job

    def finish(self, job: Job, result: Any, now: float) -> None:
        with self._step(now):
            if job is self._job:  # Otherwise the site that gave it out is gone.
                self.site.finish(job, result, now)

    # Committing

    @contextmanager
    def _step(self, now: float) -> Iterator[None]:
        skips = self._skips
        try:
            with self._store.transaction():
                yield
                self._settle(now)
                self._store.put_records(self.site.take_changes())
                book = msgspec.json.encode(self._book)
                if book != self._stored_book:
                    self._store.put_logbook(book)
        except BadMessage:
            raise  # Nothing was taken from it, and nothing was written.
        except Exception:
            self._skips = skips
            self.reload(now)
            raise
        self._stored_book = book
        self._publish()

    def _settle(self, now: float, *, sending: bool = False) -> None:
        """Record the site's events."""
        for name in self._store.drop_damaged():
            reason = f"{name} was damaged and is dropped; a digest or model is fetched again"
            self._note_gap("state", reason, now)
        for event in self.site.take_events():
            match event:
                case Released() if len(event.cells):
                    self._store.put_release(encode_release(event, self._charter))
                    self._book.note_release(_milliseconds(now))
                case Summed():
                    self._store.put_release(encode_pass(event, self._charter))
                    self._book.note_release(_milliseconds(now))
                case ModelChanged():
                    self._remember(event, now)
        if sending and self._book.stamp_is_stale:
            self._renew_stamp(now)

    def _remember(self, changed: ModelChanged, now: float) -> None:
        self._history = extended(self._history, changed, now, self._keep_epochs)
        last = self._history[-1]
        self._store.put_snapshot(last.epoch, msgspec.json.encode(last), self._keep_epochs)

    def _renew_stamp(self, now: float) -> None:
        self._book.stamp = max(self._book.stamp + 1, self._forgotten.stop, _milliseconds(now))
        self._book.stamp_is_stale = False

    # Losing state

    def _end_check(self) -> None:
        self._unchecked_rounds, self.site.may_release = 0, True

    def _recover(self, witness: str, now: float) -> None:
        """Make sure that no row which the forgotten releases may hold is read again."""
        reason = (
            f"{witness} has heard of a release that this site does not remember, so its state was "
            f"lost or restored from a backup; {self._discard_site(now):,} unreleased rows were "
            "dropped, and sources resume at their end"
        )
        self._note_gap("state", reason, now)
        for source in {*self._sources, *self._store.positions()}:
            self._store.put_position(source, AT_END)
        self._skips += 1
        self._renew_stamp(now)

    def _discard_site(self, now: float) -> int:
        """Begin a new incarnation with nothing in it. Returns how many rows were waiting."""
        ledger = self.site.ledger
        self._book.received_before += ledger.received
        self._book.released_before += ledger.released
        self._book.released_before_at = self._book.released_at
        self._store.clear_records()
        self._job = None
        self.site = self._build(self._charter, None, now)
        return ledger.waiting

    def _note_gap(self, source: str, reason: str, now: float) -> None:
        log.warning("gap in %s: %s", source, reason)
        self._book.add_gap(Gap(now, source, reason))

    # Reading

    def reload(self, now: float) -> None:
        """Forget all that is not on disk."""
        self._stored_book = self._store.logbook()
        if self._stored_book is None:
            self._book = Logbook(site=self._setup.name, charter=self._charter)
        else:
            self._book = read_logbook(self._stored_book, self._store.path)
        self._history = tuple(msgspec.json.decode(s, type=Snapshot) for s in self._store.history())
        self._job = None
        try:
            self.site = self._build(self._book.charter, self._store.records(SHARED_RECORDS), now)
        except BadMessage as error:
            raise damaged(self._store.path, error) from None

    def _build(self, charter: Charter, records: dict[str, bytes] | None, now: float) -> Site:
        setup = replace(self._setup, terms=charter.terms(), incarnation=_milliseconds(now))
        # Only a first life has a backlog: an earlier one may have released the last epoch.
        if records is not None and charter.time and charter.epoch_seconds > 2 * BACKLOG_SECONDS:
            setup = replace(setup, backlog_seconds=BACKLOG_SECONDS)
        site = PROTOCOLS[charter.protocol](setup, now, records or None)
        site.may_release = not self._unchecked_rounds
        return site

    def _publish(self) -> None:
        site, book, ledger = self.site, self._book, self.site.ledger
        received = ledger.received + book.received_before
        released = ledger.released + book.released_before
        expired = received - released - ledger.waiting
        if (basis := (site.model_hash, released)) != self._backing_basis:  # Too dear for each step.
            self._backing, self._backing_basis = Backing.of(site), basis
        self.state = State(
            model=site.model,
            model_hash=site.model_hash,
            model_epoch=site.model_epoch,
            backing=self._backing,
            history=self._history,
            rows=RowCounts(
                received,
                released,
                ledger.waiting,
                expired,
                book.skipped,
                book.too_old,
                book.from_future,
            ),
            gaps=book.gaps,
            epoch=site.epoch,
            deadline=site.deadline,
            checked=site.may_release,
            stamp=book.stamp,
            peer_stamps=book.peer_stamps,
            skips=self._skips,
            writes=self._store.writes,
        )


def _milliseconds(now: float) -> int:
    return int(now * 1000)
