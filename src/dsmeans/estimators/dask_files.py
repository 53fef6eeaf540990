"""Fitting a table of many files on a Dask cluster, one task to a file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dask import delayed
from distributed import Client, KilledWorker, as_completed
from distributed.client import CancelledError

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.errors import InputError
from dsmeans.estimators.dask_tree import merge_in_tree
from dsmeans.tables.batch import PLACES_SHOWN, Tally
from dsmeans.tables.fitting import TableFit, summarize
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.rows import RowReader, check_skipped
from dsmeans.tables.table import Table, open_table

# Dask's own default is 30 s, which is long to wait for a mistyped address.
_CONNECT_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at `address`. A failure of the cluster becomes an InputError."""
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        with client:
            yield client
    except (KilledWorker, CancelledError, ImportError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"the Dask cluster at {address} failed: {cause}") from error


def fit_files(
    client: Client,
    table: Table,
    columns: Sequence[Column],
    options: FitOptions,
    advance: Callable[[float], None],
) -> tuple[TableFit, Tally]:
    """Workers must see the files at the paths that the client does. `advance` counts rows."""
    for file in table.files:
        if file.name != str(file.path):
            raise InputError(f"Dask workers can read only files, and not {file.name}")
    first = next(table.sources())[0].path.absolute()
    read = delayed(_summarize_file, nout=2)
    cells, tallies = zip(
        *(read(first, path.absolute(), table.options, columns, options) for path in table.paths),
        strict=True,
    )
    merged, *counted = client.compute([merge_in_tree(cells, options), *tallies])
    for future in as_completed(counted, loop=client.loop):
        advance(future.result().rows)
    tally = _add_up(client.gather(counted), table)
    check_skipped(tally, table.options.max_skipped)
    summary = merged.result()
    return TableFit(fit_cells(summary, options, columns=columns), summary, None), tally


def _summarize_file(
    first: Path, path: Path, reading: ReadOptions, columns: Sequence[Column], options: FitOptions
) -> tuple[Cells, Tally]:
    # The first file names the columns, also for a file that has no header or no rows.
    table = open_table([first, path], reading)
    del table.files[0]
    reader = RowReader(table, columns, lenient=True)
    return summarize(reader, columns, options), reader.tally


def _add_up(tallies: Sequence[Tally], table: Table) -> Tally:
    places = [
        f"{place} of {file.name}" if len(tallies) > 1 else place
        for tally, file in zip(tallies, table.files, strict=True)
        for place in tally.places
    ]
    return Tally(
        rows=sum(tally.rows for tally in tallies),
        skipped=sum(tally.skipped for tally in tallies),
        totals=sum(tally.totals for tally in tallies),
        places=places[:PLACES_SHOWN],
        blame=sum((tally.blame for tally in tallies), Counter()),
        gapped=sum(tally.gapped for tally in tallies),
        gaps=sum((tally.gaps for tally in tallies), Counter()),
        broken=sum(tally.broken for tally in tallies),
    )
