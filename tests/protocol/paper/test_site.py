import numpy as np
import pytest
from msgspec.structs import replace

from dsmeans import simulate
from dsmeans.errors import InputError
from dsmeans.protocol.events import Released
from dsmeans.protocol.paper.messages import MESSAGE, Ballot, Offer, Query, Report, Standing, Verdict
from dsmeans.protocol.paper.options import PaperOptions
from dsmeans.protocol.paper.site import PaperSite
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.wire.format import BadMessage
from tests.protocol.consortium import A, B, C, Consortium, D, blobs, id_at

EVERYONE = dict.fromkeys("abc", (A, B, C))


class PaperConsortium(Consortium):
    def __init__(self, names="abc", options=None, **terms):
        self.options = options or PaperOptions(start_k=12)
        super().__init__(names, **terms)

    def start(self, name, **setup):
        disk = self.disks.setdefault(name, {})
        setup = Setup(name, self.terms, self.roster, **setup)
        self.sites[name] = PaperSite(setup, self.now, dict(disk), self.options)
        self.commit(name)

    def agree(self, names=None):
        sites = [self[name] for name in names or self.sites]
        return all(s.settled and s.model for s in sites) and len({s.model_hash for s in sites}) == 1

    def messages(self, kind):
        return [m for m in map(MESSAGE.decode, self.sent) if isinstance(m, kind)]

    def fill_epoch(self):
        for name in self.sites:
            self.add(name, blobs([A, B, C], seed=[int(self.now), ord(name)]))
        self.end_epoch()


def finds(site, *centers):
    return site.model.n_clusters == len({id_at(site, c) for c in centers}) == len(centers)


@pytest.mark.parametrize("names", ["a", "ab", "abcde"])
def test_sites_agree_on_the_groups(names):
    sites = PaperConsortium(names)
    for _ in range(2):
        sites.run_epoch(dict.fromkeys(names, (A, B, C)))
    assert sites.agree()
    assert all(finds(sites[name], A, B, C) for name in names)


def test_a_site_without_rows_learns_the_groups_of_the_others():
    sites = PaperConsortium()
    sites.run_epoch(dict.fromkeys("ab", (A, B, C)))
    assert sites.agree() and len({id_at(sites["c"], center) for center in (A, B, C)}) == 3


def test_epochs_without_rows_make_no_model_and_block_nothing():
    sites = PaperConsortium()
    sites.run_epoch({})
    assert all(site.settled and site.model is None for site in sites.sites.values())
    sites.run_epoch(EVERYONE)
    assert sites.agree()


def test_a_group_leaves_with_the_window_and_the_others_keep_their_ids():
    sites = PaperConsortium(window=2)
    for _ in range(2):
        sites.run_epoch(dict.fromkeys("abc", (A, B, D)))
    before = [id_at(sites["a"], center) for center in (A, B)]
    for _ in range(2):
        sites.run_epoch(dict.fromkeys("abc", (A, B)))
    assert finds(sites["a"], A, B)
    assert [id_at(sites["a"], center) for center in (A, B)] == before


def test_the_online_form_takes_k_from_the_last_estimate():
    sites = PaperConsortium(options=PaperOptions(form="online", start_k=12))
    sites.run_epoch(EVERYONE)
    estimate = sites["a"].model.n_clusters
    sites.run_epoch(EVERYONE)
    sizes = {(report.epoch, len(report.counts)) for report in sites.messages(Report)}
    assert sizes == {(0, 12), (1, estimate)} and estimate < 12


def test_the_kmeans_form_gives_its_k_and_averages_nothing():
    sites = PaperConsortium(options=PaperOptions(form="kmeans", start_k=5), min_rows=1)
    sites.run_epoch(EVERYONE)
    assert sites.agree() and sites["a"].model.n_clusters == 5
    assert not sites.messages(Offer)


def test_the_static_form_needs_a_last_epoch():
    with pytest.raises(InputError, match="static"):
        PaperConsortium(options=PaperOptions(form="static"))


def test_a_site_asks_qu_of_its_fixed_neighbours():
    sites = PaperConsortium("abcdefgh", PaperOptions(neighbours=4))
    sites.fill_epoch()
    asked = []
    for _ in range(10):
        asked.append({peer for peer, _ in sites.tick("a")})
        sites.now += 1
    assert {len(peers) for peers in asked} == {3} and len(set.union(*asked)) == 4


def test_a_dead_site_blocks_nobody_and_catches_up_by_itself():
    sites = PaperConsortium()
    sites.fill_epoch()
    sites.gossip("ab", rounds=40)
    assert sites.agree("ab")
    sites.gossip()
    assert sites.agree() and finds(sites["c"], A, B, C)


