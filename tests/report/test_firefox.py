"""The pages in a second browser."""

import pytest

from dsmeans.clustering.columns import Column
from dsmeans.report.dashboard import dashboard_pages
from dsmeans.report.fitted import model_page
from tests.node.harness import CHARTER, Threads, group
from tests.report.browser import DESKTOP, PHONE
from tests.report.firefox import open_firefox
from tests.report.models import blobs

MAP = "document.querySelector('#map .js-plotly-plot')"


def count(selector):
    return f"document.querySelectorAll('{selector}').length"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with open_firefox(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def test_a_report_draws_zooms_and_fits_a_phone(firefox, tmp_path):
    path = tmp_path / "page.html"
    model, cells = blobs(4, 2, columns=[Column("a", log=True), Column("b")])
    path.write_text(model_page(model, cells), encoding="utf-8")
    firefox.resize(DESKTOP)
    firefox.visit(path.as_uri())
    assert firefox.evaluate(count(".chart.drawn")) == firefox.evaluate(count(".chart")) > 1
    assert firefox.evaluate(count("#map .point")) == len(cells)
    assert firefox.evaluate(count("#map .annotation")) == 4

    low, high = firefox.evaluate(f"{MAP}.layout.xaxis.range")
    box = firefox.evaluate(f"{MAP}.scrollIntoView(), {MAP}.getBoundingClientRect()")
    firefox.drag((box["x"] + 200, box["y"] + 100), (box["x"] + 400, box["y"] + 300))
    firefox.wait_for(f"{MAP}.layout.xaxis.range[1] < {(low + high) / 2}")
    assert firefox.evaluate(count("#map .xtick")) >= 3

    firefox.resize(PHONE)
    firefox.wait_for(f"{MAP}.layout.width < {PHONE['width']}")
    assert firefox.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert firefox.errors == []


def test_the_dashboard_follows_a_node_and_misses_it(firefox, tmp_path):
    with Threads(tmp_path, CHARTER) as nodes:
        nodes.join("north")
        nodes.launch("north", pages=dashboard_pages())
        firefox.visit(f"http://{nodes.client('north').address}/")
        assert firefox.evaluate("document.querySelector('h1').innerText") == "No model yet"
        nodes.client("north").post_rows(group(0, 2, 4))
        firefox.wait_for(f"{count('#map .annotation')} == 3")
        assert firefox.errors == []
    assert "does not answer" in firefox.wait_for(
        "document.querySelector('#offline:not([hidden])')?.innerText"
    )
