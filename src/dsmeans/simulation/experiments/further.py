"""The experiments that the thesis leaves as future work, and sites that see different groups."""

import math
from dataclasses import replace

from dsmeans.simulation.experiments.figure import Effort, Figure, Section, Series, sweep, trace
from dsmeans.simulation.experiments.methods import (
    KMEANS,
    PAPER,
    SUMS,
    TRUTH,
    XMEANS,
    central,
    digest,
    paper,
    sums,
    truth,
)
from dsmeans.simulation.experiments.published import FEW_CHUNKS
from dsmeans.simulation.experiments.trials import Trial
from dsmeans.simulation.settings import Settings

_OPEN, _NEW = "Left open by the thesis", "Not in the papers"
# Where the network is not the subject, this many sites show as much as a hundred.
_FEW_SITES = 20


def further(effort: Effort) -> list[Section]:
    base = Settings(sites=effort.sites, epochs=effort.chunks)
    small = replace(base, sites=min(base.sites, _FEW_SITES))
    return [_drift(small), _dimensions(small), _estimators(small), _unlike_sites(base)]


def _drift(base: Settings) -> Section:
    # The chunks are far enough apart for `paper` to finish one before the next.
    base = replace(base, window=3, drift=0.5, turnover=0.5, epoch_rounds=30)
    trials = {
        PAPER: paper(base, form="fixed"),
        f"{PAPER}, online": paper(base, form="online"),
        SUMS: Trial("sums", base),
        KMEANS: Trial("kmeans", base),
        XMEANS: Trial("xmeans", base),
        TRUTH: Trial("truth", base),
    }
    series = [trace(name, replace(trial, by_epoch=True)) for name, trial in trials.items()]
    finders = [one for one in series if one.name != KMEANS]
    return Section(
        "Groups that move, die and are born",
        f"{base.sites} sites and a window of {base.window} chunks. In each epoch every group moves"
        f" by {base.drift}, and with a chance of {base.turnover} one dies and another is born."
        " The online form takes each K from its last estimate; the other keeps K at 40.",
        [
            Figure("drift-f", _OPEN, "Accuracy on the window", "epoch", "f_score", series),
            Figure("drift-k", _OPEN, "The estimate of K", "epoch", "n_clusters", finders),
        ],
    )


def _dimensions(base: Settings) -> Section:
    base, xs = replace(base, epochs=min(base.epochs, FEW_CHUNKS)), [2**n for n in range(1, 8)]

    def at(dimensions: int) -> Settings:
        return replace(base, dimensions=dimensions, space=base.space * math.sqrt(2 / dimensions))

    protocols = [sweep(PAPER, xs, lambda d: paper(at(d))), sums(xs, at)]
    kmeans, xmeans = central(xs, at)
    everyone, finders = [*protocols, kmeans, xmeans], [*protocols, xmeans]
    return Section(
        "More dimensions",
        f"{base.epochs} chunks at {base.sites} sites. The space shrinks as dimensions are added,"
        " so that two groups stay as far apart on average.",
        [
            Figure(
                "dimensions-f", _OPEN, "Accuracy", "dimensions", "f_score", everyone, log_x=True
            ),
            Figure(
                "dimensions-k",
                _OPEN,
                "The estimate of K",
                "dimensions",
                "n_clusters",
                finders,
                log_x=True,
            ),
        ],
    )


def _estimators(base: Settings) -> Section:
    ks = (10, 20, 40, 80)
    series = [
        Series(f"{PAPER}, {name}", {k: paper(base, start_k=k, estimator=name) for k in ks})
        for name in ("bic", "aic", "valley")
    ]
    series += [sums(ks, lambda _: base), truth(ks, lambda _: base)]
    return Section(
        "Other estimators of K",
        f"{base.epochs} chunks at {base.sites} sites. Step 3 is X-Means by BIC, as published;"
        " X-Means by AIC; or the search for valleys that sums uses.",
        [
            Figure("estimators-f", _OPEN, "Accuracy", "starting K", "f_score", series),
            Figure("estimators-k", _OPEN, "The estimate of K", "starting K", "n_clusters", series),
        ],
    )


def _unlike_sites(base: Settings) -> Section:
    base = replace(base, epochs=min(base.epochs, FEW_CHUNKS))
    cases = {
        "even": base,
        "sparse": replace(base, rows_per_chunk=30),
        "skewed": replace(base, split="skewed"),
    }
    protocols = [
        sweep(PAPER, cases, lambda case: paper(cases[case], form="fixed")),
        sums(cases, cases.__getitem__),
        digest(cases, cases.__getitem__),
    ]
    everyone = [*protocols, *central(cases, cases.__getitem__), truth(cases, cases.__getitem__)]
    return Section(
        "Sites that see little, or different groups",
        f"{base.epochs} chunks at {base.sites} sites, with a model after each. Sparse sites get 30"
        " rows a chunk. Skewed sites each see three of the groups.",
        [
            Figure("sites-f", _NEW, "Accuracy", "sites", "f_score", everyone, kind="cases"),
            Figure("sites-rounds", _NEW, "Time", "sites", "rounds", protocols, kind="cases"),
            Figure("sites-bytes", _NEW, "Traffic", "sites", "bytes", protocols, kind="cases"),
        ],
    )
