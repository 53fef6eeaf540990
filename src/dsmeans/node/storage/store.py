"""A site's state in SQLite. It holds cells and positions, never the stream.

SQLite checks its pages' structure but not their content, so each value has a checksum beside it.
"""

import logging
import sqlite3
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from dsmeans.errors import InputError
from dsmeans.node.storage.archive import read_archives, write_archive

log = logging.getLogger("dsmeans")

SCHEMA_VERSION = 2
APPLICATION_ID = int.from_bytes(b"DSMN")

# The tables of values, and the column that is each one's key.
_KEYS = {
    "logbook": "id",
    "records": "key",
    "positions": "source",
    "releases": "id",
    "history": "epoch",
}

# Each script leads from the version at its index to the next. A new file takes them all.
MIGRATIONS = (
    f"""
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
    """,
    "".join(
        f"ALTER TABLE {table} ADD COLUMN crc INTEGER; UPDATE {table} SET crc = crc({key}, value);"
        for table, key in _KEYS.items()
    ),
)

# A client retries within minutes. This covers a day at one request a second, in about 30 MB.
# A request leaves three at most: one for its idempotency key, and two for its table.
MAX_RECEIPTS = 300_000
# The write-ahead log is cut back to this after a burst.
LOG_BYTES = 8 << 20
# Releases move to an archive when they take this much, so the database stays small.
ARCHIVE_BYTES = 4 << 20


class StorageError(OSError):
    """A transaction failed, as on a full disk. Nothing of it may be taken as stored."""


class Receipt(NamedTuple):
    """What was acknowledged for an idempotency key."""

    checksum: int
    rows: int
    skipped: int


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged ({cause}); restore it from a backup, or move it and its -wal file"
        " away to begin afresh. Peers then tell the site of what it has released"
    )


