"""Telling a site's own part of some shared cells from the others' part."""

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.sums.passes.layer import nearest_by_present

# A site that has this share of a cell's noisy count may be the only one in it. It lies
# apart only if nearly all its rows are in such cells.
_OWN_SHARE, _NEARLY_ALL = 0.4, 0.9


def own_and_others(own: Pieces, cells: Cells) -> tuple[Cells, Cells] | None:
    """The cells that hold a site's rows and those that do not, or None if its rows mix in."""
    scale = Scale.of(cells)
    labels = nearest_by_present(scale, own.cells.mean, scale.points(cells.mean))
    is_own = own.counts(labels, len(cells)) > cells.count * _OWN_SHARE
    if is_own[labels].mean() <= _NEARLY_ALL:
        return None
    return cells.take(is_own), cells.take(~is_own)
