"""The static pages, in a browser."""

from html import unescape

import numpy as np
import pytest

from dsmeans.botnet.findings import Beacon, Findings, RankedChannel, SiteSummary, Suspect, Totals
from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column
from dsmeans.report.fitted import model_page
from dsmeans.report.simulated import simulation_page
from dsmeans.report.suspects import botnet_page
from dsmeans.simulation import simulate
from tests.report.models import MARKUP, blobs, known, words

INJECTED = "main img, main a, main script:not([type='application/json'])"


@pytest.mark.parametrize(("k", "d"), [(1, 1), (200, 768)])
def test_the_report_draws_at_either_extreme(tab, k, d):
    html = model_page(*blobs(k, d, rows_each=8 if k > 1 else 100))
    page = tab.show(html)
    assert page.inner_text("h1").startswith(f"{k} cluster")
    assert page.locator(".chart .main-svg .trace").count() > k
    assert page.locator(".chart:not(.drawn)").count() == 0
    assert len(html.encode()) < 8e6
    assert tab.fits_a_phone()


def test_the_menus_change_the_map_and_names_stay_text(tab):
    columns = [Column("a"), Column("b"), Column(MARKUP), Column('<a href="x.html">%{x}</a>')]
    page = tab.show(model_page(*blobs(3, 4, columns=columns), source=MARKUP, notes=[MARKUP]))
    page.select_option("#map-view", "columns")
    page.select_option("#map-x", index=2)
    page.select_option("#map-y", index=3)
    page.select_option("#map-highlight", "2")
    page.wait_for_function("() => document.querySelectorAll('#map .annotation').length == 1")

    assert page.text_content("#map .annotation").strip() == "2"
    assert page.text_content("#map .xtitle") == MARKUP[:9] + "…" + MARKUP[-18:]
    assert page.text_content("#map .ytitle") == columns[3].name
    first_dot = "[{curveNumber: 3, pointNumber: 0}]"
    page.locator("#map .js-plotly-plot").evaluate(f"plot => Plotly.Fx.hover(plot, {first_dot})")
    assert columns[3].name in page.text_content("#map .hovertext")
    assert MARKUP in page.title()
    assert MARKUP in page.inner_text("#traits")
    assert page.locator(INJECTED).count() == 0


def test_a_notebook_shows_the_page_in_a_frame(tab):
    model, _ = blobs(3, 2, columns=[Column(MARKUP), Column("y")])
    frame = tab.show(model._repr_html_(), ready="iframe").frame_locator("iframe")
    frame.locator("body.ready").wait_for()
    assert frame.locator("#map .point").count() == len(model.prototypes)
    assert frame.locator("#map .xtitle").text_content().startswith("<script>")


def test_a_simulation_shows_its_changes_and_its_sites(tab):
    result = simulate(sites=4, groups=3, epochs=4, window=1, turnover=1, crash=0.25)
    page = tab.show(simulation_page(result))
    assert page.locator("main > section").evaluate_all("all => all.map(s => s.id)") == [
        "sizes", "map", "traits", "why", "changes", "sites",
    ]  # fmt: skip
    assert page.locator(".events li").count() > 3
    assert page.locator("#sites .pill").all_inner_texts() == ["down", "agrees", "agrees", "agrees"]
    assert "3 of 4 sites agree" in page.inner_text("header")
    assert f"{result.rows - result.rows_withheld:,}" in page.inner_text("#ledger")
    assert tab.fits_a_phone()


def test_sites_go_by_their_owners_names_as_text():
    rows = np.random.default_rng(0).normal(size=(400, 2))
    html = simulation_page(simulate(rows, owners=[MARKUP, "south"] * 200, epochs=2))
    assert "south agrees" in words(html)
    assert MARKUP in unescape(words(html))


def test_suspects_come_first_and_the_logs_text_stays_text(tab):
    hosts = (
        Suspect(
            host=MARKUP, site=MARKUP, score=3, flagged=True, values=(1, 2, 3), reasons=(MARKUP,)
        ),
        Suspect(host="10.0.0.2", site="south", score=0.2, flagged=False, reasons=("It is odd.",)),
    )
    beacon = Beacon(site=MARKUP, server=MARKUP, period_seconds=300, hosts=(MARKUP,))
    sites = tuple(
        SiteSummary(name=name, totals=Totals(flows=600), n_hosts=5, n_channels=60, n_flagged=0)
        for name in (MARKUP, "south")
    )
    channel = RankedChannel(
        host=MARKUP, site="south", server=MARKUP, protocol="tcp", port=1177, score=0.9, values=(),
        reasons=(MARKUP,), flows=237, period_seconds=None, alike_hosts=0, alike_elsewhere=0,
    )  # fmt: skip
    page = tab.show(botnet_page(Findings(hosts, (beacon,), sites, *blobs(3, 3), (channel,))))
    assert f"to {MARKUP} tcp/1177" in page.inner_text("#ranked")
    assert page.text_content("h1") == "1 host flagged of 10, in 1,200 flows"
    assert page.inner_text("#suspects").count(MARKUP) == 3
    assert "10.0.0.2" not in page.inner_text("#suspects")
    assert "5 minutes" in page.inner_text("#beacons")
    assert MARKUP in page.inner_text("#sites")
    assert page.locator(INJECTED).count() == 0
    assert tab.fits_a_phone()


def test_logs_with_nothing_to_fit_still_have_a_page():
    assert "No host flagged" in words(botnet_page(Findings((), (), (), None, Cells.empty(3))))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ([[5]], [0]),
        ([[5, 0, -1]], [0]),
        ([[1, 2, 3]] * 50, [0] * 50),
        ([[0, 0, 7]] * 20 + [[10, 10, 7]] * 20, [0] * 20 + [1] * 20),
        ([[1e100, 1e-300, 0], [-1e100, 0, 0]] * 5, [0, 1] * 5),
        (1e9 + np.arange(30).reshape(10, 3), [0] * 5 + [1] * 5),
    ],
)
@pytest.mark.parametrize("log", [False, True])
def test_degenerate_tables_give_only_finite_numbers(rows, labels, log):
    columns = [Column(f"c{j}", log) for j in range(len(rows[0]))]
    html = model_page(*known(rows, labels, columns))
    body = html[html.index("<main>") : html.index("</main>")]
    assert not any(word in body for word in ("NaN", "nan", "Infinity", "inf%"))
    assert f"in {len(rows)} row" in words(body)
