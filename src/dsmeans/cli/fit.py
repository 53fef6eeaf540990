"""`dsmeans fit`: find the clusters in a table."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from dsmeans.cli import options
from dsmeans.cli.labelling import check_targets, label_rows, print_result, watched
from dsmeans.cli.options import CLUSTERING, option, split_names
from dsmeans.cli.printing import note, print_alternatives, print_choice, print_logs
from dsmeans.cli.progress import announce_compilation, progress
from dsmeans.errors import InputError
from dsmeans.tables.options import ReadOptions

if TYPE_CHECKING:
    from dsmeans.clustering.columns import Column
    from dsmeans.clustering.from_cells import FitOptions
    from dsmeans.tables.batch import Tally
    from dsmeans.tables.fitting import TableFit
    from dsmeans.tables.table import Table

Scheduler = Annotated[
    str | None,
    option(
        "--scheduler",
        "Read the files on this Dask cluster, whose workers see them at the same paths.",
        CLUSTERING,
        "ADDRESS",
    ),
]


@options.with_groups(fit_options=options.fit_options, reading=options.read_options)
def fit(
    files: options.Files,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    categories: options.Categories = None,
    log: options.Log = None,
    scheduler: Scheduler = None,
    model_path: options.ModelOut = None,
    labels: options.Labels = None,
    keep: options.Keep = None,
    chances: options.Chances = False,
    report: options.Report = None,
    json: options.Json = False,
    *,
    fit_options: "FitOptions",
    reading: ReadOptions,
) -> None:
    """Find the clusters in a table, and how many there are."""
    announce_compilation()
    from dsmeans.tables.batch import Batch
    from dsmeans.tables.features import choose_columns
    from dsmeans.tables.fitting import first_batches, fit_batches
    from dsmeans.tables.rows import RowReader
    from dsmeans.tables.table import open_table

    table = open_table(files, reading)
    check_targets(
        labels, keep, json, others=[model_path, report], inputs=table.paths, chances=chances
    )
    choice = choose_columns(table, *map(split_names, (columns, ignore, log, categories)))
    reader = RowReader(table, choice.columns, [table.find(name) for name in split_names(keep)])
    if not table.named:
        note("There is no header, so the columns are named x0, x1, ...")
    print_choice(choice)

    if scheduler is None:
        found = fit_batches(watched(reader, "Reading"), choice.columns, fit_options, choice.log)
    else:
        first = Batch.concatenate(first_batches(RowReader(table, choice.columns, lenient=True)))
        choice = choice.with_logs(first.rows, fit_options.scale)
        found, reader.tally = _fit_on_cluster(scheduler, table, choice.columns, fit_options)
    model = found.model
    choice = replace(choice, columns=model.columns)
    print_logs(choice)

    if model_path is not None:
        model.save(model_path)
    sizes = None
    if found.batch is not None:
        sizes = label_rows([found.batch], model, labels, chances)
    elif labels is not None:
        sizes = label_rows(watched(reader, "Labelling", reader.tally.rows), model, labels, chances)
    if report is not None:
        from dsmeans.report.fitted import model_page, table_notes
        from dsmeans.report.page import save
        from dsmeans.report.wording import file_names

        page = model_page(
            model,
            found.cells,
            source=file_names(files),
            criterion="cut" if fit_options.n_clusters else fit_options.criterion,
            max_clusters=fit_options.max_clusters,
            sizes=sizes,
            notes=table_notes(choice, reader.tally),
        )
        save(page, report)
    print_result(model, sizes, reader.tally, labels, json, left_out=choice.left_out)
    print_alternatives(model, is_asked=fit_options.n_clusters is not None)


def _fit_on_cluster(
    address: str, table: "Table", columns: Sequence["Column"], fit_options: "FitOptions"
) -> tuple["TableFit", "Tally"]:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install dsmeans with its extra, dsmeans[dask]")
    from dsmeans.estimators.dask_files import connect, fit_files

    with connect(address) as client, progress("Reading", unit="row") as advance:
        if not client.nthreads():
            note("The cluster has no workers yet. Waiting for one.")
        return fit_files(client, table, columns, fit_options, advance)
