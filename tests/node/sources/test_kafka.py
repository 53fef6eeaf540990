"""Against librdkafka's mock cluster, which speaks Kafka's protocol over TCP on loopback."""

import json

import pytest

from dsmeans.errors import InputError
from dsmeans.node.config.folder import KafkaSettings
from dsmeans.node.sources import kafka as source
from dsmeans.node.sources.kafka import KafkaTopic
from dsmeans.node.sources.source import AT_END
from tests.node.sources.reading import HEADER, PARSER, Reading, lines

kafka = pytest.importorskip("confluent_kafka")
from dsmeans.node.sources import kafka_client  # noqa: E402


class Topic:
    def __init__(self, **options):
        self._producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        broker = next(iter(self._producer.list_topics(timeout=60).brokers.values()))
        self.source = KafkaTopic(
            KafkaSettings(f"{broker.host}:{broker.port}", "rows", options), ("n", "half"), PARSER
        )

    def send(self, *numbers):
        for n in numbers:
            self._producer.produce("rows", json.dumps({"half": n / 2, "n": n}), partition=n % 3)
        assert self._producer.flush(60) == 0

    def send_text(self, text, partition=0, **more):
        self._producer.produce("rows", text, partition=partition, **more)
        assert self._producer.flush(60) == 0


def read(reading, count):
    for _ in range(300):
        if len(reading.drain()) + reading.skipped >= count:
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


@pytest.mark.parametrize(("header_on", "rows_on"), [(0, 1), (3, 0)])
def test_a_header_on_another_partition_governs_the_rows(header_on, rows_on):
    topic = Topic()
    topic.send_text(lines(1, 2), rows_on)
    topic.send_text(HEADER, header_on)
    reading = Reading(topic.source)
    assert (read(reading, 2), reading.gaps) == ([1, 2], [])
    reading.steps.close()


def test_where_headers_differ_each_governs_its_own_partition_alone():
    topic = Topic()
    topic.send_text(HEADER + lines(1), 0)
    topic.send_text("n,half\n2,1", 1)
    topic.send_text("7,8", 2)
    reading = Reading(topic.source)
    assert (read(reading, 3), reading.skipped) == ([1, 2], 1)
    assert "send a header to each partition" in reading.notes
    reading.restart()
    topic.send_text(lines(3), 0)
    topic.send_text("4,2", 1)
    assert read(reading, 5) == [1, 2, 3, 4]
    reading.steps.close()


def test_a_header_that_comes_after_rows_were_read_by_position_is_a_gap():
    topic = Topic()
    topic.send_text("1,0.5", 1)
    reading = Reading(topic.source)
    read(reading, 1)
    topic.send_text("oops", 2)
    topic.send_text(HEADER + lines(2), 0)
    assert read(reading, 3) == [1, 2]
    assert "earlier rows with no header" in reading.gaps[0]
    reading.steps.close()


def test_the_header_that_the_last_release_stored_still_governs():
    topic = Topic()
    topic.send_text(lines(1), 1)
    reading = Reading(topic.source, b'{"offsets": {"0": 0, "1": 0}, "header": "aGFsZixuCg=="}')
    assert (read(reading, 1), reading.gaps) == ([1], [])
    reading.steps.close()


@pytest.mark.parametrize(
    ("numbers", "times", "expected"),
    [((6, 9, 12), {}, [6, 9, 12]), ((6,), {}, [6]), ((6, 9, 12), {"timestamp": 1}, [12])],
    ids=["longer", "shorter", "no newer, so perhaps read before"],
)
def test_a_topic_that_was_made_again(numbers, times, expected):
    old, new = Topic(), Topic()
    for n in (0, 3):
        old.send_text(json.dumps({"half": 0, "n": n}), timestamp=1_000)
    before = Reading(old.source)
    read(before, 2)
    before.steps.close()
    for n in numbers:
        new.send_text(json.dumps({"half": 0, "n": n}), **times)
    reading = Reading(new.source, before.position)
    assert read(reading, len(expected)) == expected
    assert len(reading.gaps) == 1 and "made again" in reading.gaps[0]
    reading.steps.close()


def test_a_topic_that_is_made_again_under_a_running_node_is_noticed(monkeypatch):
    monkeypatch.setattr(source, "REFRESH_SECONDS", 0)
    topic = Topic()
    topic.send(0)
    reading = Reading(topic.source)
    read(reading, 1)
    assert (reading.drain(), reading.gaps) == ([0], [])
    other = {0: kafka_client.Message(0, 0, 5, b"another")}
    monkeypatch.setattr(kafka_client.Topic, "look_up", lambda *_: other)
    with pytest.raises(InputError, match="made again"):
        reading.drain()


def test_json_as_producers_send_it():
    topic = Topic()
    registry = b"\0\0\0\0\n"  # Schema 10, whose last byte is a line end.
    topic.send_text(registry + b'{"n": 1, "half": 0.5}')
    topic.send_text(json.dumps({"n": 2, "half": 1, "tags": {"a": [1]}}, indent=2))
    topic.send_text(registry + b"\x02\x86avro")
    topic.send_text(None)
    topic.send_text('{"n": 3, "half": 1}\n{"n": 4, "half": 2}\n')
    reading = Reading(topic.source)
    assert (read(reading, 5), reading.skipped) == ([1, 2, 3, 4], 1)
    assert "Avro" in reading.notes
    topic.send_text("ping")
    assert (read(reading, 6), reading.skipped) == ([1, 2, 3, 4], 2)
    reading.steps.close()


def test_tls_to_a_plain_port_gives_the_reason(monkeypatch):
    monkeypatch.setattr(kafka_client, "REQUEST_SECONDS", 2.0)
    topic = Topic(**{"security.protocol": "ssl"})
    with pytest.raises(InputError, match=r"(?i)SSL.handshake"):
        Reading(topic.source).drain()
