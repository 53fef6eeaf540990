"""`dsmeans init`: write a consortium's file."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dsmeans.cli import options
from dsmeans.cli.options import split_names
from dsmeans.cli.printing import note, plain, print_choice, print_json, print_logs
from dsmeans.errors import InputError
from dsmeans.tables.options import ReadOptions

if TYPE_CHECKING:
    from dsmeans.clustering.fit import FitOptions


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
    epoch_seconds: Annotated[
        float | None,
        Option(metavar="SECONDS", help="How often rows are summarized: 10; for flows, 4 h."),
    ] = None,
    window: Annotated[
        int | None,
        Option(metavar="N", help="Epochs that the model describes: 60; for flows, 6."),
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

    from dsmeans.node.config.consortium import Charter, write_consortium
    from dsmeans.tables.fitting import first_batches
    from dsmeans.tables.infer.features import choose_columns
    from dsmeans.tables.rows import Batch, RowReader
    from dsmeans.tables.table import open_table

    if out.exists():
        raise InputError(f"{out} exists already; edit it, or choose another name with --out")
    if flows == (sample is not None) or (
        flows and (columns or ignore or log or categories or entity)
    ):
        raise InputError("name a sample table, or else pass --flows, which sets the columns itself")
    if sample is None:
        from dsmeans.botnet.live import CHARTER

        charter = CHARTER
    else:
        table = open_table([sample], reading)
        left_out = [*split_names(ignore), *filter(None, [entity])]
        choice = choose_columns(
            table, split_names(columns), left_out, split_names(log), split_names(categories)
        )
        print_choice(choice)
        batches = first_batches(RowReader(table, choice.columns, lenient=True))
        choice = choice.with_logs(Batch.concatenate(batches).rows, fit.scale)
        print_logs(choice)
        charter = Charter.of(
            choice.columns,
            entity=table.find(entity) if entity else None,
        )
    charter = msgspec.structs.replace(
        charter,
        epoch_seconds=charter.epoch_seconds if epoch_seconds is None else epoch_seconds,
        window=charter.window if window is None else window,
        min_rows=min_rows,
        protocol=protocol,
        **asdict(fit),
    )
    write_consortium(out, charter)
    if json:
        print_json(msgspec.to_builtins(charter))
    else:
        span = f"{charter.window} epochs of {charter.epoch_seconds:g} s"
        print(plain(f"Wrote {out}: a window of {span}."))
    note(f"Next, at each site: dsmeans join {out} NAME --address HOST:PORT")
