"""Drive the sites of any protocol through a scenario."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.work import count_distances
from dsmeans.errors import InputError
from dsmeans.protocol.keys import Keyring
from dsmeans.protocol.registry import PROTOCOLS
from dsmeans.protocol.setup import Pace, Setup, Terms
from dsmeans.protocol.site import Site
from dsmeans.protocol.wire.memo import Memo
from dsmeans.simulation.evaluator import Evaluator
from dsmeans.simulation.failures import Failures
from dsmeans.simulation.network import Network, Tap
from dsmeans.simulation.result import Result
from dsmeans.simulation.scenario import Scenario
from dsmeans.simulation.settings import Settings

SiteFactory = Callable[[Setup, float], Site]


def run(
    scenario: Scenario,
    settings: Settings,
    protocol: str | SiteFactory = "sums",
    *,
    fit: FitOptions | None = None,
    progress: Callable[[int], None] | None = None,
    tap: Tap | None = None,
) -> Result:
    """Simulate a scenario, whose own numbers of sites and epochs count. `progress` gets epochs."""
    if isinstance(protocol, str):
        if protocol not in PROTOCOLS:
            raise InputError(f"protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}")
        protocol = PROTOCOLS[protocol]
    simulation = _Simulation(scenario, settings, protocol, fit or FitOptions(), tap)
    with count_distances() as work:
        for epoch in range(scenario.n_epochs):
            simulation.run_epoch(epoch)
            if progress:
                progress(1)
    return simulation.result(work.distance_calls)


class _Simulation:
    """A round is a second. Chunk e arrives just before the rounds in which it is spread."""

    def __init__(
        self,
        scenario: Scenario,
        settings: Settings,
        make_site: SiteFactory,
        fit: FitOptions,
        tap: Tap | None,
    ):
        self._scenario, self._settings, self._make_site = scenario, settings, make_site
        self._terms = Terms(
            scenario.columns,
            epoch_seconds=settings.epoch_rounds,
            window=settings.window or scenario.n_epochs,
            min_rows=settings.min_rows,
            by_entity=scenario.chunks[0][0].entities is not None,
            fit=fit,
            last_epoch=scenario.n_epochs - 1,
        )
        self._names = site_names(scenario.n_sites)
        self._network = Network(self._names, settings, tap)
        self._failures = Failures(settings, scenario.n_sites, scenario.n_epochs)
        self._evaluator = Evaluator(scenario, self._terms.window, settings.epoch_rounds)
        self._keys = Keyring.for_all({n: f"{settings.seed}/{n}".encode() for n in self._names})
        self._jobs, self._memo = _SharedJobs(), Memo()
        self._round = 0

    def run_epoch(self, epoch: int) -> None:
        self._deliver_chunks(epoch)
        is_last = epoch == self._terms.last_epoch
        n_rounds = self._settings.epoch_rounds + is_last * self._settings.extra_rounds
        for _ in range(n_rounds):
            self._run_round()
            if is_last and self._evaluator.agree(self._live(), epoch):
                break
        self._evaluator.close_epoch(self._live(), epoch)
        self._jobs.age()

    def result(self, distance_calls: int) -> Result:
        everyone = list(self._network.sites.values())
        distance_calls += self._jobs.distances_saved
        n_bytes = list(self._network.bytes_sent)
        return self._evaluator.result(self._live(), everyone, self._round, n_bytes, distance_calls)

    @property
    def _now(self) -> float:
        return float(self._settings.epoch_rounds + self._round)

    def _live(self) -> list[Site]:
        return [self._network.sites[i] for i in self._failures.live(self._round - 1)]

    def _deliver_chunks(self, epoch: int) -> None:
        """A site that is down gets its chunk too, as in the paper."""
        sites, now = self._network.sites, self._now - 0.5
        for index in self._failures.live(self._round):
            if index not in sites:
                sites[index] = self._make_site(self._setup(index), now)
                self._evaluator.join(sites[index], epoch)
            chunk = self._scenario.chunks[epoch][index]
            sites[index].add(chunk.rows, now, chunk.entities, chunk.strata)

    def _setup(self, index: int) -> Setup:
        pace, seed = Pace(contacts=self._settings.contacts), self._settings.seed
        name = self._names[index]
        entropy = np.random.default_rng([seed, 2, index]).bytes
        return Setup(
            name,
            self._terms,
            self._names,
            pace=pace,
            keys=self._keys[name],
            entropy=entropy,
            seed=seed,
            memo=self._memo,
        )

    def _run_round(self) -> None:
        now, sides = self._now, self._failures.step(self._round)
        for site in self._network.run_round(self._round, now, sides):
            self._jobs.work_off(site, now)
            self._evaluator.watch(site, self._round)
        self._round += 1


def site_names(n_sites: int) -> tuple[str, ...]:
    """Names that sort in the order of the sites."""
    return tuple(f"s{i:0{len(str(n_sites - 1))}}" for i in range(n_sites))


class _SharedJobs:
    """Sites with the same inputs share one run of a job. Its distance calls count for each."""

    def __init__(self) -> None:
        self.distances_saved = 0
        self._recent: dict[Hashable, tuple[Any, int]] = {}
        self._older: dict[Hashable, tuple[Any, int]] = {}

    def work_off(self, site: Site, now: float) -> None:
        while job := site.take_job():
            if done := self._recent.get(job.key) or self._older.get(job.key):
                self.distances_saved += done[1]
            else:
                with count_distances() as work:
                    result = job.run()
                done = self._recent[job.key] = result, work.distance_calls
            site.finish(job, done[0], now)

    def age(self) -> None:
        self._older, self._recent = self._recent, {}
