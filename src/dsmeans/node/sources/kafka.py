"""Rows from every partition of a Kafka topic. Offsets live beside the cells, not in Kafka."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import msgspec

from dsmeans.errors import InputError
from dsmeans.node.config.folder import KafkaSettings
from dsmeans.node.sources.lines import BLOCK_BYTES, LineParser
from dsmeans.node.sources.source import AT_END, Step, Steps

if TYPE_CHECKING:
    from confluent_kafka import Consumer

REQUEST_SECONDS = 5.0
POLL_SECONDS = 0.1
# How soon a new partition, or a broker that is gone, is noticed.
REFRESH_SECONDS = 15.0
MESSAGES_PER_POLL = 1_000

# Exactly-once counting rests on these, so a site's own options cannot change them.
FIXED_OPTIONS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": False,
    "auto.offset.reset": "error",
}

Offsets = dict[int, int]  # Partition -> the next offset to read.


class Position(msgspec.Struct):
    offsets: Offsets = {}
    # A CSV header may be sent only once, and the order of the columns must outlive a restart.
    header: bytes = b""


class KafkaTopic:
    can_replay = True

    def __init__(
        self, settings: KafkaSettings, columns: Sequence[str], make_parser: Callable[[], LineParser]
    ) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise InputError("Kafka needs an extra: pip install 'dsmeans[kafka]'") from None
        self.name = f"kafka {settings.topic}"
        self._kafka = confluent_kafka
        self._settings, self._columns = settings, columns
        self._make_parser = make_parser

    def steps(self, position: bytes | None) -> Steps:
        options = {
            "group.id": "dsmeans",  # The client demands one, but no group is ever joined.
            "queued.max.messages.kbytes": 4 * BLOCK_BYTES // 1024,
            **self._settings.options,
            **FIXED_OPTIONS,
            "bootstrap.servers": self._settings.servers,
            "logger": logging.getLogger("librdkafka"),
        }
        try:
            with closing(self._kafka.Consumer(options)) as consumer:
                yield from self._consume(consumer, position)
        except self._kafka.KafkaException as error:
            raise InputError(f"{self._settings.servers}: {error.args[0].str()}") from None

    def _consume(self, consumer: "Consumer", position: bytes | None) -> Steps:
        if position == AT_END:
            at = Position({p: self._bounds(consumer, p)[1] for p in self._partitions(consumer)})
            yield Step(position=msgspec.json.encode(at), gap=f"passed on to offsets {at.offsets}")
        else:
            at = msgspec.json.decode(position or b"{}", type=Position)
        parser = self._make_parser()
        parser.begin(at.header)
        assigned: set[int] = set()
        refresh_at = 0.0
        while True:
            if time.monotonic() >= refresh_at:
                for partition in self._partitions(consumer) - assigned:
                    if gap := self._assign(consumer, partition, at.offsets):
                        yield Step(gap=gap)
                    assigned.add(partition)
                refresh_at = time.monotonic() + REFRESH_SECONDS
            lines = self._poll(consumer, at.offsets)
            at.header = at.header or self._header_of(lines)
            rows = parser.parse(lines, time.time())
            if rows is not None:
                yield Step(rows, msgspec.json.encode(at))
            elif not lines:
                yield None

    def _header_of(self, lines: bytes) -> bytes:
        """The first line, if it is a CSV header. A row must never be stored."""
        first = lines[: lines.find(b"\n") + 1]
        text = first.decode(errors="replace").casefold()
        names_all = all(name.casefold() in text for name in self._columns)
        return first if names_all and "{" not in text else b""

    def _partitions(self, consumer: "Consumer") -> set[int]:
        name = self._settings.topic
        topic = consumer.list_topics(name, timeout=REQUEST_SECONDS).topics[name]
        if topic.error is not None:
            raise self._kafka.KafkaException(topic.error)
        return set(topic.partitions)

    def _bounds(self, consumer: "Consumer", partition: int) -> tuple[int, int]:
        place = self._kafka.TopicPartition(self._settings.topic, partition)
        return consumer.get_watermark_offsets(place, timeout=REQUEST_SECONDS)

    def _assign(self, consumer: "Consumer", partition: int, offsets: Offsets) -> str | None:
        """Start reading a partition. Returns the gap, if its stored offset is gone."""
        first, end = self._bounds(consumer, partition)
        stored = offsets.get(partition, first)
        # Never backwards: after a log was cut short, what lies before its end has been counted.
        start = offsets[partition] = min(max(stored, first), end)
        place = self._kafka.TopicPartition(self._settings.topic, partition, start)
        consumer.incremental_assign([place])
        if start == stored:
            return None
        return f"partition {partition} no longer holds offset {stored}; resumed at {start}"

    def _poll(self, consumer: "Consumer", offsets: Offsets) -> bytes:
        """The next messages as lines. Moves `offsets` past them."""
        lines = bytearray()
        while len(lines) < BLOCK_BYTES:
            messages = consumer.consume(MESSAGES_PER_POLL, POLL_SECONDS)
            for message in messages:
                if message.error():
                    raise self._kafka.KafkaException(message.error())
                lines += (message.value() or b"").rstrip(b"\r\n") + b"\n"
                offsets[message.partition()] = message.offset() + 1  # type: ignore[index, operator]
            if len(messages) < MESSAGES_PER_POLL:
                break
        return bytes(lines)
