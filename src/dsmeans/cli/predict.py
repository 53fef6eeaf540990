"""`dsmeans predict`: label a table with a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from dsmeans.cli import options
from dsmeans.cli.labelling import check_targets, label_rows, print_result, watched
from dsmeans.cli.options import split_names
from dsmeans.cli.progress import announce_compilation
from dsmeans.tables.options import ReadOptions

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model saved by `dsmeans fit --model`.")
]


@options.reads_tables
def predict(
    model_path: ModelFile,
    files: options.Files,
    n_clusters: options.Clusters = None,
    labels: options.Labels = None,
    keep: options.Keep = None,
    chances: options.Chances = False,
    json: options.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Give each row of a table its cluster and outlier score, from a saved model."""
    announce_compilation()
    from dsmeans.clustering.model import Model
    from dsmeans.tables.features import match_columns
    from dsmeans.tables.rows import RowReader
    from dsmeans.tables.table import open_table

    model = Model.load(model_path)
    model = model if n_clusters is None else model.recut(n_clusters)
    table = open_table(files, reading)
    check_targets(labels, keep, json, inputs=[model_path, *table.paths], chances=chances)
    kept = [table.find(name) for name in split_names(keep)]
    reader = RowReader(table, match_columns(table, model.columns), kept)
    sizes = label_rows(watched(reader, "Labelling"), model, labels, chances)
    print_result(model, sizes, reader.tally, labels, json)
