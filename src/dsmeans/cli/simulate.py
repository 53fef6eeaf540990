"""`dsmeans simulate`: cluster across simulated sites."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from dsmeans.cli import options
from dsmeans.cli.labelling import check_targets, label_rows
from dsmeans.cli.options import split_names
from dsmeans.cli.printing import (
    clusters_json,
    note,
    print_choice,
    print_clusters,
    print_json,
    print_table,
    print_tally,
)
from dsmeans.cli.progress import announce_compilation, progress
from dsmeans.errors import InputError
from dsmeans.protocol.paper.options import Election, Estimator, Form, PaperOptions
from dsmeans.simulation.settings import GENERATOR_FIELDS, TABLE_SITES, Partition, Settings
from dsmeans.tables.options import ReadOptions
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.simulation.result import Result
    from dsmeans.tables.batch import Batch, Tally
    from dsmeans.tables.infer.features import Choice

    _HowRead = tuple[Choice, Tally]

# With more than this share withheld, the clusters may say little about the table.
_NOTABLE_WITHHELD = 0.2


def _panel(title: str) -> Any:
    return lambda text, metavar="N", *flags: typer.Option(
        *flags, help=text, metavar=metavar, rich_help_panel=title
    )


def _choices(literal: Any) -> str:
    return "|".join(get_args(literal))


_sites, _made = _panel("Sites"), _panel("The generator, without FILE")
_net, _paper = _panel("The network"), _panel("The paper protocol")


@options.reads_tables
def simulate(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A table, its rows in time order.")
    ] = None,
    sites: Annotated[
        int | None, _sites(f"By default {Settings.sites}, or {TABLE_SITES} for a FILE.")
    ] = None,
    epochs: Annotated[
        int | None,
        _sites(f"Chunks per site. By default {Settings.epochs}; fewer for a small FILE."),
    ] = None,
    window: Annotated[int | None, _sites("The epochs that a model covers. By default all.")] = None,
    split: Annotated[
        str, _sites("even; skewed, for about three classes a site; or a column of sites.", "HOW")
    ] = Settings.split,
    chunk_spread: Annotated[
        float, _sites("Chunk sizes vary by up to this share.", "SHARE")
    ] = Settings.chunk_spread,
    protocol: Annotated[
        Literal["digest", "paper"], _sites("The default, or DS-Means as published.", "digest|paper")
    ] = "digest",
    min_rows: Annotated[int, _sites("No cell of fewer rows leaves a site.")] = Settings.min_rows,
    truth: Annotated[
        str | None, _sites("The column of true classes, to score by. -1 is noise.", "COLUMN")
    ] = None,
    groups: Annotated[int, _made("The true number of groups.")] = Settings.groups,
    dimensions: Annotated[int, _made("The columns of a row.")] = Settings.dimensions,
    rows_per_chunk: Annotated[int, _made("Rows per site and epoch.")] = Settings.rows_per_chunk,
    space: Annotated[float, _made("Means lie in a cube of this side.", "X")] = Settings.space,
    variance: Annotated[float, _made("Of each group, in each column.", "X")] = Settings.variance,
    drift: Annotated[float, _made("How far a mean moves in an epoch.", "X")] = Settings.drift,
    turnover: Annotated[
        float, _made("The chance, each epoch, that a group dies and one is born.", "P")
    ] = Settings.turnover,
    epoch_rounds: Annotated[int, _net("Rounds between chunks.")] = Settings.epoch_rounds,
    contacts: Annotated[
        int, _net("Peers called in a round: the thesis's QU.", "N", "--contacts", "--qu")
    ] = Settings.contacts,
    max_extra_rounds: Annotated[
        int, _net("The wait for agreement after the last epoch.")
    ] = Settings.max_extra_rounds,
    fail: Annotated[float, _net("The chance, each round, of going down.", "P")] = Settings.fail,
    recover: Annotated[float, _net("The chance of coming back.", "P")] = Settings.recover,
    crash: Annotated[float, _net("Sites that stop for good.", "SHARE")] = Settings.crash,
    late: Annotated[float, _net("Sites that join in a later epoch.", "SHARE")] = Settings.late,
    loss: Annotated[float, _net("The chance that a message is lost.", "P")] = Settings.loss,
    duplicate: Annotated[float, _net("The chance that it comes twice.", "P")] = Settings.duplicate,
    delay: Annotated[int, _net("A message takes up to this many rounds.")] = Settings.delay,
    partition: Annotated[
        list[str] | None,
        _net("Cut off half the sites, or SHARE, between two epochs.", "START:END[:SHARE]"),
    ] = None,
    form: Annotated[Form, _paper("Which steps run, and when.", _choices(Form))] = PaperOptions.form,
    start_k: Annotated[int, _paper("K of distributed K-Means.")] = PaperOptions.start_k,
    delta: Annotated[float, _paper("δ: less movement is no change.", "X")] = PaperOptions.delta,
    tau: Annotated[int, _paper("τ: stop after so many quiet rounds.")] = PaperOptions.tau,
    neighbours: Annotated[int, _paper("A site's fixed peers.")] = PaperOptions.neighbours,
    election: Annotated[
        Election, _paper("What draws a ticket.", _choices(Election))
    ] = PaperOptions.election,
    estimator: Annotated[
        Estimator, _paper("Of K, in step 3.", _choices(Estimator))
    ] = PaperOptions.estimator,
    barrier_rounds: Annotated[
        int, _paper("The barrier's wait for one more site.")
    ] = PaperOptions.barrier_rounds,
    one_clustering: Annotated[
        bool, _paper("All sites end on one clustering.", None, "--one-clustering")
    ] = PaperOptions.one_clustering,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    log: options.Log = None,
    max_clusters: options.MaxClusters = 256,
    criterion: options.Criterion = "valley",
    scale: options.Scale = True,
    seed: options.Seed = 0,
    labels: options.Labels = None,
    keep: options.Keep = None,
    report: options.Report = None,
    json: options.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Cluster a table, or generated rows, across simulated sites that share no row."""
    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    settings = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    settings["partitions"] = tuple(map(_parse_partition, partition or ()))
    owner = None if split in ("even", "skewed") else settings.pop("split")
    _refuse_idle_options(given, has_file=file is not None, owner=owner)
    Settings(**settings)  # bad values are refused before any long work
    if protocol == "paper":
        settings |= {field.name: given[field.name] for field in fields(PaperOptions)}

    announce_compilation()
    from dsmeans.clustering.fit import FitOptions
    from dsmeans.simulation import simulate as run

    if report is not None:
        check_targets(labels, keep, json, inputs=[file] if file else [], others=[report])
    fit = FitOptions(max_clusters=max_clusters, criterion=criterion, scale=scale, seed=seed)
    batch, data, read = _read(file, reading, given, truth, owner) if file else (None, {}, None)
    with progress("Simulating", epochs, unit="epoch") as advance:
        result = run(**data, protocol=protocol, fit=fit, progress=advance, **settings)
    if batch is not None and labels is not None:
        label_rows([batch], result.model, labels)
    if report is not None:
        _write_report(result, file, read, report)
    _note_doubts(result)
    if json:
        print_json(_as_json(result, read))
    elif str(labels) != "-":
        _print(result)


