"""Whether two channels are the same program at work: all eight values within a tolerance.

A cluster's borders depend on what else is in the log. This does not, so it can tell whether a
channel here matches a cell from elsewhere, and it keeps a fine clustering from parting twins.
"""

import numpy as np

from dsmeans.botnet.channels import MEASURES, Channels
from dsmeans.clustering.cells import Cells

# In natural logs, so 0.1 is about 10%. A program fixes its pace and its messages' sizes, but the
# path to the server changes how many packets they take, and above all their speed.
_TOLERANCE = np.array([0.07, 0.1, 0.06, 0.4] * 2)
# The speed of a connection that is held open is the program's own rate of keep-alives.
_HELD_TOLERANCE = np.array([0.07, 0.12, 0.06, 0.14] * 2)
# A channel of few flows is known less well, which widens its tolerance by up to this factor.
_MOST_WIDENING = 3.0
# The scale of a logistic distribution, in its deviations. Its tails allow for a cell's noise.
_LOGISTIC_SCALE = 3**0.5 / np.pi
# Channels are sorted by this column, the mean bytes per packet, to look at few of them at a time.
_INDEX = 2


class Likeness:
    def __init__(self, channels: Channels) -> None:
        self._rows = channels.rows
        flows, is_held = (channels.table[name].to_numpy()[:, None] for name in ("flows", "is_held"))
        least = np.where(is_held, _HELD_TOLERANCE, _TOLERANCE)
        error = np.tile(channels.rows[:, len(MEASURES) :], 2) * np.sqrt(2 / flows)
        self._tolerance = np.minimum(least + 2 * error, _MOST_WIDENING * least)
        self._order = np.argsort(self._rows[:, _INDEX], kind="stable")
        self._sorted = np.ascontiguousarray(self._rows[self._order].T)

    def twins(self, channel: int) -> np.ndarray:
        """The channels that are like this one, itself among them."""
        return self._within(self._rows[channel], self._tolerance[channel])

    def rows_like(self, channels: np.ndarray | int, cells: Cells) -> np.ndarray:
        """For each channel, about how many rows of these cells lie within its tolerance."""
        offset = self._rows[channels][..., None, :] - cells.mean
        reach = self._tolerance[channels][..., None, :]
        scale = 2 * _LOGISTIC_SCALE * np.sqrt(cells.variance) + 1e-9
        shares = (np.tanh((offset + reach) / scale) - np.tanh((offset - reach) / scale)) / 2
        return shares.prod(axis=-1) @ cells.count

    def _within(self, center: np.ndarray, reach: np.ndarray) -> np.ndarray:
        low, high = center - reach, center + reach
        first, end = np.searchsorted(self._sorted[_INDEX], (low[_INDEX], high[_INDEX]))
        values = self._sorted[:, first:end]
        inside = ((values >= low[:, None]) & (values <= high[:, None])).all(axis=0)
        return self._order[first:end][inside]
