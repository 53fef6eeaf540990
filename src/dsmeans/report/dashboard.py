"""The page as a node serves it.

static/live.js asks for the sites' part every second, which is cheap, and for the whole body only
when that part names another model.
"""

import threading
from typing import Any

from dsmeans.clustering.from_cells import FitOptions
from dsmeans.node.view import Page, SiteStatus, Status, View
from dsmeans.report.changes import changes_of
from dsmeans.report.channels import are_channels
from dsmeans.report.clusters import Clusters, clusters_of
from dsmeans.report.history_chart import Moment
from dsmeans.report.page import render
from dsmeans.report.sites import SiteLine, Tone, lag_remarks, troubled_first
from dsmeans.report.wording import duration

_HTML = "text/html; charset=utf-8"
_GAPS_SHOWN = 5
# While rows flow, the newest in the model are an epoch old, and older by the time to agree on them.
_FRESH_EPOCHS, _AGREEMENT_SECONDS = 2, 5.0


def dashboard_pages(in_demo: bool = False) -> dict[str, Page]:
    """What to add to a node's local API, by path. A node `in_demo` stops only as the demo ends."""
    dashboard = _Dashboard(in_demo)
    return {
        "/": Page(_HTML, lambda view: dashboard.render(view, "shell.html")),
        "/dashboard/body": Page(_HTML, lambda view: dashboard.render(view, "body.html")),
        "/dashboard/sites": Page(_HTML, lambda view: render("pulse.html", **_pulse(view.status))),
    }


class _Dashboard:
    """Works each model out once, however many browsers are watching."""

    def __init__(self, in_demo: bool) -> None:
        self._in_demo = in_demo
        self._lock = threading.Lock()
        self._clusters: Clusters | None = None

    def render(self, view: View, frame: str) -> str:
        history = [Moment(past.epoch, past.sizes, past.events) for past in view.history]
        return render(
            "dashboard.html",
            frame=frame,
            source=view.status.site,
            in_demo=self._in_demo,
            notes=(),
            clusters=self._clusters_of(view),
            criterion=None if view.status.protocol == "paper" else FitOptions.criterion,
            max_clusters=FitOptions.max_clusters,
            changes=changes_of(history, view.status.epoch_seconds),
            **_pulse(view.status),
        )

    def _clusters_of(self, view: View) -> Clusters | None:
        with self._lock:
            if view.model is None:
                self._clusters = None
            elif self._clusters is None or self._clusters.model is not view.model:
                self._clusters = clusters_of(view.model, view.cells, earlier=self._clusters)
            return self._clusters


def _pulse(status: Status) -> dict[str, Any]:
    """What changes between one model and the next."""
    epochs = [site.last_epoch for site in status.sites if site.last_epoch is not None]
    lines = [_site_line(site, status, max(epochs, default=None)) for site in status.sites]
    fresh_seconds = _FRESH_EPOCHS * status.epoch_seconds + _AGREEMENT_SECONDS
    return {
        "status": status,
        "sites": troubled_first(lines),
        "n_holders": sum(bool(site.agrees) for site in status.sites),
        "is_stale": status.model_expired or (status.model_age_seconds or 0) > fresh_seconds,
        "reads_flows": are_channels(status.columns),
        "gaps": status.gaps[-_GAPS_SHOWN:],
    }


def _site_line(site: SiteStatus, status: Status, newest: int | None) -> SiteLine:
    remarks = (*lag_remarks(site.last_epoch, newest), *filter(None, [site.problem]))
    if site.name == status.site:
        return SiteLine(site.name, "this site", "", site.rows, "", remarks)
    silence = site.seconds_since_contact
    heard = "never" if silence is None else "now" if silence < 2 else f"{duration(silence)} ago"
    return SiteLine(site.name, *_state(site, status), site.rows, heard, remarks)


def _state(site: SiteStatus, status: Status) -> tuple[str, Tone]:
    if site.agrees is None:
        return ("out of contact", "bad") if site.lost else ("no direct contact", "")
    if status.model_hash is None and site.agrees:
        return "in contact", "good"
    return ("agrees", "good") if site.agrees else ("differs", "warn")
