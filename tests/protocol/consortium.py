"""A few sites with a hand-driven clock and network, and a disk for each."""

import hashlib
from dataclasses import replace

import numpy as np

from dsmeans.clustering.columns import unnamed_columns
from dsmeans.protocol.agreement.messages import GOSSIP, Gossip
from dsmeans.protocol.digest.site import DigestSite
from dsmeans.protocol.setup import Setup, Terms

EPOCH_SECONDS = 100
TERMS = Terms(unnamed_columns(2), EPOCH_SECONDS, window=3)
A, B, C, D = (0, 0), (40, 0), (0, 40), (40, 40)


def no_noise(n_bytes):
    """Entropy from which only zeros are drawn, for tests that count rows."""
    return b"\xff" * n_bytes


def blobs(centers, n_each=40, seed=0):
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.normal(center, 1, (n_each, len(center))) for center in centers])


def id_at(site, center):
    return int(site.model.predict(np.array([center], dtype=float))[0])


class NameSigner:
    """Stands in for a key pair: only `name` can make a signature that verifies for `name`."""

    def __init__(self, name):
        self.name = name

    def sign(self, data):
        return hashlib.sha256(self.name.encode() + data).digest()

    def verify(self, site, data, signature):
        return NameSigner(site).sign(data) == signature


class Consortium:
    protocol = DigestSite

    def __init__(self, names="abc", **terms):
        self.terms, self.roster = replace(TERMS, **terms), tuple(names)
        self.now = 0.0
        self.sites, self.disks, self.events = {}, {}, {name: [] for name in names}
        self.sent = []
        for name in names:
            self.start(name)

    def __getitem__(self, name):
        return self.sites[name]

    def start(self, name, **setup):
        """Start a site from what is on its disk, as after a kill."""
        setup = {"roster": self.roster, "signer": NameSigner(name), **self.secrets(name), **setup}
        disk = self.disks.setdefault(name, {})
        self.sites[name] = self.protocol(Setup(name, self.terms, **setup), self.now, dict(disk))
        self.events.setdefault(name, [])
        self.commit(name)

    def secrets(self, name):
        return {"entropy": no_noise}

    def commit(self, name):
        for key, record in self[name].take_changes().items():
            if record is None:
                del self.disks[name][key]
            else:
                self.disks[name][key] = record
        self.events[name] += self[name].take_events()

    def add(self, name, rows, **more):
        self[name].add(rows, self.now, **more)
        self.commit(name)

    def tick(self, name):
        calls = self[name].tick(self.now)
        self.work(name)
        self.sent += [data for _, data in calls]
        return calls

    def work(self, name):
        while job := self[name].take_job():
            self[name].finish(job, job.run(), self.now)
        self.commit(name)

    def deliver(self, sender, receiver, data):
        answer = self[receiver].receive(sender, data, self.now)
        self.commit(receiver)
        self.sent += [answer] if answer else []
        return answer

    def converse(self, caller, peer, data):
        while data is not None:
            data = self.deliver(caller, peer, data)
            caller, peer = peer, caller

    def gossip(self, *sides, rounds=20):
        """Run rounds in which sites reach only their own side. Those on no side are down."""
        for _ in range(rounds):
            for side in sides or [self.sites]:
                for name in side:
                    for peer, data in self.tick(name):
                        if peer in side:
                            self.converse(name, peer, data)
            self.now += 1

    def gossip_sent(self):
        """The messages sent, but for pings."""
        return [m for m in map(GOSSIP.decode, self.sent) if isinstance(m, Gossip)]

    def end_epoch(self):
        self.now = (self.now // EPOCH_SECONDS + 1) * EPOCH_SECONDS

    def run_epoch(self, centers_by_site, *sides):
        for name, centers in centers_by_site.items():
            self.add(name, blobs(centers, seed=[int(self.now), *name.encode()]))
        self.end_epoch()
        self.gossip(*sides)

    def take(self, name, kind):
        """A site's events of one kind, since the last time that any were taken."""
        events, self.events[name] = self.events[name], []
        return [event for event in events if isinstance(event, kind)]

    def agree(self, names=None):
        sites = [self[name] for name in names or self.sites]
        return all(s.settled for s in sites) and len({s.model.to_bytes() for s in sites}) == 1
