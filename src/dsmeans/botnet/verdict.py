"""One site's judgement of its hosts, from its planes and what its consortium shared."""

import numpy as np

from dsmeans.botnet import reasons
from dsmeans.botnet.addresses import address_text
from dsmeans.botnet.beacons import Step, find_steps
from dsmeans.botnet.correlation import FLAG_SCORE, Correlator
from dsmeans.botnet.findings import Beacon, Findings, SiteSummary, Suspect, Totals
from dsmeans.botnet.matching import Shared, find_matches
from dsmeans.botnet.planes import Planes

# A worm may have thousands of hosts, and each need not list all the others.
_MOST_ALIKE = 20
# Being in step counts against a host only where it is rare. A large site has dozens of such groups.
_FEW_STEPS = 3


class Verdict:
    def __init__(self, planes: Planes, shared: Shared | None = None) -> None:
        self._planes, self._shared = planes, shared or Shared()
        model, rows = self._shared.model, planes.channels.rows
        correlator = Correlator(planes, model.predict(rows) if model and len(rows) else None)
        self._correlations = {host: correlator.correlate(host) for host in planes.attacks}
        self._scores = np.zeros(len(planes.hosts))
        self._controls = np.zeros(len(planes.channels), dtype=bool)
        for host, correlation in self._correlations.items():
            self._scores[host] = correlation.score
            self._controls[correlation.controls] = True

        self._matches = find_matches(planes, self._flagged(), self._controls, self._shared)
        for host, match in self._matches.items():
            self._scores[host] += match.score

        self._steps = find_steps(planes, self._flagged() | planes.mask(list(planes.attacks)))
        ranked = self._steps[::-1] if len(self._steps) <= _FEW_STEPS else []
        self._step_of = {int(host): step for step in ranked for host in step.hosts}
        for host, step in self._step_of.items():
            self._scores[host] = max(self._scores[host], step.score)

    def marks(self) -> np.ndarray:
        """For each channel, whether it is taken for a flagged host's control traffic.

        Take them from a verdict with nothing shared, or sites would echo each other's suspicions.
        """
        marks = self._controls.copy()
        marks[[m.channel for m in self._matches.values() if m.score >= FLAG_SCORE]] = True
        return marks

    def findings(self, site: str, totals: Totals) -> Findings:
        planes = self._planes
        ranked = np.argsort(-self._scores, kind="stable")[: np.count_nonzero(self._scores)]
        summary = SiteSummary(
            name=site,
            totals=totals,
            n_hosts=len(planes.hosts),
            n_channels=len(planes.channels),
            n_flagged=int(self._flagged().sum()),
        )
        return Findings(
            hosts=tuple(self._suspect(site, host) for host in ranked.tolist()),
            beacons=tuple(self._beacon(site, step) for step in self._steps),
            sites=(summary,),
            model=planes.clusters.model,
            cells=planes.clusters.cells,
        )

    def _flagged(self) -> np.ndarray:
        return self._scores >= FLAG_SCORE

    def _beacon(self, site: str, step: Step) -> Beacon:
        return Beacon(
            site=site,
            server=reasons.server(self._planes, int(step.channels[0])),
            period_seconds=round(step.period, 1),
            hosts=reasons.names(self._planes, step.hosts),
        )

    def _suspect(self, site: str, host: int) -> Suspect:
        planes, attacks = self._planes, self._planes.attacks.get(host, [])
        sentences = [reasons.did(attack) for attack in attacks]
        servers, alike, n_sites = [], np.empty(0, dtype=int), 0
        if talk := self._talk(host):
            channel, alike, comparison = talk
            servers.append(reasons.server(planes, channel))
            sentences += [reasons.talks(planes, channel), comparison]
            n_sites = self._shared.sites_like(planes, channel)
            if n_sites and host not in self._matches:
                sentences.append(reasons.elsewhere(n_sites))
        return Suspect(
            host=address_text(planes.hosts[host]),
            site=site,
            score=round(float(self._scores[host]), 3),
            flagged=bool(self._scores[host] >= FLAG_SCORE),
            reasons=tuple(sentences),
            attacks=tuple(dict.fromkeys(attack.kind for attack in attacks)),
            servers=tuple(servers),
            alike_hosts=reasons.names(planes, alike[alike != host][:_MOST_ALIKE]),
            alike_sites=n_sites,
            values=tuple(planes.channels.rows[talk[0]].tolist()) if talk else (),
        )

    def _talk(self, host: int) -> tuple[int, np.ndarray, str] | None:
        """A host's most telling channel, the hosts that have its like, and a sentence on them."""
        planes = self._planes
        if match := self._matches.get(host):
            n_sites = self._shared.sites_like(planes, match.channel, marked=True)
            return match.channel, match.hosts, reasons.matches(planes, match, n_sites)
        if step := self._step_of.get(host):
            channel = int(step.channels[step.hosts == host][0])
            return channel, step.hosts, reasons.in_step(planes, host, step)
        if best := self._correlations[host].best:
            return best.channel, best.attackers, reasons.overlaps(planes, host, best)
        return None
