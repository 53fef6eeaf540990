import asyncio
import csv
import json
import time
from functools import partial

import pytest
from msgspec.structs import replace

from dsmeans.botnet.archive import Archive, read_files
from dsmeans.botnet.flows import LogOptions
from dsmeans.botnet.live import CHARTER, FlowParser, Watch, node_options
from dsmeans.botnet.traffic import Scope
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium
from dsmeans.node.service import Node
from tests.botnet.logs import calls, far, host, office, scan, spam, write
from tests.botnet.test_flows import LOGS

EPOCH = CHARTER.epoch_seconds
BOTS = [host(n) for n in range(1, 7)]
INFECTED = office(40) + [flow for bot in BOTS for flow in calls(bot, far(7)) + scan(bot)]


def parser_on(folder, head=b""):
    parser = FlowParser(Watch(folder / "flows", CHARTER), Scope(), LogOptions())
    parser.begin(head)
    return parser


def stored(folder):
    return read_files(Archive(folder / "flows", CHARTER.window).files)


def test_flows_outlive_a_restart_and_are_described_once(tmp_path):
    lines = write(tmp_path / "log", INFECTED).read_bytes().splitlines(keepends=True)
    first = parser_on(tmp_path)
    assert len(first.parse(b"".join(lines[:500]), now=0).values) == 0
    # These are held, so the node does not move on, and after a crash it brings them again.
    assert first.parse(b"".join(lines[500:]), now=1) is None

    second = parser_on(tmp_path, head=b"".join(lines[:500]))
    assert second.parse(b"".join([*lines[500:], b"half a line\n"]), now=2).skipped == 1
    rows = second.parse(b"", now=EPOCH)
    assert (len(rows.values), len(set(rows.entities)), (rows.strata % 2).sum()) == (46, 40, 6)
    assert len(parser_on(tmp_path).parse(b"", now=EPOCH).values) == 0
    assert len(stored(tmp_path)[0][0]) == stored(tmp_path)[1].flows == len(INFECTED)


@pytest.mark.parametrize("name", LOGS)
def test_a_log_that_comes_line_by_line_is_read_as_a_whole_one(tmp_path, name):
    lines = LOGS[name].encode().splitlines(keepends=True)[-5:]
    parser = parser_on(tmp_path)
    for block in [*lines, b"?\n"]:
        parser.parse(block, now=0)
    parser.parse(b"", now=60)
    totals = stored(tmp_path)[1]
    assert (totals.flows, totals.packets, totals.skipped) == (1, 9, 1)


def test_flows_leave_with_the_window(tmp_path):
    parser = parser_on(tmp_path)
    parser.parse(write(tmp_path / "log", INFECTED).read_bytes(), now=0)
    parser.parse(b"", now=CHARTER.window * EPOCH)
    assert stored(tmp_path)[0]
    parser.parse(b"", now=(CHARTER.window + 1) * EPOCH)
    assert not list((tmp_path / "flows").iterdir())


def test_starting_over_drops_the_epochs_that_would_never_close(tmp_path):
    lines, now = write(tmp_path / "log", INFECTED).read_bytes(), time.time()
    ahead = parser_on(tmp_path)
    ahead.parse(lines, now + 100 * EPOCH)
    ahead.parse(b"", now + 101 * EPOCH)

    watch = Watch(tmp_path / "flows", CHARTER, start_over=True)
    parser = FlowParser(watch, Scope(), LogOptions())
    parser.parse(lines, now)
    assert len(parser.parse(b"", now + EPOCH).values) == 46


def test_a_consortium_for_other_rows_is_refused(tmp_path):
    consortium = LocalConsortium(tmp_path, Charter(columns=("x", "y")))
    consortium.join("a")
    with pytest.raises(InputError, match="init --flows"):
        node_options(consortium.folder("a"), [], Scope(), LogOptions())


@pytest.mark.parametrize("protocol", ["sums", "digest"])
def test_a_node_flags_its_quiet_bot_by_what_another_node_released(tmp_path, protocol):
    charter = replace(CHARTER, epoch_seconds=0.5, window=2_000, protocol=protocol)
    consortium = LocalConsortium(tmp_path, charter)
    bots = [host(n) for n in range(1, 29)]
    infected = office(60) + [flow for bot in bots for flow in calls(bot, far(7)) + scan(bot)]
    logs = {"infected": infected, "quiet": office(40) + calls(host(30), far(33))}
    for name in logs:
        consortium.join(name)

    def node(name):
        log, folder = write(tmp_path / f"{name}.csv", logs[name]), consortium.folder(name)
        return Node(folder, node_options(folder, [log], Scope(), LogOptions())).running()

    def flagged(name):
        hosts = json.loads(consortium.client(name).request("/suspects"))["hosts"]
        return [h["host"] for h in hosts if h["flagged"]]

    async def run():
        async with node("infected"), node("quiet"):
            waits = (partial(consortium.wait_for, partial(flagged, name), "a bot") for name in logs)
            return [await asyncio.to_thread(wait) for wait in waits]

    assert asyncio.run(run()) == [bots, [host(30)]]


def test_an_alert_is_delivered_once_through_restarts(tmp_path, caplog):
    consortium = LocalConsortium(tmp_path, replace(CHARTER, epoch_seconds=0.5, window=2_000))
    consortium.join("a")
    log, folder = write(tmp_path / "log.csv", INFECTED), consortium.folder("a")

    def look(n_alerts):
        client = consortium.client("a")
        consortium.wait_for(lambda: client.status()["alerts"]["raised"] >= n_alerts, "alerts")
        events = json.loads(client.request("/events"))["events"]
        return [e for e in events if e["kind"] == "suspect"], client.request("/metrics")

    async def run(n_alerts):
        async with Node(folder, node_options(folder, [log], Scope(), LogOptions())).running():
            return await asyncio.to_thread(look, n_alerts)

    first, _ = asyncio.run(run(6))
    with log.open("a", newline="") as file:
        csv.writer(file).writerows(spam(BOTS[0]))
    second, metrics = asyncio.run(run(7))
    assert second[:6] == first
    assert [(e["subject"], e["change"]) for e in second] == [
        *((bot, "new") for bot in BOTS),
        (BOTS[0], "changed"),
    ]
    assert b"dsmeans_alerts_total 7.0" in metrics
    lines = list(map(json.loads, (folder.path / "alerts.jsonl").read_text().splitlines()))
    assert [line["event"]["id"] for line in lines] == [event["id"] for event in second]
    assert lines[0]["destination"] == {"ip": far(7), "port": 8080}
    assert [caplog.text.count(event["id"]) for event in second] == [1] * 7