def _parse_partition(text: str) -> Partition:
    try:
        return Partition(*map(float, text.split(":")))
    except (TypeError, ValueError):
        raise InputError(
            f"--partition takes START:END[:SHARE], such as 2:5, not {text!r}"
        ) from None


def _refuse_idle_options(given: dict[str, Any], *, has_file: bool, owner: str | None) -> None:
    """An option that would change nothing is a mistake, and silence would hide it."""
    if has_file:
        idle = [name for name in GENERATOR_FIELDS if given[name] != getattr(Settings, name)]
        reason = "sets up the generator, which a FILE replaces"
    else:
        idle = [n for n in ("truth", "columns", "ignore", "log", "labels", "keep") if n in given]
        reason = "needs a FILE"
    if idle:
        raise InputError(f"--{idle[0].replace('_', '-')} {reason}")
    for field in fields(PaperOptions):
        if given["protocol"] != "paper" and given[field.name] != field.default:
            raise InputError(f"--{field.name.replace('_', '-')} needs --protocol paper")
    if owner is not None and not has_file:
        raise InputError(f"--split takes even, skewed or a column of a FILE, not {owner!r}")
    if owner is not None and "sites" in given:
        raise InputError(f"--split {owner} makes a site of each value, so leave out --sites")
    if has_file and given["split"] == "skewed" and "truth" not in given:
        raise InputError("--split skewed needs --truth, to give each site a few of its classes")


