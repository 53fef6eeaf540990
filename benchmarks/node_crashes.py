"""Kill nodes at random, under load from POST, a rotating file and Kafka, and count every row.

One of five nodes takes the rows. Three kills in five are of that one, and the rest of a tallier of
the pass that it has just answered. With a floor of 1 there is no noise, and each source has a place
of its own, so the final model counts each source's rows. Then the node's disk is made to refuse
writes. Linux only. Exits with an error if a count is off.

    python benchmarks/node_crashes.py --kills 50
"""

import argparse
import itertools
import random
import resource
import sqlite3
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
from dsmeans.node.storage.audit import decode_pass

CHARTER = Charter(
    columns=("source", "other"),
    epoch_seconds=1.0,
    window=3_600,
    min_rows=1,
    protocol="sums",
    n_clusters=3,
)
OTHERS = ("a", "b", "c", "dial-out")
SOURCES = ("POST", "file", "Kafka")
HEADER = b"source,other\n"
ROWS_PER_PIECE = 200
# The log rotates every two seconds, so mostly once or twice while the node is down.
PIECES_PER_FILE = 40
PAUSE_SECONDS = 0.05
# For the last rows to be read and released.
DRAIN_SECONDS = 60


class Load:
    """Three writers. `sent` counts the rows that were acknowledged, written or delivered."""

    def __init__(self, nodes: LocalConsortium) -> None:
        self.nodes, self.stop = nodes, threading.Event()
        self.sent: Counter[int] = Counter()
        self.log = nodes.root / "rows.csv"
        self.log.write_bytes(HEADER + b"1000,1000\n")
        self.sent[1] = 1
        self.kafka = Producer({"test.mock.num.brokers": 1, "log_level": 0, "acks": "all"})
        broker = next(iter(self.kafka.list_topics(timeout=60).brokers.values()))
        with nodes.folder("victim").settings.open("a") as settings:
            settings.write(f'\n[kafka]\nservers = "{broker.host}:{broker.port}"\ntopic = "rows"\n')

    def write(self, source: int, send: Callable[[int, bytes], None]) -> None:
        for piece in itertools.takewhile(lambda _: not self.stop.is_set(), itertools.count()):
            send(piece, f"{1000 * source},{1000 * (source % 2)}\n".encode() * ROWS_PER_PIECE)
            self.sent[source] += ROWS_PER_PIECE
            # A POST waits for its answer anyway, and a kill should find one under way.
            time.sleep(0 if send == self.post else PAUSE_SECONDS)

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


def rows_of(nodes: LocalConsortium) -> dict[str, int]:
    return nodes.client("victim").status()["rows"]


def next_tallier(nodes: LocalConsortium, rng: random.Random) -> str:
    """Wait until the victim has answered a pass, and name one of its other talliers."""
    uri = f"{nodes.folder('victim').state.as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as db:
        query = "SELECT id, value FROM releases ORDER BY id DESC LIMIT 1"
        before, deadline = db.execute(query).fetchall(), time.monotonic() + 60
        while (last := db.execute(query).fetchall()) == before or not decode_pass(last[0][1]):
            assert time.monotonic() < deadline, "no pass began"
            time.sleep(0.002)
    talliers = decode_pass(last[0][1]).talliers
    return rng.choice([site for site in talliers if site != "victim"] or OTHERS)


def kill_repeatedly(nodes: LocalConsortium, load: Load, kills: int) -> None:
    """A tallier and then the victim, which start again side by side."""
    rng = random.Random(0)
    for kill in range(kills):
        is_during_start = kill % 10 == 9
        is_of_tallier = kill % 2 == 0 and kill % 10 != 8
        if kill % 2 == 0:
            nodes.wait_until_up()
            before = nodes.wait_for(lambda: rows_of(nodes), "the status")["received"]
            nodes.wait_for(lambda b=before: rows_of(nodes)["received"] > b, "rows to flow")
        time.sleep(0 if is_of_tallier else rng.uniform(0, 3 if is_during_start else 1))
        name = next_tallier(nodes, rng) if is_of_tallier else "victim"
        nodes.kill(name)
        nodes.start(name, *(["--follow", load.log] if name == "victim" else []))
        print(".", end="", flush=True)
    print()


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


def compare(nodes: LocalConsortium, sent: Counter[int]) -> None:
    counted: Counter[int] = Counter()
    for cluster in nodes.client(OTHERS[0]).status()["clusters"]:
        counted[round(cluster["center"][0] / 1000)] += round(cluster["size"])
    for source, name in enumerate(SOURCES):
        print(f"{name}: {sent[source]:,} sent, {counted[source]:,} in another node's model")
    status = nodes.client("victim").status()
    rows = status["rows"]
    print(f"the node's own count: {rows}; gaps: {status['gaps']}; problems: {status['problems']}")
    assert counted == sent and not status["gaps"]
    assert rows["received"] == rows["released"] == sent.total()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as root, LocalConsortium(Path(root), CHARTER) as nodes:
        for name in OTHERS:
            nodes.join(name, listens=name != "dial-out")
        nodes.join("victim", keep_epochs=100_000)
        load = Load(nodes)
        for name in OTHERS:
            nodes.start(name)
        nodes.start("victim", "--follow", load.log)
        # What is rotated away before a node has first seen the file is not its to read.
        nodes.wait_for(lambda: rows_of(nodes)["received"], "the file to be followed")
        with ThreadPoolExecutor() as threads:
            senders = enumerate((load.post, load.append, load.produce))
            writers = [threads.submit(load.write, *sender) for sender in senders]
            try:
                # A first pool begins again whenever the only site with rows is killed, and rows
                # that have been in 32 passes are withheld.
                nodes.wait_for(lambda: rows_of(nodes)["released"], "the first model")
                kill_repeatedly(nodes, load, kills)
                fill_disk(nodes)
            finally:
                load.stop.set()
            for writer in writers:
                writer.result()
        assert load.kafka.flush(60) == 0
        deadline = time.monotonic() + DRAIN_SECONDS  # Then the comparison says what is missing.
        while rows_of(nodes)["released"] < load.sent.total() and time.monotonic() < deadline:
            time.sleep(CHARTER.epoch_seconds)
        time.sleep(5 * CHARTER.epoch_seconds)
        nodes.wait_for(nodes.shared_model, "agreement")
        print(f"after {kills} kills")
        compare(nodes, load.sent)


if __name__ == "__main__":
    main()
