"""Strata of lateness that have too few rows, joined into spans.

The cells of a thin stratum would straddle clusters, and invent others between them. So its rows
join those that are less late, and stay in the window as long as they do.
"""

from collections.abc import Sequence

import numpy as np

from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.sums.passes.question import Rules, Strata

# A span has rows for two cells in each of the model's clusters, as they differ in size. It allows
# for some that the model lacks, and for more if there is no model.
_FEWEST_CLUSTERS, _GUESSED_CLUSTERS = 4, 8


def plan_spans(counts: np.ndarray, n_clusters: int | None, rules: Rules) -> list[int]:
    """For each stratum, the one that its rows go into. That is never a later one."""
    if rules.floor == 1:
        return []
    enough = 2 * max(n_clusters or _GUESSED_CLUSTERS, _FEWEST_CLUSTERS) * rules.cell_rows
    counts = np.where(counts > rules.sure_count, counts, 0)
    first = int(np.argmax(counts > 0))
    spans, end = np.arange(len(counts)), len(counts)
    for stratum in range(end - 1, first, -1):
        # A thin first stratum has none to join, so it takes in its neighbour.
        is_wanted = stratum == first + 1 and counts[first] < enough
        if counts[stratum:end].sum() >= enough and not is_wanted:
            spans[stratum:end], end = stratum, stratum
    spans[first:end] = first
    return spans.tolist()


def in_spans(strata: Strata, spans: Sequence[int]) -> Strata:
    parts: dict[int, list[Pieces]] = {}
    for stratum, pieces in strata.items():
        parts.setdefault(spans[stratum] if stratum < len(spans) else stratum, []).append(pieces)
    return (
        {stratum: Pieces.concatenate(each) for stratum, each in parts.items()} if spans else strata
    )
