"""Figures 7 to 23 of the thesis, among which are all of the paper's but its Figure 3b."""

from dataclasses import replace

from dsmeans.simulation.experiments.figure import (
    Curve,
    Effort,
    Figure,
    Section,
    Series,
    sweep,
    trace,
)
from dsmeans.simulation.experiments.methods import PAPER, central, digest, paper, sums, truth
from dsmeans.simulation.experiments.trials import Trial
from dsmeans.simulation.generator import generate
from dsmeans.simulation.settings import Settings

GROUPS = Settings.groups
ALONE = "distributed K-Means"
START_KS = (10, 20, 30, 40, 80)
FAILS = (0.0, 0.1, 0.5, 0.9)
RECOVERS = (0.1, 0.25, 0.5)
# Chunks are independent instances, so more of them add nothing but running time to the
# experiments that are about the network. The papers use ten throughout.
FEW_CHUNKS = 3

_K_LABEL = "starting K"


def published(effort: Effort) -> list[Section]:
    base = Settings(sites=effort.sites, epochs=effort.chunks)
    return [_data(), _kmeans_alone(base), _starting_k(base), _scalability(base), _robustness(base)]


def _figure(number: int, in_paper: str = "") -> tuple[str, str]:
    """The key and the source of one of the thesis's figures."""
    also = f", paper Figure {in_paper}" if in_paper else ""
    return f"thesis-{number:02}", f"Thesis Figure {number}{also}"


def _data() -> Section:
    settings = Settings(sites=1, epochs=1, groups=3, rows_per_chunk=600, space=20)
    rows, groups = generate(settings).pooled()
    curves = []
    for group in range(3):
        x, y = rows[groups == group].T.tolist()
        curves.append(Curve(f"group {group}", x, y, [0.0] * len(x)))
    return Section(
        "The data",
        f"Unless a figure says otherwise, there are {GROUPS} round Gaussian groups of variance 1,"
        " placed at random in a square of side 100, and a chunk has 100 rows at each site.",
        [
            Figure(
                *_figure(7),
                "Three groups, in a square of side 20",
                "x0",
                "x1",
                kind="points",
                curves=curves,
            )
        ],
    )


def _kmeans_alone(base: Settings) -> Section:
    base = replace(base, epochs=1)
    groups, ks = (2, 5, 10, GROUPS, 30, 40), (5, 10, 15, GROUPS, 30, 40, 60)
    sites = [base.sites * n for n in (1, 3, 5)]

    def alone(settings: Settings, k: int = GROUPS) -> Trial:
        return paper(settings, form="kmeans", start_k=k)

    def with_groups(n: int) -> Settings:
        return replace(base, groups=n)

    def with_sites(n: int) -> Settings:
        return replace(base, sites=n)

    right = [sweep(ALONE, groups, lambda n: alone(with_groups(n), n)), sums(groups, with_groups)]
    wrong = [sweep(ALONE, ks, lambda k: alone(base, k)), sums(ks, lambda _: base)]
    grown = [sweep(ALONE, sites, lambda n: alone(with_sites(n))), sums(sites, with_sites)]
    right_f, wrong_f = right + central(groups, with_groups), wrong + central(ks, lambda _: base)
    grown_f = grown + central(sites, with_sites)
    finishing = [trace(ALONE, alone(base))]
    return Section(
        "Distributed K-Means alone",
        f"Step 2 on one chunk at {base.sites} sites. Its K is the true one unless K is the axis.",
        [
            Figure(*_figure(8), "Accuracy with the right K", "groups", "f_score", right_f),
            Figure(*_figure(9), "Accuracy with a wrong K", "K", "f_score", wrong_f),
            Figure(*_figure(10), "Time with the right K", "groups", "rounds", right),
            Figure(*_figure(11), "Time with a wrong K", "K", "rounds", wrong),
            Figure(*_figure(12), "Sites finish at different times", "round", "finished", finishing),
            Figure(*_figure(13), "Accuracy as the network grows", "sites", "f_score", grown_f),
            Figure(*_figure(14), "Time as the network grows", "sites", "rounds", grown),
        ],
    )


