"""The likelihood of rows under round Gaussian clusters of one variance."""

import numpy as np

from dsmeans.kernels.jit import kernel


@kernel
def log_likelihoods(
    count: np.ndarray,
    variance: np.ndarray,
    sizes: np.ndarray,
    costs: np.ndarray,
    d: int,
    min_variance: float,
) -> np.ndarray:
    """For clusters in d dimensions, and then after each merge of those `sizes` at that cost."""
    n = sse = mixing = 0.0
    for cluster in range(len(count)):
        n += count[cluster]
        mixing += count[cluster] * np.log(count[cluster])
        for j in range(variance.shape[1]):
            sse += count[cluster] * variance[cluster, j]
    mixing -= n * np.log(n)
    found = np.empty(len(costs) + 1)
    for done in range(len(found)):
        if done:
            a, b = sizes[done - 1, 0], sizes[done - 1, 1]
            mixing += a * np.log((a + b) / a) + b * np.log((a + b) / b)
            sse += costs[done - 1]
        freedom = d * max(n - (len(count) - done), min(n, 1.0))
        shared = max(sse / freedom, min_variance)
        found[done] = mixing - n * d / 2 * np.log(2 * np.pi * shared) - freedom / 2
    return found
