"""The commands of a consortium, as real processes."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dsmeans.cli.main import app
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import read_consortium
from dsmeans.node.demo.processes import free_address
from tests.node.harness import CHARTER, GROUP_ROWS, Processes, group

GUIDE = Path(__file__).parents[2] / "docs" / "consortium.md"
SITES = ("north", "south", "west")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def commands_of_the_guide():
    """Its first block, moved to this machine and with short epochs."""
    block = GUIDE.read_text().split("```sh\n")[1].split("```")[0]
    for line in block.splitlines():
        if words := shlex.split(line, comments=True):
            words = [free_address() if word.endswith(":7460") else word for word in words[1:]]
            extra = {"init": ["--min-rows", "1", "--epoch-seconds", "1", "--window", "900"]}.get(
                words[0], []
            )
            yield words + extra


def test_three_sites_follow_the_guide_and_survive_a_kill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Processes(tmp_path, CHARTER) as nodes:
        nodes.path.unlink()
        for place, name in enumerate(SITES):
            Path(f"{name}.csv").write_bytes(group(place))
        commands = list(commands_of_the_guide())
        assert [words[0] for words in commands] == ["init"] + 3 * ["join"] + 3 * ["node"]
        for words in commands:
            if words[0] == "node":
                nodes.start(*words[1:], "--api", "127.0.0.1:0")
            else:
                run(*words)
        nodes.agree_on(3 * GROUP_ROWS)
        nodes.wait_for(lambda: "3 clusters, agreed: 3 of 3" in run("status", "north"), "status")

        nodes.client("south").post_rows(group(3), key="once")
        nodes.kill("south")
        with pytest.raises(InputError, match="no node is ready"):
            run("status", "south")
        nodes.start("south", "--follow", "south.csv", "--api", "127.0.0.1:0")
        nodes.wait_until_up()
        nodes.client("south").post_rows(group(3), key="once")
        nodes.agree_on(4 * GROUP_ROWS)
        status = json.loads(run("status", "south", "--json"))
        assert (status["rows"]["received"], status["gaps"]) == (2 * GROUP_ROWS, [])
        processes = list(nodes.processes.values())
    assert [process.returncode for process in processes] == [0, 0, 0]

    releases = json.loads(run("audit", "south", "--json"))["releases"]
    counts = [cell["count"] for release in releases for cell in release["cells"]]
    assert 2 * GROUP_ROWS <= sum(counts) <= 4 * GROUP_ROWS
    assert {summed["rows"] for release in releases for summed in release["passes"]} == {GROUP_ROWS}
    assert "south" in releases[-1]["pooled"]
    releases = [release for release in releases if release["cells"]]
    assert repr(releases[0]["cells"][0]["mean"][0]) in run("audit", "south", "--cells")
    assert str(releases[0]["epoch"]) in run("audit", "south")


def test_init_puts_levels_logs_and_the_options_of_fit_in_the_terms(tmp_path):
    sample, out = tmp_path / "sample.csv", tmp_path / "consortium.toml"
    lines = (f"{1.1**n:.3f},{'yes' if n % 3 else 'No'}\n" for n in range(99))
    sample.write_text("pay,has job\n" + "".join(lines))
    run("init", sample, "--out", out, "--categories", "auto", "--clusters", "3", "--no-scale")
    terms = read_consortium(out).terms()
    assert (terms.fit.n_clusters, terms.fit.scale) == (3, False)
    out.unlink()
    run("init", sample, "--out", out, "--categories", "auto")
    run("join", out, "a", "--folder", tmp_path / "a")
    columns = read_consortium(out).terms().columns
    assert [(c.label, c.log) for c in columns] == [
        ("pay", 1),
        ("has job=No", 0),
        ("has job=yes", 0),
    ]
    assert columns[0].unit == 1


def test_init_takes_the_columns_and_never_overwrites(tmp_path):
    sample, out = tmp_path / "sample.csv", tmp_path / "consortium.toml"
    sample.write_text("Host,bytes,age,note\n7,123456.5,31.5,x\n3,20.5,45.5,y\n")
    run("init", sample, "--out", out, "--entity", "host", "--log", "bytes")
    charter = read_consortium(out)
    assert (charter.columns, charter.log, charter.entity) == (("bytes", "age"), ("bytes",), "Host")
    assert "123456" not in out.read_text()
    with pytest.raises(InputError, match="exists already"):
        run("init", sample, "--out", out)
    with pytest.raises(InputError, match="window"):
        run("init", sample, "--out", tmp_path / "other.toml", "--window", 0)


def test_the_demo_agrees_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "dsmeans", "demo", "--sites", "3", "--seconds", "10", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert result["agreed"] and result["rows_counted"] == result["rows_written"] > 0
    assert "east down" in done.stderr
    assert list(tmp_path.glob("dsmeans-demo-*")) == []
