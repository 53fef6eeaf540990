"""`dsmeans audit`: show exactly what a site has released."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dsmeans.cli import options
from dsmeans.cli.node import Site
from dsmeans.cli.printing import note, print_json, print_table
from dsmeans.cli.status import clock
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.node.storage.audit import Release


def audit(
    site: Site,
    cells: Annotated[bool, Option("--cells", help="List every cell of every epoch.")] = False,
    epoch: Annotated[int | None, Option(metavar="N", help="List the cells of one epoch.")] = None,
    json: options.Json = False,
) -> None:
    """Show the cells that this site has released. The node need not be running."""
    from dsmeans.node.config.folder import SiteFolder
    from dsmeans.node.storage.audit import read_releases

    releases = [r for r in read_releases(SiteFolder(site)) if epoch in (None, r.epoch)]
    if json:
        print_json({"releases": [_as_json(release) for release in releases]})
    elif not releases:
        print("The audit log holds no release" + ("." if epoch is None else f" for epoch {epoch}."))
    elif cells or epoch is not None:
        for release in releases:
            _print_cells(release)
    else:
        headers = ["epoch", "ended", "cells", "rows", "smallest cell"]
        print_table(headers, [_summary(release) for release in releases])
        note("--cells, --epoch N and --json list the cells themselves.")


def _summary(release: "Release") -> list[object]:
    cells = release.cells
    sizes = [f"{size:,.0f}" for size in (cells.n_rows, cells.count.min())]
    return [release.epoch, clock(release.ended), len(cells), *sizes]


def _print_cells(release: "Release") -> None:
    charter, cells = release.charter, release.cells
    names = [f"log({name})" if name in charter.log else name for name in charter.columns]
    headers = ["rows", *(f"{what} {name}" for name in names for what in ("mean", "variance"))]
    rows = [
        [
            f"{count:.0f}{' (marked)' if marked else ''}",
            *(repr(value) for pair in zip(mean, variance, strict=True) for value in pair),
        ]
        for count, mean, variance, marked in release.listed()
    ]
    print(f"Epoch {release.epoch}, ended {clock(release.ended)}: {counted(len(cells), 'cell')}")
    print_table(headers, rows)
    print()


def _as_json(release: "Release") -> dict[str, Any]:
    keys = ("count", "mean", "variance", "marked")
    return {
        "epoch": release.epoch,
        "ended": release.ended,
        "columns": release.charter.columns,
        "log": release.charter.log,
        "cells": [dict(zip(keys, cell, strict=True)) for cell in release.listed()],
    }
