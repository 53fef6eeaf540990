"""The page of a model on its own: the report of a fit, and what a notebook shows."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.report.clusters import clusters_of
from dsmeans.report.page import render
from dsmeans.report.wording import listed
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.tables.batch import Tally
    from dsmeans.tables.features import Choice


def model_page(
    model: Model,
    cells: Cells | None = None,
    *,
    source: str = "model",
    criterion: str | None = None,
    max_clusters: int | None = None,
    sizes: Mapping[int, int] | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The report as HTML. Without the `cells` that were fitted, the map shows prototypes.

    `criterion` is what chose K: that of `FitOptions`, or "cut" if the user did.
    `max_clusters` is the limit that the search had.
    `sizes` replaces the model's own counts of rows.
    """
    clusters = clusters_of(model, cells, sizes)
    return render(
        "report.html",
        clusters=clusters,
        source=source,
        criterion=criterion,
        max_clusters=max_clusters,
        notes=notes,
    )


def table_notes(choice: "Choice", tally: "Tally") -> list[str]:
    """What a reader who did not run the command needs to know of how the table was read."""
    logged = [column.name for column in choice.columns if column.log]
    notes = [
        logged and f"On a log scale: {listed(logged)}.",
        choice.left_out and f"Columns left out: {listed(list(choice.left_out))}.",
        tally.gapped and f"Took {tally.describe_gaps()}. Each goes by the values that it has.",
        tally.skipped and f"Skipped {counted(tally.skipped, 'unusable row')}.",
    ]
    return [str(note) for note in notes if note]


def notebook_html(model: Model) -> str:
    """The page in a frame, which keeps its styles and scripts apart from the notebook's."""
    return render("notebook.html", page=model_page(model), title=repr(model))
