"""What a reader takes from a static page is true, and can be read."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from dsmeans.botnet.channels import COLUMNS
from dsmeans.botnet.findings import Findings, Suspect
from dsmeans.cli.main import app
from dsmeans.clustering.columns import Column
from dsmeans.report.fitted import model_page
from dsmeans.report.suspects import botnet_page
from tests.report.browser import (
    PHONE,
    numbers,
    on_map,
    pixel_of,
    ranges,
    texts,
    wait_for_move,
    zoom,
)
from tests.report.models import blobs, known

CHURN = (
    "--sites 10 --groups 6 --epochs 12 --window 3 --drift 0.3 --turnover 0.5 --fail 0.3 --seed 3"
)
A4_PIXELS = 794


@pytest.fixture
def report_of(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        CliRunner().invoke(app, [*command.split(), "--report=out.html"], catch_exceptions=False)
        return tab.visit(Path("out.html").absolute().as_uri())

    return run


def grid(k_across, k_up, rows_each=40):
    places = 20 * np.indices((k_across, k_up)).reshape(2, -1).T
    labels = np.repeat(np.arange(len(places)), rows_each)
    return places[labels] + np.random.default_rng(0).normal(size=(len(labels), 2)), labels


def test_every_band_that_starts_or_ends_has_an_event_in_that_epoch(report_of):
    page = report_of(f"simulate {CHURN}")
    bands = page.locator("#changes .js-plotly-plot").evaluate(
        "p => p.data.filter(t => t.stackgroup)"
    )
    charted = {
        (band["x"][i], band["name"].split()[1])
        for band in bands
        for i in np.flatnonzero(np.diff(np.array([0, *band["y"]]) > 0))
    }
    when, what = (texts(page, f".events li > :nth-child({n})") for n in (1, 2))
    listed = {
        (int(epoch.split()[1]), id_)
        for epoch, event in zip(when, what, strict=True)
        for id_ in re.findall(r"\d+", re.split("split|merged", event)[0])
    }
    # Where two lineages meet, clusters may trade ids, and then both bands go on.
    traded = {
        (int(epoch.split()[1]), id_)
        for epoch, event in zip(when, what, strict=True)
        for id_ in re.findall(r"\d+", event)
        if " is now " in event
    }
    assert listed - traded <= charted <= listed
    assert len(charted) > 6


def test_a_simulation_with_dead_sites_agrees_with_itself_and_says_how_it_read(report_of):
    rows = np.exp(
        np.vstack([grid(3, 1, 300)[0] / 5, np.random.default_rng(0).uniform(0, 30, (20, 2))])
    )
    frame = pl.DataFrame(rows, schema=["x", "y"])
    pl.concat([frame, pl.DataFrame({"x": [np.inf], "y": [np.inf]})]).write_csv("rows.csv")
    page = report_of("simulate rows.csv --log x,y --sites 10 --epochs 4 --crash 0.2")
    down = texts(page, "#sites tr:has(.pill:text-is('down')) b")
    assert len(down) == 2
    assert texts(page, "header .pill") == ["8 of 10 sites agree", f"Down: {', '.join(down)}"]
    withheld = texts(page, ".facts div:has(dt:text-matches('withheld', 'i')) dd")
    assert len(withheld) == 2 and len(set(withheld)) == 1
    assert "On a log scale: x, y" in page.inner_text("header")
    assert "Skipped 1 unusable row" in page.inner_text("header")


@pytest.mark.filterwarnings("ignore::dsmeans.errors.ClusterCapWarning")
def test_a_search_that_hit_its_limit_says_so(report_of):
    pl.DataFrame(grid(6, 5)[0], schema=["x", "y"]).write_csv("rows.csv")
    page = report_of("fit rows.csv --max-clusters 10")
    assert "max_clusters=10" in page.inner_text("header #cap")
    assert "No more were allowed" in page.inner_text("#why")
    assert "valley" not in page.inner_text("#why")


def test_long_names_that_differ_at_the_end_are_told_apart_everywhere(open_tab):
    endings = ["north", "south", "east", "west", "centre"]
    stem = "average_monthly_spend_on_groceries_and_household_goods_in_the_last_full_year_"
    columns = [Column(stem + ending) for ending in endings]
    rows = np.repeat(50 * np.eye(5), 20, axis=0) + np.random.default_rng(0).normal(size=(100, 5))
    html = model_page(*known(rows, np.repeat(np.arange(5), 20), columns))
    page = open_tab(viewport=PHONE).show(html)
    page.select_option("#map-view", "columns")
    page.select_option("#map-x", index=3)
    page.select_option("#map-y", index=4)

    def ends(selector):
        return [text.rpartition("_")[2] for text in texts(page, selector)]

    assert ends("#map-x option") == ends("#centers thead th + th") == endings
    assert ends("#map .xtitle, #map .ytitle") == ["west", "centre"]
    title, chart = (page.locator(f"#map .{name}").bounding_box() for name in ("xtitle", "chart"))
    assert title["x"] + title["width"] <= chart["x"] + chart["width"]
    assert sorted(ends(".trait:first-of-type .column")) == sorted(endings)
    is_cut = (
        "all => all.some(e => e.scrollHeight > e.clientHeight || e.scrollWidth > e.clientWidth)"
    )
    assert not page.locator(".trait .column, #map select").evaluate_all(is_cut)


def test_a_logged_column_has_its_mean_and_ticks_at_any_zoom(tab):
    labels = np.repeat([0, 1], 400)
    rows = np.exp(np.random.default_rng(0).normal(5 + 9 * labels[:, None], 1.5, (800, 2)))
    page = tab.show(model_page(*known(rows, labels, [Column(c, True, 7.0) for c in "ab"])))
    card = page.inner_text("article:has-text('Cluster 0')")
    mean = float(re.search(r"([\d,]+) ±", card)[1].replace(",", ""))
    assert mean == pytest.approx(rows[:400, 0].mean(), rel=0.3)

    assert 1000 in numbers(page, "#map .xtick")
    for _ in range(3):
        zoom(page, 0.45, 0.55)
        for axis in "xy":
            ticks = numbers(page, f"#map .{axis}tick")
            assert len(set(ticks)) == len(ticks) >= 3
    # A dot is where its value's tick would be.
    page.click("#map-zoom >> text=All")
    places, labels = on_map(page, "[plot.layout.xaxis.tickvals, plot.layout.xaxis.ticktext]")
    dots = np.sort(on_map(page, "plot.data[2].x"))
    assert (dots < places[labels.index("1,000")]).sum() == (rows[:, 0] < 1000).sum()


def test_every_column_on_a_card_of_a_wide_table_can_be_plotted(tab):
    page = tab.show(model_page(*blobs(30, 200, rows_each=8)))
    on_cards = set(texts(page, ".trait .column"))
    assert len(on_cards) > 24
    assert on_cards <= set(texts(page, "#map-x option"))
    page.select_option("#map-view", "columns")
    page.select_option("#map-x", label=max(on_cards))
    assert texts(page, "#map .xtitle") == [max(on_cards)]


def test_fifty_clusters_keep_legible_ids_in_the_dark_and_fit_on_paper(open_tab):
    model, cells = known(*grid(10, 5))
    page = open_tab(color_scheme="dark").show(model_page(model, cells))
    assert len(set(numbers(page, "#map .annotation"))) == 50
    assert len(set(numbers(page, "[data-kind=tree] .xtick"))) == 50
    (left, right), (bottom, top) = zoom(page, 0.25, 0.75)
    x, y = model.centers.T
    in_view = set(model.ids[(left < x) & (x < right) & (bottom < y) & (y < top)].tolist())
    assert in_view <= set(numbers(page, "#map .annotation"))
    ink = "getComputedStyle(plot.querySelector('.annotation text')).fill"
    assert on_map(page, ink) == "rgb(233, 235, 239)"

    page.evaluate(f"""() => addEventListener("beforeprint", () => {{
        const plot = document.querySelector("#map .js-plotly-plot");
        const widths = [...document.querySelectorAll(".main-svg")].map(svg => svg.clientWidth);
        window.printed = [Math.max(...widths), {ink}];
    }})""")
    page.pdf(format="A4")
    width, printed_ink = page.evaluate("() => window.printed")
    assert A4_PIXELS - 200 < width < A4_PIXELS - 100
    assert printed_ink == "rgb(27, 31, 39)"
    assert on_map(page, ink) == "rgb(233, 235, 239)"


def test_a_city_block_has_enough_digits_and_answers_to_fingers(open_tab):
    rows, labels = grid(2, 2, rows_each=20)
    rows = [40.71, -74.01] + rows / 2000
    html = model_page(*known(rows, labels, [Column("latitude"), Column("longitude")]))
    page = open_tab(viewport=PHONE, has_touch=True, is_mobile=True).show(html)
    fingers = page.context.new_cdp_session(page)

    def swipe(x, y, right, down):
        steps = [[{"x": x + right * at, "y": y + down * at}] for at in np.linspace(0, 1, 6)]
        for kind, points in zip(["Start", *["Move"] * 5, "End"], [*steps, []], strict=True):
            fingers.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )

    ticks = numbers(page, "#map .xtick")
    assert len(set(ticks)) == len(ticks) >= 2
    assert re.search(r"40\.7\d{3}", page.inner_text("#traits"))
    outermost = rows[rows.sum(axis=1).argmax()]
    page.touchscreen.tap(*pixel_of(page, *outermost))
    latitude = re.search(r"latitude: ([\d.]+)", page.text_content("#map .hovertext"))[1]
    assert float(latitude) == pytest.approx(outermost[0], abs=2e-5)

    assert "Drag to zoom" not in page.inner_text("#map")
    whole = ranges(page)
    page.tap("[aria-label='Zoom in']")
    closer = wait_for_move(page, whole)
    assert np.ptp(closer[0]) == pytest.approx(np.ptp(whole[0]) / 2)
    swipe(*pixel_of(page, 40.715, -74.005), 60, 0)
    assert wait_for_move(page, closer)[0][0] < closer[0][0]

    page.tap("#map-zoom >> text=All")
    middle, scrolled = pixel_of(page, 40.715, -74.005), page.evaluate("scrollY")
    swipe(*middle, 0, -120)
    page.wait_for_function(f"() => scrollY > {scrolled}")
    assert ranges(page) == whole


def test_a_botnet_page_has_plain_names_and_units_and_its_suspects_on_the_map(tab):
    labels = np.repeat([0, 1, 2], 30)
    rows = np.random.default_rng(0).normal(1, 0.01, (90, 8))
    rows[:, 2] += np.log([76, 400, 1400])[labels] - 1
    suspect = Suspect(
        host="10.0.0.7", site="a", score=1, flagged=True, reasons=(), values=tuple(rows[0])
    )
    page = tab.show(botnet_page(Findings((suspect,), (), (), *known(rows, labels, COLUMNS))))
    assert "log_" not in page.text_content("main")
    assert re.search(r"Packet size \(bytes\)\s+lower\s+typical 7[56]", page.inner_text("#traits"))
    assert "10.0.0.7" in texts(page, "#map .annotation")
    page.select_option("#map-view", "columns")
    page.select_option("#map-x", label="Packet size (bytes)")
    assert on_map(page, "plot.data.at(-1).x") == pytest.approx([np.log(76)], abs=0.05)
    assert 100 in numbers(page, "#map .xtick")
