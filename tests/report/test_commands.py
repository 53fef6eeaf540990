"""`--report`, as a user gives it."""

import json
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from dsmeans.cli.main import app
from dsmeans.errors import InputError
from tests.report.models import blobs, words


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = blobs(3, 2, rows_each=200)[1].mean.round(3).astype(str).tolist()
    frame = pl.DataFrame([*rows, ["", ""], ["", "1"]], schema=["x", "y"], orient="row")
    frame.with_columns(remark=pl.lit("text")).write_csv("rows.csv")


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def report():
    return words(Path("out.html").read_text(encoding="utf-8"))


def test_fit_reports_what_it_prints_and_what_it_left_out():
    printed = json.loads(
        run("fit", str(Path("rows.csv").absolute()), "--report", "out.html", "--json")
    )
    assert f"rows.csv {printed['n_clusters']} clusters in 601 rows of 2 columns" in report()
    assert all(f"Cluster {c['id']} {c['size']} rows" in report() for c in printed["clusters"])
    assert "Columns left out: remark. Took 1 row with gaps, in" in report()
    assert "Skipped 1 unusable row" in report()
    assert str(Path.cwd()) not in report()


def test_a_number_of_clusters_that_was_asked_for_is_not_said_to_be_found():
    run("fit", "rows.csv", "--clusters", "2", "--report", "out.html")
    assert "Why 2 clusters This number was asked for" in report()


@pytest.mark.parametrize("protocol", ["digest", "paper"])
def test_simulate_reports_its_sites_and_figures(protocol):
    run(
        "simulate",
        "rows.csv",
        "--sites=3",
        "--epochs=2",
        "--protocol",
        protocol,
        "--report=out.html",
    )
    assert "All 3 sites agree" in report()
    assert "bytes sent per site and epoch" in report()


def test_simulate_reports_the_rows_that_are_too_old_for_its_window():
    days = [f"2024-03-{1 + n // 20:02},{n % 2 * 50 + n % 7}.5" for n in range(200)]
    Path("dated.csv").write_text("\n".join(["day,x", *days]))
    run("simulate", "dated.csv", "--sites=2", "--time=day", "--window=3d", "--report=out.html")
    assert "Not in it: 140 older rows" in report()


@pytest.mark.parametrize("command", [["fit", "rows.csv"], ["simulate"], ["botnet", "rows.csv"]])
@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("rows.csv", "not be overwritten"),
        ("no/out.html", "no folder"),
        (".", "folder"),
        ("-", "name"),
    ],
)
def test_a_bad_target_is_refused_and_nothing_is_lost(command, target, cause):
    before = Path("rows.csv").read_bytes()
    with pytest.raises(InputError, match=cause):
        run(*command, "--report", target)
    assert Path("rows.csv").read_bytes() == before


def test_botnet_reports_the_hosts_that_it_prints():
    flows = [
        f"{1_700_000_000 + 3 * i},10.0.0.{1 + i % 4},198.51.100.{i % 250},tcp,{23 + i % 2},1,60"
        for i in range(2000)
    ]
    Path("flows.csv").write_text(
        "\n".join(["ts,src_ip,dst_ip,proto,dst_port,packets,bytes", *flows])
    )
    printed = json.loads(run("botnet", "flows.csv", "--report", "out.html", "--json"))
    assert "of 4, in 2,000 flows" in report()
    assert all(host["host"] in report() for host in printed["hosts"])
