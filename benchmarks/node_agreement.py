"""How soon after an epoch's end real nodes hold one model, byte for byte.

Every node sees groups of its own, and the last one can only dial out.

    python benchmarks/node_agreement.py --sites 5
    python benchmarks/node_agreement.py --sites 20 --epoch-seconds 10 --epochs 5
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.clustering.model import Model
from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium

COLUMNS = tuple(f"c{i}" for i in range(8))
GROUPS_PER_SITE = 2
ROWS_PER_GROUP = 500


def covers(nodes: LocalConsortium, epoch: int) -> bytes | None:
    """The shared model, once it holds every site's rows of `epoch`."""
    for name in nodes.processes:
        sites = nodes.client(name).status()["sites"]
        if any((site["last_epoch"] or 0) < epoch for site in sites):
            return None
    return nodes.shared_model()


def measure(nodes: LocalConsortium, epochs: int, seconds: float) -> tuple[list[float], Model]:
    rng = np.random.default_rng(0)
    means = rng.uniform(0, 100, (len(nodes.processes), GROUPS_PER_SITE, len(COLUMNS)))
    delays = []
    for _ in range(1 + epochs):
        epoch = int(time.time() // seconds)
        for name, own in zip(nodes.processes, means, strict=True):
            rows = rng.normal(np.repeat(own, ROWS_PER_GROUP, axis=0))
            nodes.client(name).post_rows(pl.DataFrame(rows, COLUMNS).write_csv().encode())
        end = (time.time() // seconds + 1) * seconds
        time.sleep(end - time.time())
        model = nodes.wait_for(partial(covers, nodes, epoch), "agreement")
        delays.append(time.time() - end)
    return delays, Model.from_bytes(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sites", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--epoch-seconds", type=float, default=4.0)
    args = parser.parse_args()
    charter = Charter(columns=COLUMNS, epoch_seconds=args.epoch_seconds, protocol="sums")
    with tempfile.TemporaryDirectory() as root, LocalConsortium(Path(root), charter) as nodes:
        names = [f"site{i:02}" for i in range(args.sites)]
        for name in names:
            nodes.join(name, listens=name != names[-1])
        for name in names:
            nodes.start(name)
        nodes.wait_until_up()
        (first, *delays), model = measure(nodes, args.epochs, args.epoch_seconds)
    print(f"{args.sites} nodes agree on {model.n_clusters} clusters", end=" ")
    print(f"({args.sites * GROUPS_PER_SITE} groups), byte for byte")
    print(f"first epoch, while compiled code may still be loading: {first:.2f} s after its end")
    print(f"next {len(delays)}: median {statistics.median(delays):.2f} s, most {max(delays):.2f} s")


if __name__ == "__main__":
    main()
