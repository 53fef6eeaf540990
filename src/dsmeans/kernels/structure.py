"""How clearly each column shows structure, alone or with another, in standard errors."""

import numpy as np

from dsmeans.kernels.histogram import add_box, deepest, finish, make_series
from dsmeans.kernels.jit import kernel

# Fine enough for fifty clumps in a row.
_BINS = 256
# Pairs of columns are tabled by eighths, by quarters and by halves of their rows.
RANKS, TABLES = 8, 3


@kernel
def valleys(place: np.ndarray, half_width: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(d,): the deepest dip in each column's histogram. (d, m) cells are placed from 0 to 1."""
    found, series = np.zeros(len(place)), make_series(_BINS)
    for j in range(len(place)):
        for i in range(len(weights)):
            add_box(series, place[j, i] * _BINS, half_width[j, i] * _BINS, weights[i])
        finish(series, 1.0)
        width = 1
        while width < _BINS // 4:
            width *= 2
            valley, peak = deepest(series, width, width, _BINS - width)
            found[j] = max(found[j], (peak - valley) / np.sqrt(peak + valley + 1))
    return found


@kernel
def contingencies(ranks: np.ndarray, partners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, TABLES, d, p): Pearson's chi-square of each column with each partner, and its freedom.

    `ranks` (d, m) are below RANKS.
    """
    found = np.zeros((2, TABLES, len(ranks), len(partners)))
    table, margins = np.zeros((RANKS, RANKS)), np.zeros((2, RANKS))
    for j in range(len(ranks)):
        for p in range(len(partners)):
            other, total = partners[p], 0.0
            for i in range(len(weights)):
                table[ranks[j, i], ranks[other, i]] += weights[i]
                total += weights[i]
            for level in range(TABLES):
                size, rows, columns = RANKS >> level, -1, -1
                for a in range(size):
                    margins[0, a] = margins[1, a] = 0.0
                    for b in range(size):
                        margins[0, a] += table[a, b]
                        margins[1, a] += table[b, a]
                    rows, columns = rows + (margins[0, a] > 0), columns + (margins[1, a] > 0)
                for a in range(size):
                    for b in range(size):
                        seen, expected = table[a, b], margins[0, a] * margins[1, b] / total
                        found[0, level, j, p] += (seen - expected) ** 2 / max(expected, 1.0)
                        # The next table is folded into the corner that has been read.
                        table[a, b] = 0.0
                        table[a // 2, b // 2] += seen if level + 1 < TABLES else 0.0
                found[1, level, j, p] = rows * columns
    return found
