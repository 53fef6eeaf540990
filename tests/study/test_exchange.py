"""Studies through a folder, with never two sites running at once."""

import hashlib
import json
import shutil
import time
from itertools import count, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from dsmeans import Model
from dsmeans.errors import InputError
from dsmeans.protocol.wire.cells import unpack_cells
from dsmeans.study import exchange, record
from dsmeans.study.sealing import MAGIC
from tests.study.sites import NAMES, NOT_DONE, Sites, run, save

DIGEST = ("--protocol", "digest")
each_protocol = pytest.mark.parametrize("terms", [(), DIGEST], ids=["sums", "digest"])


@each_protocol
def test_sites_that_take_turns_end_with_one_model_of_all(tmp_path, terms):
    sites = Sites(tmp_path, *terms)
    first = sites.visit("north")
    assert first.exit_code == NOT_DONE
    assert "Waiting for east, south, west." in first.stderr
    result = sites.finish()
    assert result["contributors"] == sorted(NAMES)
    assert result["rows_of_all_sites"] == pytest.approx(240, abs=25)
    for name in NAMES:
        outputs = "--model", f"{name}.json", "--labels", "labels.csv", "--report", "report.html"
        assert run("study", name, f"{name}.csv", *outputs).exit_code == 0
        assert adjusted_rand_score(sites.truth[name], pl.read_csv("labels.csv")["cluster"]) == 1
    assert len({Path(f"{name}.json").read_bytes() for name in NAMES}) == 1
    assert Model.load("west.json").contributors == tuple(sorted(NAMES))
    assert "east, north, south, west" in Path("report.html").read_text()


def test_a_pass_costs_one_visit_less_than_there_are_sites(tmp_path):
    sites = Sites(tmp_path)
    sites.finish()
    assert sites.n_visits == 3 * len(sites.files("north-sums-*")) + 4


def test_rows_wait_however_long_a_site_is_late(tmp_path, monkeypatch):
    sites = Sites(tmp_path, "--epoch-seconds", 1, "--window", 1)
    clock = count(int(time.time()), 3600)
    monkeypatch.setattr("dsmeans.study.site.time", SimpleNamespace(time=lambda: next(clock)))
    for name in NAMES[:3] * 2:
        waiting = json.loads(sites.visit(name, "--json").stdout)
    assert (waiting["done"], waiting["waiting_for"]) == (False, ["west"])
    assert sites.finish()["rows_of_all_sites"] == pytest.approx(240, abs=25)


def test_files_may_be_mailed_in_any_order_twice_and_under_any_name(tmp_path):
    """Files come late, so in most passes no site knows that it was last."""
    sites, rng, done = Sites(tmp_path, names=NAMES[:3]), np.random.default_rng(0), {}
    for _ in range(60):
        for name in sites.names:
            visit = sites.visit(name, "--json", exchange=f"{name}_mail")
            if visit.exit_code == 0:
                done[name] = json.loads(visit.stdout)["model_hash"]
        if len(done) == 3:
            break
        for path, name in product(sorted(tmp_path.glob("*_mail/*.dsmeans")), sites.names):
            copy = tmp_path / f"{name}_mail" / f"attachment {path.name[::-1]}"
            if not copy.exists() and rng.random() < 0.8:
                shutil.copy(path, copy)
    assert len(done) == 3
    assert len(set(done.values())) == 1


def test_under_digest_the_one_file_is_what_the_preview_showed(tmp_path):
    sites = Sites(tmp_path, *DIGEST, names=NAMES[:2])
    before = sorted(tmp_path.rglob("*"))
    text = sites.visit("north", "--preview").stdout
    shown = json.loads(sites.visit("north", "--preview", "--json").stdout)["cells"]
    assert sorted(tmp_path.rglob("*")) == before
    sites.finish()
    ((name, data),) = sites.files("north-*").items()
    assert name in text
    assert hashlib.sha256(data).hexdigest() in text
    received = unpack_cells(Path("south/studies/first/cells").read_bytes())
    assert received.mean[: len(shown)].tolist() == [cell["mean"] for cell in shown]
    assert min(cell["count"] for cell in shown) >= 5


def test_a_preview_says_what_the_terms_leave_open(tmp_path):
    sites = Sites(tmp_path, "--min-rows", 1, names=NAMES[:2])
    text = " ".join(sites.visit("north", "--preview").stdout.split())
    assert "SINGLE ROWS" in text
    assert "a single other site can take its part out" in text
    assert not sites.shared.exists()


class Killed(BaseException):
    pass


