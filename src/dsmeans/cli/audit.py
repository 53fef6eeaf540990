"""`dsmeans audit`: show exactly what a site has released."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dsmeans.cli import options
from dsmeans.cli.node import Site
from dsmeans.cli.printing import note, plain, print_json, print_table
from dsmeans.cli.status import clock
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.clustering.cells import Cells
    from dsmeans.node.config.consortium import Charter
    from dsmeans.node.storage.audit import Release

_KINDS = {
    "RowCount": "their number",
    "Magnitudes": "counts by order of magnitude",
    "Ranges": "counts by range",
    "Centres": "by nearest centre",
}


def audit(
    site: Site,
    cells: Annotated[bool, Option("--cells", help="List every cell of every epoch.")] = False,
    epoch: Annotated[int | None, Option(metavar="N", help="List the cells of one epoch.")] = None,
    json: options.Json = False,
) -> None:
    """Show what this site has released. The node need not be running."""
    from dsmeans.node.config.folder import SiteFolder
    from dsmeans.node.storage.audit import read_releases
    from dsmeans.study.record import StudyFolder

    folder = SiteFolder(site)
    studies = [study.account(record) for study, record in StudyFolder.all_of(folder)]
    is_node = folder.state.exists() or not studies
    releases = [r for r in (read_releases(folder) if is_node else ()) if epoch in (None, r.epoch)]
    if json:
        print_json({"releases": [_as_json(release) for release in releases], "studies": studies})
        return
    for study in studies:
        _print_study(study)
    if not is_node:
        note("`dsmeans study --preview` says what such files hold.")
    elif not releases:
        print("The audit log holds no release" + ("." if epoch is None else f" for epoch {epoch}."))
    elif cells or epoch is not None:
        for release in releases:
            _print_cells(release)
    else:
        is_pooled = any(release.passes or release.pooled for release in releases)
        headers = ["epoch", "ended", "cells", "rows", "smallest cell"]
        headers += ["sites pooled", "passes", "own rows"] * is_pooled
        print_table(headers, [_summary(release)[: len(headers)] for release in releases])
        if is_pooled:
            note("In a pass this site sent only masked sums. The cells are of all sites pooled.")
        note("--cells, --epoch N and --json list the cells themselves.")


def _print_study(study: dict[str, Any]) -> None:
    state = "done" if study["done"] else "under way"
    print(plain(f"Study {study['name']}, begun {clock(study['began'])}, {state}."))
    print(plain(f"Members: {', '.join(study['members'])}"))
    print(plain(f"Table: {counted(study['rows'], 'row')} of {study['source']}"))
    print("Files made:", *study["files"], sep="\n  ", end="\n\n")


def _summary(release: "Release") -> list[object]:
    cells, own = release.cells, max((summed.n_rows for summed in release.passes), default=0)
    sizes = [f"{cells.n_rows:,.0f}", f"{cells.count.min():,.0f}" if len(cells) else "-"]
    pool = [len(release.pooled), len(release.passes), f"{own:,}"]
    return [release.epoch, clock(release.ended), len(cells), *sizes, *pool]


def _print_cells(release: "Release") -> None:
    cells = release.cells
    print(f"Epoch {release.epoch}, ended {clock(release.ended)}: {counted(len(cells), 'cell')}")
    for summed in release.passes:
        sent = f"{counted(summed.n_sums, 'masked sum')} of {counted(summed.n_rows, 'row')}"
        print(plain(f"Sent {sent} ({_KINDS[summed.kind]}); talliers: {', '.join(summed.talliers)}"))
    if release.pooled:
        print(plain(f"The cells hold the rows of {', '.join(release.pooled)}."))
    print_cells(cells, release.charter, release.strata)
    print()


def print_cells(cells: "Cells", charter: "Charter", strata: Sequence[int] = ()) -> None:
    names = [f"log({c.name})" if c.log else c.label for c in charter.model_columns()]
    headers = ["rows", *(f"{what} {name}" for name in names for what in ("mean", "variance"))]
    rows = [
        [
            f"{count:.0f}{f' (stratum {stratum})' if stratum else ''}",
            *(repr(value) for pair in zip(mean, variance, strict=True) for value in pair),
        ]
        for count, mean, variance, stratum in map(dict.values, cells_json(cells, strata))
    ]
    if rows:
        print_table(headers, rows)


def cells_json(cells: "Cells", strata: Sequence[int] = ()) -> list[dict[str, Any]]:
    fields = cells.count.tolist(), cells.mean.tolist(), cells.variance.tolist()
    return [
        {"count": round(count), "mean": mean, "variance": variance, "stratum": stratum}
        for count, mean, variance, stratum in zip(*fields, strata or [0] * len(cells), strict=True)
    ]


def _as_json(release: "Release") -> dict[str, Any]:
    return {
        "epoch": release.epoch,
        "ended": release.ended,
        "columns": [column.label for column in release.charter.model_columns()],
        "log": release.charter.log,
        "log_units": release.charter.log_units,
        "pooled": release.pooled,
        "passes": [
            {
                "name": summed.name.hex(),
                "kind": summed.kind,
                "talliers": summed.talliers,
                "rows": summed.n_rows,
                "sums": summed.n_sums,
            }
            for summed in release.passes
        ],
        "cells": cells_json(release.cells, release.strata),
    }
