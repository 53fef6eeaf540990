"""The evaluator: it watches the sites' events during a run, and scores their models after it."""

import math
from collections import Counter
from collections.abc import Callable
from statistics import fmean

import numpy as np

from dsmeans.clustering.columns import transform
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.agreement.succession import events_between
from dsmeans.protocol.events import ModelChanged, Released
from dsmeans.protocol.site import Site
from dsmeans.simulation.result import Epoch, Result
from dsmeans.simulation.scenario import Scenario
from dsmeans.simulation.scores import adjusted_rand, f_score, wcss


class Evaluator:
    def __init__(self, scenario: Scenario, window: int, epoch_rounds: int):
        self._scenario, self._window, self._epoch_rounds = scenario, window, epoch_rounds
        self._smallest_cell = math.inf
        self._has_cells = [False] * scenario.n_epochs
        # For each epoch, the last round in which a site reached it or changed its model of it.
        self._done_round = [0] * scenario.n_epochs
        self._reached: dict[str, int] = {}
        self._history: list[Epoch] = []

    def join(self, site: Site, epoch: int) -> None:
        self._reached[site.name] = epoch - 1

    def watch(self, site: Site, round_: int) -> None:
        for event in site.take_events():
            if isinstance(event, Released) and len(event.cells):
                self._smallest_cell = min(self._smallest_cell, event.cells.count.min())
                self._has_cells[event.epoch] = True
            elif isinstance(event, ModelChanged):
                reached = self._reached[site.name]
                for epoch in range(min(reached + 1, event.epoch), event.epoch + 1):
                    self._done_round[epoch] = round_
                self._reached[site.name] = max(reached, event.epoch)

    def agree(self, sites: list[Site], epoch: int) -> bool:
        """Whether the sites are done with an epoch, and hold the same model."""
        if not all(site.epoch > epoch and site.settled for site in sites):
            return False
        if self._can_fit(epoch) and any(site.model_epoch != epoch for site in sites):
            return False
        return len({site.model_hash for site in sites}) == 1

    def close_epoch(self, sites: list[Site], epoch: int) -> None:
        site = _typical(sites)
        model = site.model if site else None
        before = next((past.model for past in reversed(self._history) if past.model), None)
        events = events_between(before, model) if model and model is not before else ()
        found = Epoch(epoch, None, self.agree(sites, epoch), model, events)
        if site and (epochs := [c.epoch for c in site.contributions() if c.rows != 0]):
            found = found._replace(kept_ids=tuple(site.kept_ids()), model_age=epoch - max(epochs))
        self._history.append(found)

    def result(
        self,
        live: list[Site],
        everyone: list[Site],
        n_rounds: int,
        n_bytes: list[int],
        distances: int,
    ) -> Result:
        scenario, model = self._scenario, self._history[-1].model
        if model is None:
            raise InputError(self._why_no_model(everyone))
        history = [e._replace(rounds=self._rounds(e.epoch, live, n_rounds)) for e in self._history]
        rows, truth = scenario.pooled(max(0, scenario.n_epochs - self._window))
        scores = _mean_scores([site.model for site in live if site.model], rows, truth)
        holder = next(site for site in live if site.model is model)
        best = None
        if scenario.means is not None and truth is not None and len(rows):
            best = f_score(truth, nearest(rows, scenario.means)[0])
        return Result(
            *scores,
            true_means_f_score=best,
            rounds_per_epoch=fmean(e.rounds for e in history if e.rounds is not None),
            bytes_per_site_epoch=fmean(n_bytes) / scenario.n_epochs,
            busiest_site_bytes_per_epoch=max(n_bytes) / scenario.n_epochs,
            distance_calls=distances,
            agreed=history[-1].agreed,
            smallest_cell_sent=int(self._smallest_cell),
            rows=sum(site.ledger.received for site in everyone),
            rows_withheld=sum(site.ledger.waiting + site.ledger.expired for site in everyone),
            coverage=self._coverage(model, len(rows), everyone),
            model=model,
            contributors=sorted({c.site for c in holder.contributions() if c.rows != 0}),
            doubts=list(filter(None, [holder.doubt()])),
            sites=live,
            history=history,
        )

    def _coverage(self, model: Model, n_rows: int, sites: list[Site]) -> float:
        if sites[0].terms.by_entity:
            return sum(s.ledger.released for s in sites) / sum(s.ledger.received for s in sites)
        return min(model.n_rows / n_rows, 1.0) if n_rows else 0.0

    def _can_fit(self, epoch: int) -> bool:
        return any(self._has_cells[max(0, epoch - self._window + 1) : epoch + 1])

    def _rounds(self, epoch: int, live: list[Site], n_rounds: int) -> int | None:
        if not self._can_fit(epoch):
            return None
        all_reached = all(self._reached[site.name] >= epoch for site in live)
        end = self._done_round[epoch] + 1 if all_reached else n_rounds
        return end - epoch * self._epoch_rounds

    def _why_no_model(self, sites: list[Site]) -> str:
        if any(self._has_cells) or not any(site.settled and site.epoch for site in sites):
            return "no site was up for long enough to make a model: allow fewer failures"
        rows, floor = sum(site.ledger.received for site in sites), sites[0].terms.min_rows
        return (
            f"nothing was released: {rows:,} rows over {len(sites):,} sites gave no cell of"
            f" {floor} rows; use more rows or a lower min-rows"
        )


def _typical(sites: list[Site]) -> Site | None:
    """The first site among those that hold the most widely held model."""
    holders = [site for site in sites if site.model]
    votes = Counter(site.model_hash for site in holders)
    return max(holders, key=lambda site: votes[site.model_hash], default=None)


def _mean_scores(
    models: list[Model], rows: np.ndarray, truth: np.ndarray | None
) -> tuple[float, float | None, float | None, float]:
    """K, F, ARI and WCSS. A model that several sites share is scored once."""
    holders = Counter(map(id, models))
    if (is_empty := np.isnan(rows).all(axis=1)).any():
        rows, truth = rows[~is_empty], None if truth is None else truth[~is_empty]
    measures: list[Callable[[np.ndarray], float]] = []
    if len(rows):
        transformed = transform(rows, models[0].columns)
        measures.append(lambda labels: wcss(transformed, labels))
    if truth is not None and (truth >= 0).any():
        measures += [
            lambda labels: f_score(truth, labels),
            lambda labels: adjusted_rand(truth, labels),
        ]
    totals = np.zeros(3)
    for model in {id(model): model for model in models}.values():
        labels = model.predict(rows)
        share = holders[id(model)] / len(models)
        totals[: len(measures)] += [share * measure(labels) for measure in measures]
    squares, f, ari = totals.tolist()
    k = fmean(model.n_clusters for model in models)
    n_clusters = int(k) if k.is_integer() else k
    return (
        (n_clusters, f, ari, squares) if len(measures) == 3 else (n_clusters, None, None, squares)
    )
