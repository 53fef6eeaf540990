"""Generated sites, together and alone."""

from dataclasses import replace

import polars as pl
import pytest

from dsmeans.botnet.generator import generate_sites
from dsmeans.botnet.search import read_capture, search, search_together
from dsmeans.botnet.traffic import Scope
from tests.botnet.logs import calls, capture, far, flow, host, office, scan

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
    named = {
        (families[s.host], s.servers[0].split()[1]) for s in together(small, tmp_path)[1].flagged
    }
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


@pytest.mark.parametrize(("n_bots", "found"), [(4, False), (5, True)])
def test_the_floor_counts_hosts_not_channels(tmp_path, n_bots, found):
    bots = [host(n) for n in range(1, n_bots + 1)]
    talk = [f for bot in bots for server in (7, 8, 9) for f in calls(bot, far(server))]
    infected = capture(tmp_path, office(40) + talk + [f for b in bots for f in scan(b)], name="a")
    quiet = capture(tmp_path, office(40) + calls(host(30), far(33)), name="b")
    flagged = search_together([infected, quiet]).flagged
    assert [s.host for s in flagged if s.site == "b"] == [host(30)] * found


def test_sites_without_any_channel(tmp_path):
    captures = [capture(tmp_path, [flow(0, host(1), far(1), 80)], name=name) for name in "ab"]
    found = search_together(captures)
    assert (found.hosts, found.model, len(found.sites)) == ((), None, 2)


def test_the_generator_repeats_itself(sites):
    assert next(generate_sites()).flows.equals(sites[0].flows)
    assert set(sites[0].bots.values()) == {"irc", "http", "p2p"}
