import numpy as np
import pytest

from dsmeans.botnet import traffic
from dsmeans.botnet.channels import N_BINS
from tests.botnet.logs import attempt, calls, capture, far, flow, host, office

ME = host(1)
RNG = np.random.default_rng(0)


def test_a_channel_by_hand(tmp_path):
    shapes = ((0, 5), (10, 5), (1_010, 500), (1_020, 500), (2_020, 50))
    flows = [flow(at, ME, far(1), 80, packets=n, size=100, seconds=2) for at, n in shapes]
    channels = capture(tmp_path, flows).planes.channels
    packets = np.log([10, 10, 1_000, 1_000, 100])
    means = np.log([36, 100, 100, 5_000])
    assert channels.rows[0] == pytest.approx([*means, np.log(10), packets.std(), 0, packets.std()])
    # 13 bins from 1 to 10,000 packets: 10, 100 and 1,000 lie in bins 3, 6 and 9.
    expected = np.bincount([3, 3, 9, 9, 6], minlength=N_BINS) / 5
    assert channels.histograms[0].reshape(4, N_BINS)[1] == pytest.approx(expected, abs=1e-3)


def test_a_held_connection_is_the_same_however_it_is_cut(tmp_path):
    whole = [flow(0, ME, far(1), 1, packets=120, seconds=7_200)]
    cut = [flow(at, ME, far(1), 2, packets=n, seconds=60 * n) for at, n in ((0, 30), (1_800, 90))]
    rows = capture(tmp_path, whole + cut).planes.channels.rows
    assert np.allclose(rows, [*np.log([1, 120, 200, 120 * 200 / 3_600]), 0, 0, 0, 0])


def test_what_makes_a_channel(tmp_path):
    flows = [
        *calls(ME, far(1), port=1, n=2),
        *calls(ME, host(2), port=2),
        *(attempt(at, ME, far(1), 3) for at in (0, 7, 500, 900)),
        *calls(ME, far(1), port=4, n=3),
        flow(0, ME, far(1), 5, seconds=7_000),
        *(attempt(60 * i, ME, far(1), 6) for i in range(20)),
    ]
    table = capture(tmp_path, flows).planes.channels.table
    assert table.select("port", "lasting").rows() == [(4, False), (5, True), (6, True)]


@pytest.mark.parametrize(
    ("gaps", "regular"),
    [
        (np.full(20, 60), True),
        (RNG.uniform(42, 78, 40), True),
        (np.tile([10, 10, 10, 2, 8, 70, 30], 12), True),
        (RNG.uniform(15, 60, 80), True),
        (np.tile([2, 2, 296], 12), True),
        (RNG.exponential(60, 50), False),
        (RNG.exponential(0.5, 5_000), False),
        (np.full(20, 4), False),
    ],
    ids=[
        "timer",
        "jitter",
        "interrupted",
        "much jitter",
        "bursts",
        "random",
        "never idle",
        "brief",
    ],
)
def test_a_beat(tmp_path, gaps, regular):
    flows = [flow(at, ME, far(1), 80) for at in np.cumsum(gaps)]
    (period,) = capture(tmp_path, flows).planes.channels.table["period"]
    assert (period is not None) == regular


def test_neither_order_nor_shares_change_the_channels(tmp_path, monkeypatch):
    flows = office() + calls(ME, far(1))
    whole = capture(tmp_path, flows).planes.channels
    monkeypatch.setattr(traffic, "_SHARE_FLOWS", 50)
    shared = capture(tmp_path, flows[::-1]).planes.channels
    assert whole.table.equals(shared.table)
    assert np.allclose(whole.rows, shared.rows)
    assert np.array_equal(whole.histograms, shared.histograms)
