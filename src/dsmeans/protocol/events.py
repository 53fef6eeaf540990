"""What a site reports to whoever runs it."""

from dataclasses import dataclass

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.lineage import Event


@dataclass(frozen=True)
class Released:
    """These noisy cells, perhaps none, hold this site's rows of the epochs up to `epoch`."""

    epoch: int
    cells: Cells
    strata: np.ndarray  # (m,)
    # The sites whose rows were pooled in them. Empty where a site releases cells of its own.
    pooled: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summed:
    """The site has added its rows to a pass of `sums`, under masks."""

    epoch: int
    # Of the question, which no other pass has.
    name: bytes
    kind: str
    talliers: tuple[str, ...]
    n_rows: int
    n_sums: int


@dataclass(frozen=True)
class ModelChanged:
    """The site holds a new model, which reaches up to `epoch`.

    `events` lead from the model that this site held before.
    """

    epoch: int
    model: Model
    events: tuple[Event, ...]


SiteEvent = Released | Summed | ModelChanged
