"""Whole nodes, talking TLS on loopback."""

import json
import shutil
import socket
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from dsmeans.errors import InputError
from dsmeans.node.api.client import ApiError
from dsmeans.node.config.consortium import read_consortium
from dsmeans.node.config.joining import join
from dsmeans.node.storage.audit import read_releases
from dsmeans.node.storage.lock import lock_folder
from tests.node.harness import CHARTER, GROUP_ROWS, Nodes, Threads, edit, group, without
from tests.node.proxy import Proxy


def start(nodes, names):
    """Each site sees a group of its own."""
    for name in names:
        if not nodes.folder(name).path.exists():
            nodes.join(name)
    nodes.launch(*names)
    for place, name in enumerate(names):
        nodes.client(name).post_rows(group(place))
    return nodes.agree_on(len(names) * GROUP_ROWS)


def ids_by_place(status):
    return {tuple(round(x / 10) for x in c["center"]): c["id"] for c in status["clusters"]}


def addresses(nodes, names):
    return {at for name, at in read_consortium(nodes.path).addresses().items() if name in names}


def test_sites_with_different_groups_agree_though_one_only_dials_out_through_a_proxy(nodes):
    with Proxy() as proxy:
        nodes.join("a")
        nodes.join("b")
        nodes.join("c", listens=False, proxy=proxy.url)
        proxy.allowed = addresses(nodes, "ab")
        status = start(nodes, "abc")
        assert status["n_clusters"] == 3
        assert [site["rows"] for site in status["sites"]] == [GROUP_ROWS, None, None]
        assert (status["contributors"], status["coverage"]) == (["a", "b", "c"], 1)
        nodes.wait_for(lambda: nodes.status("c")["agreed"], "c to know that all agree")
        assert proxy.carried and b"/gossip" not in proxy.carried


@pytest.mark.parametrize("protocol", ["digest", "paper"])
def test_the_other_protocols_run_on_nodes(tmp_path, protocol):
    with Nodes(tmp_path, replace(CHARTER, protocol=protocol)) as nodes:
        for name in "abc":
            nodes.join(name, listens=name != "c")
        nodes.launch(*"abc")
        for name in "ab":
            nodes.client(name).post_rows(group(0, 2, 4))
        nodes.wait_for(lambda: nodes.status("c")["n_clusters"] == 3, "c, which has no rows")
        assert sorted(ids_by_place(nodes.status("c"))) == [(-4, -2), (-1, 4), (4, 0)]


def test_a_minority_goes_on_and_the_majority_catches_up(nodes):
    start(nodes, "abcde")
    for name in "cde":
        nodes.kill(name)
    nodes.client("a").post_rows(group(5))
    assert nodes.agree_on(6 * GROUP_ROWS)["n_clusters"] == 6
    nodes.problem("a", "site c", "cannot reach")
    nodes.launch(*"cde")
    assert nodes.agree_on(6 * GROUP_ROWS)["gaps"] == []


def test_after_a_partition_sites_agree_again_and_old_ids_hold(nodes):
    with Proxy() as left, Proxy() as right:
        for name, proxy in zip("abcd", [left, left, right, right], strict=True):
            nodes.join(name, proxy=proxy.url)
        left.allowed = right.allowed = addresses(nodes, "abcd")
        before = ids_by_place(start(nodes, "abcd"))

        left.allowed, right.allowed = addresses(nodes, "ab"), addresses(nodes, "cd")
        nodes.client("a").post_rows(group(4))
        nodes.client("c").post_rows(group(5))
        for side in ("ab", "cd"):
            assert nodes.agree_on(5 * GROUP_ROWS, side)["n_clusters"] == 5

        left.allowed = right.allowed = addresses(nodes, "abcd")
        after = ids_by_place(nodes.agree_on(6 * GROUP_ROWS))
    assert len(after) == 6
    assert before.items() <= after.items()


def test_a_peer_that_never_answers_delays_nobody(nodes):
    for name in ("a", "b", "mute"):
        nodes.join(name)
    with socket.create_server(*addresses(nodes, ["mute"])):
        assert start(nodes, "ab")["n_clusters"] == 2


def test_the_roster_changes_without_a_restart(nodes):
    start(nodes, "ab")
    nodes.join("c")
    nodes.own_copy("c")
    nodes.launch("c")
    nodes.client("c").post_rows(group(2))
    nodes.agree_on(3 * GROUP_ROWS)

    edit(nodes.path, without("c"))
    nodes.wait_for(lambda: nodes.status("a")["contributors"] == ["a", "b"], "c to be left out")
    nodes.wait_for(lambda: nodes.shared_model("ab"), "one model")
    nodes.problem("c", "site a", "roster lacks this site")


