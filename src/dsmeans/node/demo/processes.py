"""A consortium of real node processes on loopback, for the demo, tests and benchmarks."""

import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from dsmeans.errors import InputError
from dsmeans.node.api.client import Client
from dsmeans.node.config.consortium import Charter, write_consortium
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.joining import join

# Below the ports that systems hand to outgoing connections, so a restarted node finds its own free.
PORTS = range(20_000, 32_000)
# Allows for a first run that compiles, on a busy machine.
PATIENCE_SECONDS = 300.0
POLL_SECONDS = 0.05
STOP_SECONDS = 30.0

T = TypeVar("T")

_ports_given: set[int] = set()


def free_address() -> str:
    for port in random.SystemRandom().sample(PORTS, 1_000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            if port not in _ports_given:
                _ports_given.add(port)
                return f"127.0.0.1:{port}"
    raise InputError("found no free port on 127.0.0.1")


class LocalConsortium:
    """Its nodes are stopped when the `with` block ends. Their folders are left in `root`."""

    def __init__(self, root: Path, charter: Charter) -> None:
        self.root, self.path = root, root / "consortium.toml"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        write_consortium(self.path, charter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.processes)

    def folder(self, name: str) -> SiteFolder:
        return SiteFolder(self.root / name)

    def client(self, name: str) -> Client:
        return Client(self.folder(name))

    def log(self, name: str) -> Path:
        return self.root / f"{name}.log"

    def join(self, name: str, *, listens: bool = True, **settings: Any) -> None:
        address = free_address() if listens else None
        join(self.path, name, self.folder(name), address=address, api="127.0.0.1:0", **settings)

    def start(self, name: str, *arguments: str | Path, stdin: int = subprocess.DEVNULL) -> None:
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "dsmeans",
            "node",
            self.folder(name).path,
            *arguments,
        ]
        with self.log(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(command, stdin=stdin, stdout=log, stderr=log)

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def stop(self, *names: str) -> None:
        for name in names:
            self.processes[name].terminate()
        for name in names:
            with suppress(subprocess.TimeoutExpired):
                self.processes[name].wait(STOP_SECONDS)
            self.kill(name)

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """Poll until `condition` gives something true. A node that is still starting may refuse."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(InputError):
                if found := condition():
                    return found
            self.check_alive()
            time.sleep(POLL_SECONDS)
        raise TimeoutError(f"gave up waiting for {what}")

    def wait_until_up(self, *names: str) -> None:
        waited = names or tuple(self.processes)
        self.wait_for(lambda: all(self.client(name).address for name in waited), "nodes to start")

    def check_alive(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                last_words = self.log(name).read_text().strip().rpartition("\n")[2]
                raise ChildProcessError(f"the node {name} ended: {last_words}")

    def shared_model(self, names: Iterable[str] = ()) -> bytes | None:
        """The model, if these nodes (by default all that run) hold the very same bytes."""
        models = {self.client(name).request("/model") for name in names or self.processes}
        return models.pop() if len(models) == 1 else None
