"""How many rows of 16 columns one node takes durably, and whether it stays flat over many epochs.

    python benchmarks/node_intake.py speed
    python benchmarks/node_intake.py endurance --epochs 1000

Linux only: memory is read from /proc. --dir should be on the disk whose speed is of interest.
"""

import argparse
import io
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium

COLUMNS = tuple(f"c{i}" for i in range(16))
GROUPS = 20
ROWS_PER_REQUEST = 100_000
CLIENTS = 2
DISTINCT_BODIES = 8
ROWS_PER_EPOCH = 5_000


def draw(n_rows: int, seed: int) -> pl.DataFrame:
    means = np.random.default_rng(0).uniform(0, 100, (GROUPS, len(COLUMNS)))
    rng = np.random.default_rng(seed + 1)
    return pl.DataFrame(rng.normal(means[rng.integers(GROUPS, size=n_rows)]), COLUMNS)


def as_arrow(frame: pl.DataFrame) -> bytes:
    frame.write_ipc_stream(buffer := io.BytesIO())
    return buffer.getvalue()


def as_csv(frame: pl.DataFrame) -> bytes:
    return frame.write_csv(float_precision=4).encode()


def memory_mb(nodes: LocalConsortium, field: str) -> float:
    status = Path(f"/proc/{nodes.processes['a'].pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def cpu_seconds(nodes: LocalConsortium) -> float:
    metrics = nodes.client("a").request("/metrics").decode()
    return float(re.findall(r"^process_cpu_seconds_total (\S+)", metrics, re.MULTILINE)[0])


def speed(nodes: LocalConsortium, seconds: float) -> None:
    client = nodes.client("a")

    def post_until(bodies: list[bytes], end: float) -> int:
        rows = 0
        while time.monotonic() < end:
            body = bodies[rows // ROWS_PER_REQUEST % len(bodies)]
            rows += client.post_rows(body, key=str(time.time_ns()))["rows"]
        return rows

    client.post_rows(as_arrow(draw(ROWS_PER_REQUEST, 0)))
    nodes.wait_for(nodes.shared_model, "the compiled code to load")
    for name, encode in (("Arrow (float64)", as_arrow), ("CSV", as_csv)):
        bodies = [encode(draw(ROWS_PER_REQUEST, seed)) for seed in range(DISTINCT_BODIES)]
        start, cpu = time.monotonic(), cpu_seconds(nodes)
        with ThreadPoolExecutor(CLIENTS) as threads:
            rows = sum(threads.map(post_until, [bodies] * CLIENTS, [start + seconds] * CLIENTS))
        wall, cpu = time.monotonic() - start, cpu_seconds(nodes) - cpu
        print(f"{name}: {rows / wall:,.0f} rows/s; {rows / cpu:,.0f} per second of the node's CPU")
    print(
        f"peak memory {memory_mb(nodes, 'VmHWM'):.0f} MB;",
        client.status()["n_clusters"],
        "clusters",
    )


def endurance(nodes: LocalConsortium, epochs: int, epoch_seconds: float) -> None:
    print("epochs  memory MB  disk MB  clusters")
    for epoch in range(1, epochs + 1):
        for place, name in enumerate(nodes.processes):
            nodes.client(name).post_rows(as_arrow(draw(ROWS_PER_EPOCH, 2 * epoch + place)))
        time.sleep(epoch_seconds - time.time() % epoch_seconds)
        if epoch % max(epochs // 10, 1) == 0:
            disk = sum(file.stat().st_size for file in nodes.folder("a").path.iterdir()) / 2**20
            clusters = nodes.client("a").status()["n_clusters"]
            print(
                f"{epoch:6} {memory_mb(nodes, 'VmRSS'):10.0f} {disk:8.1f} {clusters:9}", flush=True
            )
    print(f"peak memory {memory_mb(nodes, 'VmHWM'):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "endurance"])
    parser.add_argument("--seconds", type=float, default=20.0, help="per format")
    parser.add_argument("--epochs", type=int, default=1_000)
    parser.add_argument("--epoch-seconds", type=float, help="default: 10 for speed, else 0.5")
    parser.add_argument("--dir", type=Path)
    args = parser.parse_args()
    epoch_seconds = args.epoch_seconds or (10.0 if args.what == "speed" else 0.5)
    charter = Charter(columns=COLUMNS, epoch_seconds=epoch_seconds)
    names = "a" if args.what == "speed" else "ab"
    with (
        tempfile.TemporaryDirectory(dir=args.dir) as root,
        LocalConsortium(Path(root), charter) as nodes,
    ):
        for name in names:
            nodes.join(name)
        for name in names:
            nodes.start(name)
        nodes.wait_until_up()
        if args.what == "speed":
            speed(nodes, args.seconds)
        else:
            endurance(nodes, args.epochs, epoch_seconds)


if __name__ == "__main__":
    main()
