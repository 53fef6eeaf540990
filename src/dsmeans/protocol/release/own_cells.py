"""The cells that a site releases by itself, under `digest` and `paper`.

The site is then a pool of one. It chooses the parts, and they leave as any pool's cells do: summed
in a frame, an entity as one row, with noise.
"""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.protocol.keys import Entropy
from dsmeans.protocol.release.frames import Frames, cannot_be_whole
from dsmeans.protocol.release.noise import draw_noise
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.wire.rounding import round_cells


def own_cells(
    pieces: Pieces, parts: np.ndarray, floor: int, scale: Scale, entropy: Entropy
) -> Cells:
    """One cell for each part, all of which reach the floor. A floor of 1 adds no noise."""
    cells = pieces.cells
    if not len(cells):
        return cells
    true = Cells(pieces.weights(parts), cells.mean, cells.variance).merge(parts)
    found = true
    if floor > 1:
        frames = Frames(true, scale.spread, cannot_be_whole(cells).sum(axis=0) == 0)
        sums = frames.sums(pieces, parts) + draw_noise(frames.noise, floor - 1, entropy)
        found = frames.read(sums, floor - 1)
    released = round_cells(
        Cells(np.maximum(np.rint(found.count), floor), found.mean, found.variance)
    )
    # Any other order could tell when rows arrived, or where withheld ones lie.
    return released.take(np.lexsort(released.mean.T[::-1]))