@each_protocol
def test_a_kill_before_any_write_changes_no_file_and_no_model(tmp_path, monkeypatch, terms):
    sites = Sites(tmp_path, *terms, names=NAMES[:2], n_rows=30)
    expected, files = sites.finish(), sites.files()
    for folder in ("shared", "north/studies", "south/studies"):
        shutil.rmtree(folder)
    tried, write = set(), record.write_atomically

    def dying_once(path):
        if path not in tried:
            tried.add(path)
            raise Killed
        return write(path)

    monkeypatch.setattr(record, "write_atomically", dying_once)
    monkeypatch.setattr(exchange, "write_atomically", dying_once)
    visit = sites.visit

    def until_it_survives(*arguments):
        while True:
            try:
                return visit(*arguments)
            except Killed:
                continue

    sites.visit = until_it_survives
    assert sites.finish() == expected
    assert sites.files() == files
    assert len(tried) > 3 * len(files)


@each_protocol
def test_a_site_that_lost_its_state_releases_nothing_anew(tmp_path, terms):
    sites = Sites(tmp_path, *terms, names=NAMES[:2])
    sites.visit("north")
    files = sites.files()
    for folder in ("shared", "north/studies"):
        shutil.rmtree(folder)
    save("north.csv", sites.rows["north"][::-1])
    # Without its newline, the last row is read as a batch of its own.
    Path("north.csv").write_text(Path("north.csv").read_text().rstrip())
    sites.visit("north")
    assert sites.files() == files

    shutil.rmtree("north/studies")
    save("north.csv", sites.rows["north"][1:])
    with pytest.raises(InputError, match="the table has changed"):
        sites.visit("north")
    assert sites.files() == files


def test_a_changed_table_is_named_and_needs_a_new_study(tmp_path):
    sites = Sites(tmp_path, *DIGEST, names=NAMES[:2])
    sites.finish()
    cells = sites.visit("south", "--preview", "--json").stdout
    sites.rows["north"][7, 1] += 0.001
    save("north.csv", sites.rows["north"])
    with pytest.raises(InputError, match=r"table has changed: the 60 rows of north.csv.*--name"):
        sites.visit("north")
    sites.visit("north", "--name", "second")
    assert "named 'first' here and 'second' there" in sites.visit("south").stderr
    sites.visit("south", "--name", "second")
    assert sites.finish()["study"] == "second"
    again = sites.visit("south", "--preview", "--json").stdout
    assert json.loads(again)["cells"] == json.loads(cells)["cells"]
    audit = json.loads(run("audit", "south", "--json").stdout)["studies"]
    assert {name for study in audit for name in study["files"]} == sites.files("south-*").keys()


def test_changed_terms_need_a_new_study(tmp_path):
    sites = Sites(tmp_path, names=NAMES[:2])
    sites.visit("north")
    files = sites.files()
    sites.edit_terms("min_rows", 6)
    with pytest.raises(InputError, match="min_rows is 6 now and 5 when it began"):
        sites.visit("north")
    assert sites.files() == files
    assert "min_rows is 6 here and 5 there" in sites.visit("south").stderr
    assert "also in the study 'first'" in sites.visit("north", "--name", "b").stderr


def test_members_may_join_until_a_pass_is_opened(tmp_path):
    sites = Sites(tmp_path, joins={"north": ()})
    with pytest.raises(InputError, match="only this site"):
        sites.visit("north")
    run("join", "consortium.toml", "south")
    sites.visit("north")
    run("join", "consortium.toml", "east")
    assert sites.finish(names=NAMES[:3])["contributors"] == ["east", "north", "south"]
    run("join", "consortium.toml", "west")
    with pytest.raises(InputError, match="the consortium has changed"):
        sites.visit("north")


def test_damaged_foreign_and_replayed_files_are_named_and_ignored(tmp_path, monkeypatch):
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    strangers = Sites(other, *DIGEST, names=("north", "mallory"))
    strangers.finish()
    monkeypatch.chdir(tmp_path)
    sites = Sites(tmp_path, *DIGEST, names=NAMES[:2])
    sites.visit("south", exchange="old")
    sites.visit("south", "--name", "now")
    ((name, good),) = sites.files().items()
    reasons = {
        "cut": (good[:-80], "not yet whole"),
        "empty": (b"", "not yet whole"),
        "flipped": (good[:-70] + bytes([good[-70] ^ 1]) + good[-69:], "damaged"),
        "newer": (MAGIC + b"\x09" + good[len(MAGIC) + 1 :], "another version"),
        "notes.txt": (b"hello", "not a file of a study"),
        "stranger": (*strangers.files("mallory-*").values(), "not in this site's roster"),
        "namesake": (*strangers.files("north-*").values(), "not signed with the roster's key"),
        "replayed": (next(Path("old").iterdir()).read_bytes(), "of another study"),
    }
    (sites.shared / name).write_bytes(good[:200])
    for bad, (data, _) in reasons.items():
        (sites.shared / bad).write_bytes(data)
    visit = sites.visit("north", "--name", "now")
    assert visit.exit_code == NOT_DONE
    for bad, (_, reason) in reasons.items():
        assert any(f"shared/{bad}" in line and reason in line for line in visit.stderr.split("\n"))
    sites.visit("south")
    assert sites.files()[name] == good
    (sites.shared / f"copy of {name}").write_bytes(good)
    assert f"copy of {name}: it is a copy" in sites.visit("north").stderr
    assert sites.finish()["rows_of_all_sites"] == pytest.approx(120, abs=20)