def _read(
    file: Path, reading: ReadOptions, given: dict[str, Any], truth: str | None, owner: str | None
) -> tuple["Batch", dict[str, Any], "_HowRead"]:
    """The table as a batch to label, as arguments of `simulate`, and how it was read."""
    from dsmeans.tables.infer.features import choose_columns
    from dsmeans.tables.rows import RowReader
    from dsmeans.tables.table import open_table

    table = open_table([file], reading)
    names = {n: split_names(list(given.get(n, ()))) for n in ("columns", "ignore", "log", "keep")}
    labels = Path(given["labels"]) if "labels" in given else None
    check_targets(labels, names["keep"], given["json"], inputs=table.paths)
    roles = {role: table.find(name) for role, name in (("truth", truth), ("owners", owner)) if name}
    choice = choose_columns(
        table, names["columns"], [*names["ignore"], *roles.values()], names["log"]
    )
    print_choice(choice)
    keep = list(dict.fromkeys(map(table.find, names["keep"])))
    reader = RowReader(table, choice.names, [*keep, *roles.values()])
    batch = reader.read_all()
    print_tally(reader.tally)
    data: dict[str, Any] = {
        role: batch.kept[name].filter(batch.usable) for role, name in roles.items()
    }
    data |= {"rows": batch.rows, "columns": choice.columns}
    kept = batch.kept.select(batch.kept[name] for name in keep)
    return replace(batch, kept=kept), data, (choice, reader.tally)


def _write_report(result: "Result", file: Path | None, read: "_HowRead | None", path: Path) -> None:
    from dsmeans.report.fitted import table_notes
    from dsmeans.report.page import save
    from dsmeans.report.simulated import simulation_page
    from dsmeans.report.wording import file_names

    source = f"simulation on {file_names([file]) if file else 'generated rows'}"
    notes = table_notes(*read) if read else []
    save(simulation_page(result, source=source, notes=notes, figures=_figures(result)), path)


def _note_doubts(result: "Result") -> None:
    if result.rows_withheld > _NOTABLE_WITHHELD * result.rows:
        share = result.rows_withheld / result.rows
        note(f"Hint: {share:.0%} of the rows were in groups too small to release; try fewer sites")


def _as_json(result: "Result", read: "_HowRead | None") -> dict[str, Any]:
    history = [
        {
            "epoch": epoch.epoch,
            "rounds": epoch.rounds,
            "agreed": epoch.agreed,
            "n_clusters": epoch.model.n_clusters if epoch.model else 0,
            "events": [{"kind": e.kind, "id": e.id, "others": e.others} for e in epoch.events],
        }
        for epoch in result.history
    ]
    return {
        **result.summary(),
        **({"rows_skipped": read[1].skipped, "left_out": read[0].left_out} if read else {}),
        "sites": len(result.sites),
        "columns": [column.name for column in result.model.columns],
        "clusters": clusters_json(result.model),
        "epochs": history,
    }


def _print(result: "Result") -> None:
    verdict = "all agree" if result.agreed else "they do not all agree"
    clusters, rows = counted(result.model.n_clusters, "cluster"), counted(result.rows, "row")
    print(f"{clusters} in {rows} at {counted(len(result.sites), 'site')}; {verdict}", end="\n\n")
    print_clusters(result.model)
    print()
    print_table(["measure", "value"], _figures(result), left=[0])


def _figures(result: "Result") -> list[list[str]]:
    figures = [
        ("F-score", result.f_score, ".3f"),
        ("F-score of the true means", result.true_means_f_score, ".3f"),
        ("adjusted Rand index", result.ari, ".3f"),
        ("within-cluster sum of squares", result.wcss, ",.6g"),
        ("rounds per epoch", result.rounds_per_epoch, ",.1f"),
        ("bytes sent per site and epoch", result.bytes_per_site_epoch, ",.0f"),
        ("distance calls", result.distance_calls, ","),
        ("rows in the smallest cell sent", result.smallest_cell_sent, ","),
        ("rows withheld", result.rows_withheld, ","),
    ]
    return [[name, format(value, spec)] for name, value, spec in figures if value is not None]
