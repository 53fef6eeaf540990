"""Nodes whose rows have a time of their own."""

import time

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from dsmeans import Model
from dsmeans.cli.main import app
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Charter, read_consortium
from dsmeans.node.sources.lines import RowFormat
from dsmeans.tables.options import ReadOptions
from tests.dated import DAY, LAST_WEEK, MARCH, has_just, month
from tests.node.harness import Nodes


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def csv(rows, times):
    seen = np.asarray(times).astype("M8[s]").astype(str)
    return pl.DataFrame({"Seen": seen, "x": rows[:, 0], "y": rows[:, 1]}).write_csv().encode()


def test_nodes_find_the_last_week_of_a_month_that_comes_newest_first(tmp_path, monkeypatch):
    monkeypatch.setattr("dsmeans.node.site.durable.BACKLOG_SECONDS", 0.5)
    rows, times, sites = month("newest first", start=time.time() - 30 * DAY)
    times[0] += DAY
    (tmp_path / "a.csv").write_bytes(csv(rows[sites == 0], times[sites == 0]))
    terms = ["--time", "seen", "--window", "7d", "--min-rows", "1"]
    run("init", tmp_path / "a.csv", *terms, "--out", tmp_path / "terms.toml")
    charter = read_consortium(tmp_path / "terms.toml").charter
    assert (charter.time, charter.epoch_seconds, charter.window) == ("Seen", 21_600, 28)
    with Nodes(tmp_path, charter) as nodes:
        for name in "ab":
            nodes.join(name)
        nodes.launch("a", "b")
        for index, name in enumerate("ab"):
            answer = nodes.client(name).post_rows(csv(rows[sites == index], times[sites == index]))
            assert "dated before the window or in the future" in answer["note"]
        counts = [nodes.status(name)["rows"] for name in "ab"]
        received, too_old, from_future = (
            sum(each[key] for each in counts) for key in ("received", "too_old", "from_future")
        )
        assert (received + too_old, from_future) == (len(rows) - 1, 1)
        assert received == pytest.approx(7 * 240, abs=10)
        nodes.agree_on(received)
        assert has_just(Model.from_bytes(nodes.client("b").request("/model")), LAST_WEEK)
        assert "rows older than the window" in run("status", tmp_path / "a").stdout


@pytest.mark.parametrize(
    "body",
    [
        b"x,AT,who\n1,2024-03-01,p\n2,,q\n3,1709251260000,r\n4,2024-03-01,\n",
        b'{"x":1,"at":1709251200,"who":"p"}\n{"x":2,"who":"q"}\n'
        b'{"x":3,"at":"2024-03-01T00:01:00Z","who":"r"}\n{"x":4,"at":1709251200}\n',
    ],
)
def test_a_row_with_no_time_is_skipped_and_the_others_keep_their_entities(body):
    form = RowFormat(Charter(columns=("x",), entity="who", time="at"), ReadOptions())
    decoder = form.decoder()
    rows = form.rows(decoder.decode(body), decoder)
    assert (rows.values.tolist(), rows.entities.tolist()) == ([[1], [3]], ["p", "r"])
    assert ((rows.times - MARCH).tolist(), rows.skipped) == ([0, 60], 2)
    assert "no time in 'at' (1" in rows.skipped_note


def test_init_mentions_a_timestamp_and_refuses_times_that_it_cannot_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("day,town,x\n01/03/2024,Ely,1.5\n02/03/2024,Rye,2.5\n")
    for options, cause in [
        ("--time day", "day or its month first"),
        ("--time town", "holds no times"),
        ("--time day --time-format %d/%m/%Y --protocol paper", "no time column"),
        ("--window 7d --epoch-seconds 1", "at most 10,000 epochs"),
    ]:
        with pytest.raises(InputError, match=cause):
            run("init", "a.csv", *options.split())
    assert "add --time day" in run("init", "a.csv").stderr
    run("init", "a.csv", "--time", "day", "--time-format", "%d/%m/%Y", "--out", "dated.toml")
    assert read_consortium(tmp_path / "dated.toml").time_format == "%d/%m/%Y"
