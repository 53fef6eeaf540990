"""`dsmeans fit` and `dsmeans predict`, as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from dsmeans.cli.main import app
from dsmeans.clustering.fit import fit_rows
from dsmeans.errors import InputError
from dsmeans.tables import fitting
from dsmeans.tables.formats import columnar, text

RNG = np.random.default_rng(0)
TRUTH = RNG.permutation(np.repeat([0, 1, 2], [500, 300, 200]))
ROWS = (np.array([[0, 0], [40, 0], [0, 40]])[TRUTH] + RNG.normal(size=(1000, 2))).round(3)
FRAME = pl.DataFrame(
    {"id": range(1000), "kind": TRUTH.astype(str), "x": ROWS[:, 0], "y": ROWS[:, 1]}
)
FRAME = FRAME.with_columns(kind="k" + pl.col("kind"))


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("rows.csv")


@pytest.fixture(params=["in memory", "streamed"])
def either_path(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(fitting, "IN_MEMORY_VALUES", 300)
        monkeypatch.setattr(text, "BLOCK_BYTES", 5000)
        monkeypatch.setattr(columnar, "PART_VALUES", 700)


def run(command, **arguments):
    result = CliRunner().invoke(app, command, catch_exceptions=False, **arguments)
    assert result.exit_code == 0, result.output
    return result


def run_json(command, **arguments):
    return json.loads(run(f"{command} --json", **arguments).stdout)


def test_says_what_it_used_and_found():
    result = run("fit rows.csv")
    assert result.stdout.startswith("3 clusters in 1,000 rows\n")
    assert result.stdout.splitlines()[4].split()[:3] == ["0", "500", "50.0%"]
    for line in ("Using 2 columns: x, y", "Left out (row number): id", "Left out (text): kind"):
        assert line in result.stderr


def test_agrees_with_the_library():
    found, library = run_json("fit rows.csv --labels out.csv"), fit_rows(ROWS)
    assert [c["center"] for c in found["clusters"]] == library.model.centers.tolist()
    assert pl.read_csv("out.csv")["cluster"].to_list() == library.labels.tolist()


def test_every_format_gives_the_same_result(either_path):
    FRAME.write_parquet("rows.parquet")
    FRAME.write_ndjson("rows.jsonl")
    FRAME.write_excel("rows.xlsx")
    expected = run_json("fit rows.csv")
    assert [cluster["size"] for cluster in expected["clusters"]] == [500, 300, 200]
    for name in ("rows.parquet", "rows.jsonl", "rows.xlsx"):
        assert run_json(f"fit {name}") == expected
    assert run_json("fit -", input=FRAME.write_csv()) == expected


def test_gaps_categories_and_chances_survive_a_saved_model(either_path):
    FRAME.with_columns(FRAME["y"].clone().scatter(range(0, 1000, 3), None)).write_csv("rows.csv")
    found = run_json("fit rows.csv --categories auto --model m.json")
    assert found["columns"] == ["kind=k0", "kind=k1", "kind=k2", "x", "y"]
    assert (found["rows"], found["rows_with_gaps"], found["n_clusters"]) == (1000, 334, 3)
    assert found["alternatives"][0]["n_clusters"] == 3
    assert "k0" in [trait.get("level") for trait in found["clusters"][0]["traits"]]
    run("predict m.json rows.csv --labels out.csv --chances")
    labels = pl.read_csv("out.csv")
    assert np.array_equal(labels["cluster"], TRUTH)
    assert np.array_equal(labels["chance_0", "chance_1", "chance_2"].to_numpy().argmax(1), TRUTH)
    assert run_json("predict m.json rows.csv --clusters 2")["n_clusters"] == 2


def test_the_run_says_what_it_logged_and_offers_segments_of_one_cluster(either_path):
    pay = np.random.default_rng(0).lognormal(8, 1.5, (1000, 2))
    pl.DataFrame(pay, schema=["pay", "rent"]).write_csv("rows.csv")
    notes = run("fit rows.csv").stderr
    assert "On a log scale, as they are skewed: pay, rent" in notes
    assert "--clusters 4" in notes
    assert run_json("fit rows.csv --log none")["log"] == []


def test_labels_line_up_with_input_rows(either_path):
    bad = [0, 17, 999]
    FRAME.with_columns(FRAME[name].cast(pl.String).scatter(bad, "n/a") for name in "xy").write_csv(
        "rows.csv"
    )
    found = run_json("fit rows.csv --labels out.csv --keep ID,kind")
    labels = pl.read_csv("out.csv")
    assert (found["rows"], found["rows_skipped"]) == (997, 3)
    assert labels.columns == ["row", "cluster", "outlier_score", "id", "kind"]
    assert labels["row"].to_list() == labels["id"].to_list() == list(range(1000))
    assert labels["cluster"].is_null().arg_true().to_list() == bad
    assert adjusted_rand_score(*labels.drop_nulls()["kind", "cluster"]) == 1


def test_predict_needs_no_options(either_path):
    spread = FRAME.with_columns((pl.col("x") / 4 + 3).exp())
    spread.write_csv("rows.csv")
    spread[:, ::-1].rename(str.upper).write_parquet("later.parquet")
    fitted = run_json("fit rows.csv --log x --model model.json --labels fitted.csv")
    predicted = run_json("predict model.json later.parquet --labels predicted.csv")
    assert fitted["log"] == ["x"]
    assert predicted["clusters"] == fitted["clusters"]
    assert Path("predicted.csv").read_text() == Path("fitted.csv").read_text()


def test_clusters_cuts_the_merge_tree():
    assert run_json("fit rows.csv --clusters 2 --model model.json")["n_clusters"] == 2
    labels = run("predict model.json rows.csv --labels -").stdout
    assert set(pl.read_csv(labels.encode())["cluster"]) == {0, 1}


def test_names_reach_the_terminal_as_text():
    FRAME.rename({"x": "[/red]x\x1b[2J"}).write_csv("rows.csv")
    result = run("fit rows.csv")
    assert "[/red]x\\x1b[2J" in result.stdout
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv", "absent.csv: there is no such file"),
        ("fit rows.csv --ignore x,y,kind", "no numeric column"),
        ("fit rows.csv --labels rows.csv", "is an input"),
        ("fit . --model rows.csv", "is an input"),
        ("fit rows.csv --labels out.xlsx", "ends in one of"),
        ("fit rows.csv --keep id", "needs --labels"),
        ("fit rows.csv --encoding rot13", "not a known encoding"),
        ("predict rows.csv rows.csv", "rows.csv: "),
    ],
)
def test_refusals_leave_everything_as_it_was(command, message):
    with pytest.raises(InputError, match=message):
        run(command)
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]
    assert Path("rows.csv").read_text() == FRAME.write_csv()


def test_an_error_is_one_line_and_a_failing_exit():
    command = [Path(sys.executable).with_name("dsmeans"), "fit", "absent.csv"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "error: absent.csv: there is no such file\n"


def test_the_command_line_loads_no_heavy_library():
    code = "import sys, dsmeans.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "numba", "polars", "sklearn", "aiohttp"} & set(loaded.stdout.split())
