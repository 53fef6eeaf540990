"""The report of a simulation."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dsmeans.clustering.model.events import Event
from dsmeans.clustering.model.lineage import renames
from dsmeans.protocol.site import Site
from dsmeans.report.changes import changes_of
from dsmeans.report.clusters import clusters_of
from dsmeans.report.history_chart import Moment
from dsmeans.report.page import render
from dsmeans.report.sites import SiteLine, lag_remarks, troubled_first
from dsmeans.report.wording import whole
from dsmeans.simulation.result import Epoch, Result


def simulation_page(
    result: Result,
    *,
    source: str = "simulation",
    notes: Sequence[str] = (),
    figures: Sequence[Sequence[str]] = (),
) -> str:
    """The report as HTML. `figures` are pairs of a name and a value, to show at the end."""
    holder = next(site for site in result.sites if site.model is result.model)
    return render(
        "simulation.html",
        source=source,
        notes=notes,
        figures=figures,
        clusters=clusters_of(result.model, holder.window_cells()),
        criterion=holder.terms.fit.criterion if holder.contributions() else None,
        max_clusters=holder.terms.fit.max_clusters,
        changes=changes_of(list(_moments(result.history))),
        agreed=result.agreed,
        sites=_site_lines(result, holder),
        n_live=len(result.sites),
        n_holders=sum(site.model_hash == holder.model_hash for site in result.sites),
        received=result.rows,
        withheld=result.rows_withheld,
        entity="entity" if holder.terms.by_entity else None,
        min_rows=holder.terms.min_rows,
    )


def _moments(history: Sequence[Epoch]) -> Iterator[Moment]:
    earlier = None
    for epoch in history:
        if (model := epoch.model) is not None:
            sizes = dict(zip(model.ids.tolist(), model.totals.count.tolist(), strict=True))
            born = [Event("born", id_) for id_ in sizes]
            events = born if earlier is None else [*renames(earlier, model), *model.events]
            yield Moment(epoch.epoch, sizes, events)
            earlier = model


def _site_lines(result: Result, holder: Site) -> list[SiteLine]:
    rows: Counter[str] = Counter()
    latest: dict[str, int] = {}
    for name, epoch, count in sorted(holder.contributions()):
        if count:
            rows[name] += count
            latest[name] = epoch
    live = {site.name: site for site in result.sites}

    def line(name: str) -> SiteLine:
        remarks = lag_remarks(latest.get(name), max(latest.values(), default=None))
        shown = result.owners.get(name, name)
        if name not in live:
            return SiteLine(shown, "down", "bad", rows[name], "", remarks)
        ledger = live[name].ledger
        detail = f"{whole(ledger.released)} / {whole(ledger.waiting + ledger.expired)}"
        if live[name].model_hash != holder.model_hash:
            return SiteLine(shown, "differs", "warn", rows[name], detail, remarks)
        return SiteLine(shown, "agrees", "good", rows[name], detail, remarks)

    return troubled_first([line(name) for name in holder.roster])
