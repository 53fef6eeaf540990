import numpy as np
import pytest

from dsmeans.botnet.search import search
from dsmeans.botnet.sharing import Pooled, Shared
from dsmeans.botnet.verdict import Verdict
from dsmeans.clustering.cells import Cells
from tests.botnet.logs import attempt, calls, capture, far, flow, host, office, scan

ME = host(1)
JITTERED = np.random.default_rng(0).uniform(30, 60, 200).cumsum()
# A sensor logs a late retry of a connection as a flow of its own.
RETRIED = [23 * i + late for i in range(100) for late in (0, 9)]
LONE = {
    "a beacon with jitter": (
        [flow(at, ME, far(7), 1177) for at in JITTERED],
        "Calls every 47 s, give or take 17%, in 200 flows.",
    ),
    "a long connection": (
        [flow(0, ME, far(7), 1177, packets=900, seconds=30_000)],
        "Was open for 8 h in all, in 1 flow.",
    ),
    "unanswered calls": (
        [attempt(at, ME, far(7), 1177) for at in RETRIED],
        "Nobody answered any of them.",
    ),
}


@pytest.mark.parametrize("name", LONE)
def test_a_lone_channel_ranks_first_and_flags_nobody(tmp_path, name):
    flows, reason = LONE[name]
    found = search(capture(tmp_path, office() + flows))
    first = found.channels[0]
    assert (first.host, first.server, first.protocol, first.port) == (ME, far(7), "tcp", 1177)
    assert reason in first.reasons
    assert len(found.channels) == 31
    assert not found.hosts


def test_browsing_is_not_listed(tmp_path):
    rng = np.random.default_rng(0)
    visits = [(rng.uniform(0, 14_400), far(rng.integers(40))) for _ in range(1_000)]
    flows = [flow(at + rng.exponential(3), ME, to, 443) for at, to in visits for _ in range(3)]
    assert search(capture(tmp_path, flows)).channels == ()


def test_the_score_by_hand(tmp_path):
    flows = [f for n in (1, 2, 3) for f in calls(host(n), far(n), n=37)]
    first = search(capture(tmp_path, flows)).channels[0]
    sure = (0.55 - 0.4 / 60) / 0.33 * 36**0.5
    assert first.alike_hosts == 2
    assert first.score == pytest.approx(0.6 * (1 - np.exp(-sure / 6)) / 1.4**0.5, abs=1e-3)


def test_a_channel_that_is_common_elsewhere_ranks_lower(tmp_path):
    here = capture(tmp_path, calls(ME, far(1), n=99) + calls(ME, far(2), period=200))
    common = Cells(np.array([201.0]), here.planes.channels.rows[:1], np.zeros((1, 8)))

    def ranked(shared):
        found = Verdict(here.planes, shared).findings("here", here.totals)
        return [(channel.server, channel.alike_elsewhere) for channel in found.channels]

    assert ranked(Shared()) == [(far(1), 0), (far(2), 0)]
    assert ranked(Shared((Pooled(ordinary=common),))) == [(far(2), 0), (far(1), 200)]


def test_a_botnet_is_no_less_suspect_for_being_large(tmp_path):
    bots = [f for n in range(1, 13) for f in scan(host(n)) + calls(host(n), far(7))]
    found = search(capture(tmp_path, office() + bots + calls(host(20), far(8), period=9, n=500)))
    assert [channel.server for channel in found.channels[:13]] == [far(7)] * 12 + [far(8)]


def test_a_list_that_is_cut_short_holds_the_best(tmp_path, monkeypatch):
    twins = [f for n in range(1, 9) for f in calls(host(n), far(n), n=99)]
    here = capture(tmp_path, office() + twins + calls(ME, far(9), period=200))
    whole = search(here).channels
    monkeypatch.setattr("dsmeans.botnet.ranking._MOST_LISTED", 1)
    assert search(here).channels == whole[:1]
    assert whole[0].server == far(9)
