"""Tables as analysts bring them: gaps, categories and skewed amounts, as Markdown.

    python benchmarks/analysts.py --data DIR     every part
    python benchmarks/analysts.py gaps --share 0.2

DIR/work holds heart.csv, wholesale.csv, mall.csv and purchases.csv.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from printout import duration, parse_options, print_table
from workloads import Shape, ari

from dsmeans import DSMeans, simulate

MISSING_SHARE = 0.2


def gaps(options: argparse.Namespace) -> None:
    """The ARI that 20% of gaps cost, beyond what they cost a labeller with the true centres."""

    def excess(d: int, seed: int) -> float:
        rng = np.random.default_rng([d, seed])
        k, n = int(rng.integers(2, 13)), int(10 ** rng.uniform(2.7, 4.3))
        centers = rng.normal(size=(k, d)) * rng.uniform(12, 30) / np.sqrt(d)
        truth = rng.integers(k, size=n)
        rows = rng.normal(centers[truth])
        gapped = np.where(rng.random(rows.shape) < MISSING_SHARE, np.nan, rows)
        truth[np.isnan(gapped).all(axis=1)] = -1

        def shortfall(table: np.ndarray) -> float:
            best = np.nansum((table[:, None] - centers) ** 2, axis=2).argmin(axis=1)
            return ari(truth, best) - ari(truth, DSMeans().fit(table).labels_)

        return shortfall(gapped) - shortfall(rows)

    def row(d: int) -> list[object]:
        found = np.array([excess(d, seed) for seed in range(max(2, round(20 * options.share)))])
        return [d, len(found), f"{found.mean():.3f}", f"{found.max():.3f}", (found > 0.03).sum()]

    headers = ["Columns", "Tables", "Mean", "Worst", "Over 0.03"]
    print_table("ARI lost to gaps", headers, map(row, (2, 3, 4, 8, 16, 40)))


def work(options: argparse.Namespace) -> None:
    """Real tables of patients and customers."""
    heart, wholesale, mall, purchases = (
        pl.read_csv(options.data / "work" / f"{name}.csv")[:, 1:]
        for name in ("heart", "wholesale", "mall", "purchases")
    )

    def scored(table: pl.DataFrame, labels: np.ndarray) -> str:
        score = ari(table["label"].to_numpy(), labels)
        return f"ARI {score:.3f}, {(labels >= 0).sum()} of {len(table)} rows labelled"

    def rows() -> Iterator[list[object]]:
        # As `--categories auto` and pandas read them, true and false are levels.
        patients = heart.drop("hospital", "label").cast({pl.Boolean: pl.String})
        yield ["heart, 2 clusters", scored(heart, DSMeans(n_clusters=2).fit_predict(patients))]
        for seed in range(max(1, round(3 * options.share))):
            model = simulate(patients, owners=heart["hospital"], n_clusters=2, seed=seed).model
            yield [f"the same by hospital, seed {seed}", scored(heart, model.predict(patients))]
        labels = DSMeans(n_clusters=2).fit_predict(wholesale.drop("label"))
        yield ["wholesale, 2 clusters", scored(wholesale, labels)]
        for name, table in (("mall", mall), ("mall without Gender", mall.drop("Gender"))):
            yield [name, f"{DSMeans().fit(table).n_clusters_} clusters"]
        for id_, cluster in DSMeans(n_clusters=4).fit(purchases).model_.clusters.items():
            means = (f"{n} {v:.3g}" for n, v in zip(purchases.columns, cluster.center, strict=True))
            yield [f"purchases, segment {id_}", f"{cluster.size:,} rows: {', '.join(means)}"]

    print_table("Real tables", ["Table", "Result"], rows())


def cost(options: argparse.Namespace) -> None:
    """CPU time with gaps, categories or logs, beside that for a full table of as many columns."""
    rng = np.random.default_rng(0)
    rows, truth = Shape(int(1_000_000 * options.share), 16, 20, 20, "float64").draw()
    text = {f"c{j}": pl.Series(list("abcd")).gather((truth + j) % 4) for j in range(2)}
    tables = {
        "full": rows,
        "20% gaps": np.where(rng.random(rows.shape) < MISSING_SHARE, np.nan, rows),
        "2 categories of 4 levels, and 8 numbers": pl.DataFrame(rows[:, :8]).with_columns(**text),
        "all columns skewed": np.exp(rows / 3),
    }

    def stream(table: np.ndarray) -> None:
        live = DSMeans()
        for start in range(0, len(table), 10_000):
            live.partial_fit(table[start : start + 10_000])
        _ = live.model_

    def seconds(call: partial) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    def row(name: str) -> list[object]:
        found = DSMeans().fit(tables[name])
        calls = [partial(way, tables[name]) for way in (DSMeans().fit, found.predict, stream)]
        return [name, *(duration(min(map(seconds, [call] * 2))) for call in calls)]

    print_table("CPU time", ["Table", "fit", "predict", "stream"], map(row, tables))


PARTS = {part.__name__: part for part in (gaps, work, cost)}


def main() -> None:
    options = parse_options(__doc__, PARTS)
    warnings.simplefilter("ignore")
    for name in options.parts:
        if options.data is None and name == "work":
            print("\nThe part work is left out, since --data was not given.")
        else:
            PARTS[name](options)


if __name__ == "__main__":
    main()
