"""BotMiner's two steps: coarse clusters by 8 values, then fine ones by 52 within each."""

import warnings
from collections.abc import Sequence

import numpy as np

from dsmeans.botnet.channels import COLUMNS, Channels
from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column
from dsmeans.clustering.fit import Fit, fit_rows
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.model import Model
from dsmeans.errors import ClusterCapWarning

# Logs and shares are each on one scale already. Scaling would blow up a column that barely varies.
_OPTIONS = FitOptions(scale=False)


class Groups:
    """The members of each group, given each item's label."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order]

    def members(self, label: int) -> np.ndarray:
        first, end = (np.searchsorted(self._sorted, label, side) for side in ("left", "right"))
        return self._order[first:end]

    def around(self, item: int) -> np.ndarray:
        return self.members(self.labels[item])


class ChannelClusters:
    def __init__(self, channels: Channels) -> None:
        self._histograms = channels.histograms
        self.model: Model | None = None
        self.cells, labels = Cells.empty(len(COLUMNS)), np.empty(0, dtype=int)
        if len(channels):
            self.model, labels, self.cells = _fit(channels.rows, COLUMNS)
        self._coarse = Groups(labels)
        self._fine: dict[int, Groups] = {}

    def coarse(self, channel: int) -> np.ndarray:
        """The channels in the same coarse cluster."""
        return self._coarse.around(channel)

    def fine(self, channel: int) -> np.ndarray:
        """The channels in the same fine cluster. A coarse one is refined when first asked about."""
        members, label = self.coarse(channel), self._coarse.labels[channel]
        if label not in self._fine:
            self._fine[label] = Groups(_fit(self._histograms[members].astype(np.float32)).labels)
        return members[self._fine[label].around(int(np.searchsorted(members, channel)))]


def _fit(rows: np.ndarray, columns: Sequence[Column] | None = None) -> Fit:
    # A coarser clustering than the data would bear does the score no harm.
    with warnings.catch_warnings(action="ignore", category=ClusterCapWarning):
        return fit_rows(rows, _OPTIONS, columns=columns)
