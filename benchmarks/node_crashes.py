"""Kill a node at random, under load from POST, a rotating file and Kafka, and count every row.

Each stretch of a source repeats one tagged row, so released cells say whose rows they hold. They
are counted at a second node, as they arrived. Then the node's disk is made to refuse writes.
Linux only. Exits with an error if a count is off.

    python benchmarks/node_crashes.py --kills 50
"""

import argparse
import itertools
import random
import resource
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from confluent_kafka import Producer

from dsmeans.errors import InputError
from dsmeans.node.api.client import ApiError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium
from dsmeans.node.storage.audit import read_releases
from dsmeans.node.storage.store import Store
from dsmeans.protocol.agreement.digest import unseal

CHARTER = Charter(columns=("source", "tag"), epoch_seconds=1.0, window=120)
SOURCES = ("POST", "file", "Kafka")
HEADER = b"source,tag\n"
ROWS_PER_PIECE = 200
PIECES_PER_TAG = 50
PIECES_PER_FILE = 300
PAUSE_SECONDS = 0.02


class Load:
    """Three writers. `sent` counts the rows that were acknowledged, written or delivered."""

    def __init__(self, nodes: LocalConsortium) -> None:
        self.nodes, self.stop = nodes, threading.Event()
        self.sent: Counter[tuple[int, int]] = Counter()
        self.log = nodes.root / "rows.csv"
        self.log.write_bytes(HEADER + b"1000,0\n")
        self.sent[1, 0] = 1
        self.kafka = Producer({"test.mock.num.brokers": 1, "log_level": 0, "acks": "all"})
        broker = next(iter(self.kafka.list_topics(timeout=60).brokers.values()))
        with nodes.folder("victim").settings.open("a") as settings:
            settings.write(f'\n[kafka]\nservers = "{broker.host}:{broker.port}"\ntopic = "rows"\n')

    def write(self, source: int, send: Callable[[int, bytes], None]) -> None:
        for piece in itertools.takewhile(lambda _: not self.stop.is_set(), itertools.count()):
            tag = piece // PIECES_PER_TAG
            send(piece, f"{1000 * source},{tag}\n".encode() * ROWS_PER_PIECE)
            self.sent[source, tag] += ROWS_PER_PIECE
            time.sleep(PAUSE_SECONDS)

    def post(self, piece: int, lines: bytes) -> None:
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            with suppress(InputError):
                self.nodes.client("victim").post_rows(HEADER + lines, key=str(piece))
                return
            time.sleep(0.1)
        raise TimeoutError("the node never took the rows")

    def append(self, piece: int, lines: bytes) -> None:
        if piece % PIECES_PER_FILE == PIECES_PER_FILE - 1:
            self.log.rename(f"{self.log}.{piece}")
            self.log.write_bytes(HEADER)
        with self.log.open("ab", buffering=0) as file:
            file.write(lines[:101])  # Ends inside a line.
            file.write(lines[101:])

    def produce(self, piece: int, lines: bytes) -> None:
        self.kafka.produce("rows", lines, partition=piece % 4)
        self.kafka.poll(0)


def collect(nodes: LocalConsortium, digests: set[bytes]) -> None:
    """Add the digests that the witness holds now."""
    with closing(Store(nodes.folder("witness").state, read_only=True)) as store:
        digests.update(v for key, v in store.records().items() if key.startswith("digest/"))


def rows_of(nodes: LocalConsortium) -> dict[str, int]:
    return nodes.client("victim").status()["rows"]


def kill_repeatedly(nodes: LocalConsortium, load: Load, kills: int, digests: set[bytes]) -> None:
    rng = random.Random(0)
    for kill in range(kills):
        if kill % 10 < 9:  # The tenth falls during start-up.
            nodes.wait_until_up()
            before = nodes.wait_for(lambda: rows_of(nodes), "the status")["received"]
            nodes.wait_for(lambda b=before: rows_of(nodes)["received"] > b, "rows to flow")
        time.sleep(rng.uniform(0, 3))
        nodes.kill("victim")
        nodes.start("victim", "--follow", load.log)
        collect(nodes, digests)


def fill_disk(nodes: LocalConsortium) -> None:
    """A limit on file size makes every write fail, as a full disk does."""
    client, pid = nodes.client("victim"), nodes.processes["victim"].pid
    nodes.wait_for(lambda: rows_of(nodes)["received"], "the node")
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    statuses = []
    for path, body in (("/rows", HEADER + b"0,0\n"), ("/healthz", None)):
        try:
            client.request(path, body)
            statuses.append(200)
        except ApiError as error:
            statuses.append(error.status)
    time.sleep(5)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    print(f"with writes failing: POST /rows {statuses[0]}, /healthz {statuses[1]}")
    assert statuses == [507, 503]


def compare(nodes: LocalConsortium, sent: Counter[tuple[int, int]], digests: set[bytes]) -> None:
    released: Counter[tuple[int, int]] = Counter()
    for digest in (unseal(data, CHARTER.terms()) for data in digests):
        assert not digest.cells.variance.any(), "a cell mixes tags, so it cannot be attributed"
        for count, (source, tag) in zip(digest.cells.count, digest.cells.mean, strict=True):
            released[round(source / 1000), round(tag)] += round(count)
    for source, name in enumerate(SOURCES):
        n_sent, n_seen, n_twice = (
            sum(count for (own, _), count in counts.items() if own == source)
            for counts in (sent, released, released - sent)
        )
        print(f"{name}: {n_sent:,} sent, {n_seen:,} seen released, {n_twice} of them twice")
    status = nodes.client("victim").status()
    rows = status["rows"]
    audited = sum(round(r.cells.n_rows) for r in read_releases(nodes.folder("victim")))
    print(f"the node's own count: {rows}; audit log: {audited:,}; gaps: {status['gaps']}")
    print(f"problems: {status['problems']}")
    assert not released - sent and not status["gaps"]
    assert rows["received"] == sent.total() and rows["released"] == audited == released.total()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    kills = parser.parse_args().kills
    digests: set[bytes] = set()
    with tempfile.TemporaryDirectory() as root, LocalConsortium(Path(root), CHARTER) as nodes:
        nodes.join("witness")
        nodes.join("victim", keep_epochs=100_000)
        load = Load(nodes)
        nodes.start("witness")
        nodes.start("victim", "--follow", load.log)
        # What is rotated away before a node has first seen the file is not its to read.
        nodes.wait_for(lambda: rows_of(nodes)["received"], "the file to be followed")
        with ThreadPoolExecutor() as threads:
            senders = enumerate((load.post, load.append, load.produce))
            writers = [threads.submit(load.write, *sender) for sender in senders]
            try:
                kill_repeatedly(nodes, load, kills, digests)
                fill_disk(nodes)
            finally:
                load.stop.set()
            for writer in writers:
                writer.result()
        assert load.kafka.flush(60) == 0
        with suppress(TimeoutError):  # The comparison says what is missing.
            nodes.wait_for(lambda: rows_of(nodes)["received"] >= load.sent.total(), "the last rows")
        time.sleep(10 * CHARTER.epoch_seconds)
        collect(nodes, digests)
        print(f"after {kills} kills")
        compare(nodes, load.sent, digests)


if __name__ == "__main__":
    main()
