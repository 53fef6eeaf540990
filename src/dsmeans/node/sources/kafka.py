"""Rows from every partition of a Kafka topic. Offsets live beside the cells, not in Kafka.

Kafka orders messages only within a partition. So a CSV header governs its own partition, and
those without one only for as long as the whole topic has shown one order of columns.
"""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from dsmeans.errors import InputError
from dsmeans.node.config.folder import KafkaSettings
from dsmeans.node.sources.kafka_messages import UNREADABLE, is_json, lines_of, opening_header, words
from dsmeans.node.sources.lines import LineParser
from dsmeans.node.sources.source import AT_END, Rows, Step, Steps
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.node.sources.kafka_client import Message, Topic

# How soon a new partition, a broker that is gone or a topic that was made again is noticed.
REFRESH_SECONDS = 15.0


class Witness(NamedTuple):
    """The last message read, by which a partition is known again: its name and offsets recur."""

    offset: int
    time_ms: int
    checksum: int

    @classmethod
    def of(cls, message: "Message") -> "Witness":
        return cls(message.offset, message.time_ms, zlib.crc32(message.value))


class Position(msgspec.Struct):
    offsets: dict[int, int] = {}  # For each partition, the next to read.
    witnesses: dict[int, Witness] = {}
    headers: dict[int, bytes] = {}  # Of the partitions that have had one of their own.
    header: bytes = b""  # The topic's first.
    by_position: bool = False  # Rows were read with no header, in the consortium's order.
    mixed: bool = False  # More than one order of columns has been seen.


class KafkaTopic:
    can_replay = True

    def __init__(
        self, settings: KafkaSettings, columns: Sequence[str], make_parser: Callable[[], LineParser]
    ) -> None:
        if find_spec("confluent_kafka") is None:
            raise InputError("Kafka needs an extra: pip install 'dsmeans[kafka]'")
        self.name = f"kafka {settings.topic}"
        self._settings, self._columns = settings, columns
        self._make_parser = make_parser

    def steps(self, position: bytes | None) -> Steps:
        from dsmeans.node.sources.kafka_client import connect

        with connect(self._settings) as topic:
            yield from _Reader(topic, self._columns, self._make_parser()).steps(position)


