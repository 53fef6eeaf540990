"""How clearly each column shows structure, alone or with another, in standard errors."""

import numpy as np

from dsmeans.kernels.histogram import add_box, deepest, finish, make_series
from dsmeans.kernels.jit import kernel, unsigned

# Fine enough for fifty clumps in a row, given the cells to show them.
_BINS = 256
# Pairs of columns are tabled by eighths, by quarters and by halves of their rows.
RANKS, TABLES = 8, 3


@kernel
def valleys(
    mean: np.ndarray, half_width: np.ndarray, weights: np.ndarray, span: np.ndarray
) -> np.ndarray:
    """(d,): the deepest dip in each column's histogram of (d, m) cells.

    It runs from span[j, 0] to span[j, 1], and cells beyond pile up at its ends.
    """
    bins = min(max(len(weights) // 2, _BINS // 4), _BINS)
    found, series = np.zeros(len(mean)), make_series(bins)
    for j in range(len(mean)):
        factor = bins / (span[j, 1] - span[j, 0])
        for i in range(len(weights)):
            place = min(max((mean[j, i] - span[j, 0]) * factor, 0.01 * bins), 0.99 * bins)
            add_box(series, place, half_width[j, i] * factor, weights[i])
        finish(series, 1.0)
        width = 1
        while width < bins // 4:
            width *= 2
            valley, peak = deepest(series, width, width, bins - width)
            found[j] = max(found[j], (peak - valley) / np.sqrt(peak + valley + 1))
    return found


@kernel
def widest_gaps(
    mean: np.ndarray, half_width: np.ndarray, share: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """(d,): the widest empty stretch between (d, m) cells, with a `share` of 1 on both sides."""
    found, total = np.zeros(len(mean)), 0.0
    for i in range(len(share)):
        total += share[i]
    for j in range(len(mean)):
        end, below = -np.inf, 0.0
        for at in range(len(share)):
            i = unsigned(order[j, at])
            if min(below, total - below) > 0.999:
                found[j] = max(found[j], mean[j, i] - half_width[j, i] - end)
            end, below = max(end, mean[j, i] + half_width[j, i]), below + share[i]
    return found


@kernel
def rank(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of its column's `edges` each of (d, m) values passes. Ties pass half of theirs."""
    ranks = np.empty(values.shape, np.uint8)
    for j in range(len(values)):
        for i in range(values.shape[1]):
            passed = 0
            for at in range(RANKS - 1):
                passed += np.int64(values[j, i] > edges[j, at]) + (values[j, i] >= edges[j, at])
            ranks[j, i] = passed >> 1
    return ranks


@kernel
def contingencies(ranks: np.ndarray, partners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, TABLES, d, p): Pearson's chi-square of each column with each partner, and its freedom.

    `ranks` (d, m) are below RANKS.
    """
    found = np.zeros((2, TABLES, len(ranks), len(partners)))
    table, margins = np.zeros((RANKS, RANKS)), np.zeros((2, RANKS))
    for j in range(len(ranks)):
        for p in range(len(partners)):
            other = unsigned(partners[p])
            for i in range(len(weights)):
                table[ranks[j, i], ranks[other, i]] += weights[i]
            for level in range(TABLES):
                size, rows, columns, total, squares = RANKS >> level, -1, -1, 0.0, 0.0
                for a in range(size):
                    row = column = 0.0
                    for b in range(size):
                        row, column = row + table[a, b], column + table[b, a]
                    margins[0, a], margins[1, a], total = row, column, total + row
                    rows, columns = rows + (row > 0), columns + (column > 0)
                for a in range(size):
                    share = margins[0, a] / total
                    for b in range(size):
                        seen, expected = table[a, b], share * margins[1, b]
                        squares += (seen - expected) ** 2 / max(expected, 1.0)
                        # The next table is folded into the corner that has been read.
                        table[a, b] = 0.0
                        table[a >> 1, b >> 1] += seen if level + 1 < TABLES else 0.0
                found[0, level, j, p], found[1, level, j, p] = squares, rows * columns
    return found
