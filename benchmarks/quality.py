"""How well dsmeans finds the clusters with default settings, beside its peers, as Markdown.

    python benchmarks/quality.py --data DIR         every part
    python benchmarks/quality.py sets --data DIR    some parts only
    python benchmarks/quality.py close--share 0.2   a fifth of the seeds

DIR/benchmarks, DIR/shapes and DIR/tables hold labelled sets, and DIR/streams holds kddcup99 and
shuttle: each a Parquet file with the true class in `label`, and -1 for noise, which is not scored.
dsmeans always gets the raw values. The part `peers` needs `make peers`.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import contenders as tools
import numpy as np
from printout import parse_options, print_table
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier
from workloads import (
    FOLDERS,
    Labelled,
    Shape,
    ari,
    public_sets,
    read_labelled,
    set_aside,
    standardized,
)

from dsmeans import DSMeans, Model, simulate

Method = Callable[[Labelled], tuple[np.ndarray, int]]

# Their columns have different units, and the peers do not scale columns themselves.
STANDARDIZED_FOR_PEERS = ("benchmarks/uci_wine", "benchmarks/uci_statlog", "tables/")
STREAMS = ("kddcup99", "shuttle")
# The slow peers are fitted to this many rows, and then label the rest.
SLOW_PEER_ROWS = 20_000


def sets(options: argparse.Namespace) -> None:
    """The labelled sets, finding K and told it."""
    _compare("Labelled sets: ARI (K)", options, {"dsmeans": _fit, "told K": _told})


def peers(options: argparse.Namespace) -> None:
    """The labelled sets, beside other tools."""
    methods: dict[str, Method] = {
        "dsmeans": _fit,
        "HDBSCAN": partial(_by_density, _hdbscan),
        "PLSCAN": partial(_by_density, _plscan),
        "KMeans by silhouette": _by_silhouette,
        "betula GMM": partial(_peer, tools.betula_gmm),
        "KMeans, told K": partial(_peer, partial(KMeans, n_init=10, random_state=0)),
    }
    _compare("Beside the peers: ARI (K)", options, methods, list(methods)[1:])


def streams(options: argparse.Namespace) -> None:
    """Real data with many repeated rows, whole numbers and very unequal classes."""

    def rows() -> Iterator[list[object]]:
        for name, data in _streams(options).items():
            for way, method in (("fit", _fit), ("batches of 100", _streamed)):
                labels, k = method(data)
                table = np.zeros((labels.max() + 1, data.n_clusters))
                np.add.at(table, (labels, data.truth), 1)
                purity = table.max(axis=1).sum() / len(labels)
                yield [name, way, f"{ari(data.truth, labels):.3f}", f"{purity:.4f}", k]

    print_table("Real streams", ["Set", "Way", "ARI", "Purity", "K"], rows())


def close(options: argparse.Namespace) -> None:
    """1,000 rows from 2 to 50 unit Gaussians in the plane, s to 2s apart."""
    ks = np.linspace(2, 50, max(2, round(196 * options.share))).round().astype(int)

    def row(gap: int) -> list[object]:
        found = [DSMeans().fit(_chain(k, gap, seed)).n_clusters_ for seed, k in enumerate(ks)]
        error = np.array(found) - ks
        return [gap, len(ks), f"{np.mean(error == 0):.0%}", f"{error.mean():+.2f}"]

    print_table("Close clusters", ["s", "Runs", "Exact K", "Mean error"], map(row, (3, 4, 5)))


def rare(options: argparse.Namespace) -> None:
    """A far cluster of 50 rows among a million, in 8 columns with 20 other clusters."""
    seeds = range(max(1, round(20 * options.share)))

    def found(way: Callable[[np.ndarray, np.ndarray, int], Model], seed: int) -> bool:
        rng, rows = np.random.default_rng(seed), Shape(1_000_000, 8, 20, 20).draw(seed).rows
        few = rng.choice(len(rows), 50, replace=False)
        # Some corner of a cube twice as wide as that of the other means.
        rows[few] = rng.choice([-10, 30], 8) + rng.standard_normal((50, 8))
        labels = way(rows, few, seed).predict(rows)
        truth = np.isin(np.arange(len(rows)), few)
        members = labels == np.bincount(labels[few]).argmax()
        return (members & truth).sum() >= 0.9 * (members | truth).sum()

    def at_one_site(rows: np.ndarray, few: np.ndarray, seed: int) -> Model:
        owners = np.arange(len(rows)) % 10
        owners[few] = 0
        return simulate(rows, owners=owners, epochs=1, seed=seed).model

    ways = {
        "fit": lambda rows, _, seed: DSMeans(random_state=seed).fit(rows).model_,
        "stream": lambda rows, _, seed: _stream(rows, 10_000).model_,
        "one site of ten holds it": at_one_site,
    }
    rows = ([name, sum(found(way, s) for s in seeds), len(seeds)] for name, way in ways.items())
    print_table("A rare cluster", ["Way", "Found", "Seeds"], rows)


def outliers(options: argparse.Namespace) -> None:
    """The share of rows that score above 0.99: fresh ordinary ones, and planted outliers."""
    shapes = (Shape(40_000, 2, 10, 100), Shape(40_000, 16, 20, 20), Shape(40_000, 64, 10, 10))
    data = {str(shape): shape.draw() for shape in shapes}
    if options.data is not None:
        data |= public_sets(options.data, options.share) | _streams(options)
    rows = ([name, *_flagged(labelled.rows)] for name, labelled in data.items())
    print_table("Rows that score above 0.99", ["Set", "Fresh rows", "Planted outliers"], rows)


def _flagged(rows: np.ndarray) -> list[str]:
    """Five-fold: each fifth is scored by a model of the rest.

    An outlier is a row with every column moved out of its range, by a half to all of that range.
    """
    rng, fresh, planted = np.random.default_rng(0), [], []
    folds, low, high = rng.permutation(len(rows)) % 5, rows.min(axis=0), rows.max(axis=0)
    for fold in range(5):
        found = DSMeans().fit(rows[folds != fold])
        size = 100, rows.shape[1]
        beyond = rng.choice([-1, 1], size) * rng.uniform(1, 1.5, size) * (high - low)
        fresh.append(found.outlier_score(rows[folds == fold]))
        planted.append(found.outlier_score((low + high) / 2 + beyond))
    return [f"{np.mean(np.concatenate(scores) > 0.99):.1%}" for scores in (fresh, planted)]


def _chain(k: int, gap: float, seed: int) -> np.ndarray:
    """Each centre is `gap` to twice that from an earlier one, and no nearer than `gap` to any."""
    rng, centers = np.random.default_rng(seed), np.zeros(1, complex)
    while len(centers) < k:
        spot = rng.choice(centers) + rng.uniform(gap, 2 * gap) * np.exp(2j * np.pi * rng.random())
        if np.abs(centers - spot).min() >= gap:
            centers = np.append(centers, spot)
    means = rng.choice(centers, 1000)
    return np.column_stack([means.real, means.imag]) + rng.standard_normal((1000, 2))


def _compare(
    title: str,
    options: argparse.Namespace,
    methods: Mapping[str, Method],
    peers: Sequence[str] = (),
) -> None:
    data, aside = public_sets(options.data, options.share), set_aside(options.data)
    scores: dict[tuple[str, str], float] = {}

    def cell(method: str, name: str) -> str:
        labelled = data[name]
        if method in peers and name.startswith(STANDARDIZED_FOR_PEERS):
            labelled = labelled._replace(rows=standardized(labelled.rows))
        labels, k = methods[method](labelled)
        scores[method, name] = ari(labelled.truth, labels)
        return f"{scores[method, name]:.3f} ({k})"

    def rows() -> Iterator[list[object]]:
        for name, labelled in data.items():
            yield [name, labelled.n_clusters, *(cell(method, name) for method in methods)]
        groups = {folder: [name for name in data if name.startswith(folder)] for folder in FOLDERS}
        groups |= {
            "developed on": data.keys() - aside,
            "set aside": data.keys() & aside,
            "all": data,
        }
        for group, names in groups.items():
            means = (np.mean([scores[method, name] for name in names]) for method in methods)
            yield [f"**{group} ({len(names)})**", "", *(f"{mean:.3f}" for mean in means)]

    print_table(title, ["Set", "True K", *methods], rows())


def _fit(data: Labelled, n_clusters: int | None = None) -> tuple[np.ndarray, int]:
    found = DSMeans(n_clusters=n_clusters).fit(data.rows)
    return found.labels_, found.n_clusters_


def _told(data: Labelled) -> tuple[np.ndarray, int]:
    return _fit(data, data.n_clusters)


def _stream(rows: np.ndarray, batch_rows: int) -> DSMeans:
    live = DSMeans()
    for batch in tools.batches(rows, batch_rows):
        live.partial_fit(batch)
    return live


def _streamed(data: Labelled) -> tuple[np.ndarray, int]:
    live = _stream(data.rows, 100)
    return live.predict(data.rows), live.n_clusters_


def _peer(make: Callable[[int], object], data: Labelled) -> tuple[np.ndarray, int]:
    labels = tools.fit_and_label(make, data.rows, data.n_clusters, len(data.rows))()
    return labels, len(np.unique(labels))


def _by_silhouette(data: Labelled) -> tuple[np.ndarray, int]:
    """K from 2 to 20, or to twice the true one, on 3,000 rows."""
    rows, most = data.rows[:3000], max(20, min(2 * data.n_clusters, 60))
    fits = (KMeans(k, random_state=0).fit(rows) for k in range(2, most + 1))
    best = max(fits, key=lambda fit: silhouette_score(rows, fit.labels_))
    return best.predict(data.rows), best.n_clusters


def _hdbscan(rows: np.ndarray) -> np.ndarray:
    fewest = int(np.clip(len(rows) // 50, 5, 50))
    return tools.hdbscan(0).set_params(min_cluster_size=fewest).fit_predict(rows)


def _plscan(rows: np.ndarray) -> np.ndarray:
    from fast_plscan import PLSCAN

    return PLSCAN().fit_predict(rows)


def _by_density(
    label: Callable[[np.ndarray], np.ndarray], data: Labelled
) -> tuple[np.ndarray, int]:
    """What the method calls noise goes to the nearest cluster."""
    rows = data.rows[:SLOW_PEER_ROWS]
    if (labels := label(rows)).max() < 0:
        return np.zeros(len(data.rows), int), 1
    nearest = KNeighborsClassifier(1).fit(rows[labels >= 0], labels[labels >= 0])
    return nearest.predict(data.rows), labels.max() + 1


def _streams(options: argparse.Namespace) -> dict[str, Labelled]:
    return {name: read_labelled(options.data / "streams" / f"{name}.parquet") for name in STREAMS}


PARTS = {part.__name__: part for part in (sets, streams, close, rare, outliers, peers)}


def main() -> None:
    options = parse_options(__doc__, PARTS)
    warnings.simplefilter("ignore")  # the tables show each K, caps included
    for name in options.parts:
        if options.data is None and name in ("sets", "streams", "peers"):
            print(f"\nThe part {name} is left out, since --data was not given.")
        else:
            PARTS[name](options)


if __name__ == "__main__":
    main()
