"""What `fit` and `predict` share: checking the outputs, writing labels, printing the result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dsmeans.cli.printing import (
    model_json,
    note,
    print_clusters,
    print_json,
    print_tally,
)
from dsmeans.cli.progress import progress
from dsmeans.errors import InputError
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.clustering.model import Model
    from dsmeans.tables.batch import Batch, Tally


def check_targets(
    labels: Path | None,
    keep: list[str] | None,
    json: bool,
    *,
    inputs: Sequence[Path],
    others: Sequence[Path | None] = (),
    chances: bool = False,
) -> None:
    from dsmeans.tables.labels import check_outputs, label_format

    if (keep or chances) and labels is None:
        raise InputError(
            f"{'--keep' if keep else '--chances'} adds columns to the labels, so it needs --labels"
        )
    if json and str(labels) == "-":
        raise InputError("--json and --labels - cannot both have standard output")
    check_outputs([labels, *others], inputs)
    if labels is not None:
        label_format(labels)


def watched(
    batches: Iterable["Batch"], description: str, n_rows: int | None = None
) -> Iterator["Batch"]:
    with progress(description, n_rows, unit="row") as advance:
        for batch in batches:
            yield batch
            advance(len(batch.rows))


def label_rows(
    batches: Iterable["Batch"], model: "Model", path: Path | None, chances: bool = False
) -> Mapping[int, int]:
    """Count the rows of each cluster, and write the labels if there is a path for them."""
    from dsmeans.tables.fitting import label_batches
    from dsmeans.tables.labels import write_labels

    if path is None:
        return label_batches(batches, model)
    with write_labels(path) as writer:
        return label_batches(batches, model, writer, chances)


def print_result(
    model: "Model",
    sizes: Mapping[int, int] | None,
    tally: "Tally",
    labels: Path | None,
    json: bool,
    **more: object,
) -> None:
    print_tally(tally)
    summary = f"{counted(model.n_clusters, 'cluster')} in {counted(tally.rows, 'row')}"
    if json:
        print_json(
            {
                "n_clusters": model.n_clusters,
                "rows": tally.rows,
                "rows_skipped": tally.skipped,
                "rows_with_gaps": tally.gapped,
                **more,
                **model_json(model, sizes),
            }
        )
    elif str(labels) == "-":
        note(summary)
    else:
        print(summary, end="\n\n")
        print_clusters(model, sizes)