def test_a_renewed_certificate_is_taken_up_without_a_restart(nodes):
    start(nodes, "ab")
    join(nodes.path, "b", nodes.folder("b"), days=3)
    nodes.problem("b", "certificate of b expires on")
    nodes.client("b").post_rows(group(2))
    assert nodes.agree_on(3 * GROUP_ROWS)["gaps"] == []


def test_a_broken_file_leaves_the_roster_as_it_was(nodes):
    start(nodes, "ab")
    nodes.path.write_text("version = 1\ncolumns = [")
    nodes.problem("a", "consortium.toml", "stays as it was")
    nodes.client("b").post_rows(group(2))
    nodes.agree_on(3 * GROUP_ROWS)


def test_mismatched_terms_are_named_at_both_ends(nodes):
    nodes.join("a")
    nodes.join("b", listens=False)
    edit(nodes.own_copy("b"), lambda terms: terms.update(columns=["x", "z"], min_rows=9))
    nodes.launch("a", "b")
    for name in "ab":
        nodes.problem(name, "'y' only at a", "'z' only at b", "min_rows", "9 at b")


def test_a_peers_expired_certificate_is_named(nodes):
    nodes.join("a")
    nodes.join("b", days=-1)
    nodes.launch("a")
    nodes.problem("a", "certificate of b expired on")


def test_a_site_may_keep_a_higher_floor(nodes):
    nodes.join("a", min_rows=40)
    nodes.launch("a")
    nodes.client("a").post_rows(group(0) * 3)
    nodes.wait_for(nodes.shared_model, "a model")
    assert min(r.cells.count.min() for r in read_releases(nodes.folder("a"))) >= 40


def test_a_followed_file_keeps_its_place_when_it_is_moved(nodes):
    nodes.join("a")
    old, new = nodes.root / "old.csv", nodes.root / "new.csv"
    old.write_bytes(group(0))
    nodes.launch("a", follow=old)
    nodes.agree_on(GROUP_ROWS)
    nodes.stop("a")
    new.write_bytes(old.read_bytes() + group(1))
    nodes.launch("a", follow=new)
    nodes.wait_for(lambda: nodes.status("a")["rows"]["received"] > GROUP_ROWS, "the new rows")
    assert nodes.status("a")["rows"]["received"] == 2 * GROUP_ROWS


def test_a_second_node_on_one_folder_is_refused(nodes):
    nodes.join("a")
    nodes.launch("a")
    with pytest.raises(InputError, match="another node"), ExitStack() as stack:
        stack.enter_context(lock_folder(nodes.folder("a")))


@pytest.mark.parametrize("loss", ["lost disk", "backup"])
def test_a_site_that_lost_state_skips_to_the_end_and_reports_the_gap(nodes, loss):
    for name in "ab":
        nodes.join(name)
    log, state = nodes.root / "rows.csv", nodes.folder("a").state
    backup = nodes.root / "backup"

    def append(place):
        with log.open("ab") as file:
            file.write(group(place))

    append(0)
    nodes.launch("b")
    nodes.launch("a", follow=log)
    nodes.agree_on(GROUP_ROWS)
    nodes.stop("a")
    shutil.copy(state, backup)
    append(1)
    nodes.launch("a", follow=log)
    nodes.agree_on(2 * GROUP_ROWS)
    nodes.stop("a")

    state.unlink() if loss == "lost disk" else shutil.copy(backup, state)
    nodes.launch("a", follow=log)
    nodes.wait_for(lambda: "passed over" in json.dumps(nodes.status("a")["gaps"]), "the gap")
    append(2)
    status = nodes.agree_on(3 * GROUP_ROWS)
    assert [cluster["size"] for cluster in status["clusters"]] == [GROUP_ROWS] * 3
    assert [gap["source"] for gap in status["gaps"]] == ["state", f"file {log}"]


def test_a_released_table_is_not_taken_again_by_accident_after_starting_over(tmp_path):
    with Threads(tmp_path, CHARTER) as nodes:
        start(nodes, "a")
        nodes.client("a").post_rows("\n".join(["x,y", *(f"{x},0" for x in range(30))]).encode())
        nodes.agree_on(GROUP_ROWS + 30)
        nodes.stop("a")
        edit(nodes.path, lambda terms: terms.update(window=800))
        nodes.launch("a", start_over=True)
        with pytest.raises(ApiError, match="again=1"):
            nodes.client("a").post_rows(group(0))
        saved_anew = "\r\n".join(["y,x", *(f"0,{x}.0" for x in reversed(range(30)))])
        with pytest.raises(ApiError, match="again=1"):
            nodes.client("a").post_rows(saved_anew.encode())
        assert json.loads(nodes.client("a").request("/rows?again=1", group(0)))["rows"] == 100
