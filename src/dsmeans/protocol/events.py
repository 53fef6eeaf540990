"""What a site reports to whoever runs it."""

from dataclasses import dataclass

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.lineage import Event


@dataclass(frozen=True)
class Released:
    """An epoch closed. These rounded cells, perhaps none, are all that its rows will reveal."""

    epoch: int
    cells: Cells
    marks: np.ndarray  # (m,) bool


@dataclass(frozen=True)
class ModelChanged:
    """The site holds a new model, which reaches up to `epoch`.

    `events` lead from the model that this site held before.
    """

    epoch: int
    model: Model
    events: tuple[Event, ...]


@dataclass(frozen=True)
class StateLost:
    """A peer holds a digest of this site, for `epoch`, that the site does not remember.

    The site has dropped its waiting rows, which may be in that digest, and begun a new incarnation.
    Its sources must skip to their end.
    """

    epoch: int
    rows_dropped: int


SiteEvent = Released | ModelChanged | StateLost