def test_two_sides_of_a_partition_agree_once_it_heals():
    sites = PaperConsortium("abcd")
    sites.run_epoch({"a": [A, B], "b": [A, B], "c": [A, B, C, D], "d": [A, B, C, D]}, "ab", "cd")
    sites.gossip("ab", "cd", rounds=30)
    assert sites.agree("ab") and sites.agree("cd") and not sites.agree()
    sites.gossip(rounds=30)
    assert sites.agree()


@pytest.mark.parametrize("rounds_before", [0, 2, 5, 7, 8, 20])
def test_a_site_that_is_killed_at_any_step_goes_on_from_its_records(rounds_before):
    sites = PaperConsortium()
    sites.run_epoch(EVERYONE)
    sites.fill_epoch()
    sites.gossip(rounds=rounds_before)
    model = sites["b"].model.to_bytes()
    sites.start("b")
    assert sites["b"].model.to_bytes() == model
    sites.gossip()
    assert sites.agree() and sites["b"].model_epoch == 1 and finds(sites["b"], A, B, C)
    assert [released.epoch for released in sites.take("b", Released)] == [0, 1]


def test_records_do_not_grow_with_the_epochs():
    sites, sizes = PaperConsortium("a", window=1), []
    for _ in range(22):
        sites.run_epoch({"a": [A]})
        sizes.append(len(sites.disks["a"]))
    assert sizes[-1] == sizes[-4]


@pytest.mark.parametrize(("min_rows", "gives_rows_away"), [(5, False), (1, True)])
def test_only_a_floor_of_one_gives_rows_away(min_rows, gives_rows_away):
    sites, rows = PaperConsortium(options=PaperOptions(), min_rows=min_rows), blobs([A, B, C] * 3)
    for i, name in enumerate("abc"):
        sites.add(name, rows[i::3])
    sites.run_epoch({})
    counts = [n for report in sites.messages(Report) for n in report.counts if n]
    assert min(counts) == 1 if gives_rows_away else min(counts) >= min_rows
    sent = b"".join(sites.sent)
    assert any(row.tobytes() in sent for row in rows) == gives_rows_away


ONE = Standing(True, 1, 0)
NAN = np.full(2, np.nan).tobytes()


@pytest.mark.parametrize(
    "message",
    [
        Query(99, ONE),
        Ballot(0, True, [1], [1], NAN),
        Ballot(0, True, [1], [2], bytes(16)),
        Ballot(0, True, [1, 2], [1], bytes(16)),
        Ballot(0, True, [], [], b""),
        Report(0, ONE, False, [1], NAN),
        Report(0, ONE, False, [1, 0], bytes(16)),
        Offer(0, 0, b"\1", float("nan"), 0),
        Verdict(0, 3, 0),
        Verdict(0, 3, 3, 1, b"no model"),
        None,
    ],
)
def test_a_bad_message_is_refused_and_does_no_harm(message):
    sites = PaperConsortium()
    sites.fill_epoch()
    with pytest.raises(BadMessage):
        sites.deliver("b", "a", b"\1nonsense" if message is None else MESSAGE.encode(message))
    sites.gossip()
    assert sites.agree()


def test_a_verdict_of_more_sites_replaces_the_model():
    sites = PaperConsortium()
    sites.run_epoch(EVERYONE)
    verdict = replace(sites.messages(Verdict)[-1], n_sites=4, k=2)
    sites.deliver("b", "a", MESSAGE.encode(verdict))
    sites.gossip()
    assert sites.agree() and sites["c"].model.n_clusters == 2


SMALL = {"protocol": "paper", "sites": 10, "epochs": 3, "groups": 4, "seed": 1, "start_k": 16}


@pytest.mark.parametrize(
    "trouble",
    [
        {"loss": 0.3, "duplicate": 0.2, "delay": 2},
        {"crash": 0.3, "late": 0.3},
        {"epoch_rounds": 2},
        {"epoch_rounds": 3, "window": 1},
        {"chunk_spread": 1.0, "min_rows": 1},
    ],
    ids=lambda trouble: "-".join(trouble),
)
def test_sites_agree_through_trouble(trouble):
    result = simulate(**SMALL, **trouble)
    assert result.agreed and result.f_score > 0.9


@pytest.mark.parametrize(("one_clustering", "n_models"), [(True, 1), (False, 10)])
def test_one_clustering_ends_all_sites_on_the_same_model(one_clustering, n_models):
    result = simulate(**SMALL, one_clustering=one_clustering, loss=0.2)
    assert result.agreed
    assert len({site.model.to_bytes() for site in result.sites}) == n_models


def test_the_same_seed_gives_the_same_run():
    assert simulate(**SMALL, loss=0.1).summary() == simulate(**SMALL, loss=0.1).summary()
