"""The report of a simulation."""

from collections import Counter
from collections.abc import Sequence

from dsmeans.protocol.release.outbox import Ledger
from dsmeans.protocol.site import Site
from dsmeans.report.changes import Moment, changes_of
from dsmeans.report.clusters import clusters_of
from dsmeans.report.page import render
from dsmeans.report.sites import SiteLine, lag_remarks, troubled_first
from dsmeans.report.wording import whole
from dsmeans.simulation.result import Epoch, Result


def simulation_page(
    result: Result, *, source: str = "simulation", figures: Sequence[Sequence[str]] = ()
) -> str:
    """The report as HTML. `figures` are pairs of a name and a value, to show at the end."""
    holder = next(site for site in result.sites if site.model is result.model)
    ledgers = [site.ledger for site in result.sites]
    return render(
        "simulation.html",
        source=source,
        notes=(),
        figures=figures,
        clusters=clusters_of(result.model, holder.window_cells()),
        criterion=holder.terms.fit.criterion if holder.contributions() else None,
        changes=changes_of([_moment(epoch) for epoch in result.history]),
        agreed=result.agreed,
        sites=_site_lines(result, holder),
        n_live=len(result.sites),
        n_holders=sum(site.model_hash == holder.model_hash for site in result.sites),
        ledger=Ledger(*map(sum, zip(*ledgers, strict=True))),
        min_rows=holder.terms.min_rows,
    )


def _moment(epoch: Epoch) -> Moment:
    return Moment(f"epoch {epoch.epoch}", epoch.epoch, _sizes(epoch), epoch.events)


def _sizes(epoch: Epoch) -> dict[int, float]:
    model = epoch.model
    return dict(zip(model.ids.tolist(), model.totals.count.tolist(), strict=True)) if model else {}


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