class _Reader:
    """One run through the topic, until an error ends it."""

    def __init__(self, topic: "Topic", columns: Sequence[str], parser: LineParser) -> None:
        self._topic, self._columns, self._parser = topic, columns, parser
        self._at = Position()
        self._is_holding = False  # While the parser holds lines back, the stored place stays.
        self._has_sought_header = False
        self._is_csv = True

    def steps(self, stored: bytes | None) -> Steps:
        if stored == AT_END:
            ends = {p: self._topic.bounds(p)[1] for p in self._topic.partitions()}
            self._at.offsets = ends
            yield self._step(gap=f"passed on to offsets {ends}")
        elif stored:
            self._at = msgspec.json.decode(stored, type=Position)
        self._parser.begin(b"")
        assigned: set[int] = set()
        earlier: dict[int, Witness] = {}
        refresh_at = 0.0
        while True:
            if time.monotonic() >= refresh_at:
                yield from self._check(earlier)
                yield from self._assign(added := self._topic.partitions() - assigned)
                assigned, earlier = assigned | added, dict(self._at.witnesses)
                refresh_at = time.monotonic() + REFRESH_SECONDS
            polled = self._topic.poll()
            for partition, messages in polled.items():
                yield from self._take(partition, messages)
            if not polled:
                rows = self._parse(b"")
                yield None if rows is None else self._step(rows)

    # Whether the topic is still the same

    def _assign(self, partitions: set[int]) -> Iterator[Step]:
        at = self._at
        known = {p: witness for p, witness in at.witnesses.items() if p in partitions}
        changed = self._changed(known)
        for partition in sorted(partitions):
            first, end = self._topic.bounds(partition)
            stored = at.offsets.get(partition, first)
            # Never backwards: after a log was cut short, what lies before its end has been counted.
            start, gap = min(max(stored, first), end), None
            if start != stored:
                gap = f"partition {partition} no longer holds offset {stored}; resumed at {start}"
            if partition in changed:
                oldest = self._topic.look_up({partition: first}).get(partition)
                if oldest is None or oldest.time_ms > known[partition].time_ms:
                    start = first  # All of it was written after the last that was read.
                    at.headers.pop(partition, None)
                    at.header, at.by_position, at.mixed = b"", False, False
                gap = _changed_note(partition, f"resumed at offset {start}, of {first} to {end}")
            if gap:
                at.witnesses.pop(partition, None)
            at.offsets[partition] = start
            self._topic.assign(partition, start)
            if gap:
                yield self._step(gap=gap)

    def _check(self, earlier: dict[int, Witness]) -> Iterator[Step]:
        """The client reads on through a topic that was made again, at the old one's offsets."""
        for partition in self._changed(earlier):
            if self._at.witnesses.get(partition) == earlier[partition]:
                raise InputError(_changed_note(partition, "looking for where to resume"))
            unread = f"messages before offset {self._at.offsets[partition]} may be unread"
            yield self._step(gap=_changed_note(partition, unread))

    def _changed(self, witnesses: dict[int, Witness]) -> set[int]:
        """Retention and compaction remove messages too, which is no change."""
        found = self._topic.look_up({p: witness.offset for p, witness in witnesses.items()})
        changed = set()
        for partition, witness in witnesses.items():
            if (message := found.get(partition)) is None:
                is_same = self._topic.bounds(partition)[1] > witness.offset
            else:
                is_same = message.offset > witness.offset or Witness.of(message) == witness
            if not is_same:
                changed.add(partition)
        return changed

    # Messages to rows

    def _take(self, partition: int, messages: list["Message"]) -> Iterator[Step]:
        at = self._at
        texts = [text for message in messages if (text := lines_of(message.value)) is not None]
        left_out = {UNREADABLE: len(messages) - len(texts)}
        if first := next(filter(bytes.strip, texts), b""):
            if is_json(first):
                self._begin(b"", is_csv=False)
            elif partition in at.headers or opening_header(first, self._columns):
                self._begin(at.headers.get(partition, b""), is_csv=True)
            else:
                yield from self._seek_header()
                if at.mixed:
                    own = (i for i, text in enumerate(texts) if opening_header(text, self._columns))
                    left_out[_UNGOVERNED] = next(own, len(texts))
                    texts = texts[left_out[_UNGOVERNED] :]
                if at.header or self._is_csv:  # Otherwise this is a bad line among JSON.
                    self._begin(b"" if at.mixed else at.header, is_csv=True)
                    at.by_position |= not at.header
        rows = self._parse(lines := b"".join(texts))
        gap = None
        if (latest := self._parser.header) and latest.rstrip() in lines:
            at.headers[partition], gap = latest, self._note_header(latest)
        at.offsets[partition] = messages[-1].offset + 1
        at.witnesses[partition] = Witness.of(messages[-1])
        if any(left_out.values()):
            rows = _with_skipped(rows, left_out, partition)
        if rows is not None or gap or not self._is_holding:
            yield self._step(rows, gap)

    def _begin(self, header: bytes, *, is_csv: bool) -> None:
        if (header, is_csv) != (self._parser.header, self._is_csv):
            self._parser.begin(header)
            self._is_csv = is_csv

    def _seek_header(self) -> Iterator[Step]:
        """A header that was sent before these rows may not have been delivered yet."""
        if not self._has_sought_header:
            self._has_sought_header = True
            firsts = {p: self._topic.bounds(p)[0] for p in self._topic.partitions()}
            for message in self._topic.look_up(firsts).values():
                header = opening_header(lines_of(message.value) or b"", self._columns)
                if header and (gap := self._note_header(header)):
                    yield self._step(gap=gap)

    def _note_header(self, header: bytes) -> str | None:
        """Returns a gap if the header casts doubt on rows that were read without one."""
        at = self._at
        before = at.header or (",".join(self._columns).encode() if at.by_position else header)
        differs = words(header) != words(before)
        doubted = differs and not at.header
        at.header, at.mixed = at.header or header, at.mixed or differs
        return _READ_BY_POSITION if doubted else None

    def _parse(self, lines: bytes) -> Rows | None:
        rows = self._parser.parse(lines, time.time())
        self._is_holding = rows is None and (self._is_holding or bool(lines))
        return rows

    def _step(self, rows: Rows | None = None, gap: str | None = None) -> Step:
        return Step(rows, None if self._is_holding else msgspec.json.encode(self._at), gap)


_UNGOVERNED = (
    "have no header before them, and the topic's headers differ; send a header to each partition"
)
_READ_BY_POSITION = (
    "a header has other columns than the consortium's, in whose order earlier rows with no header"
    " were read; send a header to each partition first"
)


def _changed_note(partition: int, outcome: str) -> str:
    return (
        f"partition {partition} no longer holds the last message read, so the topic was made again"
        f" or cut short; {outcome}"
    )


def _with_skipped(rows: Rows | None, left_out: dict[str, int], partition: int) -> Rows:
    rows = rows or Rows(np.empty((0, 0)))
    notes = [
        f"{counted(n, 'message')} of partition {partition} that {why}"
        for why, n in left_out.items()
        if n
    ]
    note = "; ".join(filter(None, [*notes, rows.skipped_note]))
    return replace(rows, skipped=rows.skipped + sum(left_out.values()), skipped_note=note)
