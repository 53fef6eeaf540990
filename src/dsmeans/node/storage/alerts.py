"""Alerts: what a layer above the node finds, told once, with an id and a time that last.

An alert is committed first, then appended to a file for a SIEM, then marked as appended. So a crash
at any point loses none and repeats none.
"""

import logging
import os
import re
import sqlite3
import threading
import uuid
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from dsmeans.errors import InputError
from dsmeans.node.storage.history import History
from dsmeans.node.storage.store import StorageError
from dsmeans.node.view import Alert, AlertStatus, Notice

log = logging.getLogger("dsmeans")

ECS_VERSION = "8.11.0"
SCHEMA_VERSION = 1
SCHEMA = f"""
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS alerts (
    sequence INTEGER PRIMARY KEY,
    events_before INTEGER NOT NULL,  -- The clusters' events until then, which share its numbers.
    value BLOB NOT NULL,
    line BLOB                        -- For the SIEM's file. Null once it is there.
);
CREATE INDEX IF NOT EXISTS unwritten ON alerts (sequence) WHERE line IS NOT NULL;
CREATE TABLE IF NOT EXISTS subjects (name TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = {SCHEMA_VERSION};
"""
# The status is a glance. `/events` has them all.
_LATEST = 5


class _Subject(msgspec.Struct, frozen=True):
    id: str
    facts: frozenset[str]  # All that has been told of it.
    absent_since: float | None = None


class AlertLog:
    """Safe to use from any thread."""

    def __init__(
        self, path: Path, outlet: Path, history: Callable[[], History], memory_seconds: float
    ) -> None:
        """A subject that is absent for `memory_seconds` is new when it returns."""
        self._path, self._outlet = path, outlet
        self._history, self._memory_seconds = history, memory_seconds
        self._lock = threading.Lock()
        path.touch(mode=0o600)
        try:
            _append_once(outlet, b"")
        except OSError as error:
            raise InputError(f"cannot write alerts to {outlet}: {error.strerror}") from None
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > SCHEMA_VERSION:
                raise InputError(f"{path} was written by a later release")
            self._db.executescript(SCHEMA)
            self.status = self._status()
        except sqlite3.Error as error:
            raise InputError(
                f"cannot use {path}: {error}. Without that file, the node alerts anew"
            ) from None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def update(self, notices: Sequence[Notice], epoch: int, now: float) -> None:
        """Take all that holds now, and raise an alert for what is news."""
        with self._transaction():
            before = self._subjects()
            after = {
                name: msgspec.structs.replace(subject, absent_since=since)
                for name, subject in before.items()
                if now - (since := subject.absent_since or now) < self._memory_seconds
            }
            raised = []
            for notice in notices:
                known = after.get(notice.subject)
                subject = known or _Subject(str(uuid.uuid4()), frozenset())
                after[notice.subject] = _Subject(subject.id, subject.facts | notice.facts)
                if known is None or not notice.facts <= known.facts:
                    raised.append(self._add(notice, subject.id, known is None, epoch, now))
            self._store_subjects(before, after)
        for alert in raised:
            log.warning("alert %s: %s", alert.id, alert.message)
        with self._transaction():
            self.status = self._status()
            unwritten = "SELECT line FROM alerts WHERE line IS NOT NULL ORDER BY sequence"
            if lines := b"".join(line for (line,) in self._db.execute(unwritten)):
                _append_once(self._outlet, lines)
                self._db.execute("UPDATE alerts SET line = NULL WHERE line IS NOT NULL")

    def among(self, events: Callable[[], list[dict[str, Any]]], after: int) -> list[dict[str, Any]]:
        """The clusters' events and the alerts under one numbering, those above `after`."""
        with self._lock:
            merged = events()
            places = [
                at for (at,) in self._db.execute("SELECT events_before FROM alerts ORDER BY 1")
            ]
            for event in merged:
                event["number"] += bisect_left(places, event["number"])
            later = "SELECT value FROM alerts WHERE sequence + events_before > ?"
            rows = self._db.execute(later, [min(max(after, 0), 2**62)])
            merged += [msgspec.json.decode(value) for (value,) in rows]
        return sorted((e for e in merged if e["number"] > after), key=lambda e: e["number"])

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._lock, self._db:
                yield
        except sqlite3.Error as error:
            raise StorageError(f"cannot write to {self._path}: {error}") from None

    def _add(self, notice: Notice, subject_id: str, is_new: bool, epoch: int, now: float) -> Alert:
        last = "SELECT sequence, events_before FROM alerts ORDER BY sequence DESC LIMIT 1"
        sequence, events_before = self._db.execute(last).fetchone() or (0, 0)
        for snapshot in self._history()[-1:]:
            events_before = max(events_before, snapshot.events_before + len(snapshot.events))
        alert = Alert(
            number=sequence + 1 + events_before,
            epoch=epoch,
            kind=notice.kind,
            id=str(uuid.uuid4()),
            time=now,
            change="new" if is_new else "changed",
            subject=notice.subject,
            subject_id=subject_id,
            message=notice.message,
            details=notice.details,
        )
        row = sequence + 1, events_before, msgspec.json.encode(alert), _ecs_line(alert, notice)
        self._db.execute("INSERT INTO alerts VALUES (?, ?, ?, ?)", row)
        return alert

    def _subjects(self) -> dict[str, _Subject]:
        rows = self._db.execute("SELECT name, value FROM subjects")
        return {name: msgspec.json.decode(value, type=_Subject) for name, value in rows}

    def _store_subjects(self, before: dict[str, _Subject], after: dict[str, _Subject]) -> None:
        gone = [(name,) for name in before.keys() - after.keys()]
        changed = [(n, msgspec.json.encode(s)) for n, s in after.items() if s != before.get(n)]
        self._db.executemany("DELETE FROM subjects WHERE name = ?", gone)
        self._db.executemany("REPLACE INTO subjects VALUES (?, ?)", changed)

    def _status(self) -> AlertStatus:
        last = "SELECT sequence, value FROM alerts ORDER BY sequence DESC LIMIT ?"
        rows = self._db.execute(last, [_LATEST]).fetchall()
        return AlertStatus(
            raised=rows[0][0] if rows else 0,
            open=sum(subject.absent_since is None for subject in self._subjects().values()),
            latest=tuple(msgspec.json.decode(value, type=Alert) for _, value in rows[::-1]),
        )


def _ecs_line(alert: Alert, notice: Notice) -> bytes:
    """With the field names of the Elastic Common Schema."""
    event = {
        "kind": "alert",
        "id": alert.id,
        "sequence": alert.number,
        "action": f"{alert.kind}-{alert.change}",
        "module": "dsmeans",
    }
    record = {
        "@timestamp": datetime.fromtimestamp(alert.time, UTC),
        "ecs": {"version": ECS_VERSION},
        "message": alert.message,
        **notice.ecs,
        "event": event | notice.ecs.get("event", {}),
        "labels": {"subject_id": alert.subject_id},
    }
    return msgspec.json.encode(record) + b"\n"


def _append_once(path: Path, lines: bytes) -> None:
    """Append what the file does not end in already. It is opened anew, so it may be rotated."""
    # A collector runs as another user, and is let in by the file's group.
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o640)) as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(lines), 0))
        tail = file.read()
        starts = [0, *(found.end() for found in re.finditer(b"\n", tail))]
        done = next((len(tail) - at for at in starts if lines.startswith(tail[at:])), None)
        file.write(b"\n" + lines if done is None else lines[done:])
        file.flush()
        os.fsync(file.fileno())
