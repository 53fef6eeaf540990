"""Quiet spells: the next model of a stream, when its window may hold too few rows to judge by.

Each cluster needs a number of rows in the window. With fewer it is *kept* as it was, and only the
rows outside the kept clusters are fitted. It is let go once that many rows have come after all.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.pieces import MIN_ROWS
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.graft import graft
from dsmeans.clustering.model.lineage import inherit

# A window can judge a cluster if it should hold so many of its rows. Independent rows would take
# far fewer, but real ones come in runs of one kind.
_TELLING_ROWS = 100
# So can one with this share of the rows of the fullest that the cluster was found in. A window of
# two chunks shrinks this far in the ordinary way.
_USUAL_SHARE = 0.5
# A cluster with so many rows in the window could be fitted from them, were the quiet to last.
_FITTING_ROWS = 25


class Evidence(NamedTuple):
    """What it takes to judge one cluster, and how much of that has come."""

    needed: float
    # The rows that have come while it was kept, and had either none or plenty in the window.
    come: float = 0.0
    is_kept: bool = False


class Renewal(NamedTuple):
    model: Model
    evidence: dict[int, Evidence]  # by id

    @property
    def is_fresh(self) -> bool:
        """Whether any cluster was fitted from the window."""
        return len(kept_ids(self.evidence)) < self.model.n_clusters


def kept_ids(evidence: Mapping[int, Evidence]) -> list[int]:
    return sorted(id_ for id_, each in evidence.items() if each.is_kept)


def renew(
    parent: Model,
    evidence: Mapping[int, Evidence],
    window: Cells,
    n_new_rows: float,
    options: FitOptions,
) -> Renewal:
    """The model that follows `parent`, given a window of which so many rows are new to it.

    `evidence` is that of the renewal which gave `parent`, or empty if a plain fit did.
    """
    n_rows = window.n_rows
    evidence = evidence or _evidence_of(parent, parent.totals.n_rows, {})
    met = {id_: each.needed for id_, each in evidence.items() if n_rows >= each.needed}
    kept: dict[int, Evidence] = {}
    if len(met) < len(evidence):
        owner = _owners(parent, window)
        for id_ in sorted(evidence.keys() - met.keys()):
            needed, come, _ = evidence[id_]
            is_trickling = 0 < window.count[owner == id_].sum() < _FITTING_ROWS
            come = 0.0 if is_trickling else come + n_new_rows
            if come < needed:
                kept[id_] = Evidence(needed, come, is_kept=True)
    if kept:
        rest = window.take(~np.isin(owner, list(kept)))
        model = _beside(parent, list(kept), rest, options)
    else:
        model = fit_cells(window, options, columns=parent.columns, parent=parent)
    fresh = _evidence_of(model, n_rows, met)
    return Renewal(model, {id_: kept.get(id_, each) for id_, each in fresh.items()})


def _evidence_of(model: Model, n_rows: float, before: Mapping[int, float]) -> dict[int, Evidence]:
    """What a cluster needed `before` still holds, or a slow decline would wear it away."""
    usual, sizes = _USUAL_SHARE * n_rows, model.totals.count.tolist()
    return {
        id_: Evidence(min(max(usual, before.get(id_, 0.0)), _TELLING_ROWS * n_rows / size))
        for id_, size in zip(model.ids.tolist(), sizes, strict=True)
    }


def _owners(model: Model, cells: Cells) -> np.ndarray:
    """For each cell, the id of the cluster that it lies in, or -1."""
    if not len(cells):
        return np.empty(0, np.int64)
    nearest, is_within = model.claim(cells)
    return np.where(is_within, model.ids[nearest], -1)


def _beside(parent: Model, kept: list[int], rest: Cells, options: FitOptions) -> Model:
    """The `kept` clusters of `parent`, and those of the `rest` if it is more than a few strays."""
    room = (options.n_clusters or options.max_clusters) - len(kept)
    found = None
    if room > 0 and rest.n_rows >= 2 * MIN_ROWS:
        options = replace(options, max_clusters=room, n_clusters=options.n_clusters and room)
        found = fit_cells(rest, options, columns=parent.columns)
    elif len(kept) == parent.n_clusters:
        return replace(parent, events=())
    return inherit(graft(parent, kept, found), parent)
