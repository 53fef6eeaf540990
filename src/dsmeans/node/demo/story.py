"""The demo's story: sites see different groups, one is killed and returns, and a group is born."""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium
from dsmeans.node.warm_up import warm_up

NAMES = ("north", "east", "south", "west", "harbour", "hill", "lake", "plain")
CHARTER = Charter(columns=("x", "y"), epoch_seconds=1.0, window=8, protocol="sums")
ROWS_PER_GROUP = 60  # At each site that sees it, each epoch.
# Groups of spread 1 sit on a ring, which turns slowly enough that each stays one cluster.
RADIUS = 15.0
RADIANS_PER_EPOCH = 0.01
# When things happen, as shares of the run.
KILL_AT, BIRTH_AT, RETURN_AT = 0.25, 0.4, 0.55
# Rows are written, and the nodes are looked at, this far into an epoch: after gossip has settled.
PHASE = 0.8


@dataclass(frozen=True)
class Scene:
    seconds: float
    models: dict[str, str]  # Each site's model hash, or why it has none.
    agreed: bool
    n_clusters: int
    events: list[dict[str, Any]]


@dataclass(frozen=True)
class Outcome:
    model: Model
    sites: int
    rows_written: int
    rows_counted: int

    def summary(self) -> dict[str, object]:
        counts = {"rows_written": self.rows_written, "rows_counted": self.rows_counted}
        return {"sites": self.sites, "agreed": True, "n_clusters": self.model.n_clusters, **counts}


def run_demo(
    n_sites: int,
    seconds: int,
    seed: int,
    tell: Callable[[str], None],
    show: Callable[[Scene], None],
) -> Outcome:
    """Returns only if the nodes end on one model. Nothing is left behind, however it ends."""
    warm_up(CHARTER.protocol)  # Or on a first run every node would compile the same code.
    with (
        tempfile.TemporaryDirectory(prefix="dsmeans-demo-") as root,
        LocalConsortium(Path(root), CHARTER) as nodes,
    ):
        return _Demo(nodes, NAMES[:n_sites], seed, tell).play(seconds, show)


class _Demo:
    def __init__(
        self, nodes: LocalConsortium, names: tuple[str, ...], seed: int, tell: Callable[[str], None]
    ) -> None:
        self._nodes, self._names, self._tell = nodes, names, tell
        self._random = np.random.default_rng(seed)
        self._victim = names[1]
        self._rows_written = self._last_event = 0
        self._has_newcomer = False

    def play(self, seconds: int, show: Callable[[Scene], None]) -> Outcome:
        self._start()
        story = {KILL_AT: self._kill, BIRTH_AT: self._give_birth, RETURN_AT: self._bring_back}
        cues = {int(share * seconds): act for share, act in story.items()}
        for second in range(seconds):
            if second in cues:
                cues[second]()
            self._write_rows(second)
            time.sleep(CHARTER.epoch_seconds - (time.time() - PHASE) % CHARTER.epoch_seconds)
            self._nodes.check_alive()
            show(self._look(second + 1))
        self._nodes.wait_for(lambda: self._rows_counted() >= self._rows_written, "the last rows")
        model = Model.from_bytes(self._nodes.wait_for(self._nodes.shared_model, "agreement"))
        return Outcome(model, len(self._names), self._rows_written, self._rows_counted())

    def _start(self) -> None:
        self._tell(f"Starting {len(self._names)} nodes, which gossip over mutual TLS on loopback.")
        for name in self._names:
            self._nodes.join(name, listens=name != self._names[-1], follow=("rows.csv",))
            self._rows_file(name).write_text(",".join(CHARTER.columns) + "\n")
        for name in self._names:
            self._nodes.start(name, *(["--in-demo"] if name != self._victim else []))
        self._nodes.wait_until_up()
        self._tell(f"Each sees only two of the groups, and {self._names[-1]} can only dial out.")
        self._tell(f"The dashboard is at http://{self._nodes.client(self._names[0]).address}/")

    def _kill(self) -> None:
        self._tell(f"kill -9 {self._victim}. Its rows pile up in the file that it follows.")
        self._nodes.kill(self._victim)

    def _give_birth(self) -> None:
        self._tell(f"A new group appears, and only {self._names[-1]} sees it.")
        self._has_newcomer = True

    def _bring_back(self) -> None:
        self._tell(f"Starting {self._victim} again.")
        self._nodes.start(self._victim)

    def _write_rows(self, second: int) -> None:
        for place, name in enumerate(self._names):
            angles = 2 * np.pi * np.array([place, place + 1]) / len(self._names)
            angles += RADIANS_PER_EPOCH * second
            means = RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
            if self._has_newcomer and name == self._names[-1]:
                means = np.vstack([means, [0.0, 0.0]])
            rows = self._random.normal(np.repeat(means, ROWS_PER_GROUP, axis=0))
            with self._rows_file(name).open("a") as file:
                np.savetxt(file, rows, fmt="%.4f", delimiter=",")
            self._rows_written += len(rows)

    def _look(self, second: int) -> Scene:
        models, held, n_clusters = {}, set(), 0
        for name in self._names:
            try:
                status = self._nodes.client(name).status()
            except InputError:
                models[name] = "down"
                continue
            models[name] = status["model_hash"] or "-"
            held.add(status["model_hash"])
            n_clusters = n_clusters or status["n_clusters"]
        answer = self._nodes.client(self._names[0]).request(f"/events?after={self._last_event}")
        events = json.loads(answer)["events"]
        self._last_event += len(events)
        return Scene(second, models, len(held) == 1 and None not in held, n_clusters, events)

    def _rows_counted(self) -> int:
        return sum(self._nodes.client(name).status()["rows"]["received"] for name in self._names)

    def _rows_file(self, name: str) -> Path:
        return self._nodes.folder(name).path / "rows.csv"
