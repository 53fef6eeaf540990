"""The first frame, from noisy counts alone.

One pass counts each column's values by their order of magnitude. The next counts them in even bins
up to that magnitude, and more such passes zoom in while a column's rows all lie in two bins. So a
column near 10⁹ gets its true spread, and one value of 10¹² changes nothing. Zooming stops at that
spread, as finer bins would spell out single rows.
"""

from collections.abc import Callable
from functools import cache
from typing import Annotated

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.release.noise import COUNT_NOISE, count_deviation
from dsmeans.protocol.sums.passes.centres import Centres, first_centres
from dsmeans.protocol.sums.passes.question import Finite, Rules, Strata, Totals
from dsmeans.protocol.wire.format import BadMessage

# Bin 0 is for zeros. Each other spans a factor of 4, and the last ends above any row's value.
_MAGNITUDES, _LEAST_EXPONENT = 256, -176
# Most data lies within so many bins of 1.
_USUAL_BINS = 16
# So many of a column's rows may lie outside its frame. Later passes find them as far rows.
_OUTSIDE_SHARE = 0.02
# The noise of all bins together should stay well below the number of rows.
_FEWEST_BINS, _MOST_BINS, _ROWS_PER_ROOT_BIN = 64, 1024, 6
# A range that is this small a share of its values is one value.
_PRECISION = 2.0**-40
_MOST_ZOOMS = 8


