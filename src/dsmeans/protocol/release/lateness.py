"""Rows that have a time of their own, and may come late.

A row still joins the chunk that is open when it comes, so it is released once, in the passes of
that chunk, and no closed epoch changes. Its stratum says how late it is. Each stratum has cells of
its own, and those leave the window that much sooner than their digest.
"""

from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.setup import Terms

# A late row stays too long by at most one part in so many of the window. With more strata, a
# small cluster of late rows would reach the floor in none.
LATE_STRATA = 8
# Clocks differ and delivery takes time. A row this close to now, or half an epoch, is of now.
_SLACK_SECONDS = 300.0


class Untimely(NamedTuple):
    """The rows of a batch that were not taken."""

    too_old: int = 0
    from_future: int = 0


def strata_by_lateness(
    times: np.ndarray, now: float, epoch: int, terms: Terms
) -> tuple[np.ndarray, Untimely]:
    """Each row's stratum in the chunk of `epoch`, or -1 if no model could hold the row."""
    age = now - times
    late = np.maximum(epoch - times // terms.epoch_seconds, 0)
    late[age < min(_SLACK_SECONDS, terms.epoch_seconds / 2)] = 0
    is_old = (late >= terms.window) | (age >= terms.window * terms.epoch_seconds)
    is_future = age < -_SLACK_SECONDS
    strata = np.where(is_old | is_future, -1, late // _step(terms)).astype(np.int64)
    return strata, Untimely(int(is_old.sum()), int(is_future.sum()))


def still_in_window(cells: Cells, strata: np.ndarray, age: int, terms: Terms) -> Cells:
    """The cells that count, of a digest that is `age` epochs older than the newest."""
    return cells.take(age + strata * _step(terms) < terms.window) if terms.by_time else cells


def _step(terms: Terms) -> int:
    """The epochs of lateness that one stratum spans."""
    return -(-terms.window // LATE_STRATA)
