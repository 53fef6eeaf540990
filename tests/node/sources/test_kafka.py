"""Against librdkafka's mock cluster, which speaks Kafka's protocol over TCP on loopback."""

import json

import pytest

from dsmeans.node.config.folder import KafkaSettings
from dsmeans.node.sources.kafka import KafkaTopic
from dsmeans.node.sources.source import AT_END
from tests.node.sources.reading import HEADER, PARSER, Reading, lines

kafka = pytest.importorskip("confluent_kafka")


class Topic:
    def __init__(self):
        self._producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        broker = next(iter(self._producer.list_topics(timeout=60).brokers.values()))
        self.source = KafkaTopic(
            KafkaSettings(f"{broker.host}:{broker.port}", "rows"), ("n", "half"), PARSER
        )

    def send(self, *numbers):
        for n in numbers:
            self._producer.produce("rows", json.dumps({"half": n / 2, "n": n}), partition=n % 3)
        assert self._producer.flush(60) == 0

    def send_text(self, text):
        self._producer.produce("rows", text, partition=0)
        assert self._producer.flush(60) == 0


def read(reading, count):
    for _ in range(1_000):
        if len(reading.drain()) >= count:
            break
    return sorted(reading.numbers)


def test_every_partition_resumes_at_its_stored_offset():
    topic = Topic()
    topic.send(*range(10))
    reading = Reading(topic.source)
    assert read(reading, 10) == list(range(10))
    topic.send(*range(10, 20))
    reading.restart()
    assert (read(reading, 20), reading.gaps) == (list(range(20)), [])
    reading.steps.close()


@pytest.mark.parametrize(
    ("position", "gap"),
    [(AT_END, "passed on to offsets"), (b'{"offsets": {"0": 50}}', "no longer holds offset 50")],
)
def test_gaps_are_reported_and_nothing_is_read_again(position, gap):
    topic = Topic()
    topic.send(0, 3)
    reading = Reading(topic.source, position)
    assert reading.drain() == []
    topic.send(6)
    assert read(reading, 1) == [6]
    assert gap in reading.gaps[0]
    reading.steps.close()


def test_a_csv_header_outlives_a_restart():
    topic = Topic()
    topic.send_text(HEADER + lines(1))
    reading = Reading(topic.source)
    read(reading, 1)
    reading.restart()
    topic.send_text(lines(2))
    assert read(reading, 2) == [1, 2]
    reading.steps.close()
