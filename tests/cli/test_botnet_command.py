"""`dsmeans botnet`, as a user runs it."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dsmeans.botnet.live import CHARTER
from dsmeans.cli.main import app
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import read_consortium
from tests.botnet.logs import calls, far, host, office, scan, write

BOTS = [host(n) for n in range(1, 16)]


@pytest.fixture(autouse=True)
def in_a_folder_with_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("a.csv"), office(40) + [f for bot in BOTS for f in scan(bot) + calls(bot, far(7))])
    write(Path("b.csv"), office(40) + calls(host(30), far(33)))


def run(command):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def flagged(command):
    hosts = json.loads(run(f"{command} --json"))["hosts"]
    assert all(h.keys() >= {"host", "score", "flagged", "reasons"} and h["reasons"] for h in hosts)
    return [h["host"] for h in hosts if h["flagged"]]


def test_one_site_and_several():
    assert flagged("botnet a.csv") == BOTS
    assert flagged("botnet b.csv") == []
    assert flagged("botnet a.csv b.csv --as-sites") == [*BOTS, host(30)]


def test_the_printed_result_gives_reasons():
    assert "No host is flagged." in run("botnet b.csv")
    printed = run("botnet a.csv b.csv --as-sites")
    assert "10.0.0.30 at b.csv  score" in printed
    assert "That is how suspects talk in the consortium" in printed
    assert f"10.0.0.30 to {far(33)} tcp/8080  score" in run("botnet b.csv")


def test_channels_are_listed_the_most_suspect_first():
    first, *others = json.loads(run("botnet b.csv --json"))["channels"]
    assert (first["host"], first["server"], first["port"]) == (host(30), far(33), 8080)
    assert first["reasons"][0] == "Calls every 60 s, in 30 flows."
    assert first["score"] > others[0]["score"]


def test_an_allow_list():
    Path("trusted").write_text("# Our scanners\n10.0.0.1  # the old one\n\n10.0.0.2/31\n")
    assert flagged("botnet a.csv --allow-file trusted") == BOTS[3:]


def test_labels_are_never_read():
    header, *lines = Path("a.csv").read_text().splitlines()
    Path("labelled.csv").write_text("\n".join([f"{header},Label", *(f"{x},Benign" for x in lines)]))
    assert run("botnet labelled.csv --json") == run("botnet a.csv --json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "--local-net 192.0.2.0/24",
            r"0 of 1,830 flows have.*--local-net 10\.0\.0\.0/16",
        ),
        ("--allow nonsense", "'nonsense' is no address"),
        ("--field source", "FIELD=COLUMN"),
        ("./a.csv", "named twice"),
        ("--node site --json", "/suspects"),
        ("--start-over", "need --node"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        run(f"botnet a.csv {arguments}")


def test_init_writes_the_terms_for_flows():
    run("init --flows")
    assert read_consortium(Path("consortium.toml")).charter.columns == CHARTER.columns
    with pytest.raises(InputError, match="or else pass --flows"):
        run("init --out other.toml")
