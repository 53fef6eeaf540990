"""How commands print: results to stdout, remarks to stderr, and users' text always as text."""

import json
import math
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dsmeans.words import counted, first_few

if TYPE_CHECKING:
    from dsmeans.clustering.columns import Column
    from dsmeans.clustering.model.model import Cluster, Model
    from dsmeans.tables.batch import Tally
    from dsmeans.tables.features import Choice

# Up to this many columns, a centre is easier to read whole than by what sets it apart.
_MOST_CENTER_COLUMNS = 8
_MOST_TRAITS = 3
# `--json` lists them all.
_MOST_NAMES = 50
_MOST_ALTERNATIVES = 4
_GAP = "  "


def plain(text: object) -> str:
    """Text in which control characters are spelled out, so that a terminal cannot obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False, default=lambda array: array.tolist()))


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[object]], left: Collection[int] = ()
) -> None:
    """Print aligned columns, flush right but for those in `left`. Nothing is cut or wrapped."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [c + pads[i] if i in left else pads[i] + c for i, c in enumerate(line)]
        print(_GAP.join(cells).rstrip())


def print_clusters(model: "Model", sizes: Mapping[int, int] | None = None) -> None:
    """One line for each cluster. `sizes` replaces the model's own counts."""
    clusters = list(model.clusters.values())
    counts = [_size(cluster, sizes) for cluster in clusters]
    rows = [
        [cluster.id, f"{count:,}", _share(count, sum(counts))]
        for cluster, count in zip(clusters, counts, strict=True)
    ]
    headers = ["cluster", "rows", "share"]
    names = [column.label for column in model.columns]
    width = sum(max(len(name), 8) + len(_GAP) for name in (*headers, *names))
    if len(names) <= 3 or (len(names) <= _MOST_CENTER_COLUMNS and width <= _terminal_width()):
        centers = [list(map(_center, model.columns, c.center, c.spread)) for c in clusters]
        print_table(headers + names, [a + b for a, b in zip(rows, centers, strict=True)])
    else:
        rows = [[*row, _traits(c, model.columns)] for row, c in zip(rows, clusters, strict=True)]
        print_table([*headers, "what sets it apart"], rows, left=[3])


def model_json(model: "Model", sizes: Mapping[int, int] | None = None) -> dict[str, Any]:
    return {
        "columns": [column.label for column in model.columns],
        "log": [column.name for column in model.columns if column.log],
        "alternatives": [{"n_clusters": k, "chance": p} for k, p in model.alternatives],
        "clusters": clusters_json(model, sizes),
    }


def clusters_json(model: "Model", sizes: Mapping[int, int] | None = None) -> list[dict[str, Any]]:
    return [
        {
            "id": int(cluster.id),
            "size": _size(cluster, sizes),
            "center": [float(value) for value in cluster.center],
            "spread": [float(value) for value in cluster.spread],
            "traits": [
                {"column": t.column, "deviation": t.deviation}
                | ({} if t.level is None else {"level": t.level})
                for t in cluster.traits
            ],
        }
        for cluster in model.clusters.values()
    ]


def print_choice(choice: "Choice") -> None:
    levels = Counter(column.name for column in choice.columns if column.level is not None)
    kinds = {column.name: " (log)" for column in choice.columns if column.log}
    kinds |= {name: f" ({counted(n, 'level')})" for name, n in levels.items()}
    used = [name + kinds.get(name, "") for name in choice.names]
    note(f"Using {counted(len(used), 'column')}: {first_few(used, _MOST_NAMES)}")
    for reason in dict.fromkeys(choice.left_out.values()):
        names = [name for name, why in choice.left_out.items() if why == reason]
        note(f"Left out ({reason}): {first_few(names, _MOST_NAMES)}")
    for hint in choice.hints:
        note(f"Hint: {hint}")


def note_unused_time(choice: "Choice", instead: str) -> None:
    """For a run without --time."""
    if name := next((n for n, why in choice.left_out.items() if why == "timestamp"), None):
        note(f"Hint: {instead}; to count rows by their own time, add --time {shlex.quote(name)}")


def print_logs(choice: "Choice") -> None:
    """Say what "auto" has made of the columns."""
    if choice.log == "auto" and (logged := [c.name for c in choice.columns if c.log]):
        note(f"On a log scale, as they are skewed: {first_few(logged, _MOST_NAMES)} (see --log)")


def print_alternatives(model: "Model", is_asked: bool) -> None:
    """How sure the number of clusters is, and what to do if it is no use."""
    if likely := model.alternatives[:_MOST_ALTERNATIVES]:
        chances = ", ".join(f"{k} ({min(chance, 0.99):.0%})" for k, chance in likely)
        note(f"Likely numbers of clusters: {chances}")
    if model.n_clusters == 1 and not is_asked and model.totals.variance.any():
        note("Hint: no valley parts these rows. To cut them into segments, try --clusters 4")


def print_tally(tally: "Tally") -> None:
    if tally.gapped:
        note(f"Took {tally.describe_gaps()}; each goes by the values that it has")
    if tally.skipped:
        note(f"Skipped {tally.describe()}")
    if tally.totals:
        note(f"Left out {counted(tally.totals, 'row')} of totals")


def _terminal_width() -> int:
    return shutil.get_terminal_size(fallback=(120, 24)).columns


def _size(cluster: "Cluster", sizes: Mapping[int, int] | None) -> int:
    return round(cluster.size if sizes is None else sizes.get(cluster.id, 0))


def _share(count: int, total: int) -> str:
    share = count / max(total, 1)
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _center(column: "Column", value: float, spread: float) -> str:
    return _number(value, spread) if column.level is None else f"{value:z.0%}"


def _number(value: float, spread: float) -> str:
    """A centre to about a hundredth of its cluster's spread: finer digits say nothing."""
    size = spread if spread > 0 else abs(value) / 10
    if size == 0:
        return "0"
    if size < 1e-5 or abs(value) >= 1e15:
        return f"{value:.6g}"
    text = f"{value:z,.{max(0, 2 - math.ceil(math.log10(size)))}f}"
    return text.rstrip("0").rstrip(".") if spread == 0 and "." in text else text


def _traits(cluster: "Cluster", columns: Sequence["Column"]) -> str:
    described, keys = [], [(column.name, column.level) for column in columns]
    for trait in cluster.traits[:_MOST_TRAITS]:
        at = keys.index((trait.column, trait.level))
        side = "" if trait.level is not None else "high " if trait.deviation > 0 else "low "
        value = _center(columns[at], cluster.center[at], cluster.spread[at])
        described.append(f"{side}{columns[at].label} ({value})")
    return ", ".join(described)
