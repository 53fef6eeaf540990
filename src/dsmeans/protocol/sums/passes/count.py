"""The least of passes: are there enough rows for a pool? It asks nothing about their values."""

import msgspec
import numpy as np

from dsmeans.protocol.release.noise import COUNT_NOISE
from dsmeans.protocol.sums.passes.question import Strata


class RowCount(msgspec.Struct, tag=0, array_like=True):
    def check(self, n_columns: int, most_cells: int) -> None:
        """It fits any terms."""

    @property
    def noise(self) -> np.ndarray:
        return np.array([COUNT_NOISE])

    def sums(self, strata: Strata) -> np.ndarray:
        return np.array([sum(pieces.weights().sum() for pieces in strata.values())], np.float64)
