"""Carrying ids from one model to the next, and naming what changed."""

from dataclasses import replace

import numpy as np

from dsmeans.clustering.model.events import Event
from dsmeans.clustering.model.model import Model

__all__ = ["Event", "inherit", "renames"]

# A cluster comes from another, or goes into it, if at least this share of its rows lies there.
_MOST = 0.5


def inherit(model: Model, parent: Model) -> Model:
    """`model` with the ids of the same clusters in `parent`, new ids for the rest, and events."""
    came_from, went_to = _shares(model, parent), _shares(parent, model)
    heir_of = _match(model, parent, came_from, went_to)
    old_ids, ids = parent.ids.tolist(), np.full(model.n_clusters, -1)
    for old, new in heir_of.items():
        ids[new] = old_ids[old]
    fresh = np.flatnonzero(ids < 0)
    ids[fresh] = parent.next_id + np.arange(len(fresh))

    born, died = [], []
    split: dict[int, list[int]] = {}
    merged: dict[int, list[int]] = {}
    for new in fresh.tolist():
        if came_from[new].sum() < _MOST:
            born.append(int(ids[new]))
        else:
            split.setdefault(old_ids[came_from[new].argmax()], []).append(int(ids[new]))
    for old in sorted(set(range(parent.n_clusters)) - set(heir_of)):
        if went_to[old].sum() < _MOST:
            died.append(old_ids[old])
        else:
            merged.setdefault(int(ids[went_to[old].argmax()]), []).append(old_ids[old])
    events = (
        *(Event("born", id_) for id_ in born),
        *(Event("split", id_, tuple(others)) for id_, others in split.items()),
        *(Event("merged", id_, tuple(others)) for id_, others in merged.items()),
        *(Event("died", id_) for id_ in died),
    )
    return replace(model.with_ids(ids), next_id=parent.next_id + len(fresh), events=events)


def renames(old: Model, new: Model) -> tuple[Event, ...]:
    """The clusters that both models have, under different ids."""
    heir_of = _match(new, old, _shares(new, old), _shares(old, new))
    pairs = sorted((int(new.ids[heir]), int(old.ids[was])) for was, heir in heir_of.items())
    return tuple(Event("renamed", now, (was,)) for now, was in pairs if now != was)


def _shares(model: Model, other: Model) -> np.ndarray:
    """(K, K of other): the share of each cluster's rows that lies in each of the other's."""
    prototypes = model.prototypes
    found, near = other.claim(prototypes)
    rows = np.zeros((model.n_clusters, other.n_clusters))
    np.add.at(rows, (model.prototype_clusters, found), prototypes.count * near)
    return rows / np.bincount(model.prototype_clusters, prototypes.count)[:, None]


def _match(
    model: Model, parent: Model, came_from: np.ndarray, went_to: np.ndarray
) -> dict[int, int]:
    """For clusters of `parent`, by position, their heirs: the pairs that share most rows first."""
    related = (came_from >= _MOST) | (went_to.T >= _MOST)
    shared = came_from * model.totals.count[:, None] + went_to.T * parent.totals.count
    pairs = np.argwhere(related)[np.argsort(-shared[related], kind="stable")]
    heir_of: dict[int, int] = {}
    for new, old in pairs.tolist():
        if old not in heir_of and new not in heir_of.values():
            heir_of[old] = new
    return heir_of
