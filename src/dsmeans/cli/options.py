"""Options that several commands share, each declared once."""

import csv
import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, CallbackParam, Option

from dsmeans.durations import to_duration
from dsmeans.errors import InputError
from dsmeans.tables.options import ReadOptions

if TYPE_CHECKING:
    from dsmeans.clustering.from_cells import FitOptions

Command = Callable[..., None]

COLUMNS, CLUSTERING, OUTPUT, READING = "Columns", "Clustering", "Output", "Reading the files"


def option(flag: str, text: str, panel: str, metavar: str | None = None, **more: Any) -> Any:
    return Option(flag, help=text, rich_help_panel=panel, metavar=metavar, **more)


Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="CSV, TSV, text, JSON Lines, Parquet, Arrow, .npy or Excel; a folder; or - for stdin.",
    ),
]
Columns = Annotated[
    list[str] | None, option("--columns", "Use exactly these columns.", COLUMNS, "A,B")
]
Ignore = Annotated[list[str] | None, option("--ignore", "Leave these columns out.", COLUMNS, "A,B")]
Log = Annotated[
    list[str] | None,
    option(
        "--log",
        "The columns to cluster on a log scale. By default, skewed amounts.",
        COLUMNS,
        "auto|none|A,B",
    ),
]
Categories = Annotated[
    list[str] | None,
    option(
        "--categories",
        "Cluster by these columns too, or by all text with few values.",
        COLUMNS,
        "auto|A,B",
    ),
]
Clusters = Annotated[
    int | None,
    option(
        "--clusters", "Give exactly N clusters, by merging or splitting.", CLUSTERING, "N", min=1
    ),
]
Time = Annotated[
    str | None,
    option("--time", "Count each row by its time in this column, not by order.", COLUMNS, "COLUMN"),
]
TimeFormat = Annotated[
    str | None,
    option("--time-format", "How times read, such as '%d/%m/%Y %H:%M'.", COLUMNS, "FORMAT"),
]

Seed = Annotated[int, option("--seed", "The same seed gives the same result.", CLUSTERING, "N")]
ProtocolName = Literal["sums", "digest", "paper"]
PROTOCOL_HELP = "Pool masked sums; let each site make its own cells; or DS-Means as published."

Json = Annotated[bool, option("--json", "Print the result as JSON.", OUTPUT)]
Labels = Annotated[
    Path | None,
    option("--labels", "Write each row's cluster to a .csv, .parquet or .jsonl.", OUTPUT, "OUT"),
]
Keep = Annotated[
    list[str] | None, option("--keep", "Copy these input columns to the labels.", OUTPUT, "A,B")
]
Chances = Annotated[bool, option("--chances", "Add each cluster's chance to the labels.", OUTPUT)]


def _check_file(parameter: CallbackParam, path: Path | None) -> Path | None:
    if str(path) == "-":
        raise InputError(f"{parameter.opts[0]} takes the name of a file")
    return path


def _check_report(parameter: CallbackParam, path: Path | None) -> Path | None:
    # `--report *.csv`, with the name forgotten, would otherwise write over the first table.
    if path and path.is_file() and path.stat().st_size and path.suffix.lower() not in _HTML:
        raise InputError(f"{path} exists and is not an .html file, so it will not be overwritten")
    return _check_file(parameter, path)


_HTML = (".html", ".htm")
ModelOut = Annotated[
    Path | None,
    option(
        "--model",
        "Save the model as JSON, for `dsmeans predict`.",
        OUTPUT,
        "OUT",
        callback=_check_file,
    ),
]
Report = Annotated[
    Path | None,
    option("--report", "Write a web page of the result.", OUTPUT, "OUT", callback=_check_report),
]


def split_names(values: list[str] | str | None) -> list[str]:
    """The names in an option, which may be repeated. A name with a comma goes in double quotes."""
    lines = [values] if isinstance(values, str) else values or []
    rows = (
        next(csv.reader([" ".join(line.splitlines())], skipinitialspace=True)) for line in lines
    )
    return [name.strip() for row in rows for name in row if name.strip()]


def window_of(text: str | None) -> int | str | None:
    """A number of epochs, or else a duration."""
    if text is None:
        return None
    with suppress(ValueError):
        return int(text)
    to_duration(text)
    return text


def fit_options(
    n_clusters: Clusters = None,
    max_clusters: Annotated[
        int, option("--max-clusters", "Find at most this many clusters.", CLUSTERING, "N")
    ] = 256,
    criterion: Annotated[
        Literal["valley", "bic", "aic"],
        option("--criterion", "What decides the number of clusters.", CLUSTERING, "valley|bic|aic"),
    ] = "valley",
    scale: Annotated[
        bool, option("--scale/--no-scale", "Put the columns on a common scale.", CLUSTERING)
    ] = True,
    seed: Seed = 0,
) -> "FitOptions":
    """Those of `fit`, `simulate` and `init`."""
    from dsmeans.clustering.from_cells import FitOptions

    return FitOptions(max_clusters, criterion, scale, seed, n_clusters)


def read_options(
    separator: Annotated[
        str | None, option("--separator", "A character, tab or space.", READING, "CHAR")
    ] = None,
    header_line: Annotated[
        int | None,
        option("--header-line", "The line that names the columns.", READING, "N", min=1),
    ] = None,
    no_header: Annotated[
        bool, option("--no-header", "There is no header; columns are x0, x1, ...", READING)
    ] = False,
    skip_lines: Annotated[
        str | None,
        option("--skip-lines", "Lines that are not rows, such as units.", READING, "N,M"),
    ] = None,
    decimal: Annotated[
        str | None, option("--decimal", "The decimal mark: a point or a comma.", READING, "MARK")
    ] = None,
    encoding: Annotated[
        str, option("--encoding", "The encoding of text files.", READING, "NAME")
    ] = ReadOptions.encoding,
    sheet: Annotated[
        str | None, option("--sheet", "The sheet of a workbook.", READING, "NAME")
    ] = None,
    totals: Annotated[
        str | None, option("--totals", "What to do with rows of totals.", READING, "skip|keep")
    ] = None,
    max_skipped: Annotated[
        float, option("--max-skipped", "The share of rows that may be skipped.", READING, "SHARE")
    ] = ReadOptions.max_skipped,
) -> ReadOptions:
    lines = split_names(skip_lines)
    if not all(line.isdecimal() for line in lines):
        raise InputError("--skip-lines takes line numbers, such as 2 or 2,3")
    if no_header and header_line:
        raise InputError("--no-header and --header-line contradict each other")
    return ReadOptions(
        separator=separator,
        header_line=0 if no_header else header_line,
        skip_lines=tuple(map(int, lines)),
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        totals=totals,
        max_skipped=max_skipped,
    )


def with_groups(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the options of some functions. It receives what each of those returns."""
    added = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name in own
            for parameter in added.get(name, {name: own[name]}).values()
        ]

        @functools.wraps(command)
        def grouped(**arguments: Any) -> None:
            for name, group in groups.items():
                arguments[name] = group(**{key: arguments.pop(key) for key in added[name]})
            command(**arguments)

        grouped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        grouped.__annotations__ = {p.name: p.annotation for p in parameters}
        return grouped

    return decorate


reads_tables = with_groups(reading=read_options)
