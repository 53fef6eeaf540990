"""The page of a running node."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from dsmeans.clustering.model.events import Event
from dsmeans.node.demo.processes import free_address
from dsmeans.node.gossip import contacts
from dsmeans.node.view import Alert, AlertStatus, Gap, RowCounts, Snapshot
from dsmeans.report.dashboard import dashboard_pages
from tests.node.harness import CHARTER, Threads, group
from tests.report.browser import on_map, ranges, texts, zoom
from tests.report.models import MARKUP, known, words
from tests.report.views import StandIn, site, view_of


def launch(nodes, *names, **options):
    for name in names:
        nodes.launch(name, pages=dashboard_pages(), **options)


def visit(tab, nodes, name):
    return tab.visit(f"http://{nodes.client(name).address}/")


def test_the_dashboard_follows_real_nodes(tab, tmp_path):
    with Threads(tmp_path, CHARTER) as nodes:
        nodes.join("north")
        nodes.join("south")
        launch(nodes, "north", "south")
        page = visit(tab, nodes, "north")
        assert page.inner_text("h1") == "No model yet"
        assert "with the columns x, y" in page.inner_text("#first-rows")
        assert f"@rows.csv http://{nodes.client('north').address}/rows" in page.inner_text("pre")
        page.evaluate("() => { window.neverReloaded = true }")

        nodes.client("north").post_rows(group(0, 2))
        page.wait_for_selector("h1:has-text('2 clusters')")
        page.wait_for_selector("#map .chart.drawn")
        assert page.locator("#first-rows").count() == 0
        page.select_option("#map-highlight", "1")
        page.click("#centers summary")
        zoomed = zoom(page)

        nodes.client("south").post_rows(group(4))
        page.wait_for_selector("h1:has-text('3 clusters')")
        page.wait_for_selector(".events li:has-text('2 was born')")
        page.wait_for_selector("#pulse:has-text('All 2 sites agree')")
        page.wait_for_selector("#changes .chart.drawn")
        assert page.input_value("#map-highlight") == "1"
        assert page.locator("#centers tbody tr:visible").count() == 3
        assert ranges(page) == zoomed
        page.select_option("#map-highlight", "")
        page.click("#map-zoom >> text=All")
        page.wait_for_function("() => document.querySelectorAll('#map .annotation').length == 3")
        assert page.evaluate("() => window.neverReloaded")
        assert tab.fits_a_phone()
        tab.leave()


def test_a_site_that_only_dials_out_is_an_alarm_only_once_it_is_dead(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(contacts, "MIN_SILENCE_SECONDS", 0)
    with Threads(tmp_path, CHARTER) as nodes:
        nodes.join("hub")
        nodes.join("east", listens=False)
        nodes.join("west", listens=False)
        launch(nodes, "hub", "east", "west")
        nodes.client("hub").post_rows(group(0, 2))
        page = visit(tab, nodes, "east")
        page.wait_for_selector("#pulse:has-text('2 of 3 sites agree; 1 not in direct contact')")
        page.wait_for_selector("main:not(:has(.bad:visible)) .pill:text-is('no direct contact')")

        nodes.kill("west")
        page.wait_for_selector("#pulse .pill.bad:has-text('Out of contact: west')")
        assert page.locator("#pulse .good").count() == 0
        for name in ("hub", "east"):
            nodes.problem(name, "site west", "only dials out")

        launch(nodes, "west")
        page.wait_for_selector("#pulse:not(:has(.bad))")
        tab.leave()


@pytest.mark.parametrize("protocol", ["sums", "paper"])
def test_a_model_whose_streams_have_stopped_says_its_age(tab, tmp_path, protocol):
    charter = msgspec.structs.replace(CHARTER, window=2, protocol=protocol)
    with Threads(tmp_path, charter) as nodes:
        nodes.join("north")
        nodes.join("south")
        launch(nodes, "north", "south")
        page = visit(tab, nodes, "north")
        fresh = lambda: nodes.client("north").post_rows(group(0, 2))  # noqa: E731
        nodes.wait_for(lambda: nodes.status("north")["model_hash"] or not fresh(), "a model")
        page.wait_for_selector("#age.bad:has-text('Out of date: newest rows are')")
        assert "left the window of 2 seconds" in page.inner_text("#expired")
        assert page.locator("#pulse .good").count() == 0
        assert nodes.status("north")["model_age_seconds"] >= 2
        tab.leave()


def test_it_says_that_the_node_is_gone_and_then_that_it_wants_a_token(tab, tmp_path):
    with Threads(tmp_path, msgspec.structs.replace(CHARTER, entity="patient", min_rows=5)) as nodes:
        nodes.join("north")
        launch(nodes, "north", api=(api := free_address()))
        page = visit(tab, nodes, "north")
        assert "x, y, patient" in page.inner_text("#first-rows")
        assert "5 or more different values of “patient”" in page.inner_text("#ledger")
        assert "No row leaves its site, and no value of “patient”" in page.inner_text("#ledger")

        nodes.kill("north")
        page.wait_for_selector("#offline >> text=does not answer")
        nodes.folder("north").token.touch(0o600)
        nodes.folder("north").token.write_text("t" * 32)
        launch(nodes, "north", api=api)
        page.wait_for_selector("#offline >> text=asks for a token")
        assert "does not answer" not in page.inner_text("#offline")
        tab.leave()


def test_it_says_that_the_demo_has_ended(tab):
    node = StandIn(tab, view_of(), dashboard_pages(in_demo=True))
    node.view = None
    node.page.wait_for_selector("#offline >> text=The demo has ended")
    tab.leave()


def test_it_names_kept_clusters_and_counts_untimely_rows_under_the_same_model(tab):
    node = StandIn(tab, view_of())
    page = node.page
    assert page.locator("#kept, #untimely").count() == 0
    node.view = view_of(kept_ids=(0, 2), rows=RowCounts(130, 100, 20, 10, 0, 1200, 1))
    page.wait_for_selector("header #kept")
    assert texts(page, "#kept .chip") == ["0", "2"]
    assert page.inner_text("header #untimely").startswith(
        "This site has left out 1,200 rows older than the window of 1 minute and 1 row dated in"
    )
    assert tab.fits_a_phone()
    tab.leave()


def test_the_view_and_the_menus_stay_while_models_come_and_go(tab):
    def view(k):
        return view_of(fit=known(rows[: 30 * k], labels[: 30 * k]), model_hash=str(k))

    def show(k):
        node.view = view(k)
        plot = "document.querySelector('#map .js-plotly-plot')"
        page.wait_for_function(f"() => {plot}.data.some(dots => dots.x.length == {30 * k})")

    def place_of_first_row():
        return on_map(page, "[plot.data.at(-3).x[0], plot.data.at(-3).y[0]]")

    # Later clusters differ in other columns, where the first projection cannot part them.
    labels = np.repeat(np.arange(10), 30)
    rows = np.random.default_rng(0).normal(np.kron(np.eye(10), np.full(3, 30.0))[labels])
    node = StandIn(tab, view(3))
    page = node.page
    zoomed, place = zoom(page), place_of_first_row()
    show(7)
    assert ranges(page) == zoomed
    assert place_of_first_row() == pytest.approx(place, abs=0.001)
    page.click("#map-zoom >> text=All")  # Only now may the map turn, to show the new clusters.
    assert place_of_first_row() != pytest.approx(place, abs=0.001)

    page.select_option("#map-view", "columns")
    page.select_option("#map-x", label="x2")
    page.select_option("#map-y", label="x29")
    menu = texts(page, "#map-x option")
    show(9)
    assert texts(page, "#map-x option") == menu
    assert texts(page, "#map .xtitle, #map .ytitle") == ["x2", "x29"]
    tab.leave()


def test_the_history_names_its_bands_leaves_gaps_and_says_what_it_cuts(tab):
    epochs = [*range(150), *range(200, 350)]
    history = tuple(Snapshot(e, 10 * e, {0: 80, 1: 60, 2 + e: 1}, ()) for e in epochs)
    page = StandIn(tab, view_of(history=history)).page
    assert (
        texts(page, "#changes .legend .chip")[:2]
        == texts(page, "#changes .annotation")
        == ["0", "1"]
    )
    band = page.locator("#changes .js-plotly-plot").evaluate("plot => plot.data[0]")
    assert np.interp([1e6, 1.51e6, 1.75e6, 2e6, 3e6], band["x"], band["y"]).tolist() == [
        80,
        0,
        0,
        0,
        80,
    ]
    text = page.inner_text("#changes")
    assert "blank where no model was made" in text
    assert "leaves out 60 earlier epochs" in text
    assert "Only the latest 200 of 480 events are listed" in text
    tab.leave()


def test_it_tells_who_is_behind_who_differs_and_what_was_withheld():
    sites = [site("a"), site("b", agrees=False), site("c", 6, None, lost=True), site("d", 6, None)]
    events = (Event("split", 0, (2,)), Event("merged", 1, (4, 5)), Event("renamed", 1, (8,)))
    history = (
        Snapshot(8, 90, {0: 80, 4: 5, 5: 5, 8: 30}, ()),
        Snapshot(9, 100, {0: 40, 1: 40, 2: 40}, events),
    )
    text = words(dashboard_pages()["/"].render(view_of(sites, history=history)))
    assert "Not agreed: this model is at 1 of 4 sites Out of contact: c" in text
    assert "c 3 epochs behind out of contact 100 10 minutes ago b differs" in text
    assert "d 3 epochs behind no direct contact" in text
    assert "Rows received 130 Released 100 Waiting 20 Withheld for good 10" in text
    assert all(e in text for e in ("2 split from 0", "4 , 5 merged into 1", "8 is now 1"))


def test_names_and_problems_from_other_sites_stay_text():
    sites = [site(MARKUP), site(MARKUP + "2", agrees=None, problem=MARKUP, lost=True)]
    texts = {"problems": [MARKUP], "model_hash": MARKUP, "entity": MARKUP}
    view = view_of(sites, gaps=(Gap(0, MARKUP, MARKUP),), **texts)
    for page in dashboard_pages().values():
        html = page.render(view)
        assert html.count("&lt;script&gt;alert(1)") >= 8
        assert "<script>alert" not in html
        assert "<img" not in html


def test_the_latest_alerts_are_shown_as_text():
    alert = Alert(
        number=7, epoch=9, kind="suspect", id="a", time=60, change="new", subject="10.0.0.7",
        subject_id="b", message=MARKUP, details={},
    )  # fmt: skip
    html = dashboard_pages()["/dashboard/sites"].render(view_of(alerts=AlertStatus(7, 2, (alert,))))
    assert "7 alerts raised, 2 open now Jan 01 00:01:00 UTC &lt;script&gt;" in words(html)


def test_rows_under_the_floor_are_never_read():
    def waiting_cells():
        raise AssertionError("the dashboard must show only what was released")

    view = replace(view_of(), waiting_cells=waiting_cells)
    assert "3 clusters" in words(dashboard_pages()["/"].render(view))
