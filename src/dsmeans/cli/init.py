"""`dsmeans init`: write a consortium's file."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dsmeans.cli import options
from dsmeans.cli.options import split_names
from dsmeans.cli.printing import note, note_unused_time, plain, print_choice, print_json, print_logs
from dsmeans.durations import cut_window, spelled, to_duration
from dsmeans.errors import InputError
from dsmeans.tables.options import ReadOptions
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.clustering.from_cells import FitOptions
    from dsmeans.tables.table import Table


@options.with_groups(fit=options.fit_options, reading=options.read_options)
def init(
    sample: Annotated[
        Path | None,
        Argument(metavar="SAMPLE", help="A table with the columns. No row of it is copied."),
    ] = None,
    flows: Annotated[
        bool, Option("--flows", help="In place of a sample: the terms for `dsmeans botnet --node`.")
    ] = False,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path(
        "consortium.toml"
    ),
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    categories: options.Categories = None,
    log: options.Log = None,
    entity: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Make --min-rows count its distinct values (host, patient)."),
    ] = None,
    time: options.Time = None,
    time_format: options.TimeFormat = None,
    epoch_seconds: Annotated[
        float | None,
        Option(metavar="SECONDS", help="How often rows are summarized: 10; for flows, 4 h."),
    ] = None,
    window: Annotated[
        str | None,
        Option(metavar="N", help="Epochs that the model describes: 60; for flows, 6. Or 12h, 7d."),
    ] = None,
    min_rows: Annotated[
        int,
        Option(metavar="N", help="No cell has fewer rows. It also sets the noise; 1 means none."),
    ] = 5,
    protocol: Annotated[
        options.ProtocolName, Option(metavar="sums|digest|paper", help=options.PROTOCOL_HELP)
    ] = "sums",
    json: options.Json = False,
    *,
    fit: "FitOptions",
    reading: ReadOptions,
) -> None:
    """Start a consortium: write the file that all its sites share."""
    import msgspec

    from dsmeans.node.config.consortium import MAX_WINDOW, Charter, write_consortium
    from dsmeans.tables.batch import Batch
    from dsmeans.tables.features import choose_columns
    from dsmeans.tables.fitting import first_batches
    from dsmeans.tables.rows import RowReader
    from dsmeans.tables.table import open_table

    if out.exists():
        raise InputError(f"{out} exists already; edit it, or choose another name with --out")
    if flows == (sample is not None) or (
        flows and (columns or ignore or log or categories or entity or time)
    ):
        raise InputError("name a sample table, or else pass --flows, which sets the columns itself")
    if sample is None:
        from dsmeans.botnet.live import CHARTER

        charter = CHARTER
    else:
        table = open_table([sample], reading)
        left_out = [*split_names(ignore), *filter(None, [entity, time])]
        choice = choose_columns(
            table, split_names(columns), left_out, split_names(log), split_names(categories)
        )
        print_choice(choice)
        if time is None:
            note_unused_time(choice, "a row will count as of when it reaches its node")
        else:
            time = table.find(time)
            _check_times(table, time, time_format)
        batches = first_batches(RowReader(table, choice.columns, lenient=True))
        choice = choice.with_logs(Batch.concatenate(batches).rows, fit.scale)
        print_logs(choice)
        charter = Charter.of(
            choice.columns,
            entity=table.find(entity) if entity else None,
        )
    n_epochs = options.window_of(window)
    if isinstance(n_epochs, str):
        if flows and epoch_seconds is None:
            epoch_seconds = charter.epoch_seconds
        epoch_seconds, n_epochs = cut_window(to_duration(n_epochs), epoch_seconds)
        if n_epochs > MAX_WINDOW:
            raise InputError(f"a window has at most {MAX_WINDOW:,} epochs; make them longer")
    charter = msgspec.structs.replace(
        charter,
        epoch_seconds=charter.epoch_seconds if epoch_seconds is None else epoch_seconds,
        window=charter.window if n_epochs is None else n_epochs,
        time=time,
        time_format=time_format,
        min_rows=min_rows,
        protocol=protocol,
        **asdict(fit),
    )
    write_consortium(out, charter)
    if json:
        print_json(msgspec.to_builtins(charter))
    else:
        span = f"{counted(charter.window, 'epoch')} of {spelled(charter.epoch_seconds)}"
        print(plain(f"Wrote {out}: a window of {span}."))
    note(f"Next, at each site: dsmeans join {shlex.quote(str(out))} NAME")
    note("At least one site adds --address HOST:PORT, except in a study through a shared folder.")


def _check_times(table: "Table", column: str, pattern: str | None) -> None:
    import numpy as np

    from dsmeans.tables.times import column_times

    cells = table.sample[column]
    if np.isnan(column_times(cells, pattern)).all():
        raise InputError(
            f"column {column!r} holds no times, only such as {str(cells[0])[:40]!r};"
            " --time-format says how they are written"
        )
