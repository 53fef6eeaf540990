"""Sites of which only two, chosen anew in each round, are ever up together."""

import random

import numpy as np
import pytest

from dsmeans.protocol.events import Released, Summed
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.messages import PAIR, PairAnswer, PairQuestion, read_pass
from tests.protocol.consortium import EPOCH_SECONDS, A, B, blobs
from tests.protocol.sums.pools import Pools

NAMES = "abcdefghij"


def churned(n_each=40, seed=0, **terms):
    """Until the rows have waited for two epochs, with the first of them in a window of four."""
    group, rng = Pools(NAMES, seed, window=4, **terms), random.Random(seed)
    for name in NAMES:
        group.add(name, blobs([A, B], n_each, seed=ord(name)))
    group.end_epoch()
    for _ in range(2 * EPOCH_SECONDS - 1):
        group.gossip(rng.sample(NAMES, 2), rounds=1)
    return group


def pair_messages(group, kind):
    return [m for m in map(PAIR.decode, filter(PAIR.claims, group.sent)) if isinstance(m, kind)]


@pytest.mark.parametrize("seed", range(3))
def test_stranded_sites_pool_in_twos_and_each_row_counts_once(seed):
    group = churned(seed=seed, min_rows=1)
    released = [r for name in NAMES for r in group.take(name, Released)]
    assert len(released) >= 6
    assert {len(r.pooled) for r in released} == {2}
    group.finish_epoch()
    assert group.agree()
    assert group["a"].model.n_rows == 80 * len(NAMES)


def test_sites_with_few_rows_wait_for_a_larger_pool():
    assert not pair_messages(churned(n_each=10), PairQuestion)


def test_the_asker_gets_its_partners_sums_only_with_all_their_noise():
    group = churned()
    asked = (read_pass(m.request, group.terms) for m in pair_messages(group, PairQuestion))
    passes, noise = {pass_.name: pass_.request for pass_ in asked}, []
    for answer in pair_messages(group, PairAnswer):
        request = passes[answer.name]
        (asker, partner), zeros = request.talliers, np.zeros(len(request.question.noise))
        mask = masks.masked(zeros, group.keys[partner], partner, [asker], answer.name, answer.salt)
        if len(zeros) > 1:  # The counts of strata that have no rows are noise alone.
            noise += [(masks.opened(answer.vector, [mask]) / request.question.noise)[1:16]]
    assert np.var(noise) == pytest.approx(group.terms.min_rows - 1, rel=0.25)


def test_a_site_that_is_not_stranded_gives_a_pair_nothing():
    question = pair_messages(churned(), PairQuestion)[0]
    group = Pools(NAMES, window=4)
    asker, partner = read_pass(question.request, group.terms).request.talliers
    group.add(partner, blobs([A, B]))
    group.end_epoch()
    assert not PAIR.claims(group.deliver(asker, partner, PAIR.encode(question)))
    assert not group.take(partner, Summed)
