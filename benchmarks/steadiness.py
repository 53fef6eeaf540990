"""Whether the answer holds when it should: on one cloud, on altered rows, and by every way in.

    python benchmarks/steadiness.py --data DIR            every part
    python benchmarks/steadiness.py clouds --share 0.2    a fifth of one part

DIR is as for `quality.py`. Generated tables use seeds that the merge rule was not fitted on.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator

import contenders as tools
import dask.array as da
import numpy as np
from generated.draws import CLOUDS, cloud, log_uniform, pick
from generated.tables import any_table
from printout import parse_options, print_table
from workloads import Labelled, ari, public_sets

from dsmeans import DSMeans, simulate

FIRST_SEED = 10**6
# A way gives a label for each row, or -1 for one that it has spoilt and that is not scored.
Way = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _labels(rows, rng=None, weights=None):
    return DSMeans().fit(rows, sample_weight=weights).labels_


def _reordered(order):
    def way(rows, rng):
        return DSMeans().fit(rows[order(rows, rng)]).predict(rows)

    return way


def _beside(column):
    return lambda rows, rng: _labels(np.column_stack([rows, column(rows, rng)]))


def _in_other_units(rows, rng):
    d = rows.shape[1]
    return _labels(
        (rows + rows.std(axis=0) * rng.normal(0, 10, d)) * log_uniform(rng, 1e-3, 1e3, d)
    )


def _with_sentinels(rows, rng):
    rows, is_hit, j = rows.copy(), rng.random(len(rows)) < 0.02, rng.integers(rows.shape[1])
    rows[is_hit, j] = -9999 * max(1, np.abs(rows[:, j]).max() / 100)
    return np.where(is_hit, -1, _labels(rows))


def _streamed(rows, rng):
    live = DSMeans()
    for batch in tools.batches(rows, 100):
        live.partial_fit(batch)
    return live.predict(rows)


def _on_dask(rows, rng):
    return DSMeans().fit(da.from_array(rows, chunks=(len(rows) // 4 + 1, -1))).predict(rows)


CHANGES: dict[str, Way] = {
    "none": _labels,
    "shuffled": _reordered(lambda rows, rng: rng.permutation(len(rows))),
    "sorted": _reordered(lambda rows, rng: rows[:, 0].argsort()),
    "each row three times": _reordered(lambda rows, rng: np.arange(3 * len(rows)) % len(rows)),
    "weights of 3": lambda rows, rng: _labels(rows, weights=np.full(len(rows), 3)),
    "a copied column": _beside(lambda rows, rng: rows[:, 0]),
    "a random flag": _beside(lambda rows, rng: rng.integers(2, size=len(rows))),
    "a noise column": _beside(lambda rows, rng: rng.standard_normal(len(rows))),
    "other units": _in_other_units,
    "2% of sentinels": _with_sentinels,
}
ENTRY_POINTS: dict[str, Way] = {
    "fit": _labels,
    "weights of 1": lambda rows, rng: _labels(rows, weights=np.ones(len(rows))),
    "batches of 100": _streamed,
    "Dask, 4 blocks": _on_dask,
    "one site, no noise": lambda rows, rng: simulate(
        rows, sites=1, epochs=1, min_rows=1
    ).model.predict(rows),
}


def changes(options: argparse.Namespace) -> None:
    """Changes to the rows that should change no answer."""
    _compare("Altered rows", CHANGES, options)


def ways(options: argparse.Namespace) -> None:
    """The same rows through each entry point."""
    _compare("Entry points", ENTRY_POINTS, options)


def _compare(title: str, ways: dict[str, Way], options: argparse.Namespace) -> None:
    sets = list(public_sets(options.data, options.share).values()) if options.data else []
    clear = [_clear(rng) for rng in _seeds(100, options)]

    def run(way: Way, tables: list[Labelled]) -> Iterator[tuple[float, bool]]:
        for seed, (rows, truth) in enumerate(tables):
            labels = way(rows, np.random.default_rng(seed))
            kept = labels >= 0
            yield ari(truth[kept], labels[kept]), len(set(labels[kept])) == truth.max() + 1

    def rows() -> Iterator[list[object]]:
        for name, way in ways.items():
            score = np.mean([score for score, _ in run(way, sets)]) if sets else np.nan
            yield [name, f"{score:.3f}", f"{np.mean([hit for _, hit in run(way, clear)]):.0%}"]

    print_table(title, ["", "Mean ARI on the sets", "Exact K on clear clusters"], rows())


def _clear(rng: np.random.Generator) -> Labelled:
    """Two to nine Gaussians, eight deviations or more apart."""
    k, d = rng.integers(2, 10), pick(rng, [2, 2, 3, 5, 10, 30])
    centers = rng.standard_normal((k, d))
    apart = np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(k, 1)]
    truth = np.arange(int(k * log_uniform(rng, 50, 2000))) % k
    return Labelled(rng.normal(centers[truth] * 8 / apart.min()), truth)


def clouds(options: argparse.Namespace) -> None:
    """One cloud, of 30 to a million rows in 1 to 768 columns."""

    def is_whole(kind: str, rng: np.random.Generator) -> bool:
        d = int(log_uniform(rng, 1, 769))
        n = int(log_uniform(rng, 30, min(1e6, 1e7 / d)))
        return DSMeans().fit(cloud(rng, n, d, kind)).n_clusters_ == 1

    def row(kind: str) -> list[object]:
        runs = [is_whole(kind, rng) for rng in _seeds(150, options)]
        return [kind, len(runs), f"{np.mean(runs):.1%}"]

    print_table("One cloud", ["Kind", "Runs", "One cluster"], map(row, CLOUDS))


def generated(options: argparse.Namespace) -> None:
    """Generated tables of every kind, and how often a K of a given chance is the right one."""
    by_kind, by_chance = defaultdict(list), defaultdict(list)
    for rng in _seeds(1500, options):
        rows, truth, kind = any_table(rng)
        found, k = DSMeans().fit(rows), len(set(truth) - {-1})
        by_kind[kind].append((ari(truth, found.labels_), found.n_clusters_ == k))
        for guess, chance in found.model_.alternatives:
            by_chance[min(int(5 * chance + 0.5), 5)].append((chance, guess == k))
    for title, headers, runs in (
        ("Generated tables", ["Kind", "Runs", "Mean ARI", "Exact K"], by_kind),
        ("The chances of K", ["Fifths", "Guesses", "Mean chance", "Right"], by_chance),
    ):
        rows = (
            [key, len(own), *np.mean(own, axis=0).round(2)] for key, own in sorted(runs.items())
        )
        print_table(title, headers, rows)


def _seeds(count: int, options: argparse.Namespace) -> Iterator[np.random.Generator]:
    return map(
        np.random.default_rng, range(FIRST_SEED, FIRST_SEED + max(1, round(count * options.share)))
    )


PARTS = {part.__name__: part for part in (clouds, changes, ways, generated)}


def main() -> None:
    options = parse_options(__doc__, PARTS)
    warnings.simplefilter("ignore")
    for name in options.parts:
        PARTS[name](options)


if __name__ == "__main__":
    main()
