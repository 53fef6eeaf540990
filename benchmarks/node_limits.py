"""A real node's memory and time for requests at its limits, and for those past them.

Each request goes to a fresh node, several times at once, while /healthz is asked in a loop.
"""

import argparse
import gzip
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from node_intake import cpu_seconds, memory_mb

from dsmeans.node.api.client import ApiError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium
from dsmeans.tables.request import MAX_BYTES, MAX_DOCUMENT_BYTES, MAX_ROWS

COLUMNS = tuple("abcdefghijklmnop")
HEADER = ",".join(COLUMNS).encode() + b"\n"


def frame(n_rows: int = MAX_ROWS) -> pl.DataFrame:
    rows = np.random.default_rng(0).integers(0, 999_999, (n_rows, len(COLUMNS)), dtype=np.int32)
    return pl.DataFrame(rows, schema=COLUMNS)


def zeros(n_rows: int) -> bytes:
    column = pl.zeros(n_rows, eager=True)
    table = pl.DataFrame(dict.fromkeys(COLUMNS, column))
    return table.write_ipc_stream(None, compression="zstd").getvalue()


def with_entities() -> bytes:
    table = frame(MAX_ROWS * 16 // 17).with_columns(who="user " + pl.row_index().cast(pl.String))
    return table.write_csv().encode()


def arrow() -> bytes:
    return frame().cast(pl.Float64).write_ipc_stream(None).getvalue()


BODIES: dict[str, Callable[[], bytes]] = {
    "CSV at the limits": lambda: frame().write_csv().encode(),
    "Arrow at the limits": arrow,
    "Arrow at the limits, to /predict": arrow,
    "CSV with an entity for each row": with_entities,
    "JSON Lines at the limits": lambda: frame(MAX_BYTES // 180).write_ndjson().encode(),
    "JSON of empty lists": lambda: b"[" + b"[]," * (MAX_DOCUMENT_BYTES // 3 - 2) + b"[]]",
    "small Arrow that unpacks to the limits": lambda: zeros(MAX_ROWS),
    "gzip of digits at the limits": lambda: HEADER + (b"1," * 15 + b"1\n") * MAX_ROWS,
    "gzip of bad lines at the limits": lambda: HEADER + b"?\n" * MAX_ROWS,
    "gzip of blank lines at the limits": lambda: HEADER + b"\n" * MAX_ROWS,
    "gzip of 10 MB of blank lines": lambda: HEADER + b"\n" * 10_000_000,
    "gzip of 300 MB": lambda: bytes(300 << 20),
    "small Arrow that unpacks to 960 MB": lambda: zeros(7_500_000),
}


def measure(nodes: LocalConsortium, name: str, at_once: int) -> None:
    client, body = nodes.client("a"), BODIES[name]()
    headers = {"Content-Encoding": "gzip"} if "gzip" in name else {}
    body = gzip.compress(body, 1) if headers else body

    def post(_: int) -> int:
        try:
            client.request("/predict" if "/predict" in name else "/rows", body, headers)
        except ApiError as error:
            return error.status
        return 200

    if "/predict" in name:
        client.post_rows(frame(1_000).write_csv().encode())
        nodes.wait_for(nodes.shared_model, "a model")
    start, cpu, slowest = time.monotonic(), cpu_seconds(nodes), 0.0
    with ThreadPoolExecutor(at_once) as threads:
        answers = [threads.submit(post, n) for n in range(at_once)]
        while not all(answer.done() for answer in answers):
            asked = time.monotonic()
            client.request("/healthz")
            slowest = max(slowest, time.monotonic() - asked)
            time.sleep(0.05)
    print(
        f"{name} ({len(body) / 1e6:,.2f} MB): {[answer.result() for answer in answers]};"
        f" {(time.monotonic() - start) / at_once:.1f} s and"
        f" {(cpu_seconds(nodes) - cpu) / at_once:.1f} s of CPU each;"
        f" peak {memory_mb(nodes, 'VmHWM'):,.0f} MB; /healthz within {slowest:.1f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="the requests whose name has this text")
    parser.add_argument("--at-once", type=int, default=2)
    args = parser.parse_args()
    for name in (name for name in BODIES if args.only in name):
        charter = Charter(
            columns=COLUMNS, entity="who" if "entity" in name else None, epoch_seconds=2
        )
        with tempfile.TemporaryDirectory() as root, LocalConsortium(Path(root), charter) as nodes:
            nodes.join("a", listens=False)
            nodes.start("a")
            nodes.wait_until_up()
            nodes.client("a").post_rows(
                frame(99).with_columns(who=pl.row_index()).write_csv().encode()
            )
            nodes.wait_for(nodes.shared_model, "the compiled code to load")
            measure(nodes, name, args.at_once)


if __name__ == "__main__":
    main()
