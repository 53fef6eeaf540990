"""The sums protocol in the simulator: quality, rare clusters, streams, and how its cost grows.

    python benchmarks/across_sites.py --data DIR           every part
    python benchmarks/across_sites.py table1 --share 0.3   one part, with a third of the seeds

DIR/benchmarks and DIR/shapes hold Parquet files, and DIR/streams holds kddcup99.parquet, each with
the true class in `label`.
"""

import json
import subprocess
import sys
from itertools import product, starmap
from statistics import fmean

import numpy as np
from printout import duration, parse_options, print_table
from workloads import read_labelled

from dsmeans import DSMeans, simulate
from dsmeans.clustering.columns import unnamed_columns
from dsmeans.errors import InputError
from dsmeans.simulation.generator import generate
from dsmeans.simulation.rounds import run
from dsmeans.simulation.scenario import Chunk, Scenario
from dsmeans.simulation.scores import adjusted_rand
from dsmeans.simulation.settings import Settings

# A process starts with its parent's peak memory, so a small one in between runs the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "dsmeans", *sys.argv[1:]], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(arguments):
    """The figures of one `dsmeans simulate`, with its seconds and its peak memory."""
    words = [sys.executable, "-c", MEASURE, "simulate", "--json", *arguments.split()]
    output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    result, seconds, peak = output.rsplit(maxsplit=2)
    peak_bytes = int(peak) * (1 if sys.platform == "darwin" else 1024)
    return json.loads(result) | {"seconds": float(seconds), "peak": peak_bytes}


def seeds(options, n_seeds):
    return range(max(1, round(n_seeds * options.share)))


def table1(options):
    """100 sites, 20 groups and 10 epochs, also with few rows and with failures"""

    def row(arguments):
        runs = [command(f"{arguments} --seed {seed}") for seed in seeds(options, 3)]
        of = {name: [one[name] for one in runs] for name in runs[0]}
        return (
            f"`{arguments}`",
            f"{fmean(of['f_score']):.4f}",
            f"{fmean(of['true_means_f_score']):.4f}",
            f"{fmean(of['n_clusters']):.1f}",
            f"{fmean(map(steady_rounds, runs)):,.1f}",
            f"{fmean(of['bytes_per_site_epoch']):,.0f}",
            f"{sum(of['agreed'])} of {len(runs)}",
        )

    headers = ("Options", "F", "F of the true means", "K", "Steady rounds", "Bytes", "Agreed")
    cases = [f"--rows-per-chunk {n}" for n in (100, 30, 2)] + ["--split skewed", "--loss 0.3"]
    cases += ["--crash 0.2", "--partition 2:6", "--fail 0.9 --recover 0.1"]
    print_table("Table 1", headers, map(row, cases))


