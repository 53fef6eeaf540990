"""Time, accuracy and memory of dsmeans beside its peers, as Markdown. Needs `make peers`.

    python benchmarks/speed.py --data DIR     every part, in about 10 minutes
    python benchmarks/speed.py headline       some parts only
    python benchmarks/speed.py --share 0.01   a quick look, with a hundredth of the rows

Each contender runs in a process of its own, after a warm-up on 1,000 rows. A time is the median
of five runs: fewer if they take over 2 s in all, and more if under 0.3 s. Memory is the peak beyond
the input and the labels. ARI and K are of the first million rows. A ratio is the peer's time over
ours, so above 1 dsmeans is the faster. A dash is a peer that is not run on so many rows, or that
failed or was stopped after 90 s.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from itertools import starmap
from pathlib import Path

import contenders as tools
import numpy as np
from generated.draws import log_uniform, pick
from printout import amount, duration, parse_options, print_table
from scale_out import dask
from trials import Trial, compete, in_new_process, megabytes
from workloads import Labelled, Shape, read_labelled, standardized

US, FAISS, BETULA, KMEANS = "dsmeans", "faiss, told K", "betula X-Means", "scikit-learn, told K"
GMM, HDBSCAN, SUPER, EVOC = "betula GMM", "HDBSCAN", "SuperKMeans, told K", "EVoC"
ESTIMATORS = {
    US: tools.dsmeans_estimator,
    FAISS: tools.FaissKMeans,
    SUPER: tools.SuperKMeans,
    KMEANS: tools.kmeans,
    BETULA: tools.betula_xmeans,
    GMM: tools.betula_gmm,
    HDBSCAN: tools.hdbscan,
    EVOC: tools.evoc,
}
FIND_K = (BETULA, GMM, HDBSCAN, EVOC)
# Past these numbers of rows a peer is far from the fastest, and would only cost minutes.
MAX_ROWS = {KMEANS: 100_000, GMM: 10_000, HDBSCAN: 10_000, EVOC: 20_000}

HEADLINE = [Shape(5_000_000, 2, 20, 100), Shape(2_000_000, 16, 50, 20), Shape(500_000, 64, 30, 10)]
SHAPES = [
    Shape(1_000, 2, 3, 100),
    Shape(10_000, 8, 10, 20),
    Shape(100_000, 8, 20, 20),
    Shape(1_000_000, 4, 3, 50),
    Shape(1_000_000, 16, 200, 20),
    Shape(200_000, 128, 30, 10),
    Shape(50_000, 768, 20, 5),
    Shape(1_000_000, 2, 20, 40, note="overlapping"),
    Shape(1_000_000, 16, 20, 5, note="overlapping"),
    Shape(2_000_000, 8, 20, 30, note="heavy-tailed"),
    Shape(500_000, 48, 25, 10, note="correlated"),
    Shape(20_000, 1000, 10, 3),
    Shape(1_000_000, 16, 50, 20, "float64"),
    Shape(1_000_000, 16, 50, 20, "float64", "pandas"),
    Shape(1_000_000, 16, 50, 20, "float64", "polars"),
]
HUGE = Shape(100_000_000, 2, 20, 100)
REAL = ["streams/kddcup99", "streams/shuttle", "benchmarks/sipu_birch1", "benchmarks/uci_digits"]
STREAM = Shape(2_000_000, 16, 50, 20)


def headline(options: argparse.Namespace) -> None:
    """Fit and label the three shapes that the README quotes."""
    shapes = [shape.scaled(options.share) for shape in HEADLINE]
    names, results = (US, FAISS, SUPER, BETULA), []

    def rows() -> Iterator[list[object]]:
        for shape in shapes:
            results.append(trials := _fit(names, shape.draw()))
            ratios = (_ratio(trials, [peer]) for peer in (FAISS, BETULA))
            yield [shape, *_cells(trials, names), *map(_times, ratios)]
        means = ([_ratio(trials, [peer]) for trials in results] for peer in (FAISS, BETULA))
        yield ["geometric mean", *[""] * 4, *(_times(statistics.geometric_mean(m)) for m in means)]

    print_table("Fit and label", ["Rows", *names, "faiss / ours", "betula / ours"], rows())


def shapes(options: argparse.Namespace) -> None:
    """Fit and label other sizes, widths, numbers of clusters, types and containers."""
    chosen = (shape.scaled(options.share) for shape in SHAPES)
    _print_fits("Other shapes", ((s, _fit(ESTIMATORS, s.draw(), s.container)) for s in chosen))


def drawn(options: argparse.Namespace) -> None:
    """Fit and label four shapes that are drawn anew on each run, so there is nothing to tune to."""
    rng = np.random.default_rng()

    def shape() -> Shape:
        d, k = int(log_uniform(rng, 2, 769)), int(log_uniform(rng, 3, 60))
        n, note = (
            log_uniform(rng, 1e5, max(1.1e5, 4e7 / d)),
            pick(rng, ["", "heavy-tailed", "correlated"]),
        )
        return Shape(int(n), d, k, 12 * k ** (2 / d) / d**0.25, note=note).scaled(options.share)

    _print_fits(
        "Shapes drawn at random", ((s := shape(), _fit(ESTIMATORS, s.draw())) for _ in range(4))
    )


def features(options: argparse.Namespace) -> None:
    """What each feature costs, beside the plain call."""
    shape = Shape(1_000_000, 16, 20, 20).scaled(options.share)
    fit = partial(tools.fit_and_label, tools.dsmeans_estimator)
    cases = [
        ("`fit`", fit, shape),
        ("with 5% of gaps", fit, shape._replace(note="gaps")),
        ("with half the columns as two categories", tools.fit_with_categories, shape),
        (
            "with `n_clusters` twice K",
            partial(tools.fit_and_label, tools.dsmeans_told_twice_k),
            shape,
        ),
        ("over 20 sites, under `sums`", tools.over_sites, shape),
        ("`predict`", partial(tools.predict, tools.dsmeans_estimator), shape),
        ("`predict_proba`", tools.chances, shape),
        ("`partial_fit`", partial(tools.stream, tools.dsmeans_estimator), shape),
        (
            "with 5% of gaps",
            partial(tools.stream, tools.dsmeans_estimator),
            shape._replace(note="gaps"),
        ),
        ("in a window of a week", tools.stream_in_time, shape),
    ]

    def row(name: str, contender: tools.Contender, own: Shape) -> list[object]:
        return [name, compete({US: contender}, own.draw(), 10_000).get(US, "–")]

    print_table(f"Features, on {shape}; all but fits in batches", ["Case", US], starmap(row, cases))


def huge(options: argparse.Namespace) -> None:
    """Fit and label 10⁸ rows in memory."""
    shape = HUGE.scaled(options.share)
    _print_fits("Many rows", [(shape, _fit(ESTIMATORS, shape.draw()))])


def real(options: argparse.Namespace) -> None:
    """Fit and label public data. Needs --data."""

    def results() -> Iterator[tuple[str, dict[str, Trial]]]:
        for name in REAL:
            data = read_labelled(options.data / f"{name}.parquet")
            # The peers do not scale columns, so they get that done for them, off the clock.
            scaled = data._replace(rows=standardized(data.rows))
            trials = _fit([US], data) | _fit([peer for peer in ESTIMATORS if peer != US], scaled)
            yield f"{Path(name).name}, {amount(len(data.rows))} × {data.rows.shape[1]}", trials

    if options.data is None:
        print("\nReal data is left out, since --data was not given.")
    else:
        _print_fits("Real data", results())


def stream(options: argparse.Namespace) -> None:
    """`partial_fit` in batches of 1,000, 100 and 1, and the time to read a model."""
    ours = {US: partial(tools.stream, tools.dsmeans_estimator)}
    batched = {
        BETULA: partial(tools.stream, tools.betula_xmeans),
        "MiniBatchKMeans, told K": partial(tools.stream, tools.mini_batch_kmeans),
    }
    river = {
        f"river {name}": partial(tools.river_stream, name)
        for name in ("DBSTREAM", "DenStream", "KMeans", "STREAMKMeans")
    }

    def rows() -> Iterator[list[object]]:
        for batch_rows, share, peers in ((1000, 1, batched), (100, 0.5, batched), (1, 0.02, river)):
            shape = STREAM.scaled(options.share * share)
            trials = compete(ours | peers, shape.draw(), batch_rows)
            for name in ours | peers:
                trial = trials.get(name)
                speed = (
                    f"{amount(shape.n_rows / trial.seconds)} ({trial.details})" if trial else "–"
                )
                yield [shape, batch_rows, name, speed, _times(_ratio(trials, [name]))]

    headers = ["Rows", "Batch", "Tool", "Rows a second", "Its time / ours"]
    print_table("Streams, with the model read once at the end", headers, rows())
    shape = STREAM.scaled(options.share)
    read = compete({US: tools.read_model}, shape.draw(), 1000)
    print(f"\nAdding 1,000 rows to {shape} and reading the model: {read.get(US, '–')}")


def predict(options: argparse.Namespace) -> None:
    """`predict` with a fitted model, on all rows at once and on small batches."""
    names, small = (US, FAISS, KMEANS), STREAM._replace(n_rows=10_000)
    whole = [*HEADLINE, Shape(2_000_000, 8, 200, 30), Shape(50_000, 768, 20, 5)]
    contenders = {name: partial(tools.predict, ESTIMATORS[name]) for name in names}

    def rows() -> Iterator[list[object]]:
        for shape, batch_rows in [*((s, None) for s in whole), (small, 100), (small, 1)]:
            shape = shape.scaled(options.share)
            trials = compete(contenders, shape.draw(), batch_rows)
            ratio = _times(_ratio(trials, names[1:]))
            yield [shape, batch_rows or "all", *_cells(trials, names), ratio]

    print_table("Predict", ["Rows", "Batch", *names, "faster peer / ours"], rows())


def long(options: argparse.Namespace) -> None:
    """10⁸ rows through one estimator: the time of a batch and the memory should stay flat."""
    n_batches = max(10, round(10_000 * options.share))
    rows = in_new_process(_long_stream, n_batches, 10_000, patience=600)
    headers = ["Rows so far", "Time for a batch of 10,000", "Memory of the process", "K"]
    print_table("A long stream of 8 columns and 20 clusters", headers, rows or [])


def cli(options: argparse.Namespace) -> None:
    """The command line: start-up, a 1 GB CSV beside Polars, and the one-time compilation."""
    print("\n## The command line\n\n```", flush=True)
    script = Path(__file__).with_name("large_csv.py")
    subprocess.run([sys.executable, script, "--gigabytes", str(options.share)], check=True)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), Shape(200_000, 4, 10, 50).draw().rows)
        for name in ("first run", "second run"):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "dsmeans", "fit", path],
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                capture_output=True,
                check=True,
            )
            print(f"{name:16}{time.perf_counter() - start:6.2f} s")
    print("```")


def _long_stream(n_batches: int, batch_rows: int) -> list[list[object]]:
    live, rows, seconds = tools.dsmeans_estimator(20), [], []
    for batch in range(1, n_batches + 1):
        data = Shape(batch_rows, 8, 20, 20).draw(batch)
        start = time.perf_counter()
        live.partial_fit(data.rows)
        seconds.append(time.perf_counter() - start)
        if batch % (n_batches // 5) == 0:
            mean, memory = duration(statistics.mean(seconds)), f"{megabytes('VmRSS'):.0f} MB"
            rows.append([amount(batch * batch_rows), mean, memory, live.n_clusters_])
            seconds.clear()
    return rows


def _fit(names: Iterable[str], data: Labelled, container: str = "array") -> dict[str, Trial]:
    able = (name for name in names if len(data.rows) <= MAX_ROWS.get(name, np.inf))
    contenders = {name: partial(tools.fit_and_label, ESTIMATORS[name]) for name in able}
    return compete(contenders, data, container=container)


def _print_fits(title: str, results: Iterable[tuple[object, dict[str, Trial]]]) -> None:
    rows = (
        [
            name,
            *_cells(trials, ESTIMATORS),
            *(_times(_ratio(trials, peers)) for peers in ([FAISS, SUPER], FIND_K)),
        ]
        for name, trials in results
    )
    print_table(
        title, ["Rows", *ESTIMATORS, "fastest told K / ours", "fastest to find K / ours"], rows
    )


def _cells(trials: Mapping[str, Trial], names: Iterable[str]) -> list[object]:
    return [trials.get(name, "–") for name in names]


def _ratio(trials: Mapping[str, Trial], peers: Sequence[str]) -> float:
    """The time of the fastest of `peers` over ours. NaN if there is none to compare."""
    times = [trials[peer].seconds for peer in peers if peer in trials]
    return min(times) / trials[US].seconds if times and US in trials else np.nan


def _times(ratio: float) -> str:
    return "–" if np.isnan(ratio) else f"{ratio:.2f}×"


PARTS = {
    part.__name__: part
    for part in (headline, shapes, drawn, features, real, huge, stream, long, predict, dask, cli)
}


def main() -> None:
    options = parse_options(__doc__, PARTS)
    packages = ("dsmeans", "faiss-cpu", "betula-cluster", "scikit-learn", "river")
    print(f"{len(os.sched_getaffinity(0))} cores, {platform.machine()};", end=" ")
    print(", ".join(f"{package} {version(package)}" for package in packages))
    # Any compiling is done here, so that it counts toward no trial's time or memory.
    in_new_process(_long_stream, 10, 10_000)
    for name in options.parts:
        PARTS[name](options)


if __name__ == "__main__":
    main()
