"""Generated sites, together and alone."""

from dataclasses import replace
from functools import partial

import polars as pl
import pytest

from dsmeans.botnet.generator import generate_sites
from dsmeans.botnet.search import read_capture, search, search_together
from dsmeans.botnet.traffic import Scope
from tests.botnet.logs import calls, capture, far, flow, host, office, peer_search, scan

ENDS = pl.col("id.orig_h", "id.resp_h")


def together(sites, folder, scope=None):
    captures = [read_capture([site.write(folder)], scope, name=site.name) for site in sites]
    sent = []
    found = search_together(captures, tap=lambda _from, _to, data: sent.append(data))
    return captures, found, sent


@pytest.fixture(scope="module")
def sites():
    return list(generate_sites())


@pytest.fixture(scope="module")
def result(sites, tmp_path_factory):
    return together(sites, tmp_path_factory.mktemp("sites"))


def test_the_bots_are_flagged_and_no_other_host(sites, result):
    bots = {bot for site in sites for bot in site.bots}
    flagged = {suspect.host for suspect in result[1].flagged}
    assert flagged <= bots
    assert len(flagged) >= 0.95 * len(bots)
    scores = [suspect.score for suspect in result[1].hosts]
    assert scores == sorted(scores, reverse=True)


def test_each_suspect_names_its_botnets_channel(tmp_path):
    small = list(generate_sites(hosts_per_site=60))
    families = {bot: family for site in small for bot, family in site.bots.items()}
    flagged = together(small, tmp_path)[1].flagged
    named = {(families.get(s.host), s.servers[0].split()[1]) for s in flagged}
    assert named == {("irc", "tcp/6667"), ("http", "tcp/80"), ("p2p", "udp/16249")}


def test_a_lone_quiet_bot_is_found_only_with_the_others(sites, result):
    captures, found, _ = result
    (bot,) = sites[-1].quiet
    (suspect,) = (suspect for suspect in found.flagged if suspect.site == sites[-1].name)
    assert suspect.host == bot
    assert suspect.alike_elsewhere >= 1
    assert not search(captures[-1]).flagged


def test_what_is_sent_does_not_depend_on_any_address(sites, result, tmp_path):
    moved = ENDS.str.replace(r"^10\.", "44.").str.replace(r"^198\.", "199.")
    elsewhere = [replace(site, flows=site.flows.with_columns(moved)) for site in sites]
    assert result[2]
    assert together(elsewhere, tmp_path, Scope.of(["44.0.0.0/8"]))[2] == result[2]


def test_the_floor_counts_hosts_not_channels(tmp_path):
    bots = host(1), host(2)
    talk = [f for bot in bots for server in range(7, 27) for f in calls(bot, far(server))]
    infected = capture(tmp_path, office(40) + talk + [f for b in bots for f in scan(b)], name="a")
    quiet = capture(tmp_path, office(40) + calls(host(30), far(33)), name="b")
    assert {s.site for s in search_together([infected, quiet]).flagged} == {"a"}


@pytest.mark.parametrize(
    ("attack", "port", "n_flagged"),
    [
        (scan, 8080, 16),
        (partial(scan, to=host), 8080, 16),
        (scan, 443, 15),
        (partial(peer_search, first=0), 8080, 0),
    ],
    ids=["scans", "scans inside", "the quiet host uses another service", "file sharers"],
)
def test_hosts_count_over_the_whole_consortium(tmp_path, attack, port, n_flagged):
    """Fifteen sites have one attacker each, and another has a quiet host that talks as they do."""
    one = capture(tmp_path, office(9) + attack(host(1)) + calls(host(1), far(7)))
    quiet = capture(tmp_path, office(9) + calls(host(2), far(8), port=port))
    sites = [replace(one, name=str(n)) for n in range(15)]
    assert len(search_together([*sites, quiet]).flagged) == n_flagged


def test_what_is_common_at_other_sites_ranks_lower(tmp_path):
    here = capture(tmp_path, calls(host(1), far(1), n=99) + office(1), name="here")
    there = capture(tmp_path, [f for n in range(1, 60) for f in calls(host(n), far(2))])
    together = [c.server for c in search_together([here, there]).channels if c.site == "here"]
    assert [c.server for c in search(here).channels] == [far(1), far(0)] == together[::-1]


def test_sites_without_any_channel(tmp_path):
    captures = [capture(tmp_path, [flow(0, host(1), far(1), 80)], name=name) for name in "ab"]
    found = search_together(captures)
    assert (found.hosts, found.model, len(found.sites)) == ((), None, 2)


def test_the_generator_repeats_itself(sites):
    assert next(generate_sites()).flows.equals(sites[0].flows)
    assert set(sites[0].bots.values()) == {"irc", "http", "p2p"}
