"""`dsmeans simulate`: cluster across simulated sites."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from dsmeans.cli import options, simulate_options
from dsmeans.cli.labelling import check_targets, label_rows
from dsmeans.cli.options import option, split_names
from dsmeans.cli.printing import (
    note_unused_time,
    print_alternatives,
    print_choice,
    print_json,
    print_logs,
    print_tally,
)
from dsmeans.cli.progress import announce_compilation, progress
from dsmeans.cli.simulate_options import SITES
from dsmeans.cli.simulate_output import as_json, note_doubts, print_result, write_report
from dsmeans.errors import InputError
from dsmeans.simulation.settings import Settings
from dsmeans.tables.options import ReadOptions

if TYPE_CHECKING:
    from dsmeans.cli.simulate_output import HowRead
    from dsmeans.clustering.from_cells import FitOptions
    from dsmeans.tables.batch import Batch
    from dsmeans.tables.table import Table


class _Use(NamedTuple):
    """How a FILE's columns are used."""

    truth: Annotated[
        str | None,
        option("--truth", "The column of true classes, to score by. -1 is noise.", SITES, "COLUMN"),
    ] = None
    columns: options.Columns = None
    ignore: options.Ignore = None
    categories: options.Categories = None
    log: options.Log = None
    time: options.Time = None
    time_format: options.TimeFormat = None
    keep: options.Keep = None


@options.with_groups(
    consortium=simulate_options.consortium,
    use=_Use,
    generator=simulate_options.generator,
    network=simulate_options.network,
    paper=simulate_options.paper,
    fit=options.fit_options,
    reading=options.read_options,
)
def simulate(
    *,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A table, in time order or with --time.")
    ] = None,
    consortium: dict[str, Any],
    protocol: Annotated[
        options.ProtocolName,
        option("--protocol", options.PROTOCOL_HELP, SITES, "sums|digest|paper"),
    ] = "sums",
    generator: dict[str, Any],
    network: dict[str, Any],
    paper: dict[str, Any],
    use: _Use,
    fit: "FitOptions",
    model_path: options.ModelOut = None,
    labels: options.Labels = None,
    chances: options.Chances = False,
    report: options.Report = None,
    json: options.Json = False,
    reading: ReadOptions,
) -> None:
    """Cluster a table, or generated rows, across simulated sites that share no row."""
    owner = None if consortium["split"] in ("even", "skewed") else consortium.pop("split")
    if file is None:
        _refuse({**use._asdict(), "labels": labels}, "needs a FILE")
    else:
        _refuse(generator, "sets up the generator, which a FILE replaces")
    if protocol != "paper":
        _refuse(paper, "needs --protocol paper")
    _check_split(consortium, owner, file, use)
    settings = {**consortium, **generator, **network, "seed": fit.seed}
    of_time = (
        {"epoch_seconds", "window"}
        if isinstance(settings.get("window"), str)
        else {"epoch_seconds"}
    )
    # Bad values are refused before any long work.
    Settings(**{name: value for name, value in settings.items() if name not in of_time})
    if use.time is None:
        _refuse({"time_format": use.time_format}, "needs --time")

    announce_compilation()
    from dsmeans.simulation import simulate as run
    from dsmeans.tables.table import open_table

    table = open_table([file], reading) if file else None
    inputs = table.paths if table else []
    check_targets(
        labels, use.keep, json, inputs=inputs, others=[model_path, report], chances=chances
    )
    batch, data, read = _read(table, use, owner, fit.scale) if table else (None, {}, None)
    with progress("Simulating", consortium.get("epochs"), unit="epoch") as advance:
        result = run(**data, protocol=protocol, fit=fit, progress=advance, **settings, **paper)
    if model_path is not None:
        result.model.save(model_path)
    if batch is not None and labels is not None:
        label_rows([batch], result.model, labels, chances)
    if report is not None:
        write_report(result, file, read, report)
    note_doubts(result)
    if json:
        print_json(as_json(result, read))
    elif str(labels) != "-":
        print_result(result)
    print_alternatives(result.model, is_asked=fit.n_clusters is not None)


def _refuse(given: dict[str, Any], reason: str) -> None:
    """An option that would change nothing is a mistake, and silence would hide it."""
    for name, value in given.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def _check_split(given: dict[str, Any], owner: str | None, file: Path | None, use: _Use) -> None:
    if owner is not None and file is None:
        raise InputError(f"--split takes even, skewed or a column of a FILE, not {owner!r}")
    if owner is not None and "sites" in given:
        raise InputError(f"--split {owner} makes a site of each value, so leave out --sites")
    if file is not None and given.get("split") == "skewed" and use.truth is None:
        raise InputError("--split skewed needs --truth, to give each site a few of its classes")


def _read(
    table: "Table", use: _Use, owner: str | None, scale: bool
) -> tuple["Batch", dict[str, Any], "HowRead"]:
    """The table as a batch to label, as arguments of `simulate`, and how it was read."""
    from dsmeans.tables.features import choose_columns
    from dsmeans.tables.rows import RowReader, check_skipped
    from dsmeans.tables.times import dated

    named = {"truth": use.truth, "owners": owner, "time": use.time}
    roles = {role: table.find(name) for role, name in named.items() if name}
    left_out = [*split_names(use.ignore), *roles.values()]
    choice = choose_columns(
        table, split_names(use.columns), left_out, split_names(use.log), split_names(use.categories)
    )
    print_choice(choice)
    if use.time is None:
        note_unused_time(choice, "the order of the rows was taken for time")
    keep = list(dict.fromkeys(map(table.find, split_names(use.keep))))
    reader = RowReader(table, choice.columns, [*keep, *roles.values()])
    batch = reader.read_all()
    if use.time:
        batch, times = dated(batch, roles["time"], use.time_format, reader.tally)
        check_skipped(reader.tally, table.options.max_skipped)
    choice = choice.with_logs(batch.rows, scale)
    print_logs(choice)
    print_tally(reader.tally)
    data: dict[str, Any] = {
        role: batch.kept[name].filter(batch.usable) for role, name in roles.items()
    }
    data |= {"rows": batch.rows, "columns": choice.columns}
    if use.time:
        data["time"] = times
    kept = batch.kept.select(batch.kept[name] for name in keep)
    return replace(batch, kept=kept), data, (choice, reader.tally)
