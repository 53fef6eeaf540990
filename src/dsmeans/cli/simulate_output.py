"""What `dsmeans simulate` prints and writes."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsmeans.cli.printing import model_json, note, print_clusters, print_table
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.simulation.result import Result
    from dsmeans.tables.batch import Tally
    from dsmeans.tables.features import Choice

    HowRead = tuple[Choice, Tally]

# With less of the rows than this behind it, the model may say little about the table.
_NOTABLE_COVERAGE = 0.8
# Hints beyond these, which can be one for each site, are only in the JSON.
_DOUBTS_SHOWN = 5


def write_report(result: "Result", file: Path | None, read: "HowRead | None", path: Path) -> None:
    from dsmeans.report.fitted import table_notes
    from dsmeans.report.page import save
    from dsmeans.report.simulated import simulation_page
    from dsmeans.report.wording import file_names

    source = f"simulation on {file_names([file]) if file else 'generated rows'}"
    notes = [*(table_notes(*read) if read else ()), *(f"{line}." for line in _on_window(result))]
    save(simulation_page(result, source=source, notes=notes, figures=_figures(result)), path)


def note_doubts(result: "Result") -> None:
    for line in [*_on_window(result), *(f"Hint: {d}" for d in result.doubts[:_DOUBTS_SHOWN])]:
        note(line)


def _on_window(result: "Result") -> Iterator[str]:
    """Which rows the model does not describe."""
    if result.timeline:
        yield f"Time: {result.timeline.describe()}"
    if result.coverage < _NOTABLE_COVERAGE:
        yield f"Hint: only {result.coverage:.0%} of the window's rows are behind the model"
    if (last := result.history[-1]).kept_ids:
        age = f"; the model is {counted(last.model_age, 'epoch')} old" if last.model_age else ""
        kept = counted(len(last.kept_ids), "cluster")
        yield f"Hint: {kept} kept from earlier, as the last window has too few rows{age}"


def as_json(result: "Result", read: "HowRead | None") -> dict[str, Any]:
    timeline = result.timeline
    history = [
        {
            "epoch": epoch.epoch,
            **({"start": timeline.time_of(epoch.epoch)} if timeline else {}),
            "rounds": epoch.rounds,
            "agreed": epoch.agreed,
            "n_clusters": epoch.model.n_clusters if epoch.model else 0,
            "events": [{"kind": e.kind, "id": e.id, "others": e.others} for e in epoch.events],
            "kept_ids": epoch.kept_ids,
            "model_age_epochs": epoch.model_age,
        }
        for epoch in result.history
    ]
    return {
        **result.summary(),
        **({"rows_skipped": read[1].skipped, "left_out": read[0].left_out} if read else {}),
        "rows_too_old": timeline.n_too_old if timeline else 0,
        "rows_from_future": timeline.n_from_future if timeline else 0,
        "sites": len(result.sites),
        "contributors": [result.owners.get(site, site) for site in result.contributors],
        "doubts": result.doubts,
        **model_json(result.model),
        "epochs": history,
    }


def print_result(result: "Result") -> None:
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
        ("clusters in the pooled rows", result.pooled_n_clusters, ","),
        ("adjusted Rand index to their fit", result.ari_to_pooled, ".3f"),
        ("sites with rows in the model", len(result.contributors) or None, ","),
        ("share of the rows behind it", result.coverage, ".1%"),
        ("within-cluster sum of squares", result.wcss, ",.6g"),
        ("rounds per epoch", result.rounds_per_epoch, ",.1f"),
        ("bytes sent per site and epoch", result.bytes_per_site_epoch, ",.0f"),
        ("the same for the busiest site", result.busiest_site_bytes_per_epoch, ",.0f"),
        ("distance calls", result.distance_calls, ","),
        ("rows in the smallest cell sent", result.smallest_cell_sent, ","),
        ("rows withheld", result.rows_withheld, ","),
    ]
    return [[name, format(value, spec)] for name, value, spec in figures if value is not None]
