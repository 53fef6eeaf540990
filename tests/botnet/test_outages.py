"""Hosts browse and poll an updater for five hours, and for a while nothing answers anyone."""

import numpy as np
import pytest

from dsmeans.botnet.activity import FLOOD, SCAN
from dsmeans.botnet.search import search
from tests.botnet.logs import attempt, calls, capture, far, flow, host

HOURS, BEGIN = 5, 3_000


def day(minutes, n_hosts=12, *, begin=BEGIN, websites=2_000, seed=0):
    rng, flows = np.random.default_rng(seed), []

    def call(at, source, to, **shape):
        if begin <= at < begin + 60 * minutes:
            flows.extend(attempt(at + retry, source, to, 443) for retry in (0, 5))
        else:
            flows.append(flow(at, source, to, 443, **shape))

    for me in map(host, range(1, n_hosts + 1)):
        for at in np.arange(rng.uniform(0, 300), HOURS * 3_600, 300):
            call(at, me, far(0), packets=40, size=700)
        for at in rng.uniform(0, HOURS * 3_600, int(HOURS * 80 * rng.lognormal(0, 0.5))):
            call(at, me, far(rng.integers(1, websites)), packets=int(rng.integers(5, 99)))
    return flows


def scanning(port, n=400, source=None):
    return [attempt(BEGIN + 100 + i, source or host(3), far(50_000 + i), port) for i in range(n)]


@pytest.mark.parametrize("minutes", [10, 60, 180])
@pytest.mark.parametrize(("n_hosts", "websites"), [(1, 50_000), (3, 2_000), (12, 50_000)])
def test_an_outage_is_nobodys_attack(tmp_path, minutes, n_hosts, websites):
    flows = day(minutes, n_hosts, websites=websites, seed=minutes)
    assert capture(tmp_path, flows).planes.attacks == {}


@pytest.mark.parametrize(("begin", "minutes"), [(0, 300), (0, 290), (600, 290)])
def test_a_log_may_hold_little_but_the_outage(tmp_path, begin, minutes):
    assert capture(tmp_path, day(minutes, begin=begin, websites=50_000)).planes.attacks == {}


@pytest.mark.parametrize("minutes", [10, 180])
@pytest.mark.parametrize(("port", "n"), [(445, 40), (443, 450)])
def test_a_scanner_is_still_found(tmp_path, minutes, port, n):
    orders = calls(host(3), far(60_000), n=290)
    found = search(capture(tmp_path, day(minutes) + scanning(port, n) + orders))
    assert [(s.host, s.attacks) for s in found.flagged] == [(host(3), (SCAN,))]


def test_a_worm_on_most_hosts_is_no_outage(tmp_path):
    worm = [f for n in range(1, 11) for f in scanning(445, source=host(n))]
    assert len(capture(tmp_path, day(0) + worm).planes.attacks) == 10


@pytest.mark.parametrize(("server", "kinds"), [(far(0), []), (far(60_000), [FLOOD])])
def test_retries_are_no_flood_at_a_server_that_is_otherwise_there(tmp_path, server, kinds):
    storm = [attempt(BEGIN + 300 + i / 50, host(1), server, 443) for i in range(2_000)]
    attacks = capture(tmp_path, day(30) + storm).planes.attacks
    assert [attack.kind for attack in attacks.get(0, [])] == kinds


def test_an_outage_leaves_a_channel_as_it_was(tmp_path):
    def updaters(minutes):
        planes = capture(tmp_path, day(minutes, websites=50_000)).planes
        return planes.channels.rows[planes.lasting]

    assert updaters(120) == pytest.approx(updaters(0), abs=1e-4)
