"""What a site gives to its consortium, and what it learns from it.

The rows are lasting channels. They are pooled apart by stratum: by a coarse class of service, since
programs that talk alike seldom use the same port too, and by whether their host is a suspect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from dsmeans.botnet.channels import COLUMNS
from dsmeans.botnet.services import TCP
from dsmeans.clustering.cells import Cells

# How a channel counts. The first two are also its stratum, within its class.
ORDINARY, SUSPECT, KEPT_BACK = 0, 1, -1

# The classes are all but TCP, each of the web's ports, and a few shares of the other ports.
_WEB_PORTS, _PORT_SHARES = (80, 443), 5
N_CLASSES = 1 + len(_WEB_PORTS) + _PORT_SHARES
# 2¹⁶ divided by the golden ratio. It scatters ports that people pick, such as 8080 and 8000.
_SCATTER = 40_503


def n_classes(protocol: str) -> int:
    """Only `sums` pools sites' rows. Elsewhere, a class would seldom have enough at one site."""
    return N_CLASSES if protocol == "sums" else 1


def classes(channels: pl.DataFrame, n: int = N_CLASSES) -> np.ndarray:
    port = channels["port"].to_numpy().astype(np.int64)
    named = [channels["protocol"].to_numpy() != TCP, *(port == web for web in _WEB_PORTS)]
    share = (port * _SCATTER >> 8) % _PORT_SHARES
    return np.select(named, range(len(named)), len(named) + share) % n


def strata(channels: pl.DataFrame, roles: np.ndarray, n: int) -> np.ndarray:
    """For channels that are each ORDINARY or SUSPECT, with `n` classes."""
    return 2 * classes(channels, n) + roles


class Pooled(NamedTuple):
    """The cells of one class, from all sites and so from this one too."""

    ordinary: Cells = Cells.empty(len(COLUMNS))
    suspect: Cells = Cells.empty(len(COLUMNS))


@dataclass(frozen=True)
class Shared:
    by_class: tuple[Pooled, ...] = (Pooled(),)
    n_epochs: int = 1  # A channel is a row in each of them.

    @classmethod
    def of(cls, window: Callable[..., Cells], n: int, n_epochs: int = 1) -> "Shared":
        """`window` is the site's `window_cells`, and `n` the number of classes."""

        def read(number: int) -> Pooled:
            # On a node cells may arrive between two reads. The suspects' without the others would
            # overstate the evidence, so they are read first.
            suspect = window(stratum=2 * number + SUSPECT)
            return Pooled(window(stratum=2 * number + ORDINARY), suspect)

        return cls(tuple(map(read, range(n))), n_epochs)

    def of_class(self, number: int) -> Pooled:
        return self.by_class[number % len(self.by_class)]
