"""The least of passes: are there enough rows for a pool? It asks nothing about their values."""

import msgspec
import numpy as np

from dsmeans.protocol.release.lateness import LATE_STRATA
from dsmeans.protocol.release.noise import COUNT_NOISE
from dsmeans.protocol.sums.passes.question import Strata


class RowCount(msgspec.Struct, tag=0, array_like=True):
    # Whether each stratum of lateness has a count of its own.
    by_lateness: bool = False

    def check(self, n_columns: int, most_cells: int) -> None:
        """It fits any terms."""

    @property
    def noise(self) -> np.ndarray:
        return np.full(LATE_STRATA if self.by_lateness else 1, COUNT_NOISE)

    def sums(self, strata: Strata) -> np.ndarray:
        counts = np.zeros(len(self.noise))
        for stratum, pieces in strata.items():
            counts[stratum if self.by_lateness else 0] += pieces.weights().sum()
        return counts
