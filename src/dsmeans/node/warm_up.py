"""Loads the compiled code before it is needed, and on a first run compiles it."""

import numpy as np

from dsmeans.clustering.columns import unnamed_columns
from dsmeans.protocol.keys import Keyring
from dsmeans.protocol.registry import PROTOCOLS
from dsmeans.protocol.setup import Setup, Terms

# Enough for each protocol to make a model of an epoch.
_EPOCH_ROUNDS = 50


def warm_up(protocol: str) -> None:
    """A lone site touches what a real one will, so the first epoch is as quick as the rest."""
    terms, rng = Terms(unnamed_columns(2), _EPOCH_ROUNDS, window=2), np.random.default_rng(0)
    site = PROTOCOLS[protocol](Setup("a", terms, ("a",), keys=Keyring.for_all({"a": b""})["a"]), 0)
    for now in range(3 * _EPOCH_ROUNDS):
        if now % _EPOCH_ROUNDS == 0:
            site.add(rng.normal(20 * rng.integers(2, size=(200, 1)), 1, (200, 2)), now)
        site.tick(now)
        if job := site.take_job():
            site.finish(job, job.run(), now)
