"""Choosing a few rows or cells to stand for all."""

import math
from functools import lru_cache

import numpy as np

from dsmeans.clustering.lazy_rows import LazyRows, Rows


def one_from_each_stretch(n: int, size: int, seed: int = 0) -> np.ndarray:
    """`size` distinct positions below n. They ascend, so that memory is read in order."""
    starts = np.arange(size + 1) * n // size
    return starts[:-1] + (_draws(size, seed) * (starts[1:] - starts[:-1])).astype(int)


def spread_evenly(weights: np.ndarray, size: int) -> np.ndarray:
    """`size` indices, each as often as its share of the weight calls for."""
    reached = weights.cumsum()
    return reached.searchsorted(np.arange(0.5, size) * (reached[-1] / size))


def median(values: np.ndarray) -> np.ndarray:
    """Along the first axis. On a few values `np.median` takes ten times as long."""
    ordered = np.sort(values, axis=0)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def pick(rows: Rows, at: np.ndarray) -> np.ndarray:
    """rows[at]. `take` is much the faster, but it first copies rows that are not in C order."""
    is_dense = isinstance(rows, np.ndarray) and rows.flags.c_contiguous
    return rows[:].take(at, axis=0) if is_dense else rows[at]


def pick_lazily(rows: Rows, at: np.ndarray) -> LazyRows:
    """`pick`, a block at a time."""
    return LazyRows((len(at), rows.shape[1]), lambda block: pick(rows, at[block]))


def normal_draws(*shape: int) -> np.ndarray:
    """The same Gaussian values at every call. They are not to be written to."""
    size = math.prod(shape)
    return _normal_draws(1 << size.bit_length())[:size].reshape(shape)


@lru_cache(maxsize=8)
def _normal_draws(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(size)


@lru_cache(maxsize=8)
def _draws(size: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random(size)
