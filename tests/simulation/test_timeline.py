"""Simulations of rows that have times."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from dsmeans import simulate
from dsmeans.cli.main import app
from dsmeans.errors import InputError
from dsmeans.simulation.timeline import lay_out
from tests.dated import DAY, LAST_WEEK, MARCH, ORDERS, PLACES, has_just, month, some


def spans(times, window, epoch_seconds=None, n_epochs=2):
    times = np.array(times, float)
    found = lay_out(times[:, None], times, 1e6, window, n_epochs, epoch_seconds)
    return [times[span].tolist() for span in found.spans], found.n_too_old, found.n_from_future


def test_epochs_end_with_the_newest_row_unless_their_length_is_given():
    assert spans([35, 5, 2e6, 25, 16], "10s") == ([[5], [], [16, 25], [35]], 3, 1)
    assert spans([35, 5, 25, 16], 2, epoch_seconds=10) == ([[5], [16], [25], [35]], 2, 0)
    assert spans([35, 5, 25, 16], None) == ([[5, 16], [25, 35]], 0, 0)
    assert spans([7, 7], None) == ([[7, 7]], 0, 0)


def test_a_row_from_long_ago_adds_no_epochs():
    assert spans([0, 900_000], "10s") == ([[900_000]], 1, 0)
    with pytest.raises(InputError, match="the rows begin at 1970-01-01"):
        spans([0, 900_000], None, epoch_seconds=10)


def test_a_month_in_any_order_gives_one_model_of_its_last_week():
    results = [
        simulate(rows, time=times, owners=sites, window="7d", min_rows=1)
        for rows, times, sites in (month(order, rows_per_day=100) for order in ORDERS)
    ]
    assert len({result.model.to_bytes() for result in results}) == 1
    assert has_just(results[0].model, LAST_WEEK)
    assert results[0].model.n_rows == results[0].rows - results[0].timeline.n_too_old
    assert results[0].model.n_rows == pytest.approx(700, abs=5)


@pytest.mark.parametrize("protocol", ["sums", "digest"])
@pytest.mark.parametrize("night", [[20, 0, 0, 0, 0], [0, 0, 20, 8, 8, 8, 8, 0]])
def test_silence_or_a_trickle_of_one_kind_keeps_the_ids(protocol, night):
    busy = [some(PLACES[:3], 100, seed) for seed in range(3)]
    quiet = [some(PLACES[:1], n_rows, seed) for seed, n_rows in enumerate(night)]
    days = [*busy, *quiet, some(PLACES[:3], 150)]
    times = MARCH + DAY * np.arange(len(days)).repeat([*map(len, days)])
    options = {"window": 3, "epoch_seconds": DAY, "sites": 2, "protocol": protocol}
    result = simulate(np.concatenate(days), time=times, **options)
    assert [epoch.events for epoch in result.history[1:]] == [()] * (len(days) - 1)
    assert (result.history[-2].kept_ids, result.history[-1].kept_ids) == ((0, 1, 2), ())
    assert result.history[-2].model_age >= 3 > result.history[-1].model_age == 0
    assert result.agreed


@pytest.mark.parametrize("protocol", ["sums", "digest"])
def test_the_events_miss_no_birth_or_death_when_sites_fail(protocol):
    options = {"sites": 5, "groups": 4, "epochs": 10, "window": 3, "rows_per_chunk": 40}
    result = simulate(**options, turnover=0.8, fail=0.05, seed=2, protocol=protocol)
    ids, kinds = set(), set()
    for epoch in result.history:
        come, gone = [], []
        for event in epoch.events:
            come += event.others if event.kind == "split" else ()
            come += [event.id] if event.kind in ("born", "renamed") else ()
            gone += event.others if event.kind in ("merged", "renamed") else ()
            gone += [event.id] if event.kind == "died" else ()
            kinds.add(event.kind)
        assert ids >= set(gone) and not (ids - set(gone)) & set(come)
        ids = ids - set(gone) | set(come)
        assert ids == set(epoch.model.clusters if epoch.model else ())
    assert kinds >= {"born", "died"}


def test_the_command_counts_rows_by_their_time_or_mentions_the_column(tmp_path):
    rows, times, _ = month("newest first", rows_per_day=100)
    texts = (times.astype("M8[s]")).astype(str).tolist()
    texts[50], texts[60] = "soon", "2224-03-01"
    pl.DataFrame({"seen": texts, "x": rows[:, 0], "y": rows[:, 1]}).write_csv(tmp_path / "m.csv")

    def run(*options):
        arguments = ["simulate", str(tmp_path / "m.csv"), "--sites", "2", "--json", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    done = run("--time", "seen", "--window", "7d")
    found = json.loads(done.stdout)
    assert (found["n_clusters"], found["rows_skipped"], found["rows_from_future"]) == (4, 1, 1)
    assert found["rows_too_old"] == pytest.approx(2300, abs=5)
    assert "no time in 'seen' (1, such as 'soon')" in done.stderr
    assert "from 2024-03-23T23" in done.stderr and "add --time" not in done.stderr
    assert "add --time seen" in run("--epochs", "1").stderr
    with pytest.raises(InputError, match="needs the rows' times"):
        run("--window", "7d")
