"""The report of a simulation."""

from collections.abc import Iterator, Sequence

from dsmeans.node.site.state import Backing, Share
from dsmeans.protocol.site import Site
from dsmeans.protocol.sums.site import SumsSite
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
        notes=[*notes, *(f"Note: {doubt}." for doubt in result.doubts)],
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
        is_pooled=isinstance(holder, SumsSite),
    )


def _moments(history: Sequence[Epoch]) -> Iterator[Moment]:
    for epoch in history:
        if (model := epoch.model) is not None:
            sizes = dict(zip(model.ids.tolist(), model.totals.count.tolist(), strict=True))
            yield Moment(epoch.epoch, sizes, epoch.events)


def _site_lines(result: Result, holder: Site) -> list[SiteLine]:
    shares = Backing.of(holder).shares
    newest = max((share.last_epoch or 0 for share in shares.values()), default=None)
    live = {site.name: site for site in result.sites}

    def line(name: str) -> SiteLine:
        rows, last_epoch = shares.get(name, Share())
        remarks = lag_remarks(last_epoch, newest)
        shown = result.owners.get(name, name)
        if name not in live:
            return SiteLine(shown, "down", "bad", rows, "", remarks)
        ledger = live[name].ledger
        detail = f"{whole(ledger.released)} / {whole(ledger.waiting + ledger.expired)}"
        if live[name].model_hash != holder.model_hash:
            return SiteLine(shown, "differs", "warn", rows, detail, remarks)
        return SiteLine(shown, "agrees", "good", rows, detail, remarks)

    return troubled_first([line(name) for name in holder.roster])
