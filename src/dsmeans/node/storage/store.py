"""A site's state in SQLite. It holds cells and positions, never the stream."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dsmeans.errors import InputError

SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"DSMN")

SCHEMA = f"""
BEGIN;
CREATE TABLE logbook (id INTEGER PRIMARY KEY CHECK (id = 1), value BLOB NOT NULL);
CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE positions (source TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE releases (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE history (epoch INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE receipts (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    checksum INTEGER NOT NULL,
    rows INTEGER NOT NULL,
    skipped INTEGER NOT NULL
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

# A client retries within minutes. This covers a day at one request a second, in about 10 MB.
MAX_RECEIPTS = 100_000
# The write-ahead log is cut back to this after a burst.
LOG_BYTES = 8 << 20


class StorageError(OSError):
    """A transaction failed, as on a full disk. Nothing of it may be taken as stored."""


class Receipt(NamedTuple):
    """What was acknowledged for an idempotency key."""

    checksum: int
    rows: int
    skipped: int


class Store:
    """Used from one thread at a time. Every write belongs inside `transaction`."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self.writes = 0  # Transactions that changed something.
        if not read_only:
            path.touch(mode=0o600)  # Cells that wait under the floor may be single rows.
        try:
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            self._prepare(read_only)
        except sqlite3.Error as error:
            raise InputError(f"cannot use {path}: {error}") from None

    def _prepare(self, read_only: bool) -> None:
        is_new = not self._db.execute("SELECT 1 FROM sqlite_schema").fetchone()
        if is_new and not read_only:
            self._db.executescript(SCHEMA)
        if self._pragma("application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is not the state of a dsmeans node")
        if (version := self._pragma("user_version")) != SCHEMA_VERSION:
            raise InputError(
                f"{self.path} has schema version {version}; this release reads {SCHEMA_VERSION}"
            )
        if not read_only:
            self._pragma("journal_mode = WAL")
            self._pragma("synchronous = FULL")  # A commit must outlive a power cut too.
            self._pragma("fullfsync = ON")
            self._pragma("secure_delete = ON")
            self._pragma(f"journal_size_limit = {LOG_BYTES}")

    def _pragma(self, text: str) -> object:
        return (self._db.execute(f"PRAGMA {text}").fetchone() or [None])[0]

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        changes = self._db.total_changes
        try:
            self._db.execute("BEGIN")
            with self._db:  # Commits, or rolls back.
                yield
        except sqlite3.Error as error:
            raise StorageError(f"cannot write to {self.path}: {error}") from None
        self.writes += self._db.total_changes > changes

    def logbook(self) -> bytes | None:
        return self._value("SELECT value FROM logbook")

    def put_logbook(self, value: bytes) -> None:
        self._db.execute("REPLACE INTO logbook VALUES (1, ?)", [value])

    def records(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT key, value FROM records"))

    def put_records(self, changes: Mapping[str, bytes | None]) -> None:
        for key, value in changes.items():
            if value is None:
                self._db.execute("DELETE FROM records WHERE key = ?", [key])
            else:
                self._db.execute("REPLACE INTO records VALUES (?, ?)", [key, value])

    def clear_records(self) -> None:
        self._db.execute("DELETE FROM records")

    def positions(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT source, value FROM positions"))

    def put_position(self, source: str, value: bytes) -> None:
        self._db.execute("REPLACE INTO positions VALUES (?, ?)", [source, value])

    def rename_position(self, old: str, new: str) -> None:
        self._db.execute("UPDATE positions SET source = ? WHERE source = ?", [new, old])

    def receipt(self, key: str) -> Receipt | None:
        query = "SELECT checksum, rows, skipped FROM receipts WHERE key = ?"
        found = self._db.execute(query, [key]).fetchone()
        return Receipt(*found) if found else None

    def put_receipt(self, key: str, receipt: Receipt) -> None:
        added = self._db.execute("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?)", [key, *receipt])
        self._db.execute("DELETE FROM receipts WHERE id <= ? - ?", [added.lastrowid, MAX_RECEIPTS])

    def releases(self) -> Iterator[bytes]:
        return (value for (value,) in self._db.execute("SELECT value FROM releases ORDER BY id"))

    def put_release(self, value: bytes, keep: int) -> None:
        added = self._db.execute("INSERT INTO releases VALUES (NULL, ?)", [value])
        self._db.execute("DELETE FROM releases WHERE id <= ? - ?", [added.lastrowid, keep])

    def history(self) -> list[bytes]:
        return [value for (value,) in self._db.execute("SELECT value FROM history ORDER BY epoch")]

    def put_snapshot(self, epoch: int, value: bytes, keep: int) -> None:
        self._db.execute("REPLACE INTO history VALUES (?, ?)", [epoch, value])
        self._db.execute("DELETE FROM history WHERE epoch <= ?", [epoch - keep])

    def clear_history(self) -> None:
        self._db.execute("DELETE FROM history")

    def _value(self, query: str) -> bytes | None:
        return (self._db.execute(query).fetchone() or [None])[0]
