"""A consortium that runs `sums`, and ways to read what it sent."""

import numpy as np

from dsmeans.protocol.keys import Keyring
from dsmeans.protocol.sums.messages import NOTE
from dsmeans.protocol.sums.site import SumsSite
from tests.protocol.consortium import Consortium


class Pools(Consortium):
    protocol = SumsSite

    def __init__(self, names="abc", seed=0, **terms):
        self.keys = Keyring.for_all({name: name.encode() for name in "abcdefghijklmnopqrstuvwxyz"})
        self._lives = np.random.default_rng(seed)
        # Each as its sender, its receiver and the note.
        self.notes = []
        # Gets those three, and says whether the note is to be lost.
        self.intercept = lambda sender, receiver, note: False
        super().__init__(names, **terms)

    def secrets(self, name):
        return {"keys": self.keys[name], "entropy": self._lives.spawn(1)[0].bytes}

    def deliver(self, sender, receiver, data):
        if NOTE.claims(data):
            self.notes.append((sender, receiver, NOTE.decode(data)))
            if self.intercept(*self.notes[-1]):
                return None
        return super().deliver(sender, receiver, data)

    def finish_epoch(self, *sides):
        """Close the epoch, and use nearly all of the next one's rounds."""
        self.end_epoch()
        self.gossip(*sides, rounds=95)


def covered(site):
    return sorted((c.site, c.epoch) for c in site.contributions())
