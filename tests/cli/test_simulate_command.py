"""`dsmeans simulate`, as a user runs it."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from dsmeans.cli.main import app
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError

SMALL = "--sites 6 --epochs 2 --groups 3 --space 500 --seed 1"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=900)
    x, y = rng.normal(np.array([[0, 0], [30, 0], [0, 30]])[kind]).round(3).T
    frame = pl.DataFrame({"x": x, "y": y, "kind": kind, "town": ["north", "south"] * 450})
    frame[4, "x"] = frame[4, "y"] = None
    frame.write_csv("rows.csv")


def simulate(arguments):
    return CliRunner().invoke(app, ["simulate", *arguments.split()], catch_exceptions=False)


def test_the_result_is_readable():
    assert simulate(SMALL).stdout.startswith("3 clusters in 1,200 rows at 6 sites; all agree")


def test_json_has_the_figures_and_each_epoch():
    result = json.loads(simulate(f"{SMALL} --epochs 3 --partition 1:2 --loss 0.1 --json").stdout)
    assert (result["n_clusters"], result["agreed"], result["rows"]) == (3, True, 1800)
    assert result["f_score"] == result["ari"] == 1
    assert result["smallest_cell_sent"] >= 5
    assert (result["rows_withheld"], len(result["contributors"])) == (0, 6)
    assert sum(cluster["size"] for cluster in result["clusters"]) == pytest.approx(1800, rel=0.05)
    assert result["busiest_site_bytes_per_epoch"] >= result["bytes_per_site_epoch"]
    assert min(result[n] for n in ("wcss", "rounds_per_epoch", "bytes_per_site_epoch")) > 0
    assert result["distance_calls"] > 0
    assert [epoch["agreed"] for epoch in result["epochs"]] == [True, False, True]


def test_truth_and_split_are_not_features_and_labels_line_up():
    arguments = "rows.csv --truth KIND --split town --epochs 3 --labels out.csv --keep kind --json"
    result = json.loads(simulate(arguments + " --model m.json").stdout)
    assert (result["columns"], result["sites"], result["ari"]) == (["x", "y"], 2, 1)
    assert (result["rows"], result["rows_skipped"]) == (899, 1)
    assert (result["ari_to_pooled"], result["pooled_n_clusters"]) == (1, 3)
    assert Model.load("m.json").n_clusters == 3
    labels = pl.read_csv("out.csv")
    assert labels.columns == ["row", "cluster", "outlier_score", "kind"]
    assert labels["cluster"].is_null().arg_true().to_list() == [4]
    assert labels.drop_nulls().select("cluster", "kind").n_unique() == 3


def test_the_paper_protocol_takes_its_parameters():
    arguments = f"{SMALL} --protocol paper --min-rows 1 --form kmeans --start-k 2 --qu 2 --json"
    result = json.loads(simulate(arguments).stdout)
    assert (result["n_clusters"], result["smallest_cell_sent"]) == (2, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.csv", "missing.csv"),
        ("rows.csv --sites 500 --epochs 1 --protocol digest", "nothing was released"),
        ("rows.csv --truth colour", "colour"),
        ("rows.csv --split skewed", "needs --truth"),
        ("rows.csv --split town --sites 3", "leave out --sites"),
        ("rows.csv --groups 3", "--groups sets up the generator"),
        ("rows.csv --labels rows.csv", "input"),
        ("--labels out.csv", "needs a FILE"),
        ("--split odd", "even, skewed"),
        ("--start-k 3", "needs --protocol paper"),
        ("--partition soon", "START:END"),
        ("--loss 2", "loss must be from 0 to 1"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, cause):
    with pytest.raises(InputError, match=cause) as raised:
        simulate(arguments)
    assert "\n" not in str(raised.value)
