"""One site's judgement of its hosts, from its planes and what its consortium shared."""

import numpy as np

from dsmeans.botnet import reasons
from dsmeans.botnet.activity import PEER_SEARCH
from dsmeans.botnet.addresses import address_text
from dsmeans.botnet.beacons import Step, find_steps
from dsmeans.botnet.correlation import FLAG_SCORE, Correlator
from dsmeans.botnet.findings import Beacon, Findings, RankedChannel, SiteSummary, Suspect, Totals
from dsmeans.botnet.matching import find_matches
from dsmeans.botnet.planes import Planes
from dsmeans.botnet.ranking import Listing, rank_channels
from dsmeans.botnet.services import protocol_name
from dsmeans.botnet.sharing import KEPT_BACK, ORDINARY, SUSPECT, Shared

# A worm may have thousands of hosts, and each need not list all the others.
_MOST_ALIKE = 20
# Being in step counts against a host only where it is rare. A large site has dozens of such groups.
_FEW_STEPS = 3
# A channel's values are natural logs, so this is a tenth of a percent.
_DIGITS = 3


class Verdict:
    def __init__(self, planes: Planes, shared: Shared | None = None) -> None:
        self._planes, self._shared = planes, shared or Shared()
        self._correlator = Correlator(planes)
        self._correlations = {host: self._correlator.correlate(host) for host in planes.attacks}
        self._scores = np.zeros(len(planes.hosts))
        self._controls = np.zeros(len(planes.channels), dtype=bool)
        for host, correlation in self._correlations.items():
            self._scores[host] = correlation.score
            self._controls[correlation.controls] = True

        self._matches = find_matches(planes, self._controls, self._shared)
        for host, match in self._matches.items():
            self._scores[host] += match.score

        self._steps = find_steps(planes, self._flagged() | planes.mask(list(planes.attacks)))
        ranked = self._steps[::-1] if len(self._steps) <= _FEW_STEPS else []
        self._step_of = {int(host): step for step in ranked for host in step.hosts}
        for host, step in self._step_of.items():
            self._scores[host] = max(self._scores[host], step.score)

    def roles(self) -> np.ndarray:
        """How the consortium is to count each channel: as ORDINARY, as SUSPECT, or KEPT_BACK.

        Take them from a verdict with nothing shared, or sites would echo each other's suspicions.
        """
        planes, flagged = self._planes, self._flagged()
        roles = np.where(planes.lasting, ORDINARY, KEPT_BACK)
        for host, correlation in self._correlations.items():
            # People who share files do so with the same few programs, at every site. Only within
            # a site can their peers show whether they are a botnet, so they count for neither side.
            shares_files = all(attack.kind == PEER_SEARCH for attack in planes.attacks[host])
            role = KEPT_BACK if shares_files and not flagged[host] else SUSPECT
            roles[correlation.controls or self._correlator.rare_channels(host)] = role
        roles[[m.channel for m in self._matches.values() if m.score >= FLAG_SCORE]] = SUSPECT
        return roles

    def suspects(self, site: str) -> tuple[Suspect, ...]:
        """The hosts with any evidence against them, the most suspect first."""
        ranked = np.argsort(-self._scores, kind="stable")[: np.count_nonzero(self._scores)]
        return tuple(self._suspect(site, host) for host in ranked.tolist())

    def findings(self, site: str, totals: Totals) -> Findings:
        planes = self._planes
        summary = SiteSummary(
            name=site,
            totals=totals,
            n_hosts=len(planes.hosts),
            n_channels=len(planes.channels),
            n_flagged=int(self._flagged().sum()),
        )
        return Findings(
            hosts=self.suspects(site),
            channels=self._channels(site),
            beacons=tuple(self._beacon(site, step) for step in self._steps),
            sites=(summary,),
            model=planes.clusters.model,
            cells=planes.clusters.cells,
        )

    def _flagged(self) -> np.ndarray:
        return self._scores >= FLAG_SCORE

    def _channels(self, site: str) -> tuple[RankedChannel, ...]:
        flagged, controls = self._flagged(), self._controls.copy()
        talks = map(self._talk, np.flatnonzero(flagged).tolist())
        controls[[talk[0] for talk in talks if talk]] = True
        suspects = flagged | self._planes.mask(list(self._planes.attacks))
        listings = rank_channels(self._planes, self._shared, suspects, controls)
        return tuple(self._channel(site, each, controls[each.channel]) for each in listings)

    def _channel(self, site: str, listing: Listing, is_control: bool) -> RankedChannel:
        row = self._planes.channels.table.row(listing.channel, named=True)
        return RankedChannel(
            host=address_text(row["host"]),
            site=site,
            server=address_text(row["peer"]),
            protocol=protocol_name(row["protocol"]),
            port=row["port"],
            score=round(listing.score, 3),
            reasons=tuple(reasons.stands_out(self._planes, listing, is_control=is_control)),
            flows=row["flows"],
            period_seconds=row["period"] and round(row["period"], 1),
            alike_hosts=listing.here,
            alike_elsewhere=listing.elsewhere,
            values=self._values(listing.channel),
        )

    def _values(self, channel: int) -> tuple[float, ...]:
        return tuple(self._planes.channels.rows[channel].round(_DIGITS).tolist())

    def _suspects_elsewhere(self, channel: int) -> int:
        """About how many suspects of other sites have this channel's like."""
        planes, shared = self._planes, self._shared
        suspects = shared.of_class(planes.classes[channel]).suspect
        known = float(planes.likeness.rows_like(channel, suspects)) / shared.n_epochs
        here = planes.hosts_like(channel).tolist()
        return max(round(known) - sum(host in planes.attacks for host in here), 0)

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
        servers, alike, n_elsewhere = [], np.empty(0, dtype=int), 0
        if talk := self._talk(host):
            channel, alike, comparison = talk
            servers.append(reasons.server(planes, channel))
            sentences += [reasons.talks(planes, channel), comparison]
            if n_elsewhere := self._suspects_elsewhere(channel):
                sentences.append(reasons.elsewhere(n_elsewhere))
        return Suspect(
            host=address_text(planes.hosts[host]),
            site=site,
            score=round(float(self._scores[host]), 3),
            flagged=bool(self._scores[host] >= FLAG_SCORE),
            reasons=tuple(sentences),
            attacks=tuple(dict.fromkeys(attack.kind for attack in attacks)),
            servers=tuple(servers),
            alike_hosts=reasons.names(planes, alike[alike != host][:_MOST_ALIKE]),
            alike_elsewhere=n_elsewhere,
            values=self._values(talk[0]) if talk else (),
        )

    def _talk(self, host: int) -> tuple[int, np.ndarray, str] | None:
        """A host's most telling channel, the hosts that have its like, and a sentence on them."""
        planes = self._planes
        if match := self._matches.get(host):
            return match.channel, match.hosts, reasons.matches(planes, match)
        if step := self._step_of.get(host):
            channel = int(step.channels[step.hosts == host][0])
            return channel, step.hosts, reasons.in_step(planes, host, step)
        if best := self._correlations[host].best:
            return best.channel, best.attackers, reasons.overlaps(planes, host, best)
        return None
