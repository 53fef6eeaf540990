"""The page of a running node."""

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model.events import Event
from dsmeans.node.view import Gap, RowCounts, SiteStatus, Snapshot, Status, View
from dsmeans.report.dashboard import dashboard_pages
from tests.node.harness import CHARTER, Processes, group
from tests.report.models import MARKUP, blobs, words


def frame_of(page):
    return page.locator("#map .js-plotly-plot").evaluate("plot => plot.layout.xaxis.range")


def zoom(page):
    area = page.locator("#map .nsewdrag")
    area.scroll_into_view_if_needed()
    box, before = area.bounding_box(), frame_of(page)
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 300, steps=3)
    page.mouse.up()
    low = "document.querySelector('#map .js-plotly-plot').layout.xaxis.range[0]"
    page.wait_for_function(f"before => {low} != before", arg=before[0])
    return frame_of(page)


def test_the_dashboard_follows_real_nodes(tab, tmp_path):
    with Processes(tmp_path, CHARTER) as nodes:
        nodes.join("north")
        nodes.join("south")
        nodes.launch("north", "south")
        page = tab.visit(f"http://{nodes.client('north').address}/")
        assert page.inner_text("h1") == "No model yet"
        page.evaluate("() => { window.neverReloaded = true }")

        nodes.client("north").post_rows(group(0, 2))
        page.wait_for_selector("h1:has-text('2 clusters')")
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
        assert frame_of(page) == zoomed
        page.select_option("#map-highlight", "")
        page.wait_for_function("() => document.querySelectorAll('#map .annotation').length == 3")
        assert page.evaluate("() => window.neverReloaded")
        assert tab.fits_a_phone()
        assert tab.errors == []

        nodes.kill("north")
        page.wait_for_selector("#offline")
        page.goto("about:blank")
        tab.errors.clear()  # The browser logs each request that the dead node refused.


def site(name, last_epoch=9, agrees=True, problem=None):
    return SiteStatus(name, None, 100, last_epoch, 600 if agrees is None else 0, agrees, problem)


def view_of(sites, **changes):
    model, cells = blobs(3, 2)
    status = Status(
        site=sites[0].name, protocol="digest", columns=("x", "y"), time=100, epoch=10,
        epoch_seconds=10, window=6, min_rows=5, model_hash="abc", n_clusters=3, clusters=[],
        agreed=False, sites=sites, rows=RowCounts(130, 100, 20, 10), gaps=(), problems=[],
    )  # fmt: skip
    events = (Event("split", 0, (2,)), Event("merged", 1, (4, 5)), Event("renamed", 1, (8,)))
    history = (Snapshot(8, 90, {0: 80, 1: 40}, ()), Snapshot(9, 100, {0: 40, 1: 40, 2: 40}, events))
    status = msgspec.structs.replace(status, **changes)
    return View(status, model, history, lambda: cells, lambda: Cells.empty(2))


def test_it_tells_who_is_behind_who_differs_and_what_was_withheld():
    sites = [site("a"), site("b", agrees=False), site("c", 6, None), site("d", agrees=None)]
    text = words(dashboard_pages()["/"].render(view_of(sites)))
    assert "Not agreed: this model is at 1 of 4 sites" in text
    assert "c 3 epochs behind out of contact 100 10 minutes ago b differs" in text
    assert "d no direct contact" in text
    assert "Rows received 130 Released 100 Waiting 20 Withheld for good 10" in text
    assert all(e in text for e in ("2 split from 0", "4 , 5 merged into 1", "8 is now 1"))


def test_names_and_problems_from_other_sites_stay_text():
    sites = [site(MARKUP), site(MARKUP + "2", problem=MARKUP)]
    view = view_of(sites, problems=[MARKUP], gaps=(Gap(0, MARKUP, MARKUP),), model_hash=MARKUP)
    for page in dashboard_pages().values():
        html = page.render(view)
        assert html.count("&lt;script&gt;alert(1)") >= 8
        assert "<script>alert" not in html
        assert "<img" not in html


def test_rows_under_the_floor_are_never_read():
    def waiting_cells():
        raise AssertionError("the dashboard must show only what was released")

    shown = view_of([site("a")])
    view = View(shown.status, shown.model, shown.history, shown.window_cells, waiting_cells)
    assert "3 clusters" in words(dashboard_pages()["/"].render(view))
