"""A trial is one method on one generated data set. Figures that share a trial share its run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, Self

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.xmeans import xmeans
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.kmeans import Clustering, lloyd
from dsmeans.clustering.work import count_distances
from dsmeans.protocol.paper.options import PaperOptions
from dsmeans.protocol.paper.site import PaperSite
from dsmeans.protocol.site import Call
from dsmeans.simulation.failures import Failures
from dsmeans.simulation.generator import generate
from dsmeans.simulation.result import Result
from dsmeans.simulation.rounds import run
from dsmeans.simulation.scenario import Scenario
from dsmeans.simulation.scores import f_score
from dsmeans.simulation.settings import Settings

# A figure, or one for each round or epoch.
Measures = dict[str, float | list[float]]

# The rounds that are traced one by one. Nearly all that happens, happens within them.
TRACED_ROUNDS = 30


@dataclass(frozen=True)
class Trial:
    # The methods are three protocols, two central algorithms, and the true means as a yardstick.
    # "failures" clusters nothing: it only counts the sites that are up.
    method: Literal["paper", "sums", "digest", "kmeans", "xmeans", "truth", "failures"]
    settings: Settings
    options: PaperOptions | None = None
    # Whether the model of every epoch is scored, and not only the last.
    by_epoch: bool = False

    def seeded(self, seed: int) -> Self:
        return replace(self, settings=replace(self.settings, seed=seed))


def measure(trial: Trial) -> Measures:
    settings = trial.settings
    if trial.method == "failures":
        return {"up": _shares_up(settings)}
    scenario = generate(settings)
    if trial.method == "paper":
        return _paper(scenario, trial)
    if trial.method in ("sums", "digest"):
        return _measures(run(scenario, settings, trial.method), scenario, trial)
    if trial.by_epoch:
        epochs = [_central(scenario, trial, epoch) for epoch in range(settings.epochs)]
        return {name: [found[name] for found in epochs] for name in epochs[0]}
    return {**_central(scenario, trial, settings.epochs - 1)}


class _TimedSite(PaperSite):
    first_model_at = np.inf

    def tick(self, now: float) -> list[Call]:
        calls = super().tick(now)
        if self.model:
            self.first_model_at = min(self.first_model_at, now)
        return calls


def _paper(scenario: Scenario, trial: Trial) -> Measures:
    """As in the thesis: on single rows, unscaled, from centroids that the generator gives."""
    settings = replace(trial.settings, min_rows=1)

    @cache
    def starts(epoch: int, k: int) -> np.ndarray:
        rows = np.concatenate([chunk.rows for chunk in scenario.chunks[epoch]])
        return _some_rows(rows, k, settings.seed, epoch)

    make_site = partial(_TimedSite, options=trial.options, starts=starts)
    result = run(scenario, settings, make_site, fit=FitOptions(scale=False))
    times = np.array([s.first_model_at for s in result.sites if isinstance(s, _TimedSite)])
    # The first round is at the end of the first epoch.
    finished = [np.mean(times < settings.epoch_rounds + r) for r in range(TRACED_ROUNDS + 1)]
    return {**_measures(result, scenario, trial), "finished": np.array(finished).tolist()}


def _measures(result: Result, scenario: Scenario, trial: Trial) -> Measures:
    if trial.by_epoch:
        scores, counts = [], []
        for epoch in result.history:
            rows, truth = _window(scenario, trial.settings, epoch.epoch)
            # Sites that have no model yet have, in effect, one cluster.
            labels = epoch.model.predict(rows) if epoch.model else np.zeros(len(rows), int)
            scores.append(f_score(truth, labels))
            counts.append(float(epoch.model.n_clusters if epoch.model else 1))
        return {"f_score": scores, "n_clusters": counts}
    last_rounds = result.history[-1].rounds
    assert result.f_score is not None and last_rounds is not None
    return {
        "f_score": result.f_score,
        "n_clusters": result.n_clusters,
        "wcss": result.wcss / len(_window(scenario, trial.settings, scenario.n_epochs - 1)[0]),
        "distance_calls": result.distance_calls,
        "rounds": last_rounds,
        "bytes": result.bytes_per_site_epoch,
    }


def _central(scenario: Scenario, trial: Trial, epoch: int) -> dict[str, float]:
    rows, truth = _window(scenario, trial.settings, epoch)
    cells, n_groups = Cells.from_rows(rows), len(np.unique(truth))
    methods: dict[str, Callable[[], Clustering]] = {
        # Lloyd's algorithm from random rows, as in the thesis. k-means++ would score higher.
        "kmeans": lambda: lloyd(cells, _some_rows(rows, n_groups, trial.settings.seed, epoch)),
        "xmeans": lambda: xmeans(cells),
        "truth": lambda: lloyd(cells, cells.merge(renumber(truth)).mean, max_iterations=1),
    }
    with count_distances() as work:
        found = methods[trial.method]()
    return {
        "f_score": f_score(truth, found.labels),
        "n_clusters": len(found.centers),
        "wcss": found.sse / len(rows),
        "distance_calls": work.distance_calls,
    }


def _shares_up(settings: Settings) -> list[float]:
    failures = Failures(settings, settings.sites, settings.epochs)
    down = [failures.step(round_).count(None) for round_ in range(TRACED_ROUNDS)]
    return [1.0, *(1 - n / settings.sites for n in down)]


def _window(scenario: Scenario, settings: Settings, epoch: int) -> tuple[np.ndarray, Any]:
    """The rows and the truth of the window that ends with `epoch`."""
    so_far = replace(scenario, chunks=scenario.chunks[: epoch + 1])
    return so_far.pooled(max(0, epoch + 1 - (settings.window or scenario.n_epochs)))


def _some_rows(rows: np.ndarray, k: int, seed: int, epoch: int) -> np.ndarray:
    rng = np.random.default_rng([seed, 2, epoch])
    return rows[rng.choice(len(rows), min(k, len(rows)), replace=False)]