@each_protocol
def test_going_on_without_a_member_is_each_sites_choice_and_all_see_it(tmp_path, terms):
    sites = Sites(tmp_path, *terms)
    for name in NAMES[:3]:
        sites.visit(name)
    sites.visit("north", "--without", "west")
    files = sites.files()
    asked = sites.visit("south")
    assert asked.exit_code == NOT_DONE
    assert "north chose to go on without west" in asked.stderr
    assert "--without west" in asked.stderr
    assert "without this site" in sites.visit("west").stderr
    assert sites.files() == files
    for name in ("south", "east"):
        sites.visit(name, "--without", "west")
    result = sites.finish()
    assert (result["contributors"], result["left_out"]) == (["east", "north", "south"], ["west"])
    assert not sites.files("west-*")


def test_a_choice_that_crosses_the_result_gives_way_to_it(tmp_path):
    sites = Sites(tmp_path, names=NAMES[:3])
    done = next(name for name in sites.names * 20 if sites.visit(name).exit_code == 0)
    unaware, third = (name for name in sites.names if name != done)
    assert sites.visit(unaware, "--without", third, exchange="behind").exit_code == NOT_DONE
    assert len(sites.finish()["contributors"]) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--without", "nobody"), "no other member"),
        (("--without", "north"), "no other member"),
        (("--without", "south"), "alone"),
        (("--name", "../up"), "a study's name"),
        (("--exchange", "south.csv"), "takes a folder"),
    ],
)
def test_a_bad_option_is_explained_and_sends_nothing(tmp_path, options, message):
    sites = Sites(tmp_path, names=NAMES[:2])
    with pytest.raises(InputError, match=message):
        sites.visit("north", *options)
    assert not Path("north/studies").exists()


@each_protocol
def test_too_few_rows_end_a_study_with_a_reason(tmp_path, terms):
    sites = Sites(tmp_path, *terms, "--min-rows", 50, names=NAMES[:2], n_rows=4)
    with pytest.raises(InputError, match="ended with no model"):
        sites.finish()


def test_a_site_with_other_units_is_told(tmp_path):
    sites = Sites(tmp_path)
    save("west.csv", sites.rows["west"] * [1, 1.8, 1] + [0, 60, 0])
    sites.finish()
    assert "the values of 'b' lie apart" in sites.visit("west").stderr
    assert "apart" not in sites.visit("north").stderr


def test_the_floor_counts_entities(tmp_path):
    sites = Sites(tmp_path, names=NAMES[:2], joins={})
    Path("consortium.toml").unlink()
    for name, n_patients in (("north", 60), ("south", 4)):
        patients = pl.Series("patient", [f"p{i % n_patients}" for i in range(60)])
        pl.read_csv(f"{name}.csv").with_columns(patients).write_csv(f"{name}.csv")
    run("init", "north.csv", "--entity", "patient", *DIGEST)
    for name in sites.names:
        run("join", "consortium.toml", name)
    assert sites.finish()["rows_of_all_sites"] == pytest.approx(60, abs=15)
    assert "withheld 60 rows" in sites.visit("south").stderr


@each_protocol
def test_gaps_categories_and_dates_as_hospitals_have_them(tmp_path, terms):
    """One site lacks a whole column, and rows are years apart under a window of a day."""
    sites = Sites(tmp_path, names=NAMES[:3], joins={})
    Path("consortium.toml").unlink()
    for name in sites.names:
        frame = pl.read_csv(f"{name}.csv").with_columns(
            ward=np.array(["x", "y", "z"])[sites.truth[name]],
            seen=pl.Series([f"{1960 + i}-01-01" for i in range(60)]),
        )
        gaps = {"c": None} if name == "east" else {}
        frame.with_columns(**gaps).write_csv(f"{name}.csv")
    run("init", "north.csv", "--categories", "ward", "--time", "seen", "--window", "1d", *terms)
    for name in sites.names:
        run("join", "consortium.toml", name)
    assert sites.finish()["rows_of_all_sites"] == pytest.approx(180, abs=25)
    sites.visit("east", "--labels", "labels.csv", "--chances")
    assert adjusted_rand_score(sites.truth["east"], pl.read_csv("labels.csv")["cluster"]) > 0.9
