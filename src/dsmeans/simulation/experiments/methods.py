"""The methods that figures set side by side, under the names that their curves bear."""

from collections.abc import Callable, Iterable
from typing import Any

from dsmeans.protocol.paper.options import PaperOptions
from dsmeans.simulation.experiments.figure import Series, X, sweep
from dsmeans.simulation.experiments.trials import Trial
from dsmeans.simulation.settings import Settings

PAPER, SUMS, DIGEST = "paper", "sums", "digest"
KMEANS, XMEANS, TRUTH = "central K-Means", "central X-Means", "true means"


def paper(settings: Settings, **options: Any) -> Trial:
    """Unless told otherwise, the static form, which is the one that the papers measure."""
    return Trial("paper", settings, PaperOptions(**{"form": "static", **options}))


def sums(xs: Iterable[X], settings_at: Callable[..., Settings]) -> Series:
    return sweep(SUMS, xs, lambda x: Trial("sums", settings_at(x)))


def digest(xs: Iterable[X], settings_at: Callable[..., Settings]) -> Series:
    return sweep(DIGEST, xs, lambda x: Trial("digest", settings_at(x)))


def central(xs: Iterable[X], settings_at: Callable[..., Settings]) -> list[Series]:
    """K-Means, which is told the true K, and X-Means, both on the rows of all sites."""
    return [
        sweep(KMEANS, xs, lambda x: Trial("kmeans", settings_at(x))),
        sweep(XMEANS, xs, lambda x: Trial("xmeans", settings_at(x))),
    ]


def truth(xs: Iterable[X], settings_at: Callable[..., Settings]) -> Series:
    return sweep(TRUTH, xs, lambda x: Trial("truth", settings_at(x)))