class Magnitudes(msgspec.Struct, tag=1, array_like=True):
    n_columns: int

    def check(self, n_columns: int, most_cells: int) -> None:
        if self.n_columns != n_columns:
            raise BadMessage(f"a pass asks about {self.n_columns} columns, not {n_columns}")

    @property
    def noise(self) -> np.ndarray:
        return np.full(Totals.size(self.n_columns) + self.n_columns * _MAGNITUDES, COUNT_NOISE)

    def sums(self, strata: Strata) -> np.ndarray:
        def bin_of(values: np.ndarray) -> np.ndarray:
            bins = np.clip((np.frexp(values)[1] - _LEAST_EXPONENT + 1) // 2, 1, _MAGNITUDES - 1)
            return np.where(values == 0, 0, bins)

        counts = _histograms(strata, np.arange(self.n_columns), _MAGNITUDES, bin_of)
        return np.concatenate([*Totals.of(strata, self.n_columns), counts])

    def follow(self, sums: np.ndarray, rules: Rules) -> "Ranges | Centres":
        totals, counts = Totals.read(sums, rules)
        counts = counts.reshape(self.n_columns, _MAGNITUDES)
        others = totals.n_rows - totals.gaps - counts[:, 0]
        reach = np.array([_reach(column[1:], rules) for column in counts])
        reach[others <= 2**0.5 * rules.sure_count] = 0
        # Zooming in on a column that is mostly zeros would lose the values that matter.
        is_sparse = (others < counts[:, 0]) | (reach == 0)
        reach[is_sparse] *= np.sqrt(np.clip(others / max(totals.n_rows, 1), 0, 1))[is_sparse]
        return _zoom_or_split(-reach, reach, np.flatnonzero(~is_sparse), 0, totals, rules)


class Ranges(msgspec.Struct, tag=2, array_like=True):
    # For each column, where nearly all rows lie.
    low: list[Finite]
    high: list[Finite]
    # The columns to count, in so many even bins.
    columns: list[int]
    n_bins: Annotated[int, msgspec.Meta(ge=1, le=_MOST_BINS)]
    n_zooms: int

    def check(self, n_columns: int, most_cells: int) -> None:
        is_sized = len(self.low) == len(self.high) == n_columns >= len(self.columns)
        if not (is_sized and all(0 <= j < n_columns and self._width(j) > 0 for j in self.columns)):
            raise BadMessage("the ranges of a pass do not fit the columns")

    @property
    def noise(self) -> np.ndarray:
        return np.full(Totals.size(len(self.low)) + len(self.columns) * self.n_bins, COUNT_NOISE)

    def sums(self, strata: Strata) -> np.ndarray:
        columns = np.array(self.columns, np.int64)
        low, width = np.array(self.low)[columns], np.array([*map(self._width, self.columns)])

        def bin_of(values: np.ndarray) -> np.ndarray:
            return np.floor((values - low) / width)

        counts = _histograms(strata, columns, self.n_bins, bin_of)
        return np.concatenate([*Totals.of(strata, len(self.low)), counts])

    def follow(self, sums: np.ndarray, rules: Rules) -> "Ranges | Centres":
        totals, counts = Totals.read(sums, rules)
        low, high, tight = np.array(self.low), np.array(self.high), []
        for j, column in zip(self.columns, counts.reshape(-1, self.n_bins), strict=True):
            first, n_bins = _narrowest(column, totals.n_rows - totals.gaps[j], rules)
            width = self._width(j)
            low[j], high[j] = (
                low[j] + width * (first - 0.5),
                low[j] + width * (first + n_bins + 0.5),
            )
            middle = (low[j] + high[j]) / 2
            if n_bins <= 2 and width < _PRECISION * abs(middle):
                low[j] = high[j] = middle
            elif n_bins <= 2 and width < 1 / 4 and not totals.fractions[j]:
                low[j] = high[j] = round(middle)
            elif n_bins <= 2:
                tight.append(j)
        columns = np.array(tight if self.n_zooms < _MOST_ZOOMS else [], np.int64)
        return _zoom_or_split(low, high, columns, self.n_zooms + 1, totals, rules)

    def _width(self, column: int) -> float:
        return (self.high[column] - self.low[column]) / self.n_bins


def _histograms(
    strata: Strata, columns: np.ndarray, n_bins: int, bin_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The counts of one column after another. A piece is half on either side of its mean."""
    counts = np.zeros(len(columns) * n_bins)
    for pieces in strata.values():
        mean, deviation = pieces.cells.mean[:, columns], np.sqrt(pieces.cells.variance[:, columns])
        halves = np.broadcast_to(pieces.weights()[:, None] / 2, mean.shape)
        for values in (mean - deviation, mean + deviation):
            bins = bin_of(values)
            inside = ~np.isnan(values) & (bins >= 0) & (bins < n_bins)
            places = (bins + n_bins * np.arange(len(columns)))[inside].astype(np.int64)
            counts += np.bincount(places, halves[inside], len(counts))
    return counts


def _reach(counts: np.ndarray, rules: Rules) -> float:
    """The magnitude below which nearly all of a column's values lie."""
    # A false bin is off by many powers of ten, so unusual magnitudes need more evidence.
    unusual = np.minimum(np.abs(np.arange(len(counts)) + _LEAST_EXPONENT // 2) / _USUAL_BINS, 1)
    evidence = counts - unusual * rules.sure_count / 2
    is_real, peak = evidence > rules.sure_count, np.argmax(evidence[:-1] + evidence[1:])
    is_real[peak : peak + 2] = True
    reached = np.cumsum(np.where(is_real, np.maximum(counts, 0), 0))
    last = np.searchsorted(reached, (1 - _OUTSIDE_SHARE / 2) * reached[-1])
    return 2.0 ** (_LEAST_EXPONENT + 2 * (int(last) + 1))


def _narrowest(counts: np.ndarray, n_rows: float, rules: Rules) -> tuple[int, int]:
    """The first bin and the length of the shortest run that may hold nearly all rows."""
    reached = np.cumsum(np.append(0, counts))
    for length in _lengths(len(counts)):
        held = reached[length:] - reached[:-length]
        doubt = 2.5 * count_deviation(rules.unknown_rows) * np.sqrt(length + 1)
        if held.max() >= max((1 - _OUTSIDE_SHARE) * n_rows - doubt, 0.7 * n_rows):
            return int(held.argmax()), length
    return 0, len(counts)


@cache
def _lengths(n_bins: int) -> list[int]:
    return np.unique(np.geomspace(1, n_bins, 24).round().astype(int)).tolist()


def _zoom_or_split(
    low: np.ndarray,
    high: np.ndarray,
    columns: np.ndarray,
    n_zooms: int,
    totals: Totals,
    rules: Rules,
) -> Ranges | Centres:
    if len(columns):
        n_bins = np.clip((totals.n_rows / _ROWS_PER_ROOT_BIN) ** 2, _FEWEST_BINS, _MOST_BINS)
        return Ranges(low.tolist(), high.tolist(), columns.tolist(), int(n_bins), n_zooms)
    # Nearly all rows of a Gaussian lie within a range of about four deviations.
    everything = Cells([totals.n_rows], [(low + high) / 2], [((high - low) / 4) ** 2])
    return first_centres(everything, totals, rules)
