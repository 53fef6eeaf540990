"""Whether K holds beside columns that real tables have, and that say nothing of the clusters.

    python benchmarks/extra_columns.py               on one machine and over three sites
    python benchmarks/extra_columns.py --share 0.3   with fewer tables

Each table is one cloud, or three that lie 8.5 deviations apart, of 200 to 20,000 rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from generated.draws import log_uniform
from printout import parse_options, print_table
from steadiness import FIRST_SEED

from dsmeans import DSMeans, simulate


def _category(rng, n, n_levels):
    return rng.choice([f"level {i}" for i in range(n_levels)], n, p=rng.dirichlet([3] * n_levels))


def _mostly_missing(rng, columns):
    return [pd.Series(c).mask(rng.random(len(c)) < rng.uniform(0.6, 0.95)) for c in columns]


def _with_bands(values):
    return [values, pd.cut(values, [-np.inf, -0.7, 0, 0.7, np.inf]).astype(str)]


EXTRAS = {
    "Twelve columns of noise": lambda rng, n: rng.normal(size=(12, n)),
    "Five ratings": lambda rng, n: rng.binomial(4, 0.7, (5, n)),
    "Ten yes/no columns": lambda rng, n: rng.random((10, n)) < rng.uniform(0.1, 0.5, (10, 1)),
    "Four categories": lambda rng, n: [_category(rng, n, levels) for levels in (8, 6, 3, 2)],
    "A measure and its bands": lambda rng, n: _with_bands(rng.normal(size=n)),
    "A measure that most rows lack": lambda rng, n: _mostly_missing(rng, [rng.normal(size=n)]),
    "Six such measures": lambda rng, n: _mostly_missing(rng, rng.normal(size=(6, n))),
    "Such a category": lambda rng, n: _mostly_missing(rng, [_category(rng, n, 5)]),
}


def exact(options: argparse.Namespace) -> None:
    """The share of tables whose K is exact."""

    def is_exact(name: str, seed: int) -> tuple[bool, bool]:
        rng, k = np.random.default_rng(FIRST_SEED + seed), 1 + seed % 2 * 2
        n = int(log_uniform(rng, 200, 20_000))
        columns = [*rng.normal(6 * np.eye(3)[rng.integers(k, size=n)]).T, *EXTRAS[name](rng, n)]
        table = pd.DataFrame({f"column {j}": column for j, column in enumerate(columns)})
        shared = simulate(table, sites=3, epochs=1, seed=seed)
        return DSMeans().fit(table).n_clusters_ == k, shared.n_clusters == k

    def row(name: str) -> list[object]:
        runs = [is_exact(name, seed) for seed in range(max(2, round(40 * options.share)))]
        return [name, len(runs), *(f"{share:.0%}" for share in np.mean(runs, axis=0))]

    print_table("Exact K", ["Beside", "Tables", "One machine", "Three sites"], map(row, EXTRAS))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    exact(parse_options(__doc__, {"exact": exact}))
