import pytest

from dsmeans.botnet.activity import FLOOD, PEER_SEARCH, SCAN, SPAM
from tests.botnet.logs import attempt, capture, far, flow, host, peer_search, scan, spam

ME = host(1)


def pour(seconds):
    return [flow(0, ME, far(1), 5004, "udp", packets=50_000, replies=0, seconds=seconds)]


ATTACKS = {
    "sweep": (scan(ME), (SCAN, True, 60)),
    "sweep inside": (scan(ME, to=host), (SCAN, False, 60)),
    "port scan": (
        [attempt(p / 99, ME, far(1), p) for p in range(1_000, 2_500)],
        (SCAN, True, 1_500),
    ),
    "the 100 usual ports, two of them open": (
        [attempt(p / 99, ME, far(1), p) for p in range(3, 101)]
        + [flow(1, ME, far(1), p) for p in (1, 2)],
        (SCAN, True, 98),
    ),
    "a sweep as the hour turns": (
        [attempt(3_580 + i, ME, far(i), 445) for i in range(40)],
        (SCAN, True, 40),
    ),
    "spam": (spam(ME), (SPAM, True, 30)),
    "blocked spam": (scan(ME, port=25), (SPAM, True, 60)),
    "syn flood": ([attempt(i / 99, ME, far(1), 80) for i in range(1_200)], (FLOOD, True, 1_200)),
    "udp flood": (pour(10), (FLOOD, True, 50_000)),
    "peer search": (peer_search(ME, 0), (PEER_SEARCH, False, 80)),
}
INNOCENT = {
    "browsing": [flow(i, ME, far(i), 443) for i in range(500)],
    "browsing with failures": [flow(i, ME, far(i), 443) for i in range(99)] + scan(ME, 443),
    "blocked quic": [attempt(i, ME, far(i), 443, "udp") for i in range(99)]
    + [flow(i, ME, far(i), 443) for i in range(99)],
    "a stale list of servers": scan(ME, 443, n=40) * 20,
    "a mail server": [*spam(ME), flow(9, far(1), ME, 25)],
    "one-way video": pour(100),
    "a busy resolver": [flow(i / 99, ME, far(1), 53, "udp", packets=1) for i in range(2_000)],
    "being scanned": scan(far(1), to=host),
    "icmp errors": [attempt(i, ME, far(i), 3, "icmp") for i in range(99)],
}


@pytest.mark.parametrize("name", ATTACKS)
def test_each_attack_is_seen_as_one_kind(tmp_path, name):
    flows, expected = ATTACKS[name]
    (attacks,) = capture(tmp_path, flows).planes.attacks.values()
    assert [(attack.kind, attack.strong, attack.size) for attack in attacks] == [expected]


@pytest.mark.parametrize("name", INNOCENT)
def test_look_alikes_are_no_attack(tmp_path, name):
    assert capture(tmp_path, INNOCENT[name]).planes.attacks == {}


def test_peer_searches_are_alike_only_if_they_share_a_list(tmp_path):
    flows = peer_search(host(1), 0) + peer_search(host(2), 40) + peer_search(host(3), 900)
    attacks = capture(tmp_path, flows).planes.attacks
    assert attacks[0][0].aim == attacks[1][0].aim != attacks[2][0].aim
