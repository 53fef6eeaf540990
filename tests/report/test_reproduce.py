import csv
import json
from functools import partial

import pytest
from typer.testing import CliRunner

from dsmeans.cli.main import app
from dsmeans.errors import InputError
from dsmeans.simulation.experiments import figure, reproduce

N_FIGURES = 28


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The command's folder and its JSON, after the smallest run that has every figure."""
    folder = tmp_path_factory.mktemp("reproduce") / "new" / "folder"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figure, "QUICK", figure.Effort(repeats=1, sites=3, chunks=2))
        patch.setattr(reproduce, "reproduce", partial(reproduce.reproduce, n_jobs=1))
        arguments = ["reproduce", "--out", str(folder), "--quick", "--json"]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return folder, json.loads(result.stdout)


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_figure_has_its_csv(out):
    folder, printed = out
    assert len(list(folder.glob("*.csv"))) == N_FIGURES + 1
    rows = read(folder / "thesis-15.csv")
    methods = {"paper", "sums", "central K-Means", "central X-Means"}
    assert {row["series"] for row in rows} == methods
    assert all(0 < float(row["f_score"]) <= 1 for row in rows)
    claims = read(folder / "claims.csv")
    assert [c["measured"] for c in claims] == [c["measured"] for c in printed["claims"]]


def test_the_page_draws_every_figure_and_claim_offline(out, tab):
    folder, printed = out
    page = tab.visit((folder / "index.html").as_uri())
    assert page.locator(".chart.drawn").count() == N_FIGURES
    verdicts = page.locator(".claims .pill").all_inner_texts()
    assert [text == "holds" for text in verdicts] == [c["holds"] for c in printed["claims"]]
    assert "short run" in page.inner_text(".notice")
    assert tab.fits_a_phone()


def test_bad_options_are_refused_before_any_work(tmp_path):
    (file := tmp_path / "file").write_text("kept")
    for arguments, cause in (([str(file)], "is a file"), (["x", "--repeats", "0"], "--repeats")):
        with pytest.raises(InputError, match=cause):
            CliRunner().invoke(app, ["reproduce", "--out", *arguments], catch_exceptions=False)
    assert file.read_text() == "kept"
