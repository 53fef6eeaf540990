"""One Kafka topic, through librdkafka."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import confluent_kafka as kafka

from dsmeans.errors import InputError
from dsmeans.node.config.folder import KafkaSettings
from dsmeans.node.sources.lines import BLOCK_BYTES

log = logging.getLogger("librdkafka")
# It logs each failed connection, many times a second. The node reports the reason once.
log.addFilter(lambda record: not record.getMessage().startswith("FAIL"))

REQUEST_SECONDS = 5.0
POLL_SECONDS = 0.1
MESSAGES_PER_POLL = 1_000

DEFAULT_OPTIONS = {
    "group.id": "dsmeans",  # The client demands one, but no group is ever joined.
    "queued.max.messages.kbytes": 4 * BLOCK_BYTES // 1024,
    "check.crcs": True,
}
# Counting each message once rests on these, so a site's own options cannot change them.
FIXED_OPTIONS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
}
# For single messages. A broker sends the first batch however small the limit.
_LOOKUP_OPTIONS = {
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 1,
}
_NOT_THERE = (kafka.KafkaError._PARTITION_EOF, kafka.KafkaError._AUTO_OFFSET_RESET)


class Message(NamedTuple):
    partition: int
    offset: int
    time_ms: int
    value: bytes


class Topic:
    def __init__(self, name: str, reader: kafka.Consumer, lookup: kafka.Consumer) -> None:
        self._name, self._reader, self._lookup = name, reader, lookup

    def partitions(self) -> set[int]:
        topic = self._reader.list_topics(self._name, timeout=REQUEST_SECONDS).topics[self._name]
        if topic.error is not None:
            raise kafka.KafkaException(topic.error)
        return set(topic.partitions)

    def bounds(self, partition: int) -> tuple[int, int]:
        """The first offset that is kept, and the one after the last."""
        place = kafka.TopicPartition(self._name, partition)
        # On the reader's connection, each answer would wait behind a fetch.
        return self._lookup.get_watermark_offsets(place, timeout=REQUEST_SECONDS)

    def assign(self, partition: int, offset: int) -> None:
        self._reader.incremental_assign([kafka.TopicPartition(self._name, partition, offset)])

    def poll(self) -> dict[int, list[Message]]:
        """About a block of the next messages, by partition."""
        found: dict[int, list[Message]] = {}
        n_bytes = 0
        while n_bytes < BLOCK_BYTES:
            events = self._reader.consume(MESSAGES_PER_POLL, POLL_SECONDS)
            for message in filter(None, map(_message, events)):
                found.setdefault(message.partition, []).append(message)
                n_bytes += len(message.value) + 64  # Even an empty one takes memory.
            if len(events) < MESSAGES_PER_POLL:
                break
        return found

    def look_up(self, offsets: Mapping[int, int]) -> dict[int, Message]:
        """The first message of each partition from an offset on, where there is one."""
        found, waiting = {}, {p: kafka.TopicPartition(self._name, p, o) for p, o in offsets.items()}
        self._lookup.incremental_assign(list(waiting.values()))
        deadline = time.monotonic() + REQUEST_SECONDS
        while waiting:
            if time.monotonic() > deadline:
                raise kafka.KafkaException(kafka.KafkaError(kafka.KafkaError._TIMED_OUT))
            if (event := self._lookup.poll(POLL_SECONDS)) is None:
                continue
            error, partition = event.error(), event.partition()
            message = None if error and error.code() in _NOT_THERE else _message(event)
            if partition in waiting:
                self._lookup.incremental_unassign([waiting.pop(partition)])
                deadline = time.monotonic() + REQUEST_SECONDS
                if message:
                    found[partition] = message
        return found


@contextmanager
def connect(settings: KafkaSettings) -> Iterator[Topic]:
    """A failure becomes an InputError with librdkafka's reason."""
    reasons: dict[int, str] = {}

    def note(error: kafka.KafkaError) -> None:
        if error.code() != kafka.KafkaError._ALL_BROKERS_DOWN:  # That one follows from the others.
            reasons[error.code()] = max(reasons.get(error.code(), ""), error.str(), key=len)

    options = {
        **DEFAULT_OPTIONS,
        **settings.options,
        **FIXED_OPTIONS,
        "bootstrap.servers": settings.servers,
        "logger": log,
        "error_cb": note,
    }
    with ExitStack() as stack:
        reader = None
        try:
            reader = stack.enter_context(closing(kafka.Consumer(options)))
            lookup = stack.enter_context(closing(kafka.Consumer(options | _LOOKUP_OPTIONS)))
            yield Topic(settings.topic, reader, lookup)
        except kafka.KafkaException as error:
            reasons.clear()
            if reader is not None:
                reader.poll(0)  # Only now does it tell why its connections failed.
            causes = [*reasons.values(), error.args[0].str()]
            raise InputError(f"{settings.servers}: {'; '.join(causes)}") from None


def _message(event: kafka.Message) -> Message | None:
    if error := event.error():
        if error.code() == kafka.KafkaError.GROUP_AUTHORIZATION_FAILED:
            return None  # The client looks for its group's coordinator, which it never needs.
        raise kafka.KafkaException(error)
    partition, offset = event.partition(), event.offset()
    assert partition is not None and offset is not None
    return Message(partition, offset, event.timestamp()[1], event.value() or b"")
