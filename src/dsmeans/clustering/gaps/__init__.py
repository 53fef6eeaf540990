"""Filling gaps, so that clusters can be looked for in complete cells.

A row takes its missing values from a row that is like it in the others (a hot deck: Andridge and
Little 2010). The values differ from row to row as real ones do, so neither they nor a pattern of
gaps make a cluster. They serve only to find the clusters: rows are labelled without them.
"""

from dsmeans.clustering.gaps.deck import COPIED_SHARE
from dsmeans.clustering.gaps.filling import (
    completed,
    compress_filled,
    filled,
    filled_from,
    filled_rows,
    has_gaps,
)

__all__ = [
    "COPIED_SHARE",
    "completed",
    "compress_filled",
    "filled",
    "filled_from",
    "filled_rows",
    "has_gaps",
]
