"""`dsmeans study`: one fixed table at each site, and one frozen model for all."""

import shlex
import textwrap
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from dsmeans.cli import options
from dsmeans.cli.audit import cells_json, print_cells
from dsmeans.cli.labelling import check_targets, label_rows, print_result, watched
from dsmeans.cli.node import Site
from dsmeans.cli.options import split_names
from dsmeans.cli.printing import note, plain, print_json, print_tally
from dsmeans.cli.progress import announce_compilation
from dsmeans.errors import InputError
from dsmeans.tables.options import ReadOptions
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.study.ending import Ending
    from dsmeans.study.site import StudySite

# The exit status of a run that would have had to wait.
NOT_DONE = 3
_PAGE_WIDTH = 96


@options.reads_tables
def study(
    site: Site,
    files: options.Files,
    exchange: Annotated[
        Path | None,
        Option(metavar="DIR", help="Trade files through this shared folder, and use no network."),
    ] = None,
    no_wait: Annotated[
        bool,
        Option("--no-wait", help="Do what can be done now. Exit with 3 if others are awaited."),
    ] = False,
    preview: Annotated[
        bool, Option("--preview", help="Say what would leave this site, and send nothing.")
    ] = False,
    without: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Go on without this member. All others must say so too."),
    ] = None,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Begin another study, which later runs go on with."),
    ] = None,
    model_path: options.ModelOut = None,
    labels: options.Labels = None,
    keep: options.Keep = None,
    chances: options.Chances = False,
    report: options.Report = None,
    json: options.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Cluster one table at each site together. Every site ends with the same model."""
    announce_compilation()
    from dsmeans.node.config.folder import SiteFolder
    from dsmeans.node.storage.lock import lock_folder
    from dsmeans.report.wording import file_names
    from dsmeans.study.ending import Ending
    from dsmeans.study.site import Membership, StudySite
    from dsmeans.study.visit import Visit, carrier_for
    from dsmeans.tables.features import match_columns
    from dsmeans.tables.rows import RowReader
    from dsmeans.tables.table import open_table

    membership = Membership.of(SiteFolder(site))
    table, charter = open_table(files, reading), membership.consortium
    check_targets(
        labels, keep, json, others=[model_path, report], inputs=table.paths, chances=chances
    )
    names, source = match_columns(table, charter.model_columns()), file_names(files)
    reader = RowReader(table, names, [table.find(charter.entity)] if charter.entity else [])
    to_label = RowReader(table, names, [table.find(kept) for kept in split_names(keep)])
    own = membership.table(watched(reader, "Reading"))
    if own.n_nameless:
        note(f"Left out {counted(own.n_nameless, 'row')} with no entity or no value")

    if preview:
        print_tally(reader.tally)
        _print_preview(StudySite(membership, name, own, source), json)
        return
    if not membership.roster.peers:
        raise InputError("the roster lists only this site; run this once all members have joined")
    with lock_folder(membership.folder):
        own_site = StudySite(membership, name, own, source)
        is_first_run = not own_site.own_files
        _note_earlier_studies(own_site)
        with closing(carrier_for(own_site, membership, exchange)) as carrier:
            visit = Visit(own_site, carrier, note)
            visit.run(set(without or ()), wait=not no_wait)
            if own_site.result is None:
                if is_first_run:
                    print_tally(reader.tally)
                _print_standing(own_site, json)
                raise typer.Exit(NOT_DONE)
            try:
                ending = Ending.of(own_site)
                if model_path is not None:
                    ending.model.save(model_path)
                batches = watched(to_label, "Labelling", own.n_rows)
                sizes = label_rows(batches, ending.model, labels, chances)
                if report is not None:
                    _save_report(own_site, ending, sizes, report)
                for line in ending.lines():
                    note(line)
                note(f"It is kept in {shlex.quote(str(own_site.folder.model))}.")
                print_result(ending.model, sizes, to_label.tally, labels, json, **ending.facts())
            except InputError:
                visit.stay(wait=not no_wait)
                raise
            visit.stay(wait=not no_wait)


def _note_earlier_studies(site: "StudySite") -> None:
    if site.earlier_studies and not site.own_files and site.plan.charter.protocol == "sums":
        note(
            f"This table was also in the study {site.earlier_studies[-1]!r}. Each study has noise "
            "of its own, so two tell a little more about its rows than one."
        )


def _print_standing(site: "StudySite", json: bool) -> None:
    standing = site.course.standing()
    if json:
        print_json(
            {
                "study": site.plan.name,
                "done": False,
                "waiting_for": [site.name] if standing.unagreed else standing.awaited,
                "left_out": list(standing.absent),
                "pass": standing.number,
                "passes_expected": standing.n_expected,
            }
        )
    elif not standing.unagreed:
        note("Run this again after they have, or without --no-wait to have it go on by itself.")


def _print_preview(site: "StudySite", json: bool) -> None:
    from dsmeans.study.preview import preview

    charter, sections = site.plan.charter, preview(site)
    cells = site.table.released[0] if charter.protocol == "digest" else None
    _note_earlier_studies(site)
    if json:
        listed = None if cells is None else cells_json(cells)
        print_json({"study": site.plan.name, "preview": dict(sections), "cells": listed})
        return
    for heading, paragraphs in sections:
        print(heading)
        for paragraph in paragraphs:
            lines = textwrap.wrap(
                plain(paragraph), _PAGE_WIDTH, break_long_words=False, break_on_hyphens=False
            )
            print(textwrap.indent("\n".join(lines), "  "), end="\n\n")
    if cells is not None:
        print_cells(cells, charter)
    note("This was a preview. Nothing was sent.")


def _save_report(site: "StudySite", ending: "Ending", sizes: Mapping[int, int], path: Path) -> None:
    from dsmeans.report.fitted import model_page
    from dsmeans.report.page import save

    fit = site.plan.charter.fit_options()
    own = ", ".join(f"{size:,} in cluster {id_}" for id_, size in sorted(sizes.items()))
    page = model_page(
        ending.model,
        ending.cells,
        source=f"the study {site.plan.name}, at {site.name}",
        criterion="cut" if fit.n_clusters else fit.criterion,
        max_clusters=fit.max_clusters,
        notes=[*ending.lines(), f"Sizes are estimates for all sites. Of this site's rows: {own}."],
    )
    save(page, path)
