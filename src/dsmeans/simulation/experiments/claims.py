"""What the papers' text claims, each with a test and what was measured.

The papers give no margins for "comparable" or "the same". Those here are this project's.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dsmeans.simulation.experiments.figure import Curve, Figure
from dsmeans.simulation.experiments.methods import KMEANS, PAPER, XMEANS
from dsmeans.simulation.experiments.published import ALONE, FAILS, GROUPS, RECOVERS, recovering

CLOSE_F, SAME_F = 0.05, 0.01
# Work is comparable within this factor, and sums of squares are alike within the next.
COMPARABLE_WORK, ALIKE_SQUARES = 5, 1.25
# The thesis calls this growth in time, for five times the sites, slow.
SLOW_GROWTH = 1.25
STEEP_GROWTH = 10

Figures = Mapping[str, Figure]


class Claim(NamedTuple):
    figure: str
    claim: str
    measured: str
    holds: bool


def check_claims(figures: Figures) -> list[Claim]:
    parts = (_kmeans_alone, _accuracy, _cost, _estimate, _scalability, _robustness)
    return [claim for part in parts for claim in part(figures)]


def _kmeans_alone(figures: Figures) -> Iterator[Claim]:
    right, wrong, time, wrong_time, grown, grown_time = (
        figures[f"thesis-{number:02}"].curve(ALONE) for number in (8, 9, 10, 11, 13, 14)
    )
    yield Claim(
        "thesis-08",
        "Distributed K-Means is most accurate when there are few groups",
        f"F {_ends(right, '.3f')} groups",
        right.mean[0] == max(right.mean),
    )
    low, true, high = wrong.mean[0], wrong.at(GROUPS), wrong.mean[-1]
    yield Claim(
        "thesis-09",
        "Alone, it suffers from a wrong K, and most from one too low",
        f"F {true:.3f} at K = {GROUPS}; {_ends(wrong, '.3f')}",
        low < high < true - CLOSE_F,
    )
    yield Claim(
        "thesis-10",
        "With the right K, more groups take it longer",
        f"rounds {_ends(time, '.1f')} groups",
        time.mean[-1] > time.mean[0],
    )
    yield Claim(
        "thesis-11",
        "On the same data, a larger K takes it less time",
        f"rounds {_ends(wrong_time, '.1f')}",
        wrong_time.mean[-1] < wrong_time.mean[0],
    )
    yield _steady("thesis-13", "Its F", grown)
    yield _slow_growth("thesis-14", "Its time", grown_time)


def _accuracy(figures: Figures) -> Iterator[Claim]:
    ours, kmeans, xmeans = map(figures["thesis-15"].curve, (PAPER, KMEANS, XMEANS))
    best, enough = xmeans.mean[0], [ours.at(k) for k in ours.x if float(k) >= GROUPS]
    yield Claim(
        "thesis-15",
        f"DS-Means is close to central X-Means (within {CLOSE_F}) from the right K or one too high",
        f"F {min(enough):.3f} to {max(enough):.3f}, against {best:.3f}",
        min(enough) >= best - CLOSE_F,
    )
    yield Claim(
        "thesis-15",
        "It is as close from a K that is too low",
        f"F {ours.mean[0]:.3f} at K = {ours.x[0]}",
        ours.mean[0] >= best - CLOSE_F,
    )
    yield Claim(
        "thesis-15",
        "From any K, it is above central K-Means told the right one",
        f"F at least {min(ours.mean):.3f}, against {kmeans.mean[0]:.3f}",
        min(ours.mean) > kmeans.mean[0],
    )
    yield Claim(
        "thesis-15",
        "It does best from the right K",
        f"F {ours.at(GROUPS):.3f} at K = {GROUPS}; {ours.mean[-1]:.3f} at {ours.x[-1]}",
        ours.at(GROUPS) == max(ours.mean),
    )
    squares, least = map(figures["paper-3b"].curve, (PAPER, XMEANS))
    yield Claim(
        "paper-3b",
        f"Its sum of squares is like that of central X-Means (up to {ALIKE_SQUARES} times)",
        f"{_ends(squares, '.2f')}, against {least.mean[0]:.2f}",
        max(squares.mean) <= ALIKE_SQUARES * least.mean[0],
    )


def _cost(figures: Figures) -> Iterator[Claim]:
    work = figures["thesis-16"].curve(PAPER)
    for name in (KMEANS, XMEANS):
        theirs = figures["thesis-16"].curve(name).mean[0]
        yield Claim(
            "thesis-16",
            f"Its distance calls are comparable with {name} (up to {COMPARABLE_WORK} times)",
            f"{min(work.mean) / 1e6:.0f} to {max(work.mean) / 1e6:.0f} million,"
            f" against {theirs / 1e6:.0f}",
            max(work.mean) <= COMPARABLE_WORK * theirs,
        )
    time = figures["thesis-17"].curve(PAPER)
    yield Claim(
        "thesis-17",
        "A larger K takes more distance calls, and fewer rounds",
        f"rounds {_ends(time, '.1f')}; {work.mean[-1] / work.mean[0]:.1f} times the calls",
        time.mean[-1] < time.mean[0] and work.mean[-1] > work.mean[0],
    )


def _estimate(figures: Figures) -> Iterator[Claim]:
    found = figures["thesis-18"].curve(PAPER)
    low, true, high = found.mean[0], found.at(GROUPS), found.mean[-1]
    yield Claim(
        "thesis-18",
        "Started at or below the truth, it overestimates K, and started above, it comes closer",
        f"{true:.1f} clusters at K = {GROUPS}; {_ends(found, '.1f')}",
        min(low, true) > GROUPS and abs(high - GROUPS) < true - GROUPS,
    )


def _scalability(figures: Figures) -> Iterator[Claim]:
    yield _steady("thesis-19", "The F of DS-Means", figures["thesis-19"].curve(PAPER))
    yield _slow_growth("thesis-20", "Its time", figures["thesis-20"].curve(PAPER))


def _robustness(figures: Figures) -> Iterator[Claim]:
    slow, quick = recovering(PAPER, RECOVERS[0]), recovering(PAPER, RECOVERS[-1])
    accuracy = figures["thesis-22"].curve(slow)
    calm, worst = accuracy.at(FAILS[0]), accuracy.at(FAILS[-1])
    yield Claim(
        "thesis-22",
        f"F is the same (within {SAME_F}) with 90% of the sites down",
        f"F {worst:.3f}, against {calm:.3f} with none down",
        worst >= calm - SAME_F,
    )
    steep, mild = (_growth(figures["thesis-23"].curve(name)) for name in (slow, quick))
    yield Claim(
        "thesis-23",
        f"Failures cost much time (over {STEEP_GROWTH} times) only when recovery is slow",
        f"at fail {FAILS[-1]}, {steep:.0f} times the rounds with recover {RECOVERS[0]},"
        f" and {mild:.1f} times with {RECOVERS[-1]}",
        mild < STEEP_GROWTH < steep,
    )


def _steady(figure: str, subject: str, curve: Curve) -> Claim:
    claim = f"{subject} is the same (within {SAME_F}) with five times the sites"
    holds = curve.mean[-1] >= curve.mean[0] - SAME_F
    return Claim(figure, claim, f"F {_ends(curve, '.3f')} sites", holds)


def _slow_growth(figure: str, subject: str, curve: Curve) -> Claim:
    claim = f"{subject} grows by at most {SLOW_GROWTH - 1:.0%} with up to five times the sites"
    most = max(curve.mean) / curve.mean[0]
    measured = f"rounds {_ends(curve, '.1f')} sites: up to {most - 1:+.0%}"
    return Claim(figure, claim, measured, most <= SLOW_GROWTH)


def _growth(curve: Curve) -> float:
    return curve.mean[-1] / curve.mean[0]


def _ends(curve: Curve, spec: str) -> str:
    return f"{curve.mean[0]:{spec}} at {curve.x[0]} and {curve.mean[-1]:{spec}} at {curve.x[-1]}"
