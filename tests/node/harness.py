"""Nodes for tests. They run on threads here, or with DSMEANS_REAL_NODES=1 as real processes."""

import asyncio
import os
import threading
from concurrent.futures import Future

import numpy as np
import tomlkit

from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium
from dsmeans.node.service import Node, NodeOptions

# Short epochs, and a window that outlasts any test. With no noise, a model counts rows exactly.
CHARTER = Charter(columns=("x", "y"), epoch_seconds=1.0, window=900, min_rows=1, protocol="sums")
GROUP_ROWS = 100


def group(*places):
    """CSV of groups on a circle. Each is one repeated row, so none of it is ever withheld."""
    angles = np.repeat(places, GROUP_ROWS) * 2 * np.pi / 7
    rows = 40 * np.c_[np.cos(angles), np.sin(angles)]
    return ("x,y\n" + "".join(f"{x:.4f},{y:.4f}\n" for x, y in rows)).encode()


def edit(path, change):
    document = tomlkit.parse(path.read_text())
    change(document)
    path.write_text(document.as_string())


def without(name):
    def change(document):
        document["members"].pop([m["name"] for m in document["members"]].index(name))

    return change


class Processes(LocalConsortium):
    def launch(self, *names, follow=None):
        for name in names:
            self.start(name, *(["--follow", follow] if follow else []))
        self.wait_until_up(*names)

    def status(self, name):
        return self.client(name).status()

    def agree_on(self, rows, names=()):
        """Wait until the nodes hold one model of so many rows. Returns the first one's status."""
        names = names or sorted(self.processes)

        def agreed():
            status = self.status(names[0])
            counted = round(sum(cluster["size"] for cluster in status["clusters"]))
            return counted == rows and self.shared_model(names) and status

        return self.wait_for(agreed, f"one model of {rows} rows")

    def problem(self, name, *words):
        def found():
            problems = self.status(name)["problems"]
            return next((p for p in problems if all(word in p for word in words)), None)

        return self.wait_for(found, f"{name} to report {words}")

    def own_copy(self, name):
        """Give a site a consortium file of its own, so that it can differ."""
        copy = self.folder(name).path / "consortium.toml"
        copy.write_bytes(self.path.read_bytes())
        edit(self.folder(name).settings, lambda settings: settings.update(consortium=copy.name))
        return copy


class Threads(Processes):
    def launch(self, *names, follow=None, **options):
        for name in names:
            node = Node(self.folder(name), NodeOptions([follow] if follow else [], **options))
            self.processes[name] = _NodeThread(node)
        self.wait_until_up(*names)

    def stop(self, *names):
        for name in names:
            self.processes[name].asked_to_stop.set()
        for name in names:
            self.processes.pop(name).ended.result()

    kill = stop

    def check_alive(self):
        for thread in self.processes.values():
            if thread.ended.done():
                raise ChildProcessError from thread.ended.exception()


class _NodeThread:
    def __init__(self, node):
        self.node, self.asked_to_stop, self.ended = node, threading.Event(), Future()
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self):
        try:
            self.ended.set_result(asyncio.run(self._serve()))
        except Exception as error:
            self.ended.set_exception(error)

    async def _serve(self):
        async with self.node.running():
            await asyncio.to_thread(self.asked_to_stop.wait)


Nodes = Processes if os.environ.get("DSMEANS_REAL_NODES") else Threads
