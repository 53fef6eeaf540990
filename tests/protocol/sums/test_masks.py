import numpy as np
import pytest

from dsmeans.protocol.keys import Keyring
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.order import FAN_OUT, Order

KEYS = Keyring.for_all({name: name.encode() for name in "abcd"})
SUMS = {"a": [1.5, -3, 1e9], "b": [0, 0.25, 5e8], "c": [0, 0, 0], "d": [2, -8, -1]}


def opened(sites, told, unknown_rows=0, n_copies=1):
    sums = {site: np.tile(SUMS[site], n_copies) for site in sites}
    total = masks.add(masks.masked(sums[s], KEYS[s], s, "abc", b"pass", b"") for s in sites)
    noise, entropy = np.ones(3 * n_copies), np.random.default_rng(0).bytes
    salts = dict.fromkeys(told, b"")
    shares = (masks.share(noise, unknown_rows, entropy, KEYS[t], t, salts, b"pass") for t in "abc")
    return masks.opened(total, shares)


def test_masks_come_off_the_total_of_whoever_took_part():
    assert opened("abcd", "abcd").tolist() == [3.5, -10.75, 1.5e9 - 1]
    assert opened("bd", "bd").tolist() == [2, -7.75, 5e8 - 1]


def test_shares_for_other_sites_are_found_out():
    assert opened("abd", "abcd") is None


def test_any_two_talliers_add_the_noise_of_the_floor_less_one_row():
    noise = opened("c", "c", masks.noise_of_each(5, 3), n_copies=5000)
    assert noise.var() * 2 / 3 == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("n", [1, 2, 12, 30, 1000])
def test_an_order_is_a_tree_of_all_members(n):
    order = Order(n, b"seed", first=n // 2)
    assert sorted(map(order.place, range(n))) == list(range(n))
    reached = [n // 2]
    for member in reached:
        assert all(order.parent(child) == member for child in order.children(member))
        reached += order.children(member)
    assert sorted(reached) == list(range(n))
    assert FAN_OUT ** order.height(n // 2) >= n - n // FAN_OUT - 1