def steady_rounds(result):
    """The mean over the later half of the epochs, of those that had a pool."""
    later = result["epochs"][len(result["epochs"]) // 2 :]
    return fmean(epoch["rounds"] for epoch in later if epoch["rounds"] is not None)


def one_machine(data):
    return adjusted_rand(data.truth, DSMeans().fit(data.rows).labels_)


def spread(data, **settings):
    """The ARI over some sites. No model counts as 0."""
    try:
        return simulate(data.rows, truth=data.truth, **settings).ari
    except InputError:
        return 0.0


def sets(options):
    """labelled sets of up to 20,000 rows and 100 columns, in one epoch, beside one machine"""
    if options.data is None:
        print("\nThe part sets needs --data.")
        return
    folders = {}
    for folder in ("benchmarks", "shapes"):
        every = map(read_labelled, sorted((options.data / folder).glob("*.parquet")))
        folders[folder] = [d for d in every if len(d.rows) <= 20_000 and d.rows.shape[1] <= 100]

    def rows():
        yield "one machine", *(f"{fmean(map(one_machine, f)):.3f}" for f in folders.values())
        for sites, split in product((2, 4, 20, 100), ("even", "skewed")):
            settings = {"sites": sites, "split": split, "epochs": 1}
            means = (
                fmean(spread(d, seed=seed, **settings) for d in f for seed in seeds(options, 3))
                for f in folders.values()
            )
            yield f"{sites} sites, {split}", *(f"{mean:.3f}" for mean in means)

    print_table("Mean ARI", ("", *(f"{n} ({len(f)})" for n, f in folders.items())), rows())


def kddcup(options):
    """kddcup99 in 10 epochs over 20 and 200 sites, beside one machine"""
    if options.data is None:
        print("\nThe part kddcup needs --data.")
        return
    data = read_labelled(options.data / "streams" / "kddcup99.parquet")

    def rows():
        yield "one machine", f"{one_machine(data):.3f}"
        for sites in (20, 200):
            aris = [spread(data, sites=sites, epochs=10, seed=s) for s in seeds(options, 3)]
            yield f"{sites} sites", ", ".join(f"{ari:.3f}" for ari in aris)

    print_table("kddcup99", ("", "ARI, by seed"), rows())


def finds_rare(n_rows, n_columns, n_epochs, seed):
    """Whether a far group, with a row or two at 50 sites in the last epoch, is a cluster."""
    rng = np.random.default_rng(seed)
    means = rng.uniform(0, 60, (5, n_columns))
    heading = rng.normal(size=n_columns)
    far = means.mean(axis=0)
    while np.linalg.norm(means - far, axis=1).min() < 20:
        far = far + heading
    rare = [rng.normal(far, 1, (rng.integers(1, 3), n_columns)) for _ in range(50)]

    def usual():
        return rng.normal(means[rng.integers(5, size=n_rows // 50)])

    chunks = [[Chunk(usual()) for _ in rare] for _ in range(n_epochs - 1)]
    chunks.append([Chunk(np.vstack([usual(), own])) for own in rare])
    result = run(Scenario(unnamed_columns(n_columns), chunks), Settings(seed=seed))
    labels = result.model.predict(np.vstack(rare))
    own = np.bincount(labels).argmax()
    is_own_cluster = np.mean(labels == own) > 0.9 and own not in result.model.predict(usual())
    return is_own_cluster and (n_epochs == 1 or result.history[-1].rounds <= Settings.epoch_rounds)


def rare(options):
    """a far cluster with one or two rows at each of 50 sites"""

    def row(n_rows, n_epochs):
        found = [finds_rare(n_rows, (2, 8)[s % 2], n_epochs, s) for s in seeds(options, 20)]
        return f"{n_rows:,}", n_epochs, f"{sum(found)} of {len(found)}"

    cases = (25_000, 1), (1_000_000, 1), (25_000, 3)
    print_table("A rare cluster", ("Rows in an epoch", "Epochs", "Found"), starmap(row, cases))


def drift(options):
    """groups that move, die and are born, and a steady stream of 1,000 epochs"""
    apart = {"sites": 10, "groups": 8, "dimensions": 4, "window": 3}
    births, deaths = [], []
    for seed in seeds(options, 5):
        settings = Settings(**apart, epochs=40, drift=0.2, turnover=0.5, seed=seed)
        scenario = generate(settings)
        history = run(scenario, settings).history
        alive = [{g for chunk in chunks for g in chunk.truth} for chunks in scenario.chunks]
        kinds = [[event.kind for event in epoch.events] for epoch in history]
        for epoch in range(1, settings.epochs):
            if alive[epoch] != alive[epoch - 1]:
                births.append(kinds[epoch].count("born") == 1)
                # The last rows of the group that died came in the epoch before.
                if (gone := epoch - 1 + settings.window) < settings.epochs:
                    deaths.append(kinds[gone].count("died") == 1)
    steady = simulate(**apart, epochs=max(2, round(1000 * options.share))).history
    rows = [
        ("born in the epoch of its first rows", f"{sum(births)} of {len(births)}"),
        ("died in the epoch that it left the window", f"{sum(deaths)} of {len(deaths)}"),
        (
            f"events in {len(steady):,} steady epochs",
            sum(len(epoch.events) for epoch in steady[1:]),
        ),
    ]
    print_table("Streams", ("Cluster", "Count"), rows)


def growth(options):
    """traffic, time and memory by sites, cells and columns, and projected to 100,000 sites"""
    sizes = [30, 100, 300, 1000][: max(2, round(4 * options.share))]
    cases = [f"--sites {n}" for n in sizes]
    cases += ["--sites 30 --rows-per-chunk 10000", "--sites 30 --dimensions 16"]
    measured = {}

    def row(arguments):
        one = measured[arguments] = command(arguments)
        traffic = (one[name] for name in ("bytes_per_site_epoch", "busiest_site_bytes_per_epoch"))
        cost = duration(one["seconds"]), f"{one['peak'] / 1e6:,.0f} MB"
        return f"`{arguments}`", f"{steady_rounds(one):.1f}", *(f"{n:,.0f}" for n in traffic), *cost

    headers = ("Options", "Steady rounds", "Bytes", "Busiest site", "Time", "Memory")
    print_table("Growth", headers, map(row, cases))
    # From 100 sites on the cells are at their cap, and only the sets of members grow.
    by_size = [measured[f"--sites {n}"] for n in sizes]
    rounds = np.polyfit(np.log(sizes), list(map(steady_rounds, by_size)), 1)
    if len(sizes) > 2:
        sent = np.polyfit(sizes[1:], [one["bytes_per_site_epoch"] for one in by_size[1:]], 1)
        rows = [
            (f"{n:,}", f"{np.polyval(rounds, np.log(n)):.1f}", f"{np.polyval(sent, n):,.0f}")
            for n in (10_000, 100_000)
        ]
        print_table("Projected", ("Sites", "Steady rounds", "Bytes"), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table1, sets, kddcup, rare, drift, growth)}
    options = parse_options(__doc__, parts)
    for name in options.parts:
        parts[name](options)
