import asyncio
import json
import time

import pytest
from msgspec.structs import replace

from dsmeans.botnet.archive import Archive, read_files
from dsmeans.botnet.flows import LogOptions
from dsmeans.botnet.live import CHARTER, FlowParser, Watch, node_options
from dsmeans.botnet.matching import Shared
from dsmeans.botnet.traffic import Scope
from dsmeans.clustering.cells import Cells
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter
from dsmeans.node.demo.processes import LocalConsortium
from dsmeans.node.service import Node
from tests.botnet.logs import calls, far, host, office, scan, write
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
    assert (len(rows.values), len(set(rows.entities)), rows.marks.sum()) == (46, 40, 6)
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


def test_a_node_flags_its_quiet_bot_by_what_another_node_released(tmp_path):
    consortium = LocalConsortium(tmp_path, replace(CHARTER, epoch_seconds=0.5, window=2_000))
    logs = {"infected": INFECTED, "quiet": office(40) + calls(host(30), far(33))}
    for name in logs:
        consortium.join(name)

    def node(name):
        log, folder = write(tmp_path / f"{name}.csv", logs[name]), consortium.folder(name)
        return Node(folder, node_options(folder, [log], Scope(), LogOptions())).running()

    def flagged(name):
        hosts = json.loads(consortium.client(name).request("/suspects"))["hosts"]
        return [(h["host"], h["alike_sites"]) for h in hosts if h["flagged"]]

    async def run():
        async with node("infected"), node("quiet"):
            quiet = await asyncio.to_thread(consortium.wait_for, lambda: flagged("quiet"), "a bot")
            return quiet, await asyncio.to_thread(flagged, "infected")

    assert asyncio.run(run()) == ([(host(30), 1)], [(bot, 0) for bot in BOTS])


def test_a_digest_that_arrives_between_two_reads_shows_no_marks_without_its_cells():
    reads = iter([Cells.empty(1), Cells.from_rows([[1.0]])])
    release = Shared.of("here", ["here", "there"], None, lambda **_: next(reads)).releases["there"]
    assert (len(release.cells), len(release.marked)) == (1, 0)
