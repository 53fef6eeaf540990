"""Two durable sites under a made-up clock, with no network between them."""

import os
from types import SimpleNamespace

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dsmeans.node.config.consortium import Charter
from dsmeans.node.config.identity import Signer
from dsmeans.node.site.durable import DurableSite
from dsmeans.node.site.state import Delivery
from dsmeans.node.sources.source import Rows, Step
from dsmeans.node.storage.store import Store
from dsmeans.protocol.keys import Keyring
from dsmeans.protocol.setup import Setup
from tests.protocol.consortium import no_noise

CHARTER = Charter(columns=("x", "y"), epoch_seconds=20.0, window=3)
SUMS = Charter(columns=("x", "y"), epoch_seconds=20.0, window=3, min_rows=1, protocol="sums")


def rows_at(place, n_rows=100):
    return Rows(np.full((n_rows, 2), 50.5 * place))


class Sites(dict):
    def __init__(self, root, charter=CHARTER):
        self._charter = charter
        self.root, self.now, self.sent, self.stores = root, 1_000_000.0, [], {}
        self._keys = {name: Ed25519PrivateKey.generate() for name in "ab"}
        for name in "ab":
            self.start(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self):
            self.stop(name)

    def start(self, name, charter=None, **options):
        charter = charter or self._charter
        # Either way, a model counts rows exactly.
        entropy = no_noise if charter.min_rows > 1 else os.urandom
        roster = {name: SimpleNamespace(key=key.public_key()) for name, key in self._keys.items()}
        signer, keys = Signer(self._keys[name], roster), Keyring.for_all({"a": b"a", "b": b"b"})
        setup = Setup(
            name, charter.terms(), ("a", "b"), signer=signer, keys=keys[name], entropy=entropy
        )
        self.stores[name] = Store(self.root / name)
        self[name] = DurableSite(
            self.stores[name], setup, charter, self.now, keep_epochs=5, sources=["log"], **options
        )

    def stop(self, name):
        self.pop(name, None)
        self.stores.pop(name).close()

    def restart(self, name, **options):
        self.stop(name)
        self.start(name, **options)

    def add(self, name, place, n_rows=100, position=None, **more):
        delivery = Delivery(Step(rows_at(place, n_rows), position), "log", **more)
        return self[name].add([delivery], self.now)[0]

    def run(self, epochs):
        """A round a second, ending well into an epoch so that its gossip is over."""
        end = (self.now // 20 + epochs) * 20 + 15
        while self.now < end:
            self.now += 1
            for name, site in self.items():
                if len(self) == 1:
                    site.set_peers([])
                for call in site.tick(self.now):
                    self._greet(call.peer, name)
                    self._greet(name, call.peer)
                    self._converse(name, call.peer, call.data)
                if job := site.take_job():
                    site.finish(job, job.run(), self.now)

    def _greet(self, sender, receiver):
        state = self[sender].state
        theirs = state.peer_stamps.get(receiver, 0)
        self[receiver].compare_stamps(sender, state.stamp, theirs, self.now)

    def _converse(self, sender, receiver, data):
        while data is not None:
            self.sent.append((sender, data))
            self._greet(sender, receiver)
            data = self[receiver].receive(sender, data, self.now)
            sender, receiver = receiver, sender