class Store:
    """Used from one thread at a time. Every write belongs inside `transaction`."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self.writes = 0  # Transactions that changed something.
        self._archives = path.with_name("audit")
        self._has_new_release = False
        self._left_out: set[tuple[str, str | int]] = set()
        if not read_only:
            path.touch(mode=0o600)  # Cells that wait under the floor may be single rows.
        with self._reading():
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            self._prepare(read_only)
        if not read_only:
            self.positions()  # Checked now, and not when a source first asks.

    def _prepare(self, read_only: bool) -> None:
        is_new = not self._value("SELECT 1 FROM sqlite_master")
        if not is_new and self._pragma("application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is not the state of a dsmeans node")
        if (version := self._pragma("user_version")) > SCHEMA_VERSION:
            raise InputError(
                f"{self.path} has schema version {version}; this release reads up to"
                f" {SCHEMA_VERSION}, so upgrade dsmeans"
            )
        if not read_only:
            if (verdict := self._pragma("integrity_check(1)")) != "ok":
                raise damaged(self.path, verdict.splitlines()[-1])
            self._pragma("journal_mode = WAL")
            self._pragma("synchronous = FULL")  # A commit must outlive a power cut too.
            self._pragma("fullfsync = ON")
            self._pragma("secure_delete = ON")
            self._pragma(f"journal_size_limit = {LOG_BYTES}")
        elif version < SCHEMA_VERSION:  # An older node may be running on it, so migrate a copy.
            with closing(self._db) as original:
                self._db = sqlite3.connect(":memory:", isolation_level=None)
                original.backup(self._db)
        if steps := "".join(MIGRATIONS[version:]):
            self._db.create_function("crc", 2, _crc)
            self._db.executescript(f"BEGIN; {steps} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")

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
        if self._has_new_release:  # Only now: an archive must hold nothing that was rolled back.
            self._has_new_release = False
            self._archive_releases()

    def logbook(self) -> bytes | None:
        return self._checked("logbook").get(1)

    def put_logbook(self, value: bytes) -> None:
        self._put("logbook", 1, value)

    def records(self, replaceable: tuple[str, ...] = ()) -> dict[str, bytes]:
        """A damaged record is an error, unless its key starts as one of `replaceable` does."""
        return self._checked("records", replaceable)

    def put_records(self, changes: Mapping[str, bytes | None]) -> None:
        for key, value in changes.items():
            if value is None:
                self._db.execute("DELETE FROM records WHERE key = ?", [key])
            else:
                self._put("records", key, value)

    def clear_records(self) -> None:
        self._db.execute("DELETE FROM records")

    def drop_damaged(self) -> list[str]:
        """Delete the values that reads have left out, and name them."""
        dropped, self._left_out = sorted(self._left_out), set()
        for table, key in dropped:
            self._db.execute(f"DELETE FROM {table} WHERE {_KEYS[table]} = ?", [key])
        return [f"{key} in {table}" for table, key in dropped]

    def positions(self) -> dict[str, bytes]:
        return self._checked("positions")

    def put_position(self, source: str, value: bytes) -> None:
        self._put("positions", source, value)

    def rename_position(self, old: str, new: str) -> None:
        self.put_position(new, self.positions()[old])
        self._db.execute("DELETE FROM positions WHERE source = ?", [old])

    def receipt(self, key: str) -> Receipt | None:
        query = "SELECT checksum, rows, skipped FROM receipts WHERE key = ?"
        found = self._db.execute(query, [key]).fetchone()
        return Receipt(*found) if found else None

    def put_receipt(self, key: str, receipt: Receipt) -> None:
        added = self._db.execute("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?)", [key, *receipt])
        self._db.execute("DELETE FROM receipts WHERE id <= ? - ?", [added.lastrowid, MAX_RECEIPTS])

    def releases(self) -> Iterator[bytes]:
        """Every release, oldest first, the archived ones included."""
        # The table is read first: a running node may move its rows to an archive at any time.
        latest, seen = self._rows("releases"), set()
        for number, value, crc in chain(read_archives(self._archives), latest):
            if crc != _crc(number, value):
                warnings.warn(f"the audit's entry {number} is damaged, and left out", stacklevel=2)
            elif (number, crc) not in seen:  # A crash or a backup can leave one in both places.
                seen.add((number, crc))
                yield value

    def put_release(self, value: bytes) -> None:
        self._put("releases", (self._value("SELECT max(id) FROM releases") or 0) + 1, value)
        self._has_new_release = True

    def _archive_releases(self) -> None:
        """The latest stays in the table, to number the next. After a failure all of them do."""
        try:
            if (self._value("SELECT sum(length(value)) FROM releases") or 0) < ARCHIVE_BYTES:
                return
            if older := self._rows("releases")[:-1]:
                write_archive(self._archives, older)
                self._db.execute("DELETE FROM releases WHERE id <= ?", [older[-1][0]])
        except (OSError, InputError, sqlite3.Error) as error:
            log.warning("cannot archive the audit in %s: %s", self._archives, error)

    def history(self) -> list[bytes]:
        return list(self._checked("history", replaceable=("",)).values())

    def put_snapshot(self, epoch: int, value: bytes, keep: int) -> None:
        self._put("history", epoch, value)
        self._db.execute("DELETE FROM history WHERE epoch <= ?", [epoch - keep])

    def clear_history(self) -> None:
        self._db.execute("DELETE FROM history")

    def _put(self, table: str, key: str | int, value: bytes) -> None:
        self._db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", [key, value, _crc(key, value)])

    def _checked(self, table: str, replaceable: tuple[str, ...] = ()) -> dict[Any, bytes]:
        values = {}
        for key, value, crc in self._rows(table):
            if crc == _crc(key, value):
                values[key] = value
            elif str(key).startswith(replaceable):
                self._left_out.add((table, key))
            else:
                raise damaged(self.path, f"{key!r} in {table} fails its checksum")
        return values

    def _rows(self, table: str) -> Sequence[Any]:
        query = f"SELECT {_KEYS[table]}, CAST(value AS BLOB), crc FROM {table} ORDER BY 1"
        with self._reading():
            return self._db.execute(query).fetchall()

    def _pragma(self, text: str) -> Any:
        return self._value(f"PRAGMA {text}")

    def _value(self, query: str) -> Any:
        return (self._db.execute(query).fetchone() or [None])[0]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise InputError(f"cannot use {self.path}: {error}") from None
        except sqlite3.Error as error:
            raise damaged(self.path, error) from None


def _crc(key: str | int, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(str(key).encode()))
