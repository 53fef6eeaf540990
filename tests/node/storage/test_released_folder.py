"""Folders as version 0.1.0 wrote them, one for each protocol. Never write them anew.

Site `a` followed `rows.csv` for two days, holds the cells of `b`, and has two rows waiting.
`expected.json` is what that version said of it. The key was made for this test alone.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dsmeans import Model
from dsmeans.cli.main import app
from dsmeans.node.storage.store import Store
from tests.node.harness import CHARTER, Threads

FOLDERS = Path(__file__).with_name("folders_v1")
POSTED = b"y,x,who\n0.5,0.5,q1\n40.5,40.5,q2\n"


def audit(folder):
    return json.loads(CliRunner().invoke(app, ["audit", str(folder), "--json"]).stdout)["releases"]


def assert_holds(releases, expected):
    for release, stored in zip(releases, expected["audit"]["releases"], strict=False):
        assert (release["epoch"], release["columns"]) == (stored["epoch"], stored["columns"])
        for key in ("count", "mean", "variance"):
            assert [c[key] for c in release["cells"]] == [c[key] for c in stored["cells"]]
    assert len(releases) >= len(expected["audit"]["releases"]) == 2


@pytest.mark.parametrize("protocol", ["digest", "paper"])
def test_it_opens_with_its_ids_counts_positions_and_audit(tmp_path, protocol):
    nodes = Threads(tmp_path, CHARTER)
    shutil.copytree(FOLDERS / protocol, tmp_path, dirs_exist_ok=True)
    folder, client = nodes.folder("a"), nodes.client("a")
    folder.key.chmod(0o600)
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert_holds(audit(folder.path), expected)

    with (tmp_path / "rows.csv").open("a") as log:
        log.write("0.1,40.1,late\n")
    with nodes:
        nodes.launch("a", follow=tmp_path / "rows.csv")
        nodes.wait_for(lambda: client.status()["rows"]["received"] > 152, "the new line")
        assert client.post_rows(POSTED, key="first")["rows"] == 2
        status, model = client.status(), Model.from_bytes(client.request("/model"))
        events = json.loads(client.request("/events"))["events"]

    more = {"received": 153, "waiting": 3, "too_old": 0, "from_future": 0}
    assert status["rows"] == expected["rows"] | more
    assert status["gaps"] == expected["gaps"]
    assert all("no member has an address" in problem for problem in status["problems"])
    assert {str(c["id"]): c["size"] for c in status["clusters"]} == expected["sizes"]
    assert model.predict([[0, 0], [0, 40], [40, 0], [40, 40]]).tolist() == expected["labels"]
    stored = [event["id"] for snapshot in expected["history"] for event in snapshot["events"]]
    assert [event["id"] for event in events] == stored
    assert_holds(audit(folder.path), expected)
    with closing(Store(folder.state, read_only=True)) as store:
        assert json.loads(store.positions()["kafka rows"])["offsets"] == {"0": 12, "1": 7}
