"""One run of a site: trade files and write its own, until the study ends or it has to wait."""

import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from dsmeans.study.course import Standing
from dsmeans.study.exchange import Exchange
from dsmeans.study.messages import Receipt
from dsmeans.study.network import Network
from dsmeans.study.site import Membership, StudySite
from dsmeans.words import first_few

# A site that has the result stays this long for one that has answered and then dropped out.
STAY_SECONDS = 120.0
# Time for a few calls from sites that only dial out, to learn that they need not stay either.
_FAREWELL_SECONDS = 2.0
# A peer that has only just been started, or is busy, is not worth a line.
_TROUBLE_SECONDS = 3.0
_MOST_NAMES = 10


class Carrier(Protocol):
    # Whether a site must still be running for another to get the result.
    needs_receipts: bool
    # By peer, why it is out of reach.
    troubles: dict[str, str]

    def trade(self) -> None: ...

    def pause(self) -> None: ...

    def close(self) -> None: ...


class _Nothing:
    """The carrier of a site that only wants its result again."""

    needs_receipts = False

    def __init__(self) -> None:
        self.troubles: dict[str, str] = {}

    def trade(self) -> None:
        """No file comes or goes."""

    pause = close = trade


def carrier_for(site: StudySite, membership: Membership, exchange: Path | None) -> Carrier:
    if exchange is not None:
        return Exchange(site, exchange)
    if site.result and not membership.roster.addresses:
        return _Nothing()
    return Network(site, membership)


class Visit:
    def __init__(self, site: StudySite, carrier: Carrier, say: Callable[[str], None]):
        self._site, self._carrier, self._say = site, carrier, say
        self._said: set[str] = set()

    def run(self, absent: set[str], wait: bool) -> None:
        """Afterwards the site has its result, unless it would have had to `wait`."""
        site = self._site
        self._trade()
        site.leave_out(absent)
        waiting_for, since = None, 0.0
        while site.result is None:
            if site.advance():
                self._trade()
            elif result := site.course.result():
                if self._carrier.needs_receipts and site.name not in site.course.receipts():
                    site.write(Receipt())
                site.freeze(result)
            else:
                if (standing := site.course.standing()) != waiting_for:
                    waiting_for, since = standing, time.monotonic()
                self._tell(standing, not wait or time.monotonic() - since > _TROUBLE_SECONDS)
                if not wait:
                    break
                self._carrier.pause()
                self._trade()
        self._trade()
        self._tell_absent(site.course.absent)

    def stay(self, wait: bool) -> None:
        """Serve the result until the other contributors have it too."""
        course, began = self._site.course, time.monotonic()
        if not (self._carrier.needs_receipts and self._site.name in course.receipts()):
            return
        while lacking := [site for site in course.contributors if site not in course.receipts()]:
            waited, names = time.monotonic() - began, first_few(lacking, _MOST_NAMES)
            if waited > STAY_SECONDS or not wait:
                self._say(f"{names} may lack the result. If so, run this again while they run.")
                return
            if waited > _TROUBLE_SECONDS:
                self._say_once(f"Staying for {STAY_SECONDS:.0f} s to give the result to {names}.")
            self._carrier.pause()
            self._trade()
        ends = time.monotonic() + _FAREWELL_SECONDS
        while time.monotonic() < ends:
            self._carrier.pause()

    def _trade(self) -> None:
        self._carrier.trade()
        for reason, places in self._site.ignored.items():
            self._say_once(f"Ignored {first_few([*dict.fromkeys(places)], _MOST_NAMES)}: {reason}.")
        self._site.ignored.clear()

    def _tell(self, standing: Standing, with_troubles: bool) -> None:
        self._tell_absent(standing.absent)
        if standing.unagreed:
            flags = " ".join(f"--without {shlex.quote(site)}" for site in standing.unagreed)
            self._say_once(f"Waiting for this site to agree. To do so, run again with {flags}")
            return
        far = f"Pass {standing.number} of about {standing.n_expected}. " if standing.number else ""
        self._say_once(f"{far}Waiting for {', '.join(standing.awaited) or 'no one'}.")
        for peer in standing.awaited if with_troubles else ():
            if trouble := self._carrier.troubles.get(peer):
                self._say_once(f"{peer}: {trouble}")

    def _tell_absent(self, absent: dict[str, list[str]]) -> None:
        for member, choosers in absent.items():
            who = "this site, which sends no more" if member == self._site.name else member
            self._say_once(f"{', '.join(choosers)} chose to go on without {who}.")

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._say(line)
