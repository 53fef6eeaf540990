"""The other protocols against the published one, and how the published one's traffic grows."""

import math
from collections import Counter
from statistics import fmean

import numpy as np
from joblib import Parallel, delayed
from printout import parse_options, print_table

from dsmeans import simulate
from dsmeans.protocol.paper import messages as wire
from dsmeans.simulation.generator import generate
from dsmeans.simulation.rounds import run
from dsmeans.simulation.settings import Settings

SEEDS = 10
CASES = {"even": {}, "sparse": {"rows_per_chunk": 30}, "skewed": {"split": "skewed"}}
PAPER = {"protocol": "paper", "min_rows": 1}


def measure(**settings):
    result = simulate(**settings)
    figures = result.summary()
    figures["short"] = result.true_means_f_score - result.f_score
    return figures


def means(share, **settings):
    seeds = range(max(1, round(SEEDS * share)))
    runs = Parallel(-1)(delayed(measure)(seed=seed, **settings) for seed in seeds)
    return {name: fmean(one[name] for one in runs) for name in runs[0] if runs[0][name] is not None}


def baseline(share):
    """the three protocols with even, sparse and skewed sites"""
    # A ticket for each centroid starts skewed sites as well as the thesis's generator would.
    protocols = {"paper": PAPER, "paper, ticket per centroid": {**PAPER, "election": "centroid"}}
    protocols |= {name: {"protocol": name} for name in ("sums", "digest")}

    def rows():
        for case, settings in CASES.items():
            for name, protocol in protocols.items():
                if case == "skewed" or "election" not in protocol:
                    m = means(share, **settings, **protocol)
                    yield (
                        case,
                        name,
                        f"{m['f_score']:.4f}",
                        f"{m['short']:.4f}",
                        f"{m['n_clusters']:.1f}",
                        f"{m['rounds_per_epoch']:.1f}",
                        f"{m['bytes_per_site_epoch']:,.0f}",
                    )

    headers = ("Sites", "Protocol", "F", "Short of the true means", "K", "Rounds", "Bytes")
    print_table("Per site and epoch, on Table 1", headers, rows())


def one_epoch(n_sites):
    """Per site: messages of the averaging, their bytes, and all other bytes. Then the rounds."""
    sent = Counter()

    def tap(sender, receiver, data):
        is_averaging = isinstance(wire.MESSAGE.decode(data), wire.Offer | wire.Receipt)
        sent.update({"messages": is_averaging, "averaging" if is_averaging else "rest": len(data)})

    settings = Settings(sites=n_sites, epochs=1, min_rows=1)
    result = run(generate(settings), settings, "paper", tap=tap)
    per_site = [sent[name] / n_sites for name in ("messages", "averaging", "rest")]
    return *per_site, result.rounds_per_epoch


def traffic(share):
    """paper's bytes per site and epoch, measured to 1,000 sites and projected to 100,000"""
    sizes = np.array([10, 30, 100, 300, 1000][: max(2, round(5 * share))])
    measured = np.array(Parallel(-1)(delayed(one_epoch)(int(n)) for n in sizes))
    messages, averaging, rest, rounds = measured.T
    # Every count grows with log N, and each message of the averaging has a bit for each site.
    lines = [np.polynomial.Polynomial.fit(np.log(sizes), y, 1) for y in (messages, rest, rounds)]
    header_bytes = np.mean(averaging / messages - np.ceil(sizes / 8))

    def row(n, how, messages, averaging, rest, rounds):
        figures = (rounds, rest, messages, averaging, rest + averaging)
        return f"{n:,}", how, *(f"{figure:,.0f}" for figure in figures)

    rows = [row(n, "measured", *figures) for n, figures in zip(sizes, measured, strict=True)]
    for n in (10_000, 100_000):
        messages, rest, rounds = (line(math.log(n)) for line in lines)
        rows.append(row(n, "projected", messages, messages * (header_bytes + n / 8), rest, rounds))
    headers = (
        "Sites",
        "",
        "Rounds",
        "Other bytes",
        "Averaging messages",
        "Their bytes",
        "All bytes",
    )
    print_table("paper, per site and epoch", headers, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (baseline, traffic)}
    options = parse_options(__doc__, parts)
    for name in options.parts:
        parts[name](options.share)
