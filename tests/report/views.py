"""What a node would show, made up, and a way to put it before a browser."""

from urllib.parse import urlsplit

from dsmeans.clustering.cells import Cells
from dsmeans.node.view import RowCounts, SiteStatus, Status, View
from dsmeans.report.dashboard import dashboard_pages
from tests.report.models import blobs

HOME = "http://127.0.0.1/"


def site(name, last_epoch=9, agrees=True, **more):
    return SiteStatus(
        name=name, address=None, rows=100, last_epoch=last_epoch, agrees=agrees,
        seconds_since_contact=600 if agrees is None else 0, **{"problem": None} | more,
    )  # fmt: skip


def view_of(sites=None, fit=None, history=(), **changes):
    (model, cells), sites = fit or blobs(3, 2), sites or [site("a")]
    usual = {
        "site": sites[0].name, "protocol": "digest", "columns": ("x", "y"), "time": 100,
        "epoch": 10, "epoch_seconds": 10, "window": 6, "min_rows": 5, "model_hash": "abc",
        "n_clusters": 3, "clusters": [], "agreed": False, "sites": sites, "gaps": (),
        "rows": RowCounts(130, 100, 20, 10), "problems": [], "model_age_seconds": 3,
    }  # fmt: skip
    return View(Status(**usual | changes), model, history, lambda: cells, lambda: Cells.empty(2))


class StandIn:
    """Answers a tab's requests with the dashboard of `view`. No socket is opened."""

    def __init__(self, tab, view, pages=None):
        self.view, self._pages = view, pages or dashboard_pages()
        tab.page.route(f"{HOME}**", self._answer)
        self.page = tab.visit(HOME)

    def _answer(self, route):
        if self.view is None:
            return route.abort()
        page = self._pages[urlsplit(route.request.url).path]
        return route.fulfill(body=page.render(self.view), content_type=page.content_type)
