"""Who sees which rows, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.columns import Column, unnamed_columns
from dsmeans.errors import InputError
from dsmeans.simulation.settings import MAX_SITES, Settings

GROUPS_PER_SKEWED_SITE = 3


class Chunk(NamedTuple):
    """The raw rows that one site receives in one epoch."""

    rows: np.ndarray
    # The true group of each row, for scoring only. Below 0 is noise.
    truth: np.ndarray | None = None
    entities: np.ndarray | None = None
    strata: np.ndarray | None = None


@dataclass(frozen=True)
class Scenario:
    columns: tuple[Column, ...]
    # By epoch, then by site.
    chunks: list[list[Chunk]]
    # The true means in the last epoch, where a generator knows them.
    means: np.ndarray | None = None

    @property
    def n_epochs(self) -> int:
        return len(self.chunks)

    @property
    def n_sites(self) -> int:
        return len(self.chunks[0])

    def pooled(self, first_epoch: int = 0) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows of all sites from an epoch on, and their truth."""
        chunks = [chunk for epoch in self.chunks[first_epoch:] for chunk in epoch]
        truths = [chunk.truth for chunk in chunks if chunk.truth is not None]
        rows = np.concatenate([chunk.rows for chunk in chunks])
        return rows, np.concatenate(truths) if len(truths) == len(chunks) else None


def deal(
    rows: np.ndarray,
    settings: Settings,
    truth: np.ndarray | None = None,
    owners: np.ndarray | None = None,
    columns: tuple[Column, ...] | None = None,
    spans: Sequence[np.ndarray] = (),
) -> Scenario:
    """Spread a table over sites and epochs. `spans` has each epoch's rows, or else order is time.

    `truth` and `owners` hold a small integer for each row. With `owners`, that is the row's site.
    """
    rng = np.random.default_rng(settings.seed)
    n_sites = settings.sites if owners is None else int(owners.max()) + 1
    if n_sites > MAX_SITES:
        raise InputError(f"the split gives {n_sites:,} sites, and the limit is {MAX_SITES:,}")
    if settings.split == "skewed" and truth is None:
        raise InputError("a skewed split needs the truth, to give each site a few of its classes")
    settings.check_chunks(n_sites)
    holders = None
    if owners is None and truth is not None and settings.split == "skewed":
        classes = np.unique(truth, return_inverse=True)[1]
        holders = skewed_holders(int(classes.max()) + 1, n_sites, rng)
    chunks = []
    for span in spans or np.array_split(np.arange(len(rows)), settings.epochs):
        if owners is not None:
            sites = owners[span]
        elif holders is not None:
            sites = _among_holders(classes[span], holders, chunk_weights(settings, rng), rng)
        else:
            sites = _share_out(len(span), chunk_weights(settings, rng), rng)
        ends = np.cumsum(np.bincount(sites, minlength=n_sites))
        parts = np.split(span[np.argsort(sites, kind="stable")], ends[:-1])
        chunks.append([Chunk(rows[part], None if truth is None else truth[part]) for part in parts])
    return Scenario(columns or unnamed_columns(rows.shape[1]), chunks)


def skewed_holders(n_groups: int, n_sites: int, rng: np.random.Generator) -> np.ndarray:
    """Which sites see which groups, as (n_groups, n_sites) bools. Every group is seen."""
    n_places = max(GROUPS_PER_SKEWED_SITE * n_sites, n_groups)
    decks = [rng.permutation(n_groups) for _ in range(-(-n_places // n_groups))]
    holders = np.zeros((n_groups, n_sites), dtype=bool)
    holders[np.concatenate(decks)[:n_places], np.arange(n_places) * n_sites // n_places] = True
    return holders


def chunk_weights(settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """The size of each site's chunk in one epoch, relative to the mean."""
    return rng.uniform(1 - settings.chunk_spread, 1 + settings.chunk_spread, settings.sites)


def _among_holders(
    classes: np.ndarray, holders: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    sites = np.empty(len(classes), dtype=np.int64)
    present, sizes = np.unique(classes, return_counts=True)
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(sizes)[:-1])
    for class_, rows in zip(present, members, strict=False):
        sites[rows] = _share_out(len(rows), weights * holders[class_], rng)
    return sites


def _share_out(n_rows: int, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random site for each row, with each site's total within one of its share."""
    places = (rng.permutation(n_rows) + rng.random()) / max(n_rows, 1)
    bounds = np.cumsum(weights)
    return np.searchsorted(bounds / bounds[-1], places, side="right")