def _starting_k(base: Settings) -> Section:
    protocols = [
        sweep(PAPER, START_KS, lambda k: paper(base, start_k=k)),
        sums(START_KS, lambda _: base),
    ]
    kmeans, xmeans = central(START_KS, lambda _: base)
    everyone = [*protocols, kmeans, xmeans]
    finders = [*protocols, xmeans, truth(START_KS, lambda _: base)]
    return Section(
        "DS-Means from different starting K",
        f"{base.epochs} chunks at {base.sites} sites. Only paper has a starting K.",
        [
            Figure(*_figure(15, "3a"), "Accuracy", _K_LABEL, "f_score", everyone),
            Figure(
                "paper-3b", "Paper Figure 3b", "Tightness", _K_LABEL, "wcss", everyone, log_y=True
            ),
            Figure(*_figure(16, "4a"), "Work", _K_LABEL, "distance_calls", everyone, log_y=True),
            Figure(*_figure(17, "4b"), "Time", _K_LABEL, "rounds", protocols),
            Figure(*_figure(18, "5a"), "The estimate of K", _K_LABEL, "n_clusters", finders),
        ],
    )


def _scalability(base: Settings) -> Section:
    base = replace(base, epochs=min(base.epochs, FEW_CHUNKS))
    sites = [base.sites * n for n in (1, 3, 5)]

    def with_sites(n: int) -> Settings:
        return replace(base, sites=n)

    protocols = [sweep(PAPER, sites, lambda n: paper(with_sites(n))), sums(sites, with_sites)]
    protocols.append(digest(sites, with_sites))
    everyone = protocols + central(sites, with_sites)
    return Section(
        "DS-Means as the network grows",
        f"{base.epochs} chunks, and a starting K of 40.",
        [
            Figure(*_figure(19), "Accuracy", "sites", "f_score", everyone),
            Figure(*_figure(20, "5b"), "Time", "sites", "rounds", protocols),
            Figure("traffic", "Not in the papers", "Traffic", "sites", "bytes", protocols),
        ],
    )


def _robustness(base: Settings) -> Section:
    base = replace(base, epochs=min(base.epochs, FEW_CHUNKS))

    def failing(fail: float, recover: float) -> Settings:
        # With no failures recovery plays no part, so all curves start from one trial.
        return replace(base, fail=fail, recover=recover) if fail else base

    def paper_at(recover: float) -> list[Trial]:
        return [paper(failing(fail, recover)) for fail in FAILS]

    protocols = [
        Series(recovering(PAPER, r), dict(zip(FAILS, paper_at(r), strict=True))) for r in RECOVERS
    ]
    slowest = sums(FAILS, lambda fail: failing(fail, RECOVERS[0]))
    protocols.append(slowest._replace(name=recovering(slowest.name, RECOVERS[0])))
    examples = [
        trace(f"fail {fail}, recover {recover}", Trial("failures", failing(fail, recover)))
        for fail, recover in ((0.1, 0.5), (0.1, 0.1), (0.2, 0.2), (0.9, 0.1))
    ]
    label = "chance of failing in a round"
    return Section(
        "DS-Means when sites fail",
        f"{base.epochs} chunks at {base.sites} sites, and a starting K of 40."
        " A site that is down keeps its chunks, and the run lasts until every site is done.",
        [
            Figure(*_figure(21), "The model of failure", "round", "up", examples),
            Figure(*_figure(22, "6a"), "Accuracy", label, "f_score", protocols),
            Figure(*_figure(23, "6b"), "Time", label, "rounds", protocols, log_y=True),
        ],
    )


def recovering(name: str, recover: float) -> str:
    return f"{name}, recover {recover}"
